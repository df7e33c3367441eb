package sink

import (
	"context"
	"fmt"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/clickhouse"
	"loader/internal/columns"
)

// evaluator has a server evaluate expressions on a block. It writes nothing, and is immutable.
type evaluator struct {
	projector *projector
	server    *clickhouse.Client
}

// queryBlock runs sql, which reads the projected block as the table __block. It calls onResult for
// each block of the result. settingPairs are additional setting names and values.
func (e *evaluator) queryBlock(
	ctx context.Context, p *projection, sql string, results proto.Results, onResult func(), settingPairs ...string,
) error {
	p.addInput(columns.RowColumn) // An external table needs at least one column.
	return e.server.Do(ctx, ch.Query{
		Body: p.withClause + sql, ExternalTable: "__block", ExternalData: p.input, Result: results,
		OnResult: func(context.Context, proto.Block) error {
			onResult()
			return nil
		},
		// A single thread preserves the order of the rows.
		Settings: clickhouse.NewSettings(append(settingPairs, "max_threads", "1")...),
	}, clickhouse.QueryOptions{BlockBytes: p.block.Size()})
}

// evaluatePredicate returns 1 for each row of the block for which predicate is true, and otherwise 0.
func (e *evaluator) evaluatePredicate(ctx context.Context, block *columns.Block, predicate string) ([]uint8, error) {
	return e.evaluateUInt8(ctx, block, "ifNull(("+predicate+") != 0, 0)")
}

// evaluateUInt8 returns the value of expr, which must be below 256, for each row of the block.
func (e *evaluator) evaluateUInt8(ctx context.Context, block *columns.Block, expr string) ([]uint8, error) {
	var column proto.ColUInt8
	values := make([]uint8, 0, block.RowCount())
	err := e.queryBlock(ctx, e.projector.project(block, expr), "SELECT materialize(CAST("+expr+", 'UInt8')) FROM __block",
		proto.Results{{Data: &column}}, func() { values = append(values, column...) })
	if err != nil {
		return nil, err
	}
	return values, checkResultCount(len(values), block.RowCount())
}

func checkResultCount(actual, expected int) error {
	if actual != expected {
		return fmt.Errorf("ClickHouse returned %d rows, expected %d", actual, expected)
	}
	return nil
}
