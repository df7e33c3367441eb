// Package rollup checks and rebuilds audit_events_hourly, the totals that a materialized view derives
// from the built-in table audit_events.
package rollup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/verify"
	"loader/schema"
)

// Finder recognizes the built-in audit table.
type Finder struct {
	Client *clickhouse.Client
	// Rebuild makes a check correct the incorrect totals.
	Rebuild bool
}

// FindRollup returns nil unless every shard is the built-in audit table with its hourly totals.
func (f Finder) FindRollup(description *catalog.Description) (verify.Rollup, error) {
	hasNoTotals := func(shard catalog.Shard) bool { return findTotalsTable(shard) == "" }
	if f.Rebuild && hasNoTotals(description.Shards[0]) {
		return nil, fmt.Errorf("--rebuild-hourly requires the table %s with its view into %s", schema.AuditEvents, schema.AuditHourly)
	}
	if slices.ContainsFunc(description.Shards, hasNoTotals) {
		return nil, nil
	}
	return checker{client: f.Client, shards: description.Shards, rebuild: f.Rebuild}, nil
}

// findTotalsTable returns the SQL name of the totals of a shard of the built-in audit table, or "" for any other table.
func findTotalsTable(shard catalog.Shard) string {
	database := shard.Table.Database
	suffix, hasPrefix := strings.CutPrefix(shard.Table.Name, schema.AuditEvents)
	isAuditTable := hasPrefix && (suffix == "" || suffix == "_local")
	name := schema.AuditHourly + suffix
	isTotals := func(target catalog.StorageTable) bool { return target.Database == database && target.Name == name }
	if !isAuditTable || !slices.ContainsFunc(shard.StorageTables, isTotals) {
		return ""
	}
	return chsql.Table(database, name)
}

// checker implements verify.Rollup. Each shard has its own totals.
type checker struct {
	client  *clickhouse.Client
	shards  []catalog.Shard
	rebuild bool
}

func (checker) IsStoredIn(shard catalog.Shard, target catalog.StorageTable) bool {
	return chsql.Table(target.Database, target.Name) == findTotalsTable(shard)
}

func (c checker) Check(ctx context.Context, rangePredicate string) (*verify.RollupResult, error) {
	result := &verify.RollupResult{IncorrectHours: []time.Time{}}
	for _, shard := range c.shards {
		state, rebuiltCount, err := c.checkShard(ctx, newShardTotals(c.client, shard), rangePredicate)
		if err != nil {
			return nil, err
		}
		result.HourCount = max(result.HourCount, state.hourCount)
		result.RebuiltCount = max(result.RebuiltCount, rebuiltCount)
		result.UnverifiedCount = max(result.UnverifiedCount, state.unverifiedCount)
		for _, hour := range state.incorrectHours {
			result.IncorrectHours = append(result.IncorrectHours, time.Unix(hour, 0).UTC())
		}
	}
	slices.SortFunc(result.IncorrectHours, time.Time.Compare)
	result.IncorrectHours = slices.Compact(result.IncorrectHours)
	return result, nil
}

// checkShard returns the state after any rebuild.
func (c checker) checkShard(
	ctx context.Context, totals shardTotals, rangePredicate string,
) (state shardState, rebuiltCount int, err error) {
	hours, hasRows, err := totals.queryHourRange(ctx, rangePredicate)
	if err != nil || !hasRows {
		return shardState{}, 0, err
	}
	state, err = compareTotals(ctx, totals, hours)
	if err != nil || !c.rebuild || len(state.idleHours) == 0 {
		return state, 0, err
	}
	rebuiltCount = len(state.idleHours)
	if err := totals.rebuildHours(ctx, state.idleHours); err != nil {
		return shardState{}, 0, err
	}
	state, err = compareTotals(ctx, totals, hours)
	return state, rebuiltCount, err
}
