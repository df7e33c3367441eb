package stream

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"loader/internal/decode"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/table"
)

const (
	flushInterval = time.Second
	maxBatchRows  = 1 << 16
)

// fixture is one process. It must be created inside a synctest bubble.
type fixture struct {
	t      *testing.T
	budget *memory.Budget
	pool   *WorkerPool
}

func newFixture(t *testing.T, limit, routeCount int) *fixture {
	t.Helper()
	previous := runtime.GOMAXPROCS(8)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
	budget, err := memory.NewBudget(limit, routeCount)
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{t: t, budget: budget, pool: NewWorkerPool(budget)}
}

func (f *fixture) newConfig(source record.Source) Config {
	f.t.Helper()
	columns := []table.Column{{Name: "id", Type: "UInt64"}, {Name: "note", Type: "String"}}
	options := decode.Options{MaxRecordSize: 16 << 20, MaxRowsSize: f.budget.MaxRecordRowsBytes()}
	plan, err := decode.Compile(&table.Table{Columns: columns, Zone: time.UTC}, options)
	if err != nil {
		f.t.Fatal(err)
	}
	return Config{
		Source: source, Plan: plan, Counts: discardedCounts{}, MaxBatchRows: maxBatchRows, FlushInterval: flushInterval, MaxInflight: 2,
	}
}

func (f *fixture) startStream(config Config) *Stream {
	s := f.pool.Start(f.t.Context(), config)
	f.t.Cleanup(s.Close)
	return s
}

func (f *fixture) receiveBatch(s *Stream) *Batch {
	f.t.Helper()
	batch, err := s.Next(f.t.Context(), nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return batch
}

// expectNoBatch fails if a batch becomes ready within the timeout.
func (f *fixture) expectNoBatch(s *Stream, timeout time.Duration) {
	f.t.Helper()
	interrupt := make(chan struct{})
	time.AfterFunc(timeout, func() { close(interrupt) })
	if batch, err := s.Next(f.t.Context(), interrupt); batch != nil || err != nil {
		f.t.Fatalf("received %+v and error %v, expected nothing for %s", batch, err, timeout)
	}
}

func (f *fixture) expectMemoryReleased() {
	f.t.Helper()
	for name, pool := range map[string]*memory.Pool{
		"Workers": f.budget.Workers, "LargeRecordDecoding": f.budget.LargeRecordDecoding, "OversizedBlocks": f.budget.OversizedBlocks,
	} {
		if pool.Available() != pool.Capacity() {
			f.t.Errorf("pool %s has %d of %d available", name, pool.Available(), pool.Capacity())
		}
	}
}

type discardedCounts struct{}

func (discardedCounts) Zeroed(string, int)    {}
func (discardedCounts) Defaulted(string, int) {}
func (discardedCounts) Unknown(string, int)   {}

// buildChunks returns one partition's records from firstOffset on. The value "null" is a tombstone.
func buildChunks(tp offset.TopicPartition, firstOffset int64, values ...string) (chunks []record.Chunk) {
	var buffer record.SortedBuffer
	for i, value := range values {
		r := record.Record{Position: tp.At(firstOffset + int64(i))}
		if value != "null" {
			r.Value = []byte(value)
		}
		buffer.Add(&r)
	}
	for rest := tp.Span(firstOffset, firstOffset+int64(len(values))); !rest.IsEmpty(); {
		chunk := buffer.Next(rest)
		chunks, rest.From = append(chunks, chunk), chunk.To
	}
	return chunks
}

func buildValues(count, noteBytes int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprintf(`{"id":%d,"note":%q}`, i, strings.Repeat("a", noteBytes))
	}
	return values
}

// queueSource yields what the test produces, and blocks in between.
type queueSource struct {
	chunks     chan record.Chunk
	endErr     error
	nextOffset int64
}

func newQueueSource() *queueSource { return &queueSource{chunks: make(chan record.Chunk, 1<<12)} }

func (q *queueSource) produce(caughtUp bool, values ...string) {
	chunks := buildChunks(offset.TopicPartition{Topic: "events"}, q.nextOffset, values...)
	chunks[len(chunks)-1].CaughtUp = caughtUp
	q.nextOffset += int64(len(values))
	for _, chunk := range chunks {
		q.chunks <- chunk
	}
}

func (q *queueSource) end(err error) {
	q.endErr = err
	close(q.chunks)
}

func (q *queueSource) Next(ctx context.Context) (record.Chunk, error) {
	select {
	case chunk, ok := <-q.chunks:
		if !ok {
			return record.Chunk{}, q.endErr
		}
		return chunk, nil
	case <-ctx.Done():
		return record.Chunk{}, ctx.Err()
	}
}

// backlogSource repeats one chunk's records in a new partition each time, until chunkLimit.
type backlogSource struct {
	chunk      record.Chunk
	chunkLimit int32
	chunkCount atomic.Int32
}

func newBacklogSource(chunkLimit int32) *backlogSource {
	const recordCount, noteBytes = 1000, 250 // A row is as large as that of an audit event.
	var chunk record.Chunk
	for _, c := range buildChunks(offset.TopicPartition{}, 0, buildValues(recordCount, noteBytes)...) {
		if c.RecordCount > chunk.RecordCount {
			chunk = c
		}
	}
	return &backlogSource{chunk: chunk, chunkLimit: chunkLimit}
}

func (b *backlogSource) Next(context.Context) (record.Chunk, error) {
	chunk := b.chunk
	chunk.Partition = b.chunkCount.Add(1)
	if chunk.Partition > b.chunkLimit {
		return record.Chunk{}, io.EOF
	}
	return chunk, nil
}
