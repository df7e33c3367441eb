package pipeline

import (
	"context"

	"go.uber.org/zap"

	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/record"
	"loader/internal/sink"
)

// columnRepair restores the values that a concurrent RENAME COLUMN has removed from an attempt's rows.
type columnRepair struct {
	repairer   *sink.ColumnRepairer
	attempts   *attemptReader
	recoveries *recoveryLog
	log        *zap.Logger
}

// RepairRows implements delivery.Table.
func (r columnRepair) RepairRows(ctx context.Context, a delivery.Attempt) error {
	recovery := r.recoveries.findAttempt(a)
	if recovery.areColumnsRepaired {
		return nil
	}
	damage, err := r.repairer.AssessDamage(ctx, a)
	if err != nil {
		return err
	}
	if len(damage.Ranges) > 0 {
		if err := r.restoreColumns(ctx, a, damage); err != nil {
			return err
		}
	}
	recovery.areColumnsRepaired = true
	recovery.isUnverified = recovery.isUnverified || damage.AffectsViewTargets
	return nil
}

func (r columnRepair) restoreColumns(ctx context.Context, a delivery.Attempt, damage sink.Damage) error {
	block, err := r.attempts.decodeRanges(ctx, a, damage.Ranges, func(*record.Record, *columns.Block) bool { return true })
	if err != nil {
		return err
	}
	for _, column := range damage.Columns {
		rowCount, err := r.repairer.RestoreColumn(ctx, a, block, column)
		if err != nil {
			return err
		}
		if rowCount > 0 {
			r.log.Info("restored a column that was renamed during an insert", zap.String("event", "column_restored"),
				zap.String("column", column), zap.Int("rows", rowCount), zap.Uint64("batch", uint64(a.BatchID)))
		}
	}
	return nil
}
