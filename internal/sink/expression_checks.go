package sink

import (
	"context"
	"slices"
	"strings"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/table"
)

// expressionCheck is an expression that the server evaluates on insert.
type expressionCheck struct {
	// column is empty if the check is not specific to one column. subject starts Rejection.Reason.
	column, subject, expr string
	// isConstraint is set if expr must be true. Any other expression must only not throw.
	isConstraint bool
}

// buildHashSQL forces the evaluation of the expression. Unlike ignore(), a hash cannot be optimized away.
func (c expressionCheck) buildHashSQL() string { return "cityHash64(tuple(" + c.expr + "))" }

// listExpressionChecks lists each expression after its dependencies, as far as the column order shows them.
func listExpressionChecks(t *table.Table, shardingKey string) []expressionCheck {
	var checks []expressionCheck
	for _, c := range t.Columns {
		switch {
		case strings.Contains(c.Type, "JSON"):
			checks = append(checks, expressionCheck{column: c.Name, subject: "the server's JSON parser", expr: chsql.Name(c.Name)})
		case c.Expr != "" && c.Kind != table.Alias && c.Name != table.Batch:
			checks = append(checks, expressionCheck{column: c.Name, subject: "the " + string(c.Kind) + " expression", expr: chsql.Name(c.Name)})
		}
	}
	for _, key := range []expressionCheck{
		{subject: "the partition key", expr: t.PartitionKey},
		{subject: "the sorting key", expr: t.SortingKey},
		{subject: "the TTL", expr: t.TTLPredicate},
		{subject: "the sharding key", expr: shardingKey},
	} {
		key.expr = removePlainColumns(t, key.expr)
		if key.expr != "" {
			checks = append(checks, key)
		}
	}
	for _, constraint := range t.Constraints {
		check := expressionCheck{subject: "constraint " + constraint.Name, expr: constraint.Expr, isConstraint: true}
		if dependencies := t.ListDirectDependencies(constraint.Expr); len(dependencies) == 1 {
			check.column = dependencies[0].Name
		}
		checks = append(checks, check)
	}
	return checks
}

// removePlainColumns returns the items of a key that are more than a column name.
func removePlainColumns(t *table.Table, key string) string {
	var computed []string
	for _, item := range chsql.Split(key) {
		expr := strings.TrimSuffix(item, " DESC")
		if t.Column(chsql.Unquote(expr)) == nil {
			computed = append(computed, expr)
		}
	}
	return strings.Join(computed, ", ")
}

// findExpressionRejections returns, for each record that the table's expressions reject, the rejection
// of its first such row. A constraint costs one query, regardless of how many rows violate it. An
// expression that throws costs two or three queries for each distinct input on which it throws.
func findExpressionRejections(
	ctx context.Context, evaluator *evaluator, block *columns.Block, shardingKey string,
) (map[offset.Position]Rejection, error) {
	c := rowChecker{evaluator: evaluator, block: block, scratch: block.CloneEmpty(), accepted: make([]int, block.RowCount())}
	for i := range c.accepted {
		c.accepted[i] = i
	}
	for _, check := range listExpressionChecks(evaluator.projector.table, shardingKey) {
		if err := c.applyCheck(ctx, check); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(c.rejected, func(a, b rejectedRow) int { return b.index - a.index })
	byRecord := map[offset.Position]Rejection{}
	for _, row := range c.rejected {
		byRecord[block.Position(row.index)] = row.rejection
	}
	return byRecord, nil
}

// rowChecker applies expression checks to the rows of one block.
type rowChecker struct {
	evaluator      *evaluator
	block, scratch *columns.Block
	// accepted has the sorted indexes of the rows that have passed every check so far.
	accepted []int
	rejected []rejectedRow
}

type rejectedRow struct {
	index     int
	rejection Rejection
}

// copyRows copies rows of the block into the scratch block, and returns the scratch block.
func (c *rowChecker) copyRows(rows []int) *columns.Block {
	c.scratch.Truncate(0)
	runStart := 0
	for i := 1; i <= len(rows); i++ {
		if i == len(rows) || rows[i] != rows[i-1]+1 {
			c.scratch.Append(c.block, rows[runStart], rows[i-1]+1)
			runStart = i
		}
	}
	return c.scratch
}

func (c *rowChecker) applyCheck(ctx context.Context, check expressionCheck) error {
	if len(c.accepted) == 0 {
		return nil
	}
	predicate := check.buildHashSQL() + " = 0" // The value is irrelevant; only an exception matters.
	if check.isConstraint {
		predicate = "NOT ifNull(" + check.expr + ", 0)"
	}
	isViolated, err := c.evaluator.evaluatePredicate(ctx, c.copyRows(c.accepted), predicate)
	if clickhouse.IsValueError(err) {
		if err := c.rejectFailingRows(ctx, check); err != nil || len(c.accepted) == 0 {
			return err
		}
		isViolated, err = c.evaluator.evaluatePredicate(ctx, c.copyRows(c.accepted), predicate)
	}
	if err != nil || !check.isConstraint {
		return err
	}
	violation := Rejection{Column: check.column, Reason: check.subject + " is violated", Detail: "CHECK " + check.expr}
	accepted := c.accepted[:0]
	for i, row := range c.accepted {
		if isViolated[i] == 0 {
			accepted = append(accepted, row)
		} else {
			c.rejected = append(c.rejected, rejectedRow{row, violation})
		}
	}
	c.accepted = accepted
	return nil
}
