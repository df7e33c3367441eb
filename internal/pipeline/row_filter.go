package pipeline

import (
	"context"

	"go.uber.org/zap"

	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/sink"
	"loader/internal/stream"
)

// rowFilter removes the rows that one session must not insert.
type rowFilter struct {
	validator *sink.Validator
	controls  sink.ControlsFunc
	policy    *validationPolicy
	log       *zap.Logger
	// minLevel applies even when no insert has failed.
	minLevel sink.ValidationLevel
	// isSandboxDenied is set once the server has refused to create temporary tables.
	isSandboxDenied bool
}

// apply removes from the batch the records that the server rejects, and returns them. It also removes
// the rows that are past the TTL if isRedundant reports that no view needs them.
func (f *rowFilter) apply(ctx context.Context, batch *stream.Batch, isRedundant func(offset.Position) bool) (rejections, error) {
	result, err := f.validate(ctx, batch.Block)
	if err != nil {
		return nil, err
	}
	accepted, expiredCount := result.Accepted, result.Expired.Count()
	batch.Counters.Reclassify(outcome.Loaded, outcome.DeadLettered, len(result.Rejected))
	batch.Counters.Rows, batch.Counters.Expired = int64(accepted.RowCount()-expiredCount), int64(expiredCount)
	batch.Block = accepted
	if expiredCount > 0 {
		batch.Block = accepted.Without(func(row int) bool { return result.Expired.Contains(row) && isRedundant(accepted.Position(row)) })
	}
	return result.Rejected, nil
}

func (f *rowFilter) validate(ctx context.Context, block *columns.Block) (sink.Validation, error) {
	level := max(f.policy.level, f.minLevel)
	if f.isSandboxDenied {
		level = min(level, sink.ValidateExpressions)
	}
	if block.RowCount() == 0 {
		level = sink.ValidateTTL
	}
	result, err := f.validator.Validate(ctx, block, level, f.controls)
	if level == sink.ValidateInsert {
		if result.SandboxErr != nil && f.policy.sandboxErr == nil {
			f.log.Warn("only constraints, defaults and keys are checked before an insert",
				zap.String("event", "validation_limited"), zap.Error(result.SandboxErr))
		}
		f.isSandboxDenied, f.policy.sandboxErr = result.SandboxErr != nil, result.SandboxErr
	}
	if err == nil && level != sink.ValidateTTL {
		f.policy.recordBatch(len(result.Rejected))
	}
	return result, err
}
