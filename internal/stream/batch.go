package stream

import (
	"loader/internal/columns"
	"loader/internal/decode"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
)

// FailureOverheadBytes is what a dead letter takes besides its record's bytes, in a batch and in the producer.
const FailureOverheadBytes = 1500

// Batch is the result of decoding every record in Ranges. Within a partition, its rows and its
// failures are in offset order. The consumer may replace Block, and may adjust Counters.
type Batch struct {
	Block    *columns.Block
	Ranges   offset.Ranges
	Failures []Failure
	Counters outcome.Counters

	failureBytes int
	// chargedBytes is the batch's part of the stream's memory account.
	chargedBytes int
}

// Failure is a record that the decoder rejects.
type Failure struct {
	// Record owns its bytes.
	Record record.Record
	Err    *decode.Error
	// Ordinal is the number of earlier records in the batch that are not tombstones.
	Ordinal int64
}

// ValueCount returns the number of records that are not tombstones.
func (b *Batch) ValueCount() int64 { return b.Counters.Records - b.Counters.Tombstones }

func (b *Batch) size() int { return b.Block.Size() + b.failureBytes }

// addFailure retains a copy of the record that was counted last.
func (b *Batch) addFailure(r *record.Record, err *decode.Error) {
	b.Failures = append(b.Failures, Failure{Record: r.Clone(), Err: err, Ordinal: b.ValueCount() - 1})
	b.failureBytes += r.Size() + FailureOverheadBytes
}

// appendBatch copies another batch, whose ranges continue this one's, to the end of it.
func (b *Batch) appendBatch(next *Batch) {
	b.Block.Append(next.Block, 0, next.Block.RowCount())
	for _, r := range next.Ranges {
		b.Ranges = b.Ranges.Extend(r)
	}
	for _, failure := range next.Failures {
		failure.Ordinal += b.ValueCount()
		b.Failures = append(b.Failures, failure)
	}
	b.failureBytes += next.failureBytes
	b.Counters.Add(next.Counters)
}

// reset empties the batch, and frees its buffers if they exceed maxRetainedBytes.
func (b *Batch) reset(maxRetainedBytes int) {
	b.Block.Reset(maxRetainedBytes)
	*b = Batch{Block: b.Block, chargedBytes: min(b.chargedBytes, b.Block.Capacity())}
}
