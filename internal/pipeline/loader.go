package pipeline

import (
	"context"
	"math/rand/v2"

	"go.uber.org/zap"

	"loader/internal/delivery"
	"loader/internal/metrics"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/sink"
	"loader/internal/stream"
)

// Loader creates a route's sessions, and has the state that they share.
type Loader struct {
	atLeastOnce bool
	records     *RecordReader
	streams     *StreamFactory
	retryState  *retryState
	recoveries  *recoveryLog
	reporter    *Reporter
	metrics     *metrics.Route
	log         *zap.Logger
}

// Endpoints are where a job's records come from and go to.
type Endpoints struct {
	Binding *Binding
	// Reread opens the job's records outside its stream.
	Reread      OpenFunc
	DeadLetters DeadLetterSink
}

// Takeover is a member's start of work on some partitions.
type Takeover struct {
	Role   delivery.Role
	Group  delivery.Group
	Starts []delivery.Start
	// GroupCommits must have been read after the member joined its group.
	GroupCommits delivery.GroupCommits
	// LiveGroupHasMembers is set if a backfill or a replay has seen members in the live group.
	LiveGroupHasMembers bool
	// ProcessID is the value of delivery.Commit.ProcessID.
	ProcessID uint64
}

func (l *Loader) newRowFilter(b *Binding, minLevel sink.ValidationLevel) *rowFilter {
	return &rowFilter{
		validator: b.Sink.Validator, controls: l.records.newControlsFunc(b), policy: &l.retryState.validation, log: l.log, minLevel: minLevel,
	}
}

func (l *Loader) newFailureWriter(e Endpoints) failureWriter {
	return failureWriter{binding: e.Binding, records: l.records, reread: e.Reread, deadLetters: e.DeadLetters}
}

// Resume resolves the in-doubt inserts of the partitions, and returns a session that loads them.
func (l *Loader) Resume(ctx context.Context, endpoints Endpoints, takeover Takeover) (*Session, error) {
	b := endpoints.Binding
	minLevel := sink.ValidateTTL
	// At least once, a batch that a view rejects is sent again, and the other views would count it twice.
	if l.atLeastOnce && b.Table.HasViews() {
		minLevel = sink.ValidateInsert
	}
	filter, failures := l.newRowFilter(b, minLevel), l.newFailureWriter(endpoints)
	attempts := &attemptReader{binding: b, records: l.records, reread: endpoints.Reread, filter: filter, takeover: takeover}
	committer, err := delivery.Resume(ctx, delivery.Config{
		Role: takeover.Role, Group: takeover.Group, GroupCommits: takeover.GroupCommits, ProcessID: takeover.ProcessID,
		Table: recoveryTable{
			Monitor: b.Sink.Monitor, Reader: b.Sink.Reader,
			columnRepair: columnRepair{repairer: b.Sink.ColumnRepairer, attempts: attempts, recoveries: l.recoveries, log: l.log},
			viewReview:   viewReview{binding: b, commits: takeover.GroupCommits, recoveries: l.recoveries},
			viewRepair: viewRepair{
				attempts: attempts, failures: failures, controls: filter.controls, recoveries: l.recoveries, validation: filter.policy,
			},
		},
		AtLeastOnce: l.atLeastOnce, Timeouts: &l.retryState.timeouts.current, Random: rand.Uint64, OnResolved: l.reportResolved,
		Destination: b.Table.Destination(), Settings: b.Settings,
	}, takeover.Starts)
	if err != nil {
		return nil, err
	}
	l.recoveries.forgetAttempts()
	// After a failure, only a completed batch shows that its cause is gone.
	if l.retryState.failureCount == 0 {
		l.reporter.ReportRunning()
	}
	return &Session{Committer: committer, loader: l, binding: b, filter: filter, failures: failures}, nil
}

func (l *Loader) reportResolved(insert delivery.InDoubtInsert, result delivery.RecoveryOutcome) {
	if result == delivery.ViewsRepaired && l.recoveries.findAttempt(insert.Attempt).isUnverified {
		result = delivery.ViewsUnverified
	}
	l.metrics.Recoveries.WithLabelValues(string(result)).Inc()
	log := l.log.With(zap.Stringer("offsets", insert.Ranges), zap.Uint64("batch", uint64(insert.BatchID)))
	if result == delivery.ViewsUnverified {
		log.Error("the table's views may be missing the rows of these offsets, or have them twice; "+
			"rebuild them from the rows whose _batch is this batch", zap.String("event", "views_unsure"))
		return
	}
	log.Info("resolved in-doubt insert", zap.String("event", "insert_resolved"), zap.String("outcome", string(result)))
}

// DryRun takes the records of a source through every step but the insert and the commit, and calls
// onBatch with each batch. stored is the rows that the table contains.
func (l *Loader) DryRun(
	ctx context.Context, endpoints Endpoints, source record.Source, stored delivery.StoredRows, onBatch func(*stream.Batch),
) error {
	filter, failures := l.newRowFilter(endpoints.Binding, sink.ValidateInsert), l.newFailureWriter(endpoints)
	return l.streams.Scan(ctx, endpoints.Binding, source, stored, func(batch *stream.Batch) error {
		rejected, err := filter.apply(ctx, batch, func(offset.Position) bool { return false })
		if err != nil {
			return err
		}
		if err := failures.writeBatch(ctx, batch, rejected, stored.Rows); err != nil {
			return err
		}
		onBatch(batch)
		return nil
	})
}

// recordCompletion updates the route's state and metrics for a batch that is stored.
func (l *Loader) recordCompletion(batch *stream.Batch) {
	l.recoveries.reclassifyViewFailures(batch)
	l.metrics.AddCounters(batch.Counters)
	if l.retryState.failureCount > 0 {
		l.retryState.failureCount = 0
		l.reporter.ReportRunning()
	}
}
