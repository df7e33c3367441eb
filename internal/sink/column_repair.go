package sink

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/table"
)

// ColumnRepairer repairs the rows of an insert that ran concurrently with a RENAME COLUMN or a DROP
// COLUMN; see missesConcurrentAlters. It is safe for concurrent use.
type ColumnRepairer struct {
	client    *clickhouse.Client
	shards    []catalog.Shard
	projector *projector
	reader    *Reader
}

// Damage is the possible effect of renamed and dropped columns on the rows of an attempt.
type Damage struct {
	// Columns are the loaded columns whose stored values may be wrong, and Ranges cover the affected rows.
	Columns []string
	Ranges  offset.Ranges
	// AffectsViewTargets is set if a column of a view target was renamed, which cannot be repaired.
	AffectsViewTargets bool
}

// AssessDamage finds the columns that were renamed or dropped after an attempt began, and removes the
// stale columns from its parts. The attempt must have ended.
func (r *ColumnRepairer) AssessDamage(ctx context.Context, attempt delivery.Attempt) (Damage, error) {
	var damage Damage
	var changedNames []string
	for _, shard := range r.shards {
		for i, s := range shard.StorageTables {
			changes := shard.ListColumnChanges(s.QualifiedName, attempt.Began())
			if len(changes) == 0 || !missesConcurrentAlters(s) {
				continue
			}
			var oldNames []string
			for _, change := range changes {
				oldNames = append(oldNames, change.OldName)
			}
			if err := removeStaleColumns(ctx, shard.DeriveClient(r.client), s.QualifiedName, oldNames); err != nil {
				return damage, fmt.Errorf("removing renamed or dropped columns from the parts of %s: %w", s, err)
			}
			newNames := slices.Collect(maps.Keys(catalog.TraceRenames(changes)))
			if isViewTarget := i > 0; isViewTarget {
				damage.AffectsViewTargets = damage.AffectsViewTargets || len(newNames) > 0
				continue
			}
			// A new column that reuses an old name reads the values of the old column.
			changedNames = slices.Concat(changedNames, newNames, oldNames)
		}
	}
	damaged := slices.DeleteFunc(changedNames, func(name string) bool {
		_, isBound := r.projector.bindings[name]
		return !isBound || r.projector.table.Column(name).Kind == table.Ephemeral
	})
	if len(damaged) == 0 || r.shards[0].Table.Column(table.Batch) == nil {
		return damage, nil
	}
	damage.Columns = slices.Compact(slices.Sorted(slices.Values(damaged)))
	extents, err := r.reader.queryExtents(ctx, func(*table.Table) string { return r.projector.source.buildBatchPredicate(attempt) })
	for partition, e := range extents {
		damage.Ranges = append(damage.Ranges, partition.Span(e.from, e.to))
	}
	return damage, err
}

const rowKeySQL = "concat(toString(" + table.Partition + "), ':', toString(" + table.Offset + "), ':', toString(" + table.Row + "))"

// RestoreColumn sets a column of the attempt's stored rows to its values in the block, where the two
// differ, and returns the number of updated rows. It uses a mutation, because every view would count
// rows that are deleted and inserted again twice.
func (r *ColumnRepairer) RestoreColumn(ctx context.Context, attempt delivery.Attempt, block *columns.Block, column string) (int, error) {
	rowCount := 0
	batchPredicate := r.projector.source.buildBatchPredicate(attempt)
	for _, shard := range r.shards {
		values, err := r.findChangedValues(ctx, shard.Chain, batchPredicate, block, column)
		if err != nil {
			return rowCount, err
		}
		if len(values.keys) == 0 {
			continue
		}
		// A mutation outlives its session, so the statement contains the values as literals.
		keys := "[" + strings.Join(values.keys, ",") + "]"
		lookup := fmt.Sprintf("transform(%s, %s, [%s], %s)", rowKeySQL, keys, strings.Join(values.encoded, ","), values.encoded[0])
		sql := fmt.Sprintf("ALTER TABLE %s UPDATE %s = tupleElement(finalizeAggregation(%s), 1) WHERE %s AND %s IN %s",
			shard.SQLName(), chsql.Name(column), chsql.Cast("base64Decode("+lookup+")", values.stateType), batchPredicate, rowKeySQL, keys)
		query := ch.Query{Body: sql, Settings: clickhouse.NewSettings("mutations_sync", "1")}
		if err := shard.DeriveClient(r.client).Do(ctx, query, clickhouse.QueryOptions{}); err != nil {
			return rowCount, fmt.Errorf("restoring the renamed column %s of %s: %w", column, shard.Source(), err)
		}
		rowCount += len(values.keys)
	}
	return rowCount, nil
}

// columnValues has SQL literals for some rows of one column. Each value is encoded as the state of an
// aggregate function, which is exact for every type.
type columnValues struct {
	keys, encoded []string
	stateType     string
}

func (r *ColumnRepairer) findChangedValues(
	ctx context.Context, chain *catalog.Chain, batchPredicate string, block *columns.Block, column string,
) (columnValues, error) {
	state := "initializeAggregation('anyState', tuple(" + chsql.Name(column) + "))"
	selectFrom := fmt.Sprintf("SELECT %s AS __key, base64Encode(%s) AS __value, toTypeName(%s) AS __type FROM ",
		rowKeySQL, chsql.Cast(state, "String"), state)
	p := r.projector.project(block, chsql.Name(column), rowKeySQL)
	decoded := rowSelection{sql: p.withClause + selectFrom + "__block", input: p.input}
	query := decoded.newQuery(fmt.Sprintf("SELECT __key, decoded.__value, toString(decoded.__type) FROM (%s) AS decoded "+
		"JOIN (%s%s WHERE %s) AS stored USING __key WHERE decoded.__value != stored.__value",
		decoded.sql, selectFrom, chain.SQLName(), batchPredicate))
	var values columnValues
	var keys, encoded, types proto.ColStr
	query.Result = proto.Results{{Data: &keys}, {Data: &encoded}, {Data: &types}}
	query.OnResult = func(context.Context, proto.Block) error {
		for i := range keys.Rows() {
			values.keys = append(values.keys, chsql.String(keys.Row(i)))
			values.encoded = append(values.encoded, chsql.String(encoded.Row(i)))
			values.stateType = types.Row(i)
		}
		return nil
	}
	err := chain.DeriveClient(r.client).Do(ctx, query, clickhouse.QueryOptions{BlockBytes: block.Size()})
	return values, err
}
