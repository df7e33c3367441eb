//go:build !race

package delivery_test

import (
	"context"
	"slices"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// decodeFunc returns the rows of a record, or reports that the record is a dead letter.
type decodeFunc func(offset.Position) (rows []row, isDeadLetter bool)

// simulatedFeed implements delivery.Feed. Its batches have random sizes and become ready at random steps.
type simulatedFeed struct {
	sim        *simulation
	assignment assignment
	decode     decodeFunc
	remaining  offset.Ranges
	stored     delivery.StoredRows
	onComplete func(offset.Ranges)
	// inflight is the batches whose insert has started, and that are neither completed nor abandoned.
	inflight    []*simulatedBatch
	maxInflight int
}

func (f *simulatedFeed) Next(_ context.Context, interrupt <-chan struct{}) (delivery.Batch, error) {
	m := f.assignment.member
	for f.sim.random.IntN(3) == 0 {
		if isClosed(interrupt) {
			return nil, nil
		}
		if err := m.sendRequest(); err != nil {
			return nil, err
		}
	}
	// A zombie can continue to read for any time before it detects the revocation.
	if m.isStopping || f.assignment.isRevoked() && f.sim.random.IntN(2) == 0 {
		return nil, context.Canceled
	}
	batch := f.buildBatch()
	if len(batch.ranges) == 0 {
		return nil, delivery.ErrEndOfFeed
	}
	return batch, nil
}

// buildBatch takes up to three records from each of some partitions, and omits the stored rows.
func (f *simulatedFeed) buildBatch() *simulatedBatch {
	batch := &simulatedBatch{feed: f}
	for i, remaining := range f.remaining {
		if remaining.IsEmpty() || len(batch.ranges) > 0 && f.sim.random.IntN(3) == 0 {
			continue
		}
		r := remaining.Span(remaining.From, min(remaining.From+1+f.sim.random.Int64N(3), remaining.To))
		batch.ranges = append(batch.ranges, r)
		f.remaining[i].From = r.To
		bitmap := f.stored.FindBitmap(r)
		for at := r.From; at < r.To; at++ {
			rows, isDeadLetter := f.decode(r.At(at))
			if isDeadLetter {
				batch.deadLetters = append(batch.deadLetters, r.At(at))
			}
			batch.rows = append(batch.rows, slices.DeleteFunc(rows, func(r row) bool { return bitmap.Has(at, r.number) })...)
		}
	}
	return batch
}

// simulatedBatch implements delivery.Batch, and checks that the window calls it as documented.
type simulatedBatch struct {
	feed        *simulatedFeed
	ranges      offset.Ranges
	rows        []row
	deadLetters []offset.Position
	query       *insertQuery
}

func (b *simulatedBatch) Ranges() offset.Ranges { return b.ranges }

func (b *simulatedBatch) HasRows() bool { return len(b.rows) > 0 }

func (b *simulatedBatch) WriteDeadLetters(context.Context) error {
	s := b.feed.sim
	for _, at := range b.deadLetters {
		err := b.feed.assignment.member.sendRequest()
		if err == nil {
			s.kafka.deadLetters.Add(at, 0)
		} else if s.disabled != deadLetterAcknowledgment {
			return err
		}
	}
	return nil
}

func (b *simulatedBatch) StartInsert(_ context.Context, a delivery.Attempt) <-chan struct{} {
	f := b.feed
	f.inflight = append(f.inflight, b)
	if len(f.inflight) > f.maxInflight {
		f.sim.failf("%d inserts are in flight, expected at most %d", len(f.inflight), f.maxInflight)
	}
	b.query = &insertQuery{attempt: a, earliestStart: a.EarliestStart(), deadline: a.Deadline(), rows: b.rows}
	f.sim.sendInsert(b.query)
	return b.query.ended
}

func (b *simulatedBatch) WaitForInsert() error {
	f := b.feed
	err := b.query.waitForResult(f.assignment.member)
	switch f.sim.disabled {
	case insertAcknowledgment:
		return nil
	case inOrderCompletion: // The success of a later insert moves the offsets past this batch.
		return f.inflight[len(f.inflight)-1].query.waitForResult(f.assignment.member)
	default:
		return err
	}
}

func (b *simulatedBatch) Complete() {
	if b.HasRows() {
		b.removeFromInflight()
	}
	b.feed.onComplete(b.ranges)
}

func (b *simulatedBatch) Abandon(error) { b.removeFromInflight() }

func (b *simulatedBatch) removeFromInflight() {
	f := b.feed
	if len(f.inflight) == 0 || f.inflight[0] != b || !isClosed(b.query.ended) {
		f.sim.failf("batch %v was completed or abandoned twice, out of order, or before its insert ended", b.ranges)
		return
	}
	f.inflight = f.inflight[1:]
}
