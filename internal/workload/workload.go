// Package workload generates seeded streams of realistic records, and
// describes the topics and tables that the benchmarks use for each stream.
package workload

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The built-in tables, which "loader migrate" creates.
const (
	AuditTable = "audit_events"
	SagaTable  = "saga_events"
)

// Source determines a stream: a record depends only on its Source and its index.
type Source struct {
	Seed uint64
	// StartTime is the time of the first record. Event times advance by 25 ms per record and wrap
	// around after 24 hours.
	StartTime time.Time
}

// NewRecentSource returns a Source whose event times are in the last 24 hours, so that no TTL expires the rows.
func NewRecentSource(seed uint64) Source {
	return Source{Seed: seed, StartTime: time.Now().Add(-timeSpan).Truncate(time.Second)}
}

// Generator appends the record at index to dst.
type Generator func(dst []byte, source Source, index int) []byte

// Workload describes a stream of records, its producer settings and its table.
type Workload struct {
	Name       string
	Table      string
	DDL        string // creates Table without position columns; empty for a built-in table
	Generate   Generator
	PoisonRate float64 // the fraction of records that are corrupted; applies only to JSON
	Format     string  // the value of --format
	Schema     string  // the schema to register under SchemaID; empty for JSON

	PartitionCount  int
	Codec           kgo.CompressionCodec
	MaxBatchRecords int // the maximum number of records in one producer batch
	// Weight is the approximate cost of one record, in audit events. Benchmarks divide their event
	// count by Weight, so that all workloads take a similar time.
	Weight int
}

// AppendRecord appends the record at index to dst, and corrupts the record if IsPoison reports true.
func (w Workload) AppendRecord(dst []byte, source Source, index int) []byte {
	start := len(dst)
	dst = w.Generate(dst, source, index)
	if w.IsPoison(source, index) {
		return append(dst[:start], corruptRecord(dst[start:], source, index)...)
	}
	return dst
}

// Audit returns the default workload: audit events of about 500 bytes.
func Audit() Workload {
	return Workload{
		Name: "audit", Table: AuditTable, Generate: appendAuditEvent, Format: "json",
		PartitionCount: 8, Codec: kgo.Lz4Compression(), MaxBatchRecords: 1000, Weight: 1,
	}
}

// Saga returns the workload of interleaved sagas that complete, compensate, fail or get stuck.
func Saga() Workload {
	return newVariant("saga", func(w *Workload) { w.Table, w.Generate = SagaTable, appendSagaEvent })
}

// All returns every workload. Each differs from Audit in one respect.
func All() []Workload {
	return []Workload{
		Audit(),
		newVariant("avro", func(w *Workload) { w.Generate, w.Format, w.Schema = appendAuditAvro, "avro", auditAvroSchema }),
		newVariant("protobuf", func(w *Workload) {
			w.Generate, w.Format, w.Schema = appendAuditProtobuf, "protobuf", auditProtobufSchema
		}),
		Saga(),
		newCustomTableVariant("shuffled", shuffledColumns, appendShuffledEvent, 1),
		newCustomTableVariant("wide", buildWideColumns(), appendWideEvent, 4),
		newCustomTableVariant("collections", collectionsColumns, appendCollectionsEvent, 1),
		newVariant("escapes", func(w *Workload) { w.Generate = appendEscapedEvent }),
		newCustomTableVariant("tiny", tinyColumns, appendTinyEvent, 1),
		newVariant("large", func(w *Workload) { w.Generate, w.MaxBatchRecords, w.Weight = appendLargeEvent, 16, 100 }),
		newCustomTableVariant("unknown", tinyColumns, appendUnknownFieldsEvent, 2),
		newVariant("poison", func(w *Workload) { w.PoisonRate = 0.05 }),
		newVariant("partitions-1", func(w *Workload) { w.PartitionCount = 1 }),
		newVariant("partitions-256", func(w *Workload) { w.PartitionCount, w.MaxBatchRecords = 256, 100 }),
		newVariant("uncompressed", func(w *Workload) { w.Codec = kgo.NoCompression() }),
		newVariant("gzip", func(w *Workload) { w.Codec = kgo.GzipCompression() }),
		newVariant("snappy", func(w *Workload) { w.Codec = kgo.SnappyCompression() }),
		newVariant("zstd", func(w *Workload) { w.Codec = kgo.ZstdCompression() }),
		newVariant("unbatched", func(w *Workload) { w.MaxBatchRecords, w.Weight = 1, 3 }),
	}
}

// FindByName returns the workload of All that has the given name.
func FindByName(name string) (Workload, error) {
	var names []string
	for _, w := range All() {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("unknown workload %q: expected one of %s", name, strings.Join(names, ", "))
}

func newVariant(name string, change func(*Workload)) Workload {
	w := Audit()
	w.Name = name
	change(&w)
	return w
}

// newCustomTableVariant returns a workload whose table has tenant_id, event_time and the given columns.
func newCustomTableVariant(name, columns string, generate Generator, weight int) Workload {
	return newVariant(name, func(w *Workload) {
		w.Table, w.Generate = name+"_events", generate
		w.Weight, w.MaxBatchRecords = weight, w.MaxBatchRecords/weight
		w.DDL = fmt.Sprintf("CREATE TABLE %s (tenant_id UInt64, event_time DateTime64(3, 'UTC'), %s) "+
			"ENGINE = MergeTree PARTITION BY toYYYYMM(event_time) ORDER BY (tenant_id, event_time)", w.Table, columns)
	})
}
