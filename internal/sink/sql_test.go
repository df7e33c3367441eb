package sink

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/table"
)

var shouldUpdate = flag.Bool("update", false, "rewrite the golden files in testdata")

// fixture is a sink and a block of one row. Only the column "note" of that row has no value.
type fixture struct {
	sink    *Sink
	chain   *catalog.Chain
	block   *columns.Block
	attempt delivery.Attempt
}

func newFixture() fixture {
	definition := &table.Table{Database: "app", Name: "events", Engine: "MergeTree", Columns: []table.Column{
		{Name: "id", Type: "UInt64"},
		{Name: "code", Type: "LowCardinality(UInt8)"},
		{Name: "note", Type: "UInt8", Kind: table.Default, Expr: "id % 2"},
		{Name: "twice", Type: "UInt64", Kind: table.Materialized, Expr: "id * 2"},
		{Name: "half", Type: "UInt64", Kind: table.Alias, Expr: "intDiv(id, 2)"},
		{Name: table.Topic, Type: "LowCardinality(String)"},
		{Name: table.TopicID, Type: "UUID"},
		{Name: table.Partition, Type: "UInt32"},
		{Name: table.Offset, Type: "UInt64"},
		{Name: table.Row, Type: "UInt32"},
		{Name: table.Batch, Type: "UInt64", Kind: table.Materialized, Expr: "0"},
	}}
	block := columns.NewBlock()
	addZeroColumn := func(wireType string, width int) int {
		column := columns.NewFixed(width)
		column.Put(0)
		return block.Add(wireType, column)
	}
	bindings := []table.ColumnBinding{
		{Column: table.Partition, Index: columns.PartitionColumn, Present: -1},
		{Column: table.Offset, Index: columns.OffsetColumn, Present: -1},
		{Column: table.Row, Index: columns.RowColumn, Present: -1},
		{Column: "id", Index: addZeroColumn("UInt64", 8), Present: -1},
		{Column: "code", Index: addZeroColumn("UInt8", 1), Present: -1},
		{Column: "note", Index: addZeroColumn("UInt8", 1), Present: addZeroColumn("UInt8", 1)},
	}
	block.EndRow(&offset.Position{Topic: "orders", Offset: 7}, 0)
	chain := &catalog.Chain{Table: definition, StorageTables: []catalog.StorageTable{{Database: "app", Name: "events", Engine: "MergeTree"}}}
	description := &catalog.Description{Table: definition, Root: chain, Shards: []catalog.Shard{{Chain: chain, Weight: 1}}}
	config := Config{
		Client: clickhouse.NewClient(clickhouse.Address{}), Description: description, Bindings: bindings,
		Topic: "orders", TopicID: offset.TopicID{1, 2, 3},
	}
	return fixture{sink: New(config), chain: chain, block: block, attempt: delivery.Attempt{BatchID: 1 << 60, Timeout: time.Minute}}
}

func assertGolden(t *testing.T, name string, lines ...string) {
	t.Helper()
	path, actual := filepath.Join("testdata", name), strings.Join(lines, "\n\n")+"\n"
	if *shouldUpdate {
		if err := os.WriteFile(path, []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if expected, err := os.ReadFile(path); err != nil || actual != string(expected) {
		t.Errorf("the SQL differs from %s (read error: %v); run the test with -update to accept:\n%s", path, err, actual)
	}
}

func formatSettings(settings []ch.Setting) string {
	var lines []string
	for _, setting := range settings {
		lines = append(lines, fmt.Sprintf("-- %s = %s", setting.Key, setting.Value))
	}
	return strings.Join(lines, "\n")
}

func TestInsertSQL(t *testing.T) {
	f := newFixture()
	query := buildInsertQuery(f.sink.Inserter.projector, f.chain, f.block, f.attempt)
	assertGolden(t, "insert.sql", query.Body, formatSettings(buildBlockSettings(f.chain)), formatSettings(buildAttemptSettings(f.attempt)))
}

func TestRecoverySQL(t *testing.T) {
	f := newFixture()
	recovery := f.sink.Recovery
	excluded := []offset.Position{{Partition: 1, Offset: 5}, {Partition: 2, Offset: 9}}
	assertGolden(t, "recovery.sql",
		"-- Without expired rows",
		recovery.selectCount(f.chain, f.attempt, nil).sql,
		buildReinsertSQL(f.chain, recovery.selectAttemptRows(f.chain, f.attempt, nil), nil, "1"),
		"-- With expired rows and excluded records",
		recovery.selectCount(f.chain, f.attempt, f.block).sql,
		buildReinsertSQL(f.chain, recovery.selectAttemptRows(f.chain, f.attempt, f.block), excluded, "1"),
	)
}

func TestStoredRowsSQL(t *testing.T) {
	f := newFixture()
	source := f.sink.Reader.source
	buildSQL := func(partitionCount int32) string {
		var queries []delivery.StoredRowsQuery
		for partition := range partitionCount {
			from := int64(partition/20)*1000 + int64(partition)
			queries = append(queries, delivery.StoredRowsQuery{Range: source.partition(partition).Span(from, from+100), MinBatchID: 50})
		}
		return buildBitmapSQL(f.chain, source.buildQueryPredicate(f.chain.Table, queries))
	}
	assertGolden(t, "stored_rows.sql", "-- 2 partitions", buildSQL(2), "-- 40 partitions in two groups of offsets", buildSQL(40))
}
