package backfill

import (
	"context"

	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/pipeline"
)

// dryRunner counts what a rangeLoader would do. It neither joins a group nor writes.
type dryRunner struct {
	route   *pipeline.Route
	binding *pipeline.Binding
}

func (d dryRunner) load(ctx context.Context, job *rangeJob) error {
	topic, endpoints := d.binding.Topic, job.newEndpoints(d.binding)
	if _, err := job.excludeLiveGroup(ctx, d.route.Groups, topic); err != nil {
		return err
	}
	if d.route.Config.AtLeastOnce { // The commits are then the only record of what is loaded.
		if _, err := job.syncProgress(ctx, d.route.Groups.Backfill(topic)); err != nil {
			return err
		}
	}
	for !job.progress.IsDone() {
		ranges := job.progress.ListRemaining()
		stored, err := d.queryStoredRows(ctx, endpoints.Binding, ranges)
		if err != nil {
			return err
		}
		for i := range ranges {
			ranges[i] = stored.LimitRange(ranges[i])
		}
		if err := d.route.Loader.DryRun(ctx, endpoints, job.openStream(d.binding, ranges), stored, job.completeBatch); err != nil {
			return err
		}
	}
	return nil
}

func (d dryRunner) queryStoredRows(ctx context.Context, b *pipeline.Binding, ranges offset.Ranges) (delivery.StoredRows, error) {
	if d.route.Config.AtLeastOnce {
		return delivery.StoredRows{}, nil
	}
	queries := make([]delivery.StoredRowsQuery, len(ranges))
	for i, r := range ranges {
		queries[i].Range = r
	}
	return b.Sink.Reader.QueryStoredRows(ctx, queries)
}
