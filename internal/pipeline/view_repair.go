package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"loader/internal/clickhouse"
	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/offset"
	"loader/internal/sink"
)

// errViewFailuresFound makes the next session resolve the insert without the records that views reject.
var errViewFailuresFound = errors.New("views reject records of a batch, which are now dead-lettered")

// viewRepair gives the views the rows of an in-doubt insert.
type viewRepair struct {
	attempts   *attemptReader
	failures   failureWriter
	controls   sink.ControlsFunc
	recoveries *recoveryLog
	validation *validationPolicy
}

// CountBatchRows implements delivery.Table.
func (r viewRepair) CountBatchRows(ctx context.Context, a delivery.Attempt) (int64, error) {
	rows, err := r.attempts.loadRows(ctx, a)
	if err != nil {
		return 0, err
	}
	return rows.recovery.CountInDoubt(ctx, rows.InDoubtRows)
}

// ReinsertForViews implements delivery.Table. If views reject some of the records, it dead-letters those,
// and the next call omits them. The dead letters come first, and cover every partition of the attempt:
// once the views have recorded the token, no member can tell which records they are missing.
func (r viewRepair) ReinsertForViews(ctx context.Context, a delivery.Attempt, deadline time.Time) error {
	rows, err := r.attempts.loadRows(ctx, a)
	if err != nil {
		return err
	}
	recovery := r.recoveries.findAttempt(a)
	reinsertErr := rows.recovery.ReinsertForViews(ctx, rows.InDoubtRows, deadline, recovery.viewFailures)
	recovery.isUnverified = recovery.isUnverified || clickhouse.IsDiskError(reinsertErr)
	level := ClassifyError(reinsertErr).validation
	if level == sink.ValidateTTL {
		return reinsertErr
	}
	failures, err := rows.recovery.FindViewFailures(ctx, rows.InDoubtRows, r.controls)
	if errors.Is(err, sink.ErrNoSandbox) {
		r.validation.sandboxErr = err
	}
	if err != nil || len(failures.Rejections) == 0 {
		return reinsertErr
	}
	if err := r.writeDeadLetters(ctx, a, failures.Rejections); err != nil {
		return err
	}
	r.validation.escalate(level)
	isFirstSearch := recovery.viewFailures.Rejections == nil
	recovery.viewFailures = failures
	if isFirstSearch {
		return errViewFailuresFound
	}
	return reinsertErr
}

func (r viewRepair) writeDeadLetters(ctx context.Context, a delivery.Attempt, rejected rejections) error {
	var ranges offset.Ranges
	for _, at := range slices.SortedFunc(maps.Keys(rejected), offset.Position.Compare) {
		ranges = ranges.Extend(at.AsRange())
	}
	source, err := r.attempts.openRecords(ctx, a, ranges)
	if err != nil {
		return err
	}
	if err := r.failures.writeRejected(ctx, source, rejected, func(offset.Position) string { return dlq.StagePartial }); err != nil {
		return err
	}
	for at := range rejected {
		r.recoveries.viewFailures[at] = true
	}
	return nil
}
