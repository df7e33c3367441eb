package stream

import (
	"context"
	"fmt"
	"time"

	"loader/internal/decode"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
)

// worker decodes a chunk into a small batch of its own, which it submits to the stream's batcher once
// or more per chunk. It belongs to one goroutine from takeWorker to returnWorker.
//
// A worker acquires memory from a shared pool only when all earlier chunks of its stream are done.
// Otherwise a later chunk could hold the memory that an earlier one needs.
type worker struct {
	budget    *memory.Budget
	records   record.Reader
	idleSince time.Time

	// decoder was created from plan, and batch.Block is the decoder's block.
	plan    *decode.Plan
	decoder *decode.Decoder
	batch   Batch

	// The batcher receives from results when the worker's chunk is the oldest, reads the worker's batch
	// and decoder, and then sends on resume.
	results chan workerResult
	resume  chan struct{}

	chunk chunkState
}

// chunkState is valid during decodeChunk.
type chunkState struct {
	// ctx ends when the stream is closed. The callbacks of the record reader and the decoder need it.
	ctx          context.Context
	maxBatchRows int
	// largeRecordBytes is the size beyond which a record is decoded under largeRecordLease.
	largeRecordBytes int
	stored           offset.Bitmap
	// pending is the offsets that have been decoded and not yet submitted.
	pending offset.Range
	// largeRecordLease is held from the start of a large record until the size of its rows is known.
	largeRecordLease *memory.Lease
}

// workerResult accompanies the worker's batch.
type workerResult struct {
	// isLast ends the chunk. caughtUp is then the chunk's.
	isLast, caughtUp bool
	// err ends the stream. The worker's batch is then discarded.
	err error
	// waitOnly asks only to be resumed. The batch is in the middle of a record, and must not be read.
	waitOnly bool
	// oversizedLease is set if the batch ends with an oversized record. It passes to the batcher.
	oversizedLease *memory.Lease
}

func newWorker(budget *memory.Budget) *worker {
	w := &worker{budget: budget, results: make(chan workerResult), resume: make(chan struct{}, 1)}
	w.records = record.Reader{MaxRetainedBytes: memory.WorkerBufferBytes, AcquireMemory: w.acquireBatchMemory}
	return w
}

// decodeChunk reports whether the worker may be used again. After a failure its decoder has rows and
// counts that the batcher did not take, and the batcher may still receive from its channel.
func (w *worker) decodeChunk(ctx context.Context, config *Config, chunk record.Chunk) (isReusable bool) {
	if w.plan != config.Plan {
		w.plan, w.decoder = config.Plan, config.Plan.NewDecoder()
		w.decoder.OnLargeRecord = w.beginLargeRecord
		w.batch = Batch{Block: w.decoder.Block()}
	}
	w.chunk = chunkState{
		ctx: ctx, maxBatchRows: config.MaxBatchRows, pending: chunk.Span(chunk.From, chunk.From),
		largeRecordBytes: min(memory.WorkerBufferBytes, w.budget.OversizedBlockBytes()),
	}
	if config.FindStoredRows != nil {
		w.chunk.stored = config.FindStoredRows(chunk.Range)
	}
	decodeErr := w.records.Each(chunk, w.decodeRecord)
	w.chunk.largeRecordLease.Release() // An error can end a large record early.
	w.chunk.pending.To = chunk.To
	submitErr := w.submit(workerResult{isLast: true, caughtUp: chunk.CaughtUp, err: decodeErr})
	w.chunk = chunkState{}
	return decodeErr == nil && submitErr == nil
}

