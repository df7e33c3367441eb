package verify

import (
	"context"
	"slices"

	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/sink"
	"loader/internal/stream"
)

// evaluatedBatch is a decoded batch with the server's evaluation of its rows.
type evaluatedBatch struct {
	validator *sink.Validator
	block     *columns.Block
	digests   sink.Digests
	expired   sink.ExpiredRows
	// withoutRows is the records that do not decode or that the server cannot evaluate, in order of position.
	withoutRows []decodedRecord
	// insertRejections is nil until isRejectedOnInsert needs it, because validation costs queries.
	insertRejections map[offset.Position]sink.Rejection
	// isViewFailing is set if a view fails on every record that was validated.
	isViewFailing bool
}

// evaluateBatch has the server compute the digests of the batch's rows. It removes the records for which
// that fails from batch.Block.
func evaluateBatch(
	ctx context.Context, digester *sink.Digester, validator *sink.Validator, batch *stream.Batch, layout sink.DigestLayout,
) (*evaluatedBatch, error) {
	b := &evaluatedBatch{validator: validator, block: batch.Block}
	err := b.evaluateRows(ctx, digester, layout)
	if clickhouse.IsValueError(err) {
		if err := b.removeRejectedRecords(ctx); err != nil {
			return nil, err
		}
		batch.Block = b.block
		err = b.evaluateRows(ctx, digester, layout)
	}
	if err != nil {
		return nil, err
	}
	for _, failure := range batch.Failures {
		b.addFailedRecord(failure.Record.Position, failure.Err.Error())
	}
	slices.SortFunc(b.withoutRows, func(x, y decodedRecord) int { return x.position.Compare(y.position) })
	return b, nil
}

func (b *evaluatedBatch) evaluateRows(ctx context.Context, digester *sink.Digester, layout sink.DigestLayout) (err error) {
	b.digests, err = digester.DigestBlock(ctx, b.block, layout)
	if err != nil {
		return err
	}
	b.expired, err = b.validator.FindExpiredRows(ctx, b.block)
	return err
}

func (b *evaluatedBatch) removeRejectedRecords(ctx context.Context) error {
	validation, err := b.validator.RemoveRejected(ctx, b.block, sink.ValidateExpressions, nil)
	if err != nil {
		return err
	}
	for position, rejection := range validation.Rejected {
		b.addFailedRecord(position, rejection.Message())
	}
	b.block = validation.Accepted
	return nil
}

func (b *evaluatedBatch) addFailedRecord(position offset.Position, message string) {
	b.withoutRows = append(b.withoutRows, decodedRecord{position: position, outcome: outcome.DeadLettered, errorMessage: message})
}

// hasAllValues reports whether no compared column of the record's rows takes its DEFAULT.
func (b *evaluatedBatch) hasAllValues(record *decodedRecord) bool {
	for row := range record.rowCount {
		if !b.digests.HasAllValues(record.firstRow + row) {
			return false
		}
	}
	return true
}

// isRejectedOnInsert reports whether the table or a view would reject one of the record's rows.
func (b *evaluatedBatch) isRejectedOnInsert(ctx context.Context, position offset.Position) (bool, error) {
	if b.insertRejections == nil {
		validation, err := b.validator.RemoveRejected(ctx, b.block, sink.ValidateInsert, nil)
		b.insertRejections = validation.Rejected
		b.isViewFailing = clickhouse.MayBeValueError(err)
		if err != nil && !b.isViewFailing {
			return false, err
		}
	}
	_, isRejected := b.insertRejections[position]
	return isRejected || b.isViewFailing, nil
}
