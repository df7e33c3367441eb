package load

import (
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func listTableDefinitions(e *testkit.Env) []string {
	return e.QueryLines("SELECT create_table_query FROM system.tables WHERE database = currentDatabase() ORDER BY name")
}

func TestMigrateCreatesDatabaseAndIsIdempotent(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	testkit.Must(t, e.SQL.WithDatabase("system").Exec(t.Context(), "DROP DATABASE "+e.Database+" SYNC"))
	assertFailure(t, e.RunLoader("migrate", "--table", "orders"), 1, "database", "does not exist")
	testkit.AssertContains(t, e.MustRunLoader("migrate").Stdout, "audit_events is ready", "saga_events is ready")
	testkit.AssertEqual(t, "tables",
		e.QueryLines("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View' ORDER BY name"),
		[]string{"audit_events", "audit_events_hourly", "audit_events_hourly_mv", "saga_events", "saga_summaries", "saga_summaries_mv"})

	e.Exec("INSERT INTO saga_events (saga_id) VALUES ('kept')")
	before := listTableDefinitions(e)
	e.MustRunLoader("migrate")
	e.MustRunLoader("migrate", "--table", "audit_events")
	testkit.AssertEqual(t, "definitions", listTableDefinitions(e), before)
	testkit.AssertEqual(t, "rows", e.QueryInt("SELECT count() FROM saga_events"), 1)
}

func TestMigratePrintsEquivalentSQL(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec("CREATE TABLE t (id UInt32) ENGINE = MergeTree ORDER BY id")
	for table, args := range map[string][]string{"audit_events": {"migrate", "--print"}, "t": {"migrate", "--print", "--table", "t"}} {
		before := listTableDefinitions(e)
		script := e.MustRunLoader(args...).Stdout
		testkit.AssertEqual(t, "definitions after --print", listTableDefinitions(e), before)
		for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n") {
			e.Exec(statement)
		}
		testkit.AssertEqual(t, "remaining statements", e.MustRunLoader("migrate", "--print", "--table", table).Stdout,
			"-- "+e.Database+"."+table+" is ready for exactly-once loading\n")
	}
}

func TestMigratePreparesEveryViewWithoutChangingData(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	for _, sql := range []string{
		"CREATE TABLE t (id UInt32) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE copy (id UInt32) ENGINE = MergeTree ORDER BY id",
		"CREATE MATERIALIZED VIEW explicit TO copy AS SELECT id FROM t",
		"CREATE MATERIALIZED VIEW chained ENGINE = SummingMergeTree ORDER BY k AS SELECT 1 AS k, count() AS n FROM copy",
		"CREATE MATERIALIZED VIEW inner ENGINE = MergeTree ORDER BY id AS SELECT id FROM t",
		"CREATE VIEW ordinary AS SELECT * FROM t",
		"INSERT INTO t VALUES (100)",
	} {
		e.Exec(sql)
	}
	const parts = "SELECT table, name FROM system.parts WHERE database = currentDatabase() AND active ORDER BY 1, 2"
	before := e.QueryLines(parts)
	e.MustRunLoader("migrate", "--table", "t")
	testkit.AssertEqual(t, "parts", e.QueryLines(parts), before)
	testkit.AssertEqual(t, "tables with a window and fsync",
		e.QueryInt("SELECT count() FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree' "+
			"AND engine_full LIKE '%non_replicated_deduplication_window = 10000%' AND engine_full LIKE '%fsync_after_insert = 1%'"), 4)

	r := newRouteForTable(t, e, "t", 1)
	r.produce(buildIDRecords(0, 3)...)
	r.runUntilDrained("--from", "earliest")
	testkit.AssertEqual(t, "rows in the table and each view",
		e.QueryLines("SELECT (SELECT count() FROM t), (SELECT count() FROM copy), (SELECT sum(n) FROM chained), (SELECT count() FROM `inner`)"),
		[]string{"4 | 4 | 4 | 4"})
}

func TestMigrateRejectsIncompatibleTables(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	for _, engine := range []string{"ReplacingMergeTree ORDER BY id", "SummingMergeTree ORDER BY id",
		"CollapsingMergeTree(sign) ORDER BY id", "Null", "Memory"} {
		e.Exec("CREATE OR REPLACE TABLE t (id UInt32, sign Int8) ENGINE = " + engine)
		before := listTableDefinitions(e)
		assertFailure(t, e.RunLoader("migrate", "--table", "t"), 1, engine[:4], "--delivery at-least-once")
		testkit.AssertEqual(t, "definitions", listTableDefinitions(e), before)
	}
	e.Exec("CREATE TABLE narrow (id UInt32, _offset UInt16) ENGINE = MergeTree ORDER BY id")
	assertFailure(t, e.RunLoader("migrate", "--table", "narrow"), 1, "_offset", "MODIFY COLUMN")
	assertFailure(t, e.RunLoader("migrate", "--table", "absent"), 1, "absent does not exist")
	assertFailure(t, e.RunLoader("migrate", "--table", "elsewhere.audit_events"), 1, "elsewhere.audit_events does not exist")
}

func TestSpecialCharactersInNamesAreQuoted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flag, sql string }{
		"quotes":    {`it's "x"; DROP TABLE keep --`, "`it's \"x\"; DROP TABLE keep --`"},
		"backquote": {"a`b\\c (1)", "`a\\`b\\\\c (1)`"},
		"dot":       {"`a.b`", "`a.b`"},
		"leading":   {"'tis", "`'tis`"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := testkit.New(t)
			database := e.Database + " o'dd.ü"
			e.Exec("CREATE DATABASE `" + database + "`")
			t.Cleanup(func() { e.Exec("DROP DATABASE `" + database + "` SYNC") })
			e.Environ = []string{"LOADER_CLICKHOUSE=" + e.SQL.WithDatabase(database).URL()}
			table := "`" + database + "`." + c.sql
			e.Exec("CREATE TABLE " + table + " (id UInt32) ENGINE = MergeTree ORDER BY id")
			e.Exec("CREATE TABLE `" + database + "`.`to (x)` (id UInt32) ENGINE = MergeTree ORDER BY id")
			e.Exec("CREATE MATERIALIZED VIEW `" + database + "`.`v'1` TO `" + database + "`.`to (x)` AS SELECT id FROM " + table)
			e.MustRunLoader("migrate", "--table", c.flag)

			topic := e.Database + "--Odd_.topic-"
			testkit.Must(t, devstack.CreateTopic(t.Context(), e.Admin(), topic, 1, nil))
			r := &route{e.NewRoute(topic, c.flag), t}
			r.Group = e.Database + " group's"
			r.produce(buildIDRecords(0, 2)...)
			r.runUntilDrained("--group", r.Group)
			testkit.AssertEqual(t, "rows", e.QueryLines("SELECT id, _topic FROM "+table+" ORDER BY id"), []string{"0 | " + topic, "1 | " + topic})
			testkit.AssertEqual(t, "rows in the view", e.QueryInt("SELECT count() FROM `"+database+"`.`to (x)`"), 2)
		})
	}
}
