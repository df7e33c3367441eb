package sink

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/table"
)

// maxRowsPerResult bounds a result of QueryStoredRows to about 4 MiB in the loader, and bounds the aggregation on the server.
const maxRowsPerResult = 8 << 20

// Reader queries which of the topic's records the table contains. It is safe for concurrent use.
type Reader struct {
	client      *clickhouse.Client
	description *catalog.Description
	source      topicSource
}

// RangePredicate returns a SQL condition that selects the topic's rows in the ranges, in the table or in one of its shards.
func (r *Reader) RangePredicate(ranges offset.Ranges) string {
	return r.source.buildRangePredicate(r.description.Table, ranges)
}

// QueryStoredRows implements delivery.Table.
func (r *Reader) QueryStoredRows(ctx context.Context, queries []delivery.StoredRowsQuery) (delivery.StoredRows, error) {
	stored := delivery.StoredRows{
		Rows: offset.RowSet{}, End: map[offset.TopicPartition]int64{}, TruncatedAt: map[offset.TopicPartition]int64{},
	}
	queries = slices.DeleteFunc(slices.Clone(queries), func(q delivery.StoredRowsQuery) bool { return q.From >= q.To })
	if len(queries) == 0 {
		return stored, nil
	}
	extents, err := r.queryExtents(ctx, func(shardTable *table.Table) string { return r.source.buildQueryPredicate(shardTable, queries) })
	if err != nil || len(extents) == 0 {
		return stored, err
	}
	maxRowsPerPartition := int64(maxRowsPerResult / len(extents))
	var narrowed []delivery.StoredRowsQuery
	for _, q := range queries {
		e, found := extents[q.TopicPartition]
		if !found {
			continue
		}
		q.From, q.To = e.from, e.to
		stored.End[q.TopicPartition] = q.To
		// A bitmap word is as large for one row as for 64, so sparse offsets count as dense ones.
		offsetCount := q.To - q.From
		rowsPerOffset := max(e.rowCount/offsetCount, 1)
		if maxOffsets := max(maxRowsPerPartition/rowsPerOffset, offset.OffsetsPerWord); offsetCount > maxOffsets {
			q.To = q.From + maxOffsets
			stored.TruncatedAt[q.TopicPartition] = q.To
		}
		narrowed = append(narrowed, q)
	}
	return stored, r.collectRows(ctx, r.source.buildQueryPredicate(r.description.Table, narrowed), nil, stored.Rows)
}

// extent is the offset range and the number of some stored rows of one partition.
type extent struct{ from, to, rowCount int64 }

// queryExtents returns the extent of the matching rows of each partition, over all shards.
func (r *Reader) queryExtents(ctx context.Context, buildPredicate func(*table.Table) string) (map[offset.TopicPartition]extent, error) {
	results := make([][]clickhouse.Row, len(r.description.Shards))
	err := catalog.ForEachShard(r.description.Shards, func(i int, shard catalog.Shard) (err error) {
		if err := waitForQuorum(ctx, r.client, shard.Chain); err != nil {
			return err
		}
		results[i], err = deriveSyncedClient(r.client, shard.Chain).QueryRows(ctx, fmt.Sprintf(
			"SELECT %s, min(%s), max(%[2]s) + 1, count() FROM %s WHERE %s GROUP BY 1",
			table.Partition, table.Offset, shard.SQLName(), buildPredicate(shard.Table)))
		return err
	})
	if err != nil {
		return nil, err
	}
	extents := map[offset.TopicPartition]extent{}
	for _, row := range slices.Concat(results...) {
		partition := r.source.partition(int32(row.Int(0)))
		total, found := extents[partition]
		if !found {
			total.from = math.MaxInt64
		}
		extents[partition] = extent{from: min(total.from, row.Int(1)), to: max(total.to, row.Int(2)), rowCount: total.rowCount + row.Int(3)}
	}
	return extents, nil
}

