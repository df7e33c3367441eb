// Package verify compares a range of a topic with a table. It decodes the records as a load does, has
// the server compute digests of the decoded and the stored rows, and joins the two by position.
package verify

import (
	"context"
	"errors"
	"fmt"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
	"loader/internal/sink"
	"loader/internal/stream"
)

// DefaultOffsetsPerQuery limits the data that the server sorts for one query to about 1.5 GiB. Each
// query may scan the whole table, so a small value is slow.
const DefaultOffsetsPerQuery = 32 << 20

// Verifier has the components of one route that a verification uses. None of them writes.
type Verifier struct {
	Kafka       *kafka.Client
	ClickHouse  *clickhouse.Client
	Binder      *pipeline.Binder
	Records     *pipeline.RecordReader
	Streams     *pipeline.StreamFactory
	Groups      *pipeline.Groups
	Peers       *pipeline.PeerDetector
	DeadLetters dlq.Source
	// FindRollup returns nil for a table that has no known rollup.
	FindRollup func(*catalog.Description) (Rollup, error)
}

// Options are the parameters of one verification.
type Options struct {
	From, To    kafka.OffsetSpec
	AtLeastOnce bool
	// OffsetsPerQuery is the maximum number of offsets that one query covers. It must be positive.
	OffsetsPerQuery int64
	// RouteFlags select the route in the commands of a repair plan. They are shell words.
	RouteFlags string
	// SecretVariables are the environment variables for the secrets that RouteFlags omit.
	SecretVariables []string
	// OnProgress receives counts of offsets.
	OnProgress func(done, total int64)
}

