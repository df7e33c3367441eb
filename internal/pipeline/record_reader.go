package pipeline

import (
	"context"

	"loader/internal/columns"
	"loader/internal/consumer"
	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/sink"
	"loader/internal/stream"
)

// OpenFunc returns the records in the ranges, of which each partition has at most one.
type OpenFunc func(offset.Ranges) record.Source

// RecordReader reads a route's topic within the memory budget.
type RecordReader struct {
	kafka   *kafka.Client
	fetcher *consumer.Fetcher
	budget  *memory.Budget
	// onError receives the failures of the sources that retry indefinitely.
	onError func(error)
}

func (r *RecordReader) newReader(topic kafka.Topic, ranges offset.Ranges, pools memory.ReadPools, onError func(error)) record.Source {
	return r.fetcher.NewReader(topic, ranges, consumer.ReadOptions{
		FetchBytes: r.budget.FetchBytes(), BufferBytes: r.budget.ResponseBufferBytes(), MaxResponseBytes: r.budget.MaxRecordBatchBytes(),
		Pools: pools, OnError: onError,
	})
}

// OpenForStream returns a source for a stream. It retries failed fetches indefinitely.
func (r *RecordReader) OpenForStream(topic kafka.Topic, ranges offset.Ranges) record.Source {
	return r.newReader(topic, ranges, r.budget.Stream, r.onError)
}

// OpenInOrder returns a source for a stream that yields the ranges one after another. A persistent
// failure ends it.
func (r *RecordReader) OpenInOrder(topic kafka.Topic, ranges offset.Ranges) record.Source {
	open := func(ranges offset.Ranges) record.Source { return r.newReader(topic, ranges, r.budget.Stream, nil) }
	return newOrderedSource(open, ranges, 4*r.budget.FetchBytes())
}

// NewRereader returns a function that opens records again while their stream may hold leases. That is
// rare: it serves the dead letters of rejected records, repairs and control records.
func (r *RecordReader) NewRereader(topic kafka.Topic) OpenFunc {
	return func(ranges offset.Ranges) record.Source {
		return r.newReader(topic, ranges, r.budget.Auxiliary, r.onError)
	}
}

// rereadRetained opens the part of the ranges that Kafka still has.
func (r *RecordReader) rereadRetained(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) (record.Source, error) {
	bounds, err := r.kafka.FetchPartitionOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	var retained offset.Ranges
	for _, span := range ranges {
		if span.Partition < topic.PartitionCount() {
			retained = append(retained, span.Span(max(span.From, bounds[span.Partition].Start), min(span.To, bounds[span.Partition].LastStable)))
		}
	}
	return r.NewRereader(topic)(retained), nil
}

// forEachRecord calls fn with each record of a source, on the caller's goroutine. fn must not read from
// Kafka, because this call may hold leases of the auxiliary pools.
func (r *RecordReader) forEachRecord(ctx context.Context, source record.Source, fn func(*record.Record) error) error {
	reader := record.NewReader(ctx, memory.WorkerBufferBytes, r.budget.Auxiliary.OversizedBatches, r.budget.CheckRecordBatchSize)
	return reader.ReadSource(ctx, source, fn)
}

// recordFilter selects records to decode. It receives the rows that have been decoded so far.
type recordFilter func(*record.Record, *columns.Block) bool

// decodeRecords returns the rows of the included records that neither the decoder nor the table's
// expressions reject. include is not called for tombstones.
func (r *RecordReader) decodeRecords(ctx context.Context, b *Binding, source record.Source, include recordFilter) (*columns.Block, error) {
	decoder := b.Plan.NewDecoder()
	err := r.forEachRecord(ctx, source, func(rec *record.Record) error {
		if rec.Value == nil || !include(rec, decoder.Block()) {
			return nil
		}
		if _, err := decoder.DecodeRecord(ctx, rec, nil); err != nil {
			return stream.NewSchemaUnavailableError(rec.Position, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	validation, err := b.Sink.Validator.RemoveRejected(ctx, decoder.Block(), sink.ValidateExpressions, nil)
	return validation.Accepted, err
}
