package backfill

import (
	"cmp"
	"context"

	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/pipeline"
	"loader/internal/record"
)

// ReplayOptions are the settings of a replay besides those of its route.
type ReplayOptions struct {
	Source dlq.Source
	// BufferBytes is the size of the dead letters that are sorted and loaded at a time.
	BufferBytes int
	// OnFailure receives each dead letter that fails again, once. None is written back to the dead-letter topic.
	OnFailure pipeline.DeadLetterFunc
}

// ReplaySummary is the result of a replay. DeadLettered counts the dead letters that fail again.
type ReplaySummary struct {
	outcome.Counters
	// LeftToLiveGroup is the number of dead letters at offsets that the live group has not committed.
	LeftToLiveGroup int64 `json:"left_to_live_group"`
	Complete        bool  `json:"complete"`
}

// Replay loads dead letters at their original positions.
func Replay(ctx context.Context, route *pipeline.Route, options ReplayOptions) (ReplaySummary, error) {
	binding, err := route.Binder.BindForLoading(ctx)
	if err != nil {
		return ReplaySummary{}, err
	}
	loader := newRangeLoader(route, binding.Topic)
	defer loader.close()
	return (&replay{kafka: route.Kafka, topic: binding.Topic, loader: loader, options: options}).run(ctx)
}

// DryRunReplay counts what Replay would do, and writes nothing.
func DryRunReplay(ctx context.Context, route *pipeline.Route, options ReplayOptions) (ReplaySummary, error) {
	binding, err := route.Binder.BindForDryRun(ctx)
	if err != nil {
		return ReplaySummary{}, err
	}
	loader := dryRunner{route: route, binding: binding}
	return (&replay{kafka: route.Kafka, topic: binding.Topic, loader: loader, options: options}).run(ctx)
}

// replay loads dead letters one buffer at a time, because they arrive in any order and batches need offset order.
type replay struct {
	kafka   *kafka.Client
	topic   kafka.Topic
	loader  jobLoader
	options ReplayOptions
	summary ReplaySummary
}

func (r *replay) run(ctx context.Context) (_ ReplaySummary, err error) {
	// One buffer is filled while another is loaded. The source may block on a pipe, so its goroutine is not waited for.
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	buffers, readResult := make(chan *replayBuffer), make(chan error, 1)
	go func() { readResult <- bufferDeadLetters(readCtx, r.options, r.topic, buffers) }()
	for err == nil && !r.summary.Complete {
		select {
		case buffer := <-buffers:
			err = r.loadBuffer(ctx, buffer)
		case err = <-readResult:
			r.summary.Complete = err == nil
		}
	}
	return r.summary, err
}

func (r *replay) loadBuffer(ctx context.Context, buffer *replayBuffer) error {
	for _, message := range buffer.missingPartition {
		message.Column, message.Reason = "", "the topic no longer has the dead letter's partition"
		message.Error = message.Reason + "; add partitions to it, or produce the record again"
		r.summary.CountRecord(outcome.DeadLettered, message.Size())
		r.options.OnFailure(message)
	}
	for topicID, records := range buffer.records {
		if err := r.loadRecords(ctx, topicID, records); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) loadRecords(ctx context.Context, topicID offset.TopicID, records recordsByPartition) error {
	ranges, err := records.sort()
	if err != nil {
		return err
	}
	if topicID == r.topic.ID {
		if err := r.checkEndOffsets(ctx, ranges); err != nil {
			return err
		}
	}
	job := &rangeJob{
		role: delivery.Replay, topicID: topicID, progress: delivery.NewBackfillProgress(ranges), deadLetters: r.newFailureReporter(),
		openStream:  func(_ *pipeline.Binding, ranges offset.Ranges) record.Source { return records.open(ranges) },
		newRereader: func(*pipeline.Binding) pipeline.OpenFunc { return records.open },
		// A commit does not show which dead letters of its range were loaded.
		includeCommits: func(delivery.Commits) {},
		onProgress:     func(delivery.OffsetCounts) {},
	}
	err = r.loader.load(ctx, job)
	r.summary.Add(job.counters)
	for _, loaded := range job.progress.Ranges() {
		r.summary.LeftToLiveGroup += int64(records[loaded.TopicPartition].CountFrom(loaded.To))
	}
	return cmp.Or(err, ctx.Err())
}

// newFailureReporter removes the repeats that a restarted session causes.
func (r *replay) newFailureReporter() pipeline.DeadLetterFunc {
	reported := offset.RowSet{}
	return func(message *dlq.Message) {
		if !reported.Has(message.Position, 0) {
			reported.Add(message.Position, 0)
			r.options.OnFailure(message)
		}
	}
}

// checkEndOffsets rejects an offset that Kafka has not assigned yet: its row would make the loader skip
// the record that later gets that offset.
func (r *replay) checkEndOffsets(ctx context.Context, ranges offset.Ranges) error {
	bounds, err := r.kafka.FetchPartitionOffsets(ctx, r.topic)
	if err != nil {
		return err
	}
	for _, span := range ranges {
		if end := bounds[span.Partition].End; span.To > end {
			return pipeline.NewFatalError("a dead letter is at %d:%d, but that partition ends at offset %d; "+
				"partition and offset must stay as they were exported", span.Partition, span.To-1, end)
		}
	}
	return nil
}
