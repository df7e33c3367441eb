package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"loader/internal/offset"
)

// ErrEndOfFeed ends a Feed without a failure. It is not io.EOF, which network errors can wrap.
var ErrEndOfFeed = errors.New("end of feed")

// Feed yields the batches to deliver. Within a partition, their ranges are contiguous.
type Feed interface {
	// Next blocks until a batch is ready, and returns ErrEndOfFeed after the last. If no batch is ready when
	// interrupt is closed, it returns nil and no error. interrupt may be nil.
	Next(ctx context.Context, interrupt <-chan struct{}) (Batch, error)
}

// Batch is the rows and the dead letters of some ranges. Its rows are inserted as one block.
// Once its insert has started, exactly one of Complete and Abandon is called, after the insert has ended.
type Batch interface {
	Ranges() offset.Ranges
	HasRows() bool
	// WriteDeadLetters returns once Kafka has acknowledged each dead letter.
	WriteDeadLetters(ctx context.Context) error
	// StartInsert begins the insert and does not block. The result is closed when the insert has ended.
	StartInsert(ctx context.Context, a Attempt) <-chan struct{}
	// WaitForInsert blocks until the insert has ended, and returns its result.
	WaitForInsert() error
	// Complete is called when the batch and all earlier ones are stored, also if it has no rows.
	Complete()
	// Abandon is called if the batch's intent stays in doubt. insertErr is nil if the insert has succeeded.
	Abandon(insertErr error)
}

// closedChannel interrupts Feed.Next at once.
var closedChannel = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// window is the batches whose offsets have not advanced yet. Their inserts overlap, but they
// complete in order, so a committed offset never passes a batch that is not stored.
type window struct {
	committer    *Committer
	feed         Feed
	capacity     int
	inflight     []inflightBatch
	hasFeedEnded bool
	feedErr      error
}

type inflightBatch struct {
	Batch
	// batchID is 0 if the batch has no rows, and therefore no insert.
	batchID     BatchID
	insertEnded <-chan struct{}
}

// Deliver takes each batch of the feed through these steps, with at most maxInflight at a time:
//
//  1. write the dead letters,
//  2. commit the intent,
//  3. insert the rows,
//  4. commit the offsets.
//
// If the feed fails, the batches in flight are still completed. No insert is running when Deliver returns.
func (c *Committer) Deliver(ctx context.Context, feed Feed, maxInflight int) error {
	w := &window{committer: c, feed: feed, capacity: maxInflight}
	err := w.run(ctx)
	for _, batch := range w.inflight {
		if batch.batchID != 0 {
			batch.Abandon(batch.WaitForInsert())
		}
	}
	// Completed batches are committed even after a failure, which saves their recovery.
	return cmp.Or(err, c.flush(ctx), w.feedErr)
}

func (w *window) run(ctx context.Context) error {
	for !w.hasFeedEnded || len(w.inflight) > 0 {
		var interrupt <-chan struct{}
		if len(w.inflight) > 0 {
			interrupt = w.inflight[0].insertEnded
		}
		batch := w.receiveBatch(ctx, interrupt)
		if batch == nil && len(w.inflight) > 0 {
			if err := w.completeOldest(); err != nil {
				return err
			}
			// If the next batch is ready, one commit carries both the new offsets and its intent.
			batch = w.receiveBatch(ctx, closedChannel)
		}
		var err error
		if batch != nil {
			err = w.begin(ctx, batch)
		} else {
			err = w.committer.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// receiveBatch returns nil if the window is full, the feed has ended, or interrupt is closed first.
func (w *window) receiveBatch(ctx context.Context, interrupt <-chan struct{}) Batch {
	if w.hasFeedEnded || len(w.inflight) == w.capacity {
		return nil
	}
	batch, err := w.feed.Next(ctx, interrupt)
	if err != nil {
		w.hasFeedEnded = true
		if !errors.Is(err, ErrEndOfFeed) {
			w.feedErr = err
		}
		return nil
	}
	return batch
}

func (w *window) begin(ctx context.Context, batch Batch) error {
	if err := batch.WriteDeadLetters(ctx); err != nil {
		return err
	}
	entry := inflightBatch{Batch: batch, insertEnded: closedChannel}
	if batch.HasRows() {
		attempt, err := w.committer.beginAttempt(ctx, batch.Ranges())
		if err != nil {
			return err
		}
		entry.batchID, entry.insertEnded = attempt.BatchID, batch.StartInsert(ctx, attempt)
	}
	w.inflight = append(w.inflight, entry)
	return nil
}

// completeOldest leaves the batch in the window if its insert fails.
func (w *window) completeOldest() error {
	oldest := w.inflight[0]
	if oldest.batchID != 0 {
		if err := oldest.WaitForInsert(); err != nil {
			return err
		}
	}
	w.inflight = slices.Delete(w.inflight, 0, 1)
	w.committer.advanceOffsets(oldest.Ranges(), oldest.batchID)
	oldest.Complete()
	return nil
}
