// Package bench measures the loader's hot paths.
package bench

import (
	"io"
	"slices"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	"loader/bench/sample"
	"loader/internal/workload"
)

// measureDecode decodes one record per benchmark operation.
func measureDecode(b *testing.B, chunk sample.Chunk) {
	decoder := chunk.Plan.NewDecoder()
	chunk.DecodeRecords(b, decoder, len(chunk.Records))
	b.SetBytes(int64(chunk.MeanValueBytes))
	b.ReportAllocs()
	b.ResetTimer()
	for remaining := b.N; remaining > 0; remaining -= len(chunk.Records) {
		chunk.DecodeRecords(b, decoder, remaining)
	}
}

func BenchmarkDecode(b *testing.B) {
	// The other workloads differ from audit only in their producer settings.
	names := []string{"audit", "avro", "protobuf", "saga", "shuffled", "wide", "collections", "escapes", "tiny", "large", "unknown", "poison"}
	for _, w := range workload.All() {
		if slices.Contains(names, w.Name) {
			chunk := sample.NewWorkloadChunk(b, w)
			b.Run(w.Name, func(b *testing.B) { measureDecode(b, chunk) })
		}
	}
}

// BenchmarkDecodeType times a record of one field.
func BenchmarkDecodeType(b *testing.B) {
	for _, c := range []struct{ name, columnType, value string }{
		{"integer", "UInt64", `1234567890`},
		{"wide-integer", "Int256", `-170141183460469231731687303715884105728`},
		{"float", "Float64", `1234.5678`},
		{"decimal", "Decimal(18, 2)", `12345.67`},
		{"bool", "Bool", `true`},
		{"string", "String", `"a line of thirty-two plain bytes"`},
		{"escaped-string", "String", `"a \"line\" with\n\u00e9scapes"`},
		{"fixed-string", "FixedString(3)", `"EUR"`},
		{"low-cardinality", "LowCardinality(String)", `"document.updated"`},
		{"nullable", "Nullable(Int32)", `null`},
		{"enum", "Enum8('started' = 1, 'failed' = 2)", `"failed"`},
		{"uuid", "UUID", `"8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"`},
		{"ipv4", "IPv4", `"192.0.2.7"`},
		{"ipv6", "IPv6", `"2001:db8::8a2e:370:7334"`},
		{"date", "Date", `"2025-03-02"`},
		{"time-utc", "DateTime64(3)", `"2025-03-02T10:15:00.123Z"`},
		{"time-offset", "DateTime64(3)", `"2025-03-02T10:15:00.123+01:00"`},
		{"time-local", "DateTime('Europe/Paris')", `"2025-03-02 10:15:00"`},
		{"time-epoch", "DateTime64(3)", `1740910500123`},
		{"array", "Array(UInt16)", `[1,20,300,4000]`},
		{"map", "Map(String, UInt8)", `{"a":1,"b":2}`},
		{"tuple", "Tuple(lo Int32, hi Int32)", `{"lo":1,"hi":9}`},
		{"json", "JSON", `{"via":"sso","tries":2}`},
		{"json-typed", "JSON(tries UInt8)", `{"via":"sso","tries":2}`},
	} {
		chunk := sample.NewSingleFieldChunk(b, c.columnType, c.value)
		b.Run(c.name, func(b *testing.B) { measureDecode(b, chunk) })
	}
}

// BenchmarkBlock times each step after decoding, for a batch of 64,000 audit events.
func BenchmarkBlock(b *testing.B) {
	const chunksPerBatch = 32
	chunk := sample.NewWorkloadChunk(b, workload.Audit())
	decoder, batch := chunk.Plan.NewDecoder(), chunk.Plan.NewBlock()
	chunk.DecodeRecords(b, decoder, sample.ChunkRecordCount)
	fillBatch := func() {
		batch.Reset(sample.MaxRetainedBytes)
		for range chunksPerBatch {
			batch.Append(decoder.Block(), 0, sample.ChunkRecordCount)
		}
	}
	fillBatch()
	var input []proto.InputColumn
	for i := range batch.Columns() {
		input = append(input, proto.InputColumn{Name: "c", Data: batch.Input(i)})
	}
	header := proto.Block{Columns: len(input), Rows: chunksPerBatch * sample.ChunkRecordCount}
	var buffer proto.Buffer
	writer := proto.NewWriter(io.Discard, new(proto.Buffer))
	measureStep := func(name string, runStep func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := runStep(); err != nil || batch.RowCount() != header.Rows {
					b.Fatalf("%d rows, expected %d; error: %v", batch.RowCount(), header.Rows, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*header.Rows), "ns/row")
		})
	}
	measureStep("append", func() error {
		fillBatch()
		return nil
	})
	measureStep("encode", func() error {
		buffer.Reset()
		return header.EncodeBlock(&buffer, proto.Version, input)
	})
	measureStep("write", func() error {
		if err := header.WriteBlock(writer, proto.Version, input); err != nil {
			return err
		}
		_, err := writer.Flush()
		return err
	})
}

// BenchmarkDecodeFormats compares each binary format with JSON on the same audit events.
func BenchmarkDecodeFormats(b *testing.B) {
	for _, w := range workload.All() {
		if w.Schema != "" {
			b.Run(w.Name, func(b *testing.B) {
				sample.CompareParsers(b, newFormatParser(b, w), newFormatParser(b, workload.Audit()))
			})
		}
	}
}

func newFormatParser(b *testing.B, w workload.Workload) sample.Parser {
	chunk := sample.NewWorkloadChunk(b, w)
	decoder := chunk.Plan.NewDecoder()
	chunk.DecodeRecords(b, decoder, 1) // compiles the schema of a binary format
	return sample.Parser{Name: w.Format, ParseChunk: func() { chunk.DecodeRecords(b, decoder, sample.ChunkRecordCount) }}
}
