package stream

import (
	"cmp"
	"context"
	"runtime"
	"time"
)

// batcher appends the workers' rows to a batch, in the order of their chunks, and decides when the batch is flushed.
type batcher struct {
	config Config
	store  *batchStore
	tasks  <-chan task
	output chan<- *Batch
	onIdle func()

	// open is the batch being filled, or nil.
	open *Batch
	// isFlushDue is set once open should be flushed. It keeps growing until the consumer takes it, so
	// a slow server gets fewer and larger batches.
	isFlushDue bool
	// hasBacklog is set if the last batch was flushed because it was full.
	hasBacklog bool
	// timer measures the flush interval while there is an open batch, and otherwise idleTimeout.
	timer *time.Timer
}

// run returns the error that has ended the stream.
func (b *batcher) run(ctx context.Context) error {
	b.timer = time.NewTimer(idleTimeout)
	defer b.timer.Stop()
	var current *worker
	for {
		// A nil channel disables its case.
		tasks, results, output := b.tasks, (<-chan workerResult)(nil), chan<- *Batch(nil)
		if current != nil {
			tasks, results = nil, current.results
		}
		if b.isFlushDue {
			output = b.output
		}
		select {
		case next := <-tasks:
			if next.err != nil {
				return cmp.Or(b.flush(ctx), next.err)
			}
			current = next.worker
		case result := <-results:
			if err := b.handleResult(ctx, current, result); err != nil {
				return err
			}
			if result.isLast {
				current = nil
			}
		case output <- b.open:
			b.markFlushed()
			b.hasBacklog = false
		case batch := <-b.store.recycled:
			b.store.put(batch)
			b.restartIdleTimer()
		case <-b.timer.C:
			b.handleTimer()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *batcher) handleTimer() {
	if b.open != nil {
		b.isFlushDue = true
		return
	}
	b.store.dropFree()
	b.onIdle()
}

// handleResult always resumes the worker.
func (b *batcher) handleResult(ctx context.Context, w *worker, result workerResult) (err error) {
	defer result.oversizedLease.Release()
	switch {
	case result.waitOnly:
	case result.err != nil: // The worker's batch may end in the middle of its range.
		err = cmp.Or(b.flush(ctx), result.err)
	default:
		w.decoder.DrainCounts(b.config.Counts)
		err = b.appendRows(ctx, &w.batch, result.oversizedLease != nil)
		// The last batch of a backlog has waited long enough.
		b.isFlushDue = b.isFlushDue || result.caughtUp && b.hasBacklog && b.open != nil
	}
	w.resume <- struct{}{}
	if err != nil || result.oversizedLease == nil {
		return err
	}
	return b.deliverOversized(ctx)
}

// appendRows does not charge oversized rows to the stream's account, and gives them a batch of their own.
func (b *batcher) appendRows(ctx context.Context, rows *Batch, isOversized bool) (err error) {
	if len(rows.Ranges) == 0 {
		return nil
	}
	size := rows.size()
	if b.open != nil && (isOversized || !b.tryMakeRoom(rows.Block.RowCount(), size)) {
		if err := b.flushFull(ctx); err != nil {
			return err
		}
	}
	if b.open == nil {
		if isOversized {
			size = 0
		}
		if b.open, err = b.store.take(ctx, size); err != nil {
			return err
		}
		b.timer.Reset(b.config.FlushInterval)
	}
	b.open.appendBatch(rows)
	isFull := b.open.Block.RowCount() >= b.config.MaxBatchRows || b.open.size() >= b.store.maxBatchBytes()
	if isFull && !isOversized {
		return b.flushFull(ctx)
	}
	return nil
}

// tryMakeRoom reports whether more rows fit in the open batch, and if so charges the account for them.
func (b *batcher) tryMakeRoom(rowCount, size int) bool {
	totalBytes := b.open.size() + size
	return b.open.Block.RowCount()+rowCount <= b.config.MaxBatchRows &&
		totalBytes <= b.store.maxBatchBytes() && b.store.tryCharge(b.open, totalBytes)
}

// deliverOversized flushes the open batch, blocks until the consumer has recycled it, and frees it.
func (b *batcher) deliverOversized(ctx context.Context) error {
	// The copies are collected before their lease passes to another stream, which allocates at once.
	defer runtime.GC()
	if err := b.flushFull(ctx); err != nil {
		return err
	}
	if err := b.store.waitForAllRecycled(ctx); err != nil {
		return err
	}
	b.store.dropFree()
	return nil
}

func (b *batcher) flushFull(ctx context.Context) error {
	b.hasBacklog = true
	return b.flush(ctx)
}

// flush blocks until the consumer has taken the open batch, if there is one.
func (b *batcher) flush(ctx context.Context) error {
	if b.open == nil {
		return nil
	}
	select {
	case b.output <- b.open:
		b.markFlushed()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *batcher) markFlushed() {
	b.open, b.isFlushDue = nil, false
	b.restartIdleTimer()
}

func (b *batcher) restartIdleTimer() {
	if b.open == nil {
		b.timer.Reset(idleTimeout)
	}
}
