// Package sample provides the input and the timing loop of the decoder benchmarks. The benchmarks in
// bench use it, and so do those in the bench/baseline module, which has the third-party parsers.
package sample

import (
	"context"
	"slices"
	"testing"
	"time"

	"loader/internal/decode"
	"loader/internal/record"
	"loader/internal/schemaid"
	"loader/internal/table"
	"loader/internal/workload"
)

const (
	// ChunkRecordCount is the number of audit events that a worker decodes before it resets its block.
	ChunkRecordCount = 2000
	// MaxRetainedBytes is large enough that a reset block keeps all of its buffers.
	MaxRetainedBytes = 1 << 30
)

// Chunk is one chunk of records, and the plan that decodes them.
type Chunk struct {
	Plan           *decode.Plan
	Records        []record.Record
	MeanValueBytes int
	isPoison       []bool // by record index
}

// workloadRegistry is a schema registry that returns the schema of one workload for every ID.
type workloadRegistry struct{ workload workload.Workload }

func (r workloadRegistry) Schema(context.Context, schemaid.ID) (*schemaid.Schema, error) {
	return &schemaid.Schema{Type: decode.Format(r.workload.Format), Text: r.workload.Schema}, nil
}

// NewWorkloadChunk returns the first records of w. They are the same in every call.
func NewWorkloadChunk(b *testing.B, w workload.Workload) Chunk {
	startTime := time.Date(2025, 3, 2, 0, 0, 0, 0, time.UTC)
	source := workload.Source{Seed: 1, StartTime: startTime}
	options := decode.Options{Format: decode.Format(w.Format), Schemas: workloadRegistry{w}}
	c := Chunk{Plan: compilePlan(b, parseColumns(b, w), options)}
	var values []byte
	for i := range ChunkRecordCount / w.Weight {
		start := len(values)
		values = w.AppendRecord(values, source, i)
		c.Records = append(c.Records, record.Record{Offset: int64(i), Timestamp: startTime.UnixMilli(), Value: values[start:]})
		c.isPoison = append(c.isPoison, w.IsPoison(source, i))
	}
	c.MeanValueBytes = len(values) / len(c.Records)
	return c
}

// NewSingleFieldChunk returns copies of a JSON record whose only field has the given column type and value.
func NewSingleFieldChunk(b *testing.B, columnType, jsonValue string) Chunk {
	value := []byte(`{"v":` + jsonValue + `}`)
	return Chunk{
		Plan:           compilePlan(b, []table.Column{{Name: "v", Type: columnType}}, decode.Options{}),
		Records:        slices.Repeat([]record.Record{{Value: value}}, ChunkRecordCount),
		MeanValueBytes: len(value),
		isPoison:       make([]bool, ChunkRecordCount),
	}
}

func compilePlan(b *testing.B, columns []table.Column, options decode.Options) *decode.Plan {
	plan, err := decode.Compile(&table.Table{Columns: columns, Zone: time.UTC}, options)
	if err != nil {
		b.Fatal(err)
	}
	return plan
}

// DecodeRecords resets the block of decoder and decodes up to maxRecordCount records. It fails b
// unless each record that is not a poison record, and no other, produces one row.
func (c Chunk) DecodeRecords(b *testing.B, decoder *decode.Decoder, maxRecordCount int) {
	decoder.Block().Reset(MaxRetainedBytes)
	for i := range min(maxRecordCount, len(c.Records)) {
		result, err := decoder.DecodeRecord(context.Background(), &c.Records[i], nil)
		if (result.RowCount != 1) != c.isPoison[i] {
			b.Fatalf("record %d: %+v, %v", i, result, err)
		}
	}
}

// Parser is a named function that processes ChunkRecordCount records.
type Parser struct {
	Name       string
	ParseChunk func()
}

// CompareParsers alternates between two parsers, so that the ratio of their times is valid on a
// loaded machine. It reports the time per record of each parser, and the ratio other/base.
func CompareParsers(b *testing.B, base, other Parser) {
	var baseTime, otherTime time.Duration
	for b.Loop() {
		start := time.Now()
		base.ParseChunk()
		middle := time.Now()
		other.ParseChunk()
		otherTime += time.Since(middle)
		baseTime += middle.Sub(start)
	}
	recordCount := float64(b.N * ChunkRecordCount)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(baseTime)/recordCount, base.Name+"-ns/record")
	b.ReportMetric(float64(otherTime)/recordCount, other.Name+"-ns/record")
	b.ReportMetric(float64(otherTime)/float64(baseTime), other.Name+"/"+base.Name)
}
