package sink

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/table"
)

// Recovery completes an in-doubt insert in the table's views. It is safe for concurrent use.
type Recovery struct {
	client    *clickhouse.Client
	projector *projector
	router    *shardRouter
}

// InDoubtRows identifies the rows that an attempt may have written to the table.
type InDoubtRows struct {
	Attempt delivery.Attempt
	// Expired has the attempt's rows that are past the TTL, decoded again because the table may have
	// deleted them, or is nil. All other rows are read from the table, so they are exactly the rows of
	// the attempt's token, including values from now() and rand().
	Expired *columns.Block
}

const rowPositionSQL = table.Partition + ", " + table.Offset + ", " + table.Row

// CountInDoubt counts the rows. A row that is stored twice counts twice.
func (r *Recovery) CountInDoubt(ctx context.Context, rows InDoubtRows) (int64, error) {
	var total atomic.Int64
	err := r.router.forEachShard(ctx, rows.Expired, rows.Attempt, func(_ int, shard catalog.Shard, expired *columns.Block) error {
		if shard.Table.Column(table.Batch) == nil {
			return nil
		}
		selection := r.selectCount(shard.Chain, rows.Attempt, expired)
		var counts proto.ColUInt64
		var count uint64
		query := selection.newQuery(selection.sql)
		query.Result = proto.Results{{Data: &counts}}
		query.OnResult = func(context.Context, proto.Block) error {
			if len(counts) > 0 {
				count = counts[0]
			}
			return nil
		}
		options := clickhouse.QueryOptions{Idempotent: true, BlockBytes: selection.inputBytes}
		err := deriveSyncedClient(r.client, shard.Chain).Do(ctx, query, options)
		total.Add(int64(count))
		return err
	})
	return total.Load(), err
}

func (r *Recovery) selectCount(chain *catalog.Chain, attempt delivery.Attempt, expired *columns.Block) rowSelection {
	if expired == nil {
		return rowSelection{sql: "SELECT count() FROM " + chain.SQLName() + " WHERE " + r.projector.source.buildBatchPredicate(attempt)}
	}
	// The table is read once, because the TTL may delete rows between two reads.
	s := r.selectStoredAndExpired(chain, attempt, expired, []string{table.Partition, table.Offset, table.Row})
	s.sql = fmt.Sprintf("SELECT count() FROM (SELECT arrayJoin(range(greatest(sum(__stored), 1))) FROM (%s) GROUP BY %s)",
		s.sql, rowPositionSQL)
	return s
}

// selectStoredAndExpired selects the named columns of the attempt's stored rows, and then of the
// expired rows. A row can be in both sets; the additional column __stored is 1 for the first.
func (r *Recovery) selectStoredAndExpired(
	chain *catalog.Chain, attempt delivery.Attempt, expired *columns.Block, names []string,
) rowSelection {
	storedSQL := fmt.Sprintf("SELECT %s, 1 AS __stored FROM %s WHERE %s",
		strings.Join(names, ", "), chain.SQLName(), r.projector.source.buildBatchPredicate(attempt))
	if expired == nil {
		return rowSelection{columns: names, sql: storedSQL}
	}
	values := slices.Clone(names)
	if i := slices.Index(values, chsql.Name(table.Batch)); i >= 0 {
		values[i] = formatBatchID(attempt.BatchID)
	}
	p := r.projector.project(expired, values...)
	// The subquery keeps the aliases of the second SELECT from applying to the first.
	sql := fmt.Sprintf("%s UNION ALL SELECT * FROM (%sSELECT %s, 0 AS __stored FROM __block)",
		storedSQL, p.withClause, strings.Join(values, ", "))
	return rowSelection{columns: names, sql: sql, input: p.input, inputBytes: expired.Size()}
}

// selectAttemptRows selects each row of an attempt once, with all stored columns.
func (r *Recovery) selectAttemptRows(chain *catalog.Chain, attempt delivery.Attempt, expired *columns.Block) rowSelection {
	var names []string
	for _, c := range chain.Table.Columns {
		if c.Kind != table.Alias && c.Kind != table.Ephemeral {
			names = append(names, chsql.Name(c.Name))
		}
	}
	s := r.selectStoredAndExpired(chain, attempt, expired, names)
	s.sql = fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(names, ", "), s.sql)
	if expired != nil {
		s.sql += " ORDER BY __stored DESC LIMIT 1 BY " + rowPositionSQL
	}
	return s
}

// ReinsertForViews inserts the rows again under the attempt's token, unless the deadline has passed.
// The table deduplicates the insert if it has the token, and so does each view target.
//
// A view target accepts a token once, and records none if its view fails. If views fail on some records,
// the rows are therefore sent in several passes, each without the records of one failure, smallest set
// first. Every view then receives exactly the records that it accepts.
func (r *Recovery) ReinsertForViews(ctx context.Context, rows InDoubtRows, deadline time.Time, failures ViewFailures) error {
	return r.router.forEachShard(ctx, rows.Expired, rows.Attempt, func(_ int, shard catalog.Shard, expired *columns.Block) error {
		if !shard.HasViews() {
			return nil // Only other shards have views.
		}
		server := deriveSyncedClient(r.client, shard.Chain)
		selection := r.selectAttemptRows(shard.Chain, rows.Attempt, expired)
		passes := failures.listExclusions()
		for i, excluded := range passes {
			predicate := buildStartTimePredicate(deadline.Add(-delivery.ReinsertStartWindow), deadline.Add(time.Duration(i)*rows.Attempt.Timeout))
			query := selection.newQuery(buildReinsertSQL(shard.Chain, selection, excluded, predicate))
			if i < len(passes)-1 {
				query.Settings = clickhouse.NewSettings("materialized_views_ignore_errors", "1")
			}
			if err := execInsert(ctx, server, shard.Chain, query, selection.inputBytes, rows.Attempt); err != nil {
				return err
			}
		}
		return nil
	})
}

// buildReinsertSQL inserts the selection as a single block. The server includes in the token the number
// of blocks that the SELECT yields before squashing, and a plain read yields one block for each part.
// The statement therefore aggregates the rows into one array and expands it with the function arrayJoin,
// which, unlike the ARRAY JOIN clause, never splits a block.
func buildReinsertSQL(chain *catalog.Chain, s rowSelection, excluded []offset.Position, predicate string) string {
	values := make([]string, len(s.columns))
	for i := range values {
		values[i] = "__row." + strconv.Itoa(i+1)
	}
	if len(excluded) > 0 {
		positions := make([]string, len(excluded))
		for i, p := range excluded {
			positions[i] = fmt.Sprintf("(%d, %d)", p.Partition, p.Offset)
		}
		predicate += fmt.Sprintf(" AND (%s, %s) NOT IN (%s)", table.Partition, table.Offset, strings.Join(positions, ", "))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM (SELECT arrayJoin(groupArray(tuple(%[2]s))) AS __row FROM (%[4]s) WHERE %[5]s)",
		chain.SQLName(), strings.Join(s.columns, ", "), strings.Join(values, ", "), s.sql, predicate)
}
