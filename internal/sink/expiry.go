package sink

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"

	"loader/internal/catalog"
	"loader/internal/columns"
)

// ExpiredRows has the TTL status of each row of a block. If it is nil, no row is expired.
type ExpiredRows []uint8

// expiredStatus marks an expired row. The other statuses are 0, and 2 for a row that expires within expiryMarginSQL.
const expiredStatus = 1

// Contains reports whether the table's TTL would delete the row with the given index.
func (e ExpiredRows) Contains(row int) bool { return e != nil && e[row] == expiredStatus }

// Count returns the number of expired rows.
func (e ExpiredRows) Count() int { return bytes.Count(e, []byte{expiredStatus}) }

const (
	// A TTL query also finds the rows that expire within expiryMarginSQL. If there are none, its result
	// is cached for half of that interval.
	expiryMarginSQL   = "toIntervalMinute(1)"
	expiryCacheMaxAge = 30 * time.Second
)

// unexpiredRange has values of the TTL's only input column that do not expire before validUntil.
type unexpiredRange struct {
	lowest, highest int64
	validUntil      time.Time
}

// covers reports whether the values of other are known to be unexpired.
func (r unexpiredRange) covers(other unexpiredRange) bool {
	// Time conversions overflow decades from now, but not below 1.5 times a known value.
	return time.Now().Before(r.validUntil) && other.lowest >= r.lowest && other.highest/3 <= r.highest/2
}

// FindExpiredRows finds the rows of the block that the table's TTL would delete. For the usual TTL, a
// time column plus an interval, a block that is no older than a recent one needs no query.
func (v *Validator) FindExpiredRows(ctx context.Context, block *columns.Block) (ExpiredRows, error) {
	isExpired := v.description.TTLPredicate
	if isExpired == "" || block.RowCount() == 0 {
		return nil, nil
	}
	values := unexpiredRange{validUntil: time.Now().Add(expiryCacheMaxAge)}
	if index, found := findMonotonicTTLInput(v.evaluator.projector); found {
		values.lowest, values.highest = block.FindMinMax(index)
		if v.unexpired.covers(values) {
			return nil, nil
		}
	}
	expiresSoon := catalog.AdvanceTTLPredicate(isExpired, expiryMarginSQL)
	statuses, err := v.evaluator.evaluateUInt8(ctx, block, "multiIf(ifNull("+isExpired+", 0), 1, ifNull("+expiresSoon+", 0), 2, 0)")
	if err != nil {
		return nil, err
	}
	if values.lowest > 0 && slices.Max(statuses) == 0 {
		v.unexpired = values
	}
	return statuses, nil
}

var (
	// monotonicPattern matches a column under order-preserving time conversions, plus intervals.
	monotonicPattern = regexp.MustCompile(`^((toDate|toDate32|toDateTime|toStartOf[A-Z][a-z]+)\()*\w+\)*( \+ toInterval[A-Z][a-z]+\(\d+\))*$`)
	timeTypePattern  = regexp.MustCompile(`^Date(Time|Time64)?\b`)
)

// findMonotonicTTLInput returns the index of a time column of the block, if the TTL reads no other
// column and a later time never expires earlier.
func findMonotonicTTLInput(p *projector) (index int, found bool) {
	for expr := p.table.TTLExpr; monotonicPattern.MatchString(expr); {
		dependencies := p.table.ListDirectDependencies(expr)
		if len(dependencies) != 1 {
			break
		}
		column := dependencies[0]
		if binding, isBound := p.bindings[column.Name]; isBound {
			return binding.Index, binding.Present < 0 && timeTypePattern.MatchString(column.Type)
		}
		expr = column.Expr
	}
	return 0, false
}