// Run compares the offsets from options.From to options.To, except those that a live group has yet to commit.
func (v *Verifier) Run(ctx context.Context, options Options) (*Report, error) {
	binding, err := v.Binder.Bind(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.checkVerifiable(ctx, binding.Table, options.AtLeastOnce); err != nil {
		return nil, fmt.Errorf("cannot verify: %w", err)
	}
	rollup, err := v.FindRollup(binding.Table)
	if err != nil {
		return nil, err
	}
	// The commits are read before the dead letters and the table, so those two contain every committed record.
	ranges, uncommittedCount, err := v.resolveCommittedRanges(ctx, binding.Topic, options)
	if err != nil {
		return nil, err
	}
	report := newReport(uncommittedCount, options.SecretVariables)
	planner := newRepairPlanner(v.newSettingsHistory(binding), binding.Sink.Digester.HasUncomparedColumns())
	if err := v.compareRanges(ctx, binding, ranges, options, report, planner); err != nil {
		return nil, err
	}
	areSettingsSuspect, err := planner.areSettingsSuspect(ctx, report.Missing > 0)
	if err != nil {
		return nil, err
	}
	if err := completeReport(ctx, report, binding.Sink, rollup, ranges); err != nil {
		return nil, err
	}
	report.Withheld = planner.listWithheld()
	builder := planBuilder{
		table: binding.Table, reader: binding.Sink.Reader, rollup: rollup, report: report, planner: planner,
		routeFlags: options.RouteFlags, verifiedRanges: ranges, areSettingsSuspect: areSettingsSuspect,
	}
	report.RepairPlans = builder.buildPlans()
	return report, nil
}

func (v *Verifier) checkVerifiable(ctx context.Context, description *catalog.Description, atLeastOnce bool) error {
	if err := description.CheckPositions(); err != nil {
		return err
	}
	if err := catalog.CheckRowsVisible(ctx, v.ClickHouse, description); err != nil {
		return err
	}
	if atLeastOnce {
		return errors.New("--delivery at-least-once allows duplicates, so the table has no single expected state; " +
			"omit the flag to compare anyway")
	}
	return nil
}

// resolveCommittedRanges also returns the number of offsets that it omits because the live group will load them.
func (v *Verifier) resolveCommittedRanges(ctx context.Context, topic kafka.Topic, options Options) (offset.Ranges, int64, error) {
	ranges, err := v.Kafka.ResolveRanges(ctx, topic, options.From, options.To)
	if err != nil {
		return nil, 0, err
	}
	liveGroup, err := delivery.FetchLiveGroupState(ctx, v.Groups.Live(topic))
	if err != nil {
		return nil, 0, err
	}
	uncommittedCount := liveGroup.TruncateToCommitted(ranges)
	return ranges, uncommittedCount, nil
}

func (v *Verifier) newSettingsHistory(binding *pipeline.Binding) *settingsHistory {
	return &settingsHistory{
		fingerprint:    binding.Settings,
		groups:         []pipeline.GroupReader{v.Groups.Live(binding.Topic), v.Groups.Backfill(binding.Topic)},
		fetchHistories: func(ctx context.Context) (delivery.Histories, error) { return v.Peers.FetchHistories(ctx, binding) },
	}
}

// compareRanges passes every record in the ranges to report and planner, and adds the samples to report.
func (v *Verifier) compareRanges(
	ctx context.Context, binding *pipeline.Binding, ranges offset.Ranges, options Options, report *Report, planner *repairPlanner,
) error {
	deadLetters, err := readDeadLetterIndex(ctx, v.DeadLetters, binding.Topic.ID)
	if err != nil {
		return err
	}
	sampler := newSampler(binding.Table.Table, binding.Sink.Digester)
	comparer := &comparer{
		digester: binding.Sink.Digester, validator: binding.Sink.Validator, deadLetters: deadLetters,
		findings: &findingRecorder{report: report}, sampler: sampler, planner: planner,
	}
	doneCount, totalCount := int64(0), ranges.OffsetCount()
	for _, window := range splitRanges(ranges, options.OffsetsPerQuery) {
		err := comparer.compareWindow(ctx, window, func(compareBatch func(*stream.Batch) error) error {
			source := v.Records.OpenInOrder(binding.Topic, window)
			return v.Streams.Scan(ctx, binding, source, delivery.StoredRows{}, func(batch *stream.Batch) error {
				doneCount += batch.Ranges.OffsetCount()
				options.OnProgress(doneCount, totalCount)
				return compareBatch(batch)
			})
		})
		if err != nil {
			return err
		}
	}
	report.DifferingColumns = sampler.listDifferingColumns()
	report.Samples, err = sampler.collectSamples(ctx)
	return err
}

// completeReport runs the checks that concern the table as a whole, and sets report.OK. rollup may be nil.
func completeReport(ctx context.Context, report *Report, target *sink.Sink, rollup Rollup, ranges offset.Ranges) (err error) {
	if report.Missing > 0 {
		report.HasRowsWithoutPositions, err = target.Reader.HasRowsWithoutPositions(ctx)
		if err != nil {
			return err
		}
	}
	if rollup != nil {
		report.Rollup, err = rollup.Check(ctx, target.Reader.RangePredicate(ranges))
		if err != nil {
			return err
		}
	}
	if _, err := target.Monitor.FetchTableState(ctx, false); errors.Is(err, catalog.ErrSchemaChanged) {
		return fmt.Errorf("%w during the comparison; run verify again", err)
	}
	report.OK = !report.hasRecordsToRepair() && (report.Rollup == nil || len(report.Rollup.IncorrectHours) == 0)
	return nil
}

// splitRanges divides ranges, in order, into windows of at most maxOffsets offsets.
func splitRanges(ranges offset.Ranges, maxOffsets int64) []offset.Ranges {
	var windows []offset.Ranges
	remaining := int64(0) // in the last window
	for _, r := range ranges {
		for !r.IsEmpty() {
			if remaining == 0 {
				windows = append(windows, nil)
				remaining = maxOffsets
			}
			count, last := min(remaining, r.To-r.From), len(windows)-1
			windows[last] = append(windows[last], r.Span(r.From, r.From+count))
			r.From += count
			remaining -= count
		}
	}
	return windows
}
