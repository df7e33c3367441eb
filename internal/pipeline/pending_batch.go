package pipeline

import (
	"context"
	"time"

	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/stream"
)

// pendingBatch implements delivery.Batch.
type pendingBatch struct {
	session  *Session
	batch    *stream.Batch
	rejected rejections
	// viewParts is the result of countAlteredViewParts before the insert.
	viewParts  map[string]int64
	onComplete func(*stream.Batch)

	attempt     delivery.Attempt
	insertEnded chan struct{}
	// insertErr and insertDuration are set before insertEnded is closed.
	insertErr      error
	insertDuration time.Duration
}

func (p *pendingBatch) Ranges() offset.Ranges { return p.batch.Ranges }

func (p *pendingBatch) HasRows() bool { return p.batch.Block.RowCount() > 0 }

func (p *pendingBatch) WriteDeadLetters(ctx context.Context) error {
	return p.session.failures.writeBatch(ctx, p.batch, p.rejected, p.session.Committer.StoredRows().Rows)
}

func (p *pendingBatch) StartInsert(ctx context.Context, attempt delivery.Attempt) <-chan struct{} {
	p.attempt, p.insertEnded = attempt, make(chan struct{})
	go func() {
		defer close(p.insertEnded)
		start := time.Now()
		p.insertErr = p.session.binding.Sink.Inserter.Insert(ctx, p.batch.Block, attempt)
		p.insertDuration = time.Since(start)
		if p.insertErr == nil {
			p.session.loader.metrics.ObserveInsert(p.batch.Block.RowCount(), p.insertDuration)
		}
	}()
	return p.insertEnded
}

func (p *pendingBatch) WaitForInsert() error {
	<-p.insertEnded
	return p.insertErr
}

func (p *pendingBatch) Complete() {
	loader := p.session.loader
	if p.HasRows() {
		loader.retryState.timeouts.recordInsert(p.insertDuration)
	}
	loader.recordCompletion(p.batch)
	p.onComplete(p.batch)
}

func (p *pendingBatch) Abandon(insertErr error) {
	p.session.loader.recoveries.recordOwnInsert(p.attempt, ownInsert{
		viewIdentities: p.session.binding.viewIdentities, viewParts: p.viewParts, err: insertErr,
	})
}
