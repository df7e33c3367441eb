package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/clickhouse"
)

const (
	// rowsPerSearch is the number of rows in one query of the search for a failing row.
	rowsPerSearch = 256
	// A failing query loses up to three results that the server has not yet sent. The number of received
	// results therefore leaves four suspects, and identifies one if each is sent four times.
	suspectCount = 4
)

// rejectFailingRows rejects the rows on which an expression throws. SQL cannot catch an exception, so
// each failure costs separate queries. Rows with equal inputs share those queries.
func (c *rowChecker) rejectFailingRows(ctx context.Context, check expressionCheck) error {
	// An error that occurs without rows, such as a missing dictionary, is not caused by a record.
	if _, err := c.countResults(ctx, check, nil, false); err != nil {
		return err
	}
	groups, err := c.groupRowsByInput(ctx, check)
	if err != nil {
		return err
	}
	var remaining, accepted []int
	for _, row := range c.accepted {
		if groups[row] != nil {
			remaining = append(remaining, row)
		}
	}
	for hasFailed := false; len(remaining) > 0; {
		passedCount, err := c.findFirstFailure(ctx, check, remaining[:min(rowsPerSearch, len(remaining))], hasFailed)
		hasFailed = clickhouse.IsValueError(err)
		if err != nil && !hasFailed {
			return err
		}
		for _, row := range remaining[:passedCount] {
			accepted = append(accepted, groups[row]...)
		}
		remaining = remaining[passedCount:]
		if cause, isServerError := errors.AsType[*clickhouse.ServerError](err); isServerError {
			reason := fmt.Sprintf("%s fails with code %d", check.subject, cause.Code)
			for _, row := range groups[remaining[0]] {
				c.rejected = append(c.rejected, rejectedRow{row, Rejection{Column: check.column, Reason: reason, Detail: cause.Detail()}})
			}
			remaining = remaining[1:]
		}
	}
	slices.Sort(accepted)
	c.accepted = accepted
	return nil
}

// groupRowsByInput groups the accepted rows by the values that the expression reads. The key of a group is its first row.
func (c *rowChecker) groupRowsByInput(ctx context.Context, check expressionCheck) (map[int][]int, error) {
	p := c.evaluator.projector.project(c.copyRows(c.accepted), check.expr)
	inputs := []string{"materialize(0)"}
	for _, column := range p.input {
		inputs = append(inputs, column.Name)
	}
	var hashes proto.ColUInt128
	groups := map[int][]int{}
	firstRowByHash := map[proto.UInt128]int{}
	resultCount := 0
	sql := "SELECT reinterpretAsUInt128(sipHash128(tuple(" + strings.Join(inputs, ", ") + "))) FROM __block"
	err := c.evaluator.queryBlock(ctx, p, sql, proto.Results{{Data: &hashes}}, func() {
		for _, hash := range hashes {
			row := c.accepted[resultCount]
			firstRow, isKnown := firstRowByHash[hash]
			if !isKnown {
				firstRow = row
				firstRowByHash[hash] = row
			}
			groups[firstRow] = append(groups[firstRow], row)
			resultCount++
		}
	})
	if err != nil {
		return nil, err
	}
	return groups, checkResultCount(resultCount, len(c.accepted))
}

// findFirstFailure returns how many leading rows are known to pass. If err is a value error, it belongs
// to the next row. A result proves that its row passed, but a missing result proves nothing, so an
// error is attributed to a row only if that row is the last candidate of a failing query.
func (c *rowChecker) findFirstFailure(ctx context.Context, check expressionCheck, rows []int, expectFailure bool) (int, error) {
	if !expectFailure {
		// Evaluating a whole block is far cheaper than evaluating one row at a time.
		if _, err := c.countResults(ctx, check, rows, false); !clickhouse.IsValueError(err) {
			return len(rows), err
		}
	}
	resultCount, err := c.countResults(ctx, check, rows, true)
	if !clickhouse.IsValueError(err) {
		return len(rows), err
	}
	passedCount := min(resultCount, len(rows)-1)
	suspects := rows[passedCount:min(passedCount+suspectCount, len(rows))]
	var repeated []int
	for _, row := range suspects {
		repeated = append(repeated, slices.Repeat([]int{row}, suspectCount)...)
	}
	resultCount, err = c.countResults(ctx, check, repeated, true)
	if !clickhouse.IsValueError(err) {
		return passedCount + len(suspects), err
	}
	clearedCount := min((resultCount+suspectCount-1)/suspectCount, len(suspects)-1)
	passedCount += clearedCount
	if clearedCount < len(suspects)-1 {
		_, err = c.countResults(ctx, check, rows[passedCount:passedCount+1], false)
		if err == nil {
			passedCount++
		}
	}
	return passedCount, err
}

// countResults evaluates the expression, and returns the number of results received. With rowAtATime,
// the server evaluates and sends each row separately.
func (c *rowChecker) countResults(ctx context.Context, check expressionCheck, rows []int, rowAtATime bool) (count int, err error) {
	sql := "SELECT materialize(" + check.buildHashSQL() + ") FROM __block"
	var settingPairs []string
	if rowAtATime {
		// Only a join splits a block that the client has sent.
		sql += " ARRAY JOIN [0] AS __one"
		settingPairs = []string{"max_block_size", "1", "query_plan_enable_optimizations", "0"}
	}
	var hashes proto.ColUInt64
	p := c.evaluator.projector.project(c.copyRows(rows), check.expr)
	err = c.evaluator.queryBlock(ctx, p, sql, proto.Results{{Data: &hashes}}, func() { count += len(hashes) }, settingPairs...)
	return count, err
}
