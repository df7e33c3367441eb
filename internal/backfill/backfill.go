// Package backfill has the jobs that make a table contain finite ranges of a topic: `loader backfill`
// and `loader dlq replay`, each also as a dry run.
package backfill

import (
	"context"
	"errors"

	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/pipeline"
	"loader/internal/record"
)

// Options are the settings of a backfill besides those of its route.
type Options struct {
	// Rate is the maximum number of records to read per second, or 0 for no limit.
	Rate int
	// OnProgress is called whenever more offsets are done.
	OnProgress func(delivery.OffsetCounts)
}

// Summary is the result of a backfill.
type Summary struct {
	outcome.Counters
	delivery.OffsetCounts
	Complete bool `json:"complete"`
}

// Run makes the table contain the range from --from to --to. If ctx ends first, it finishes the batches
// in flight and returns a summary that is not complete.
func Run(ctx context.Context, route *pipeline.Route, options Options) (Summary, error) {
	binding, err := route.Binder.BindForLoading(ctx)
	if err != nil {
		return Summary{}, err
	}
	if err := pipeline.CheckPreviousGroupStopped(ctx, route.Kafka, binding, route.Config.From); err != nil {
		return Summary{}, err
	}
	job, err := newBackfillJob(ctx, route, binding, options, route.DeadLetters)
	if err != nil {
		return Summary{}, err
	}
	route.DeadLetters.LoadPositions(ctx, binding.Topic.ID)
	loader := newRangeLoader(route, binding.Topic)
	defer loader.close()
	return summarize(job, loader.load(ctx, job))
}

// DryRun counts what Run would do. It writes nothing, and passes each dead letter to onFailure.
func DryRun(ctx context.Context, route *pipeline.Route, options Options, onFailure pipeline.DeadLetterFunc) (Summary, error) {
	binding, err := route.Binder.BindForDryRun(ctx)
	if err != nil {
		return Summary{}, err
	}
	job, err := newBackfillJob(ctx, route, binding, options, onFailure)
	if err != nil {
		return Summary{}, err
	}
	return summarize(job, dryRunner{route: route, binding: binding}.load(ctx, job))
}

func newBackfillJob(
	ctx context.Context, route *pipeline.Route, b *pipeline.Binding, options Options, deadLetters pipeline.DeadLetterSink,
) (*rangeJob, error) {
	config := route.Config
	ranges, err := route.Kafka.ResolveRanges(ctx, b.Topic, config.From, config.To)
	if err != nil {
		return nil, err
	}
	baseline, err := route.Groups.Backfill(b.Topic).FetchCommits(ctx)
	if err != nil {
		return nil, err
	}
	// At least once, the rows without positions may be from an earlier run of this job, which it resumes.
	isResumed := config.AtLeastOnce && len(baseline) > 0
	if !config.From.IsSet() && !isResumed {
		if err := pipeline.CheckNoUntrackedRows(ctx, b); err != nil {
			return nil, err
		}
	}
	if config.AtLeastOnce {
		baseline = nil
	}
	limiter, progress := newRateLimiter(options.Rate), delivery.NewBackfillProgress(ranges)
	return &rangeJob{
		role: delivery.Backfill, topicID: b.Topic.ID, progress: progress, deadLetters: deadLetters,
		failureLimit: pipeline.FailureLimit{MaxConsecutive: config.MaxConsecutiveFailures, IsKnown: route.DeadLetters.Contains},
		openStream: func(b *pipeline.Binding, ranges offset.Ranges) record.Source {
			return limiter.wrap(route.Records.OpenForStream(b.Topic, ranges))
		},
		newRereader:    func(b *pipeline.Binding) pipeline.OpenFunc { return route.Records.NewRereader(b.Topic) },
		includeCommits: func(commits delivery.Commits) { progress.IncludeCommits(commits, baseline) },
		onProgress:     options.OnProgress,
	}, nil
}

func summarize(job *rangeJob, err error) (Summary, error) {
	if errors.Is(err, consumer.ErrTopicReplaced) {
		err = pipeline.NewFatalError("%w; run the backfill again for the new one", err)
	}
	return Summary{Counters: job.counters, OffsetCounts: job.progress.Counts(), Complete: err == nil && job.progress.IsDone()}, err
}