// HasRowsIn reports whether the table contains any row of the topic in the ranges.
func (r *Reader) HasRowsIn(ctx context.Context, ranges offset.Ranges) (bool, error) {
	for _, shard := range r.description.Shards {
		sql := "SELECT 1 FROM " + shard.SQLName() + " WHERE " + r.source.buildRangePredicate(shard.Table, ranges) + " LIMIT 1"
		rows, err := deriveSyncedClient(r.client, shard.Chain).QueryRows(ctx, sql)
		if err != nil || len(rows) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// HasRowsWithoutPositions reports whether the table contains rows that may have come from any topic.
func (r *Reader) HasRowsWithoutPositions(ctx context.Context) (bool, error) {
	for _, shard := range r.description.Shards {
		if !shard.Source().IsMergeTree() {
			continue
		}
		filter := ""
		if len(catalog.ListMissingPositionColumns(shard.Table)) == 0 {
			// Other loaders may fill the topic, the partition and the offset, but not the topic ID.
			filter = " WHERE empty(" + table.TopicID + ")"
			if shard.Table.Column(table.Batch) != nil {
				filter += " AND " + table.Batch + " = 0" // This term can use the skip index.
			}
		}
		rows, err := shard.DeriveClient(r.client).QueryRows(ctx, "SELECT 1 FROM "+shard.SQLName()+filter+" LIMIT 1")
		if err != nil || len(rows) > 0 {
			return len(rows) > 0, err
		}
	}
	return false, nil
}

// FindStoredRecords returns those of the records whose first row the table contains. The result may
// also have other stored records of the same bitmap words.
func (r *Reader) FindStoredRecords(ctx context.Context, records offset.RowSet) (offset.RowSet, error) {
	found := offset.RowSet{}
	if len(records) == 0 {
		return found, nil
	}
	var partitions proto.ColInt32
	var words proto.ColInt64
	var ranges offset.Ranges
	for partition, bitmap := range records {
		bounds := partition.Span(offset.NoEnd, 0)
		for key := range bitmap {
			partitions = append(partitions, partition.Partition)
			words = append(words, key.Index)
			bounds.From = min(bounds.From, key.Index*offset.OffsetsPerWord)
			bounds.To = max(bounds.To, (key.Index+1)*offset.OffsetsPerWord)
		}
		ranges = append(ranges, bounds)
	}
	predicate := fmt.Sprintf("%s AND %s = 0 AND (toInt32(%s), toInt64(intDiv(%s, 64))) IN __words",
		r.RangePredicate(ranges), table.Row, table.Partition, table.Offset)
	return found, r.collectRows(ctx, predicate, proto.Input{{Name: "partition", Data: &partitions}, {Name: "word", Data: &words}}, found)
}

// collectRows adds the matching rows of all shards to result. predicate can read input as the table __words.
func (r *Reader) collectRows(ctx context.Context, predicate string, input proto.Input, result offset.RowSet) error {
	for _, shard := range r.description.Shards {
		var partitions, rowNumbers proto.ColUInt32
		var words, bits proto.ColUInt64
		err := deriveSyncedClient(r.client, shard.Chain).Do(ctx, ch.Query{
			Body:          buildBitmapSQL(shard.Chain, predicate),
			ExternalTable: "__words",
			ExternalData:  input,
			Result:        proto.Results{{Data: &partitions}, {Data: &rowNumbers}, {Data: &words}, {Data: &bits}},
			OnResult: func(context.Context, proto.Block) error {
				for i := range bits {
					result.AddWord(r.source.partition(int32(partitions[i])), offset.WordKey{Index: int64(words[i]), Row: rowNumbers[i]}, bits[i])
				}
				return nil
			},
		}, clickhouse.QueryOptions{Idempotent: true})
		if err != nil {
			return err
		}
	}
	return nil
}

// buildBitmapSQL selects the matching rows as the words of an offset.RowSet.
func buildBitmapSQL(chain *catalog.Chain, predicate string) string {
	return fmt.Sprintf("SELECT toUInt32(%s), toUInt32(%s), toUInt64(intDiv(%s, 64)), "+
		"groupBitOr(bitShiftLeft(toUInt64(1), toUInt8(%[3]s %% 64))) FROM %s WHERE %s GROUP BY 1, 2, 3",
		table.Partition, table.Row, table.Offset, chain.SQLName(), predicate)
}
