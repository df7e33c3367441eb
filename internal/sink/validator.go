package sink

import (
	"context"
	"errors"
	"maps"
	"slices"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/offset"
)

// Validator has the server check rows without writing to the table. It is not safe for concurrent use.
type Validator struct {
	client      *clickhouse.Client
	description *catalog.Description
	evaluator   *evaluator
	// unexpired caches the result of the last TTL query.
	unexpired unexpiredRange
}

// ValidationLevel selects the checks of Validator.Validate. Each level includes the lower ones.
type ValidationLevel int

const (
	// ValidateTTL only finds expired rows. Each higher level sends every row to the server once more.
	ValidateTTL ValidationLevel = iota
	// ValidateExpressions evaluates constraints, defaults and keys in a SELECT.
	ValidateExpressions
	// ValidateInsert inserts into temporary copies of the table and of its view targets.
	ValidateInsert
)

// Rejection is the server's reason for rejecting a record.
type Rejection struct {
	// Column is empty if no single column is the cause.
	Column string
	// Reason contains no record content. Detail may.
	Reason, Detail string
}

// Message returns the whole reason on one line.
func (r Rejection) Message() string {
	if r.Column == "" {
		return r.Reason + ": " + r.Detail
	}
	return "column " + r.Column + ": " + r.Reason + ": " + r.Detail
}

// Validation is the result of validating a block.
type Validation struct {
	// Accepted has the rows of the records that are not rejected. It is the validated block itself if none is.
	Accepted *columns.Block
	// Rejected has the first rejection of each rejected record. It is nil only at level ValidateTTL.
	Rejected map[offset.Position]Rejection
	// Expired is indexed by the rows of Accepted. Only Validate sets it.
	Expired ExpiredRows
	// SandboxErr wraps ErrNoSandbox if ValidateInsert was requested and only ValidateExpressions was possible.
	SandboxErr error
}

// Validate is RemoveRejected followed by FindExpiredRows.
func (v *Validator) Validate(ctx context.Context, block *columns.Block, level ValidationLevel, controls ControlsFunc) (Validation, error) {
	result, err := v.RemoveRejected(ctx, block, level, controls)
	if err != nil {
		return result, err
	}
	result.Expired, err = v.FindExpiredRows(ctx, result.Accepted)
	return result, err
}

// RemoveRejected finds the records that the table or its views would reject. It does not modify block.
// With an error, the result has the rejections that were found before that error. If controls is nil,
// a few records that all fail in a view are all rejected.
func (v *Validator) RemoveRejected(
	ctx context.Context, block *columns.Block, level ValidationLevel, controls ControlsFunc,
) (Validation, error) {
	result := Validation{Accepted: block}
	if level == ValidateTTL {
		return result, nil
	}
	result.Rejected = map[offset.Position]Rejection{}
	rejected, expressionErr := findExpressionRejections(ctx, v.evaluator, block, v.description.ShardingKey())
	result.removeRecords(rejected)
	if level == ValidateExpressions || expressionErr != nil && !clickhouse.MayBeValueError(expressionErr) {
		return result, expressionErr
	}
	rejected, err := v.findInsertRejections(ctx, result.Accepted, controls)
	result.removeRecords(rejected)
	switch {
	case !errors.Is(err, ErrNoSandbox):
		return result, err
	case expressionErr == nil:
		result.SandboxErr = err
	}
	return result, expressionErr
}

func (v *Validation) removeRecords(rejected map[offset.Position]Rejection) {
	if len(rejected) == 0 {
		return
	}
	maps.Copy(v.Rejected, rejected)
	block := v.Accepted
	v.Accepted = block.Without(func(row int) bool {
		_, isRejected := rejected[block.Position(row)]
		return isRejected
	})
}

// findInsertRejections inserts the block into a sandbox. It finds what findExpressionRejections cannot,
// at the cost of a second insert.
func (v *Validator) findInsertRejections(
	ctx context.Context, block *columns.Block, controls ControlsFunc,
) (map[offset.Position]Rejection, error) {
	if block.RowCount() == 0 {
		return nil, nil
	}
	shard, projector := v.description.Shards[0], v.evaluator.projector
	box, err := openSandbox(ctx, v.client, v.description, shard.Chain)
	if err != nil {
		return nil, err
	}
	defer box.close()
	search := isolator{
		sandbox:      box,
		records:      newBlockRecordSet(projector, shard.Table, block),
		loadControls: cacheControls(ctx, projector, shard.Table, controls),
	}
	results, err := search.testStages(ctx, true)
	if err != nil {
		return nil, err
	}
	placement := formatPlacement(nil, listTargetNames(results, func(stageResult) bool { return true }))
	rejected := map[offset.Position]Rejection{}
	// The rejection of the earliest stage is assigned last.
	for _, result := range slices.Backward(results) {
		for position, cause := range result.causes {
			rejection := Rejection{Reason: result.formatReason(cause), Detail: cause.Detail()}
			if result.stage.parent != nil {
				rejection.Detail = placement + ": " + rejection.Detail
			}
			rejected[position] = rejection
		}
	}
	return rejected, nil
}
