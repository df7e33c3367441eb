module loader/bench/baseline

go 1.27.0

require (
	github.com/ClickHouse/clickhouse-go/v2 v2.53.1
	github.com/go-faster/jx v1.2.0
	github.com/google/uuid v1.6.0
	github.com/twmb/franz-go v1.22.6
	github.com/valyala/fastjson v1.6.10
	golang.org/x/sync v0.25.0
	loader v0.0.0
)

require (
	github.com/ClickHouse/ch-go v0.77.0 // indirect
	github.com/andybalholm/brotli v1.4.0 // indirect
	github.com/bufbuild/protocompile v0.14.1 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/go-faster/city v1.0.1 // indirect
	github.com/go-faster/errors v0.8.0 // indirect
	github.com/klauspost/compress v1.21.1 // indirect
	github.com/paulmach/orb v0.15.0 // indirect
	github.com/pierrec/lz4/v4 v4.2.1 // indirect
	github.com/segmentio/asm v1.2.1 // indirect
	github.com/shopspring/decimal v1.6.0 // indirect
	github.com/twmb/avro v1.12.1 // indirect
	github.com/twmb/franz-go/pkg/kadm v1.20.2 // indirect
	github.com/twmb/franz-go/pkg/kmsg v1.15.3 // indirect
	go.opentelemetry.io/otel v1.48.0 // indirect
	go.opentelemetry.io/otel/trace v1.48.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	google.golang.org/genproto v0.0.0-20261221170044-6871568f69e5 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

// The parser benchmarks measure the decoder of the enclosing module.
replace loader => ../..
