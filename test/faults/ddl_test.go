package faults

import (
	"strings"
	"testing"
	"time"

	"loader/internal/testkit"
)

const recordWithOldKeys = `{"id":%d,"note":"it's \\ %[1]d","tags":{"k":[%[1]d,null]},"kind":"k%[1]d","unused":1}`

func newAlteredRoute(t *testing.T, flags ...string) *tableRoute {
	t.Helper()
	return newTableRoute(t, flags,
		"CREATE TABLE t (id UInt64, note String, tags Map(String, Array(Nullable(Float64))), "+
			"kind LowCardinality(String) DEFAULT 'none', unused UInt8) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE copy (id UInt64) ENGINE = MergeTree ORDER BY id",
		"CREATE MATERIALIZED VIEW copy_mv TO copy AS SELECT id FROM t")
}

const countRenamedValues = `SELECT countIf(text = 'it''s \\ ' || toString(id)
	AND toString(labels) = '{''k'':[' || toString(id) || ',NULL]}' AND type = 'k' || toString(id)) FROM t`

func TestColumnsRenamedAndDroppedDuringAnInsert(t *testing.T) {
	t.Parallel()
	for _, scenario := range []string{"the loader continues", "the loader is killed", "the part is merged"} {
		t.Run(scenario, func(t *testing.T) {
			r := newAlteredRoute(t)
			proxy := r.NewProxy()
			p := r.startLoader("--clickhouse", proxy.URL)
			r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 0, 100)...)
			r.WaitForDrain()
			if scenario == "the loader continues" { // The loader checks a table without recent DDL with a cheaper query.
				time.Sleep(4 * time.Second)
			}
			rows := proxy.DelayData(insertPattern)
			r.Produce(r.Topic, 1, testkit.FormatRecords(recordWithOldKeys, 100, 200)...)
			rows.Wait()
			r.Exec("ALTER TABLE t RENAME COLUMN note TO text, RENAME COLUMN tags TO labels, RENAME COLUMN kind TO type, DROP COLUMN unused")
			if scenario != "the loader continues" {
				check := proxy.Delay("system.tables")
				rows.Release()
				check.Wait()
				p.Kill()
				r.assertInt(countRenamedValues, 100) // The server has lost the values.
				if scenario == "the part is merged" {
					r.Exec("OPTIMIZE TABLE t FINAL")
				}
				r.startLoader()
			}
			rows.Release()
			r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 200, 300)...)
			r.WaitForDrain()
			r.assertInt(countRenamedValues, 300)
			r.assertRowsOnce(map[string]int{"t": 300, "copy": 300})
			testkit.AssertEqual(t, "verify", r.runJob("verify"), commandSummary{Matching: 300})
			r.Exec("ALTER TABLE t RENAME COLUMN text TO remark") // fails if a part has kept an old column
		})
	}
}

// The second rename fails on the part that has kept the old column, and blocks every later mutation.
func TestSecondRenameBeforeTheRepair(t *testing.T) {
	r := newAlteredRoute(t)
	proxy := r.NewProxy()
	rows := proxy.DelayData(insertPattern)
	r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 0, 100)...)
	r.startLoader("--clickhouse", proxy.URL)
	rows.Wait()
	r.Exec("ALTER TABLE t RENAME COLUMN note TO remark, RENAME COLUMN tags TO labels")
	check := proxy.Delay("system.tables")
	rows.Release()
	check.Wait()
	r.Exec("ALTER TABLE t RENAME COLUMN remark TO text, RENAME COLUMN kind TO type SETTINGS alter_sync = 0")
	check.Release()
	r.WaitForDrain()
	r.assertInt(countRenamedValues, 100)
	r.assertInt("SELECT count() FROM system.columns WHERE database = currentDatabase() AND default_kind = 'ALIAS'", 0)
	r.assertInt("SELECT count() FROM system.mutations WHERE database = currentDatabase() AND NOT is_done", 0)
}

func TestColumnRenamedDuringAnInsertAtLeastOnce(t *testing.T) {
	r := newTableRoute(t, []string{atLeastOnce}, "CREATE TABLE t (id UInt64, note String) ENGINE = ReplacingMergeTree ORDER BY id")
	proxy := r.NewProxy()
	rows := proxy.DelayData(insertPattern)
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d,"note":"%[1]d"}`, 0, 100)...)
	r.startLoader("--clickhouse", proxy.URL)
	rows.Wait()
	r.Exec("ALTER TABLE t RENAME COLUMN note TO text")
	rows.Release()
	r.WaitForDrain()
	r.assertInt("SELECT countIf(text = toString(id)) FROM t FINAL", 100)
}

func TestColumnOfAViewTargetRenamedDuringAnInsert(t *testing.T) {
	r := newAlteredRoute(t)
	r.Exec("ALTER TABLE copy ADD COLUMN size UInt8 DEFAULT 1")
	proxy := r.NewProxy()
	rows := proxy.DelayData(insertPattern)
	r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 0, 100)...)
	p := r.startLoader("--clickhouse", proxy.URL)
	rows.Wait()
	r.Exec("ALTER TABLE copy RENAME COLUMN size TO length")
	rows.Release()
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 100, "copy": 100})
	testkit.AssertContains(t, p.Log(), `"event":"views_unsure"`)
	r.Exec("ALTER TABLE copy RENAME COLUMN length TO size")
}

func TestViewsCreatedWhileRunning(t *testing.T) {
	r := newAlteredRoute(t)
	proxy := r.NewProxy()
	p := r.startLoader("--clickhouse", proxy.URL)
	r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 0, 10)...)
	r.WaitForDrain()
	// Each new view has its target prepared, so a reinsert does not count the batch twice in it.
	for i, source := range []string{"t", "copy"} {
		view := "of_" + source
		r.Exec("CREATE MATERIALIZED VIEW " + view + " ENGINE = MergeTree ORDER BY id AS SELECT id FROM " + source)
		proxy.DropResponse(insertPattern)
		r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 10*i+10, 10*i+20)...)
		r.WaitForDrain()
		r.assertRowsOnce(map[string]int{view: 10})
	}
	// No setting makes this target deduplicate, so the route waits.
	r.Exec("CREATE MATERIALIZED VIEW in_memory ENGINE = Memory AS SELECT id FROM t")
	r.Produce(r.Topic, 0, testkit.FormatRecords(recordWithOldKeys, 30, 40)...)
	p.WaitForLog(`"reason":"table_not_prepared"`)
	r.Exec("DROP VIEW in_memory")
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 40})
}

func TestRecreatedTableLogsBackfillRange(t *testing.T) {
	const create = "CREATE OR REPLACE TABLE t (id UInt64) ENGINE = MergeTree ORDER BY id"
	r := newTableRoute(t, nil, create)
	p := r.startLoader()
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 0, 30)...)
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":%d}`, 30, 50)...)
	r.WaitForDrain()
	r.Exec(create)
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 50, 60)...)
	p.WaitForLog(`"reason":"table_not_prepared"`)
	r.MustRunLoader("migrate", "--table", "t")
	r.WaitForDrain()
	const flags = "--from 0:0,1:0 --to 0:30,1:20"
	testkit.AssertContains(t, p.Log(), `"event":"table_recreated"`, flags)
	r.runJob("backfill", strings.Fields(flags)...)
	r.assertRowsOnce(map[string]int{"t": 60})
}
