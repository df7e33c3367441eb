package pipeline

import (
	"context"

	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/stream"
)

// Session loads partitions with one binding, from offsets on which Kafka and ClickHouse agree, until its
// source ends or anything fails.
type Session struct {
	Committer *delivery.Committer

	loader   *Loader
	binding  *Binding
	filter   *rowFilter
	failures failureWriter
}

// LoadOptions describe what a session loads.
type LoadOptions struct {
	// Source must begin at the session's starts, and must not go past where Committer.StoredRows is complete.
	Source       record.Source
	FailureLimit FailureLimit
	// SkipExpiredRows omits every row that is past the TTL. Otherwise such a row is inserted for the
	// views, unless it may have been inserted before.
	SkipExpiredRows bool
	// OnComplete is called with each batch once the table contains it.
	OnComplete func(*stream.Batch)
}

// Load can be called once. When fetchCtx ends it finishes the batches that it has read, unless insertCtx ends too.
func (s *Session) Load(fetchCtx, insertCtx context.Context, options LoadOptions) error {
	streams := s.loader.streams
	config := streams.newConfig(s.binding, options.Source, s.Committer.StoredRows())
	batches := streams.workers.Start(fetchCtx, config)
	defer batches.Close()
	guard := &failureGuard{limit: options.FailureLimit, hasValidRecord: s.hasValidRecord, log: s.loader.log}
	return s.Committer.Deliver(insertCtx, &feed{session: s, options: options, batches: batches, guard: guard}, config.MaxInflight)
}

func (s *Session) hasValidRecord(ctx context.Context, excluded partitionSet) (bool, error) {
	newest, err := s.loader.records.sampleNewestRecords(ctx, s.binding, excluded)
	return err == nil && newest.hasValidLastRecord(), err
}

// feed implements delivery.Feed: it filters each batch of a stream.
type feed struct {
	session *Session
	options LoadOptions
	batches *stream.Stream
	guard   *failureGuard
	// stopErr ends the feed after the batch that has caused it.
	stopErr error
}

func (f *feed) Next(ctx context.Context, interrupt <-chan struct{}) (delivery.Batch, error) {
	if f.stopErr != nil {
		return nil, f.stopErr
	}
	batch, err := f.batches.Next(ctx, interrupt)
	if record.IsEndOfSource(err) {
		return nil, delivery.ErrEndOfFeed
	}
	if batch == nil {
		return nil, err
	}
	return f.prepare(ctx, batch)
}

func (f *feed) prepare(ctx context.Context, batch *stream.Batch) (delivery.Batch, error) {
	s := f.session
	// An expired row that the table lacks may have been inserted and deleted, and is then in the views.
	rejected, err := s.filter.apply(ctx, batch, func(at offset.Position) bool {
		return f.options.SkipExpiredRows || s.Committer.MayHaveDelivered(at)
	})
	if err != nil {
		return nil, err
	}
	// The valid rows of the batch that reaches the failure limit are still loaded.
	f.stopErr = f.guard.check(ctx, batch, rejected)
	if f.stopErr != nil && (batch.Block.RowCount() == 0 || !is[fatalError](f.stopErr)) {
		return nil, f.stopErr
	}
	pending := &pendingBatch{session: s, batch: batch, rejected: rejected, onComplete: f.complete}
	if !s.loader.atLeastOnce {
		if pending.viewParts, err = countAlteredViewParts(ctx, s.binding); err != nil {
			return nil, err
		}
	}
	return pending, nil
}

func (f *feed) complete(batch *stream.Batch) {
	f.options.OnComplete(batch)
	f.batches.Recycle(batch)
}