func (w *worker) decodeRecord(r *record.Record) error {
	size := r.Size()
	if size > w.chunk.largeRecordBytes && r.Value != nil {
		w.beginLargeRecord()
	}
	result, err := w.decoder.DecodeRecord(w.chunk.ctx, r, w.chunk.stored)
	if err != nil {
		return NewSchemaUnavailableError(r.Position, err)
	}
	w.batch.Counters.CountRecord(result.Outcome, size)
	if result.Err != nil {
		w.batch.addFailure(r, result.Err)
	}
	switch {
	case w.chunk.largeRecordLease != nil:
		w.chunk.pending.To = r.Offset + 1
		return w.finishLargeRecord()
	case w.isBatchFull(size):
		w.chunk.pending.To = r.Offset + 1
		return w.submit(workerResult{})
	}
	return nil
}

// NewSchemaUnavailableError describes a record that has no outcome because its schema cannot be fetched.
func NewSchemaUnavailableError(at offset.Position, cause error) error {
	return fmt.Errorf("the record at %d:%d needs its schema: %w", at.Partition, at.Offset, cause)
}

// isBatchFull measures the batch only after some small records, because summing the sizes of the
// columns costs as much as decoding one.
func (w *worker) isBatchFull(recordBytes int) bool {
	const measureInterval, smallRecordBytes = 32, 4 << 10
	rowCount, recordCount := w.batch.Block.RowCount(), int(w.batch.Counters.Records)
	if rowCount >= w.chunk.maxBatchRows {
		return true
	}
	shouldMeasure := recordCount%measureInterval == 0 || recordBytes >= smallRecordBytes || rowCount > recordCount
	return shouldMeasure && w.batch.size() >= memory.WorkerBlockBytes
}

// submit blocks until the batcher has taken the worker's batch, and then empties the batch.
func (w *worker) submit(result workerResult) error {
	if pending := &w.chunk.pending; !pending.IsEmpty() {
		w.batch.Ranges = append(w.batch.Ranges, *pending)
		pending.From = pending.To
	}
	if err := w.sendResult(result); err != nil {
		result.oversizedLease.Release()
		return err
	}
	w.batch.reset(4 * memory.WorkerBlockBytes)
	return nil
}

func (w *worker) sendResult(result workerResult) error {
	select {
	case w.results <- result:
		<-w.resume
		return nil
	case <-w.chunk.ctx.Done():
		return w.chunk.ctx.Err()
	}
}

// acquireBatchMemory submits the records before a Kafka batch that exceeds the worker's buffer, which
// also waits for the earlier chunks, and then leases memory for that batch.
func (w *worker) acquireBatchMemory(partition int32, firstOffset int64, size int) (release func(), err error) {
	w.chunk.pending.To = max(w.chunk.pending.To, firstOffset)
	if err := w.submit(workerResult{}); err != nil {
		return nil, err
	}
	if err := w.budget.CheckRecordBatchSize(partition, firstOffset, size); err != nil {
		return nil, err
	}
	lease, err := w.budget.Stream.OversizedBatches.Acquire(w.chunk.ctx, size)
	return lease.Release, err
}

// beginLargeRecord blocks until the worker may decode a record that is large or has very many rows.
// It may be called in the middle of the record. If the stream is closed first, the next submit fails.
func (w *worker) beginLargeRecord() {
	if w.chunk.largeRecordLease == nil && w.sendResult(workerResult{waitOnly: true}) == nil {
		w.chunk.largeRecordLease, _ = w.budget.LargeRecordDecoding.Acquire(w.chunk.ctx, 1)
	}
}

// finishLargeRecord submits the batch, with a lease if it is oversized. largeRecordLease is released
// first, because submit blocks while the stream's own inserts are stalled.
func (w *worker) finishLargeRecord() (err error) {
	var result workerResult
	if size := w.batch.size(); size > w.budget.OversizedBlockBytes() {
		result.oversizedLease, err = w.budget.OversizedBlocks.Acquire(w.chunk.ctx, memory.BlockCopyCount*size)
	}
	w.chunk.largeRecordLease.Release()
	w.chunk.largeRecordLease = nil
	if err != nil {
		return err
	}
	return w.submit(result)
}
