package repair

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestVerifyFindsAndRepairsEachKindOfDifference(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 100)
	r.Produce(r.Topic, 1, badEvent)
	r.runUntilDrained()
	testkit.AssertContains(t, r.runText(0, "verify"), "matching 200\n", "matches the topic, apart from the dead letters")

	r.Exec("DELETE FROM events WHERE id BETWEEN 10 AND 14 OR id IN (99, 100)")
	r.duplicateRows("id IN (20, 21, 150)")
	r.alterTable("UPDATE note = 'changed' WHERE id IN (30, 199)")
	// The small windows end inside findings, and one spans both partitions.
	var report jsonResult
	for _, window := range []string{"7", "21", "1000"} {
		report = r.runJSON(3, "verify", "--window", window).requireFields(fields{
			"ok": false, "records": 201, "matching": 188, "missing": 7, "duplicated": 3, "different": 2, "dead_lettered": 1, "expired": 0,
		})
		testkit.AssertEqual(t, "missing", report.formatRanges("missing"), "0:10-14 0:99-99 1:0-0")
		testkit.AssertEqual(t, "duplicated", report.formatRanges("duplicated"), "0:20-21 1:50-50")
		testkit.AssertEqual(t, "different", report.formatRanges("different"), "0:30-30 1:99-99")
		testkit.AssertEqual(t, "dead-lettered", report.formatRanges("dead_lettered"), "1:100-100")
	}
	testkit.AssertContains(t, r.runText(3, "verify"), "missing 7 at 0:10-14, 0:99, 1:0\n", "loader backfill ", "DELETE FROM ",
		"differs from the topic")
	r.runJSON(0, "verify", "--from", "0:31", "--to", "0:99").requireFields(fields{"records": 68, "matching": 68})

	r.applyRepairPlan(report)
	r.runJSON(0, "verify").requireFields(fields{"matching": 200, "dead_lettered": 1})
	r.assertRowsOnce(200)
}

func TestRepairPlanCoversUnlistedDifferences(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 6000)
	r.runJSON(0, "backfill")
	r.duplicateRows("id % 4 = 0")
	r.alterTable("UPDATE note = '' WHERE id % 4 = 2")
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"duplicated": 1500, "different": 1500, "ranges.different.#": 500}))
	r.runJSON(0, "verify").requireFields(fields{"matching": 6000})
}

func TestVerifyCountsRecordsNotRows(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	for id := 0; id < 15; id += 3 {
		r.Produce(r.Topic, 0, "["+strings.Join(buildEvents(id, id+3), ",")+"]")
	}
	r.Produce(r.Topic, 0, "[]")
	r.runJSON(0, "backfill")
	r.runJSON(0, "verify").requireFields(fields{"matching": 5})
	r.Exec("DELETE FROM events WHERE id IN (0, 1, 5)")
	r.duplicateRows("id IN (7, 8)")
	r.alterTable("UPDATE note = '' WHERE id = 11")
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"missing": 2, "duplicated": 1, "different": 1, "matching": 1}))
	r.runJSON(0, "verify").requireFields(fields{"matching": 5})
	r.assertRowsOnce(15)
}

func TestVerifyIgnoresServerComputedValues(t *testing.T) {
	r := newRoute(t, 1, `(id UInt64, seen DateTime64(6) DEFAULT now64(6), luck UInt32 MATERIALIZED rand(), twice ALIAS id * 2,
		tags Array(String) DEFAULT [toString(rand())], level Nullable(UInt8) DEFAULT 7) ENGINE = MergeTree ORDER BY id`)
	r.Produce(r.Topic, 0, `{"id":0}`, `{"id":1,"seen":"2025-03-01T00:00:00Z"}`, `{"id":2,"tags":[]}`, `{"id":3,"level":null}`)
	r.runJSON(0, "backfill")
	r.runJSON(0, "verify").requireFields(fields{"matching": 4})
	r.alterTable("UPDATE seen = seen + 1, tags = ['x'], level = 0 WHERE 1")
	testkit.AssertEqual(t, "different", r.runJSON(3, "verify").formatRanges("different"), "0:1-3")
}

func TestVerifyComparesEveryType(t *testing.T) {
	// Each change is as small as the type allows.
	columns := []struct{ typ, sent, changed string }{
		{"Nullable(Int32)", "null", "0"},
		{"Nullable(Int32)", "0", "NULL"},
		{"Nullable(String)", "null", "''"},
		{"LowCardinality(String)", `"a"`, "'A'"},
		{"LowCardinality(Nullable(String))", "null", "''"},
		{"String", `"a"`, `'a\0'`},
		{"FixedString(3)", `"ab"`, "'abc'"},
		{"Float64", `"NaN"`, "0"},
		{"Float32", "0.1", "0.10000001"},
		{"Decimal(18, 4)", "1.5", "toDecimal64('1.5001', 4)"},
		{"Decimal(50, 10)", "-1.5", "1.5"},
		{"Int128", "1", "toInt128('18446744073709551617')"},
		{"UInt256", "1", "2"},
		{"Bool", "true", "false"},
		{"Enum8('a' = 1, 'b' = 2)", `"a"`, "'b'"},
		{"UUID", `"a712dc78-8757-4def-9c17-fe2be0539291"`, "'a712dc78-8757-4def-9c17-fe2be0539292'"},
		{"IPv4", `"10.0.0.1"`, "'10.0.0.2'"},
		{"IPv6", `"::1"`, "'::2'"},
		{"Date32", `"1960-01-01"`, "'1960-01-02'"},
		{"DateTime64(9, 'Asia/Tokyo')", `"2025-03-01 00:00:00.000000001"`, "'2025-03-01 00:00:00'"},
		{"Array(Array(UInt8))", "[[1],[2]]", "[[1,2],[]]"},
		{"Array(Nullable(UInt8))", "[1,null]", "[1,0]"},
		{"Array(Nullable(UInt8))", "[0,null]", "[NULL,0]"},
		{"Array(LowCardinality(String))", `["a","b"]`, "['b','a']"},
		{"Array(String)", `[]`, "['']"},
		{"Map(String, UInt8)", `{"b":1,"a":2}`, "map('b',2,'a',1)"},
		{"Map(LowCardinality(String), Nullable(String))", `{"a":null}`, "map('a','')"},
		{"Tuple(a String, b Nullable(Float64))", `{"a":"x","b":null}`, "('x',0)"},
		{"JSON", `{"a":{"b":1},"c":["x",2],"d":"2025-03-01","e":1.5}`, `'{"a":{"b":2},"c":["x",2],"d":"2025-03-01","e":1.5}'`},
		{"JSON(max_dynamic_paths = 1, n UInt8)", `{"n":1,"z":1,"y":"1"}`, `'{"n":1,"z":1,"y":1}'`},
		{"Array(JSON)", `[{"a":1},{}]`, `['{"a":1}','{"b":1}']`},
		{"Date", `"2025-03-01"`, "'2025-03-02'"},
		{"DateTime('UTC')", `"2025-03-01 00:00:00"`, "'2025-03-01 00:00:01'"},
		{"Time", `"10:00:00"`, "'10:00:01'"},
		{"Time64(3)", `"10:00:00.001"`, "'10:00:00.002'"},
		{"Point", "[1,2]", "(1,3)"},
		{"Polygon", "[[[1,2]]]", "[[(1,3)]]"},
		{"SimpleAggregateFunction(max, Nullable(UInt8))", "null", "0"},
		{"Array(Nested(a UInt8, b String))", `[[{"a":1,"b":"x"}]]`, "[[(1,'y')]]"},
	}
	var definitions, members, changes []string
	for i, c := range columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, c.typ))
		members = append(members, fmt.Sprintf(`"c%d":%s`, i, c.sent))
		changes = append(changes, fmt.Sprintf("UPDATE c%d = %s WHERE id = %[1]d", i, c.changed))
	}
	r := newRoute(t, 1,
		"(id UInt64, "+strings.Join(definitions, ", ")+") ENGINE = MergeTree ORDER BY id SETTINGS min_bytes_for_wide_part = 30000")
	var values []string
	for id := range len(columns) + 1 {
		values = append(values, fmt.Sprintf(`{"id":%d,%s}`, id, strings.Join(members, ",")))
	}
	r.Produce(r.Topic, 0, values...)
	r.runJSON(0, "backfill").requireFields(fields{"rows": len(values)})
	// A second part of mostly absent values makes the merge change how columns and paths are stored.
	r.Produce(r.Topic, 0, append(buildEvents(1000, 3000), `{"id":5000,"c28":{"a":{"b":"text"},"e":2},"c29":{"x":[1],"z":2.5}}`)...)
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2001})
	r.runJSON(0, "verify").requireFields(fields{"matching": len(values) + 2001})
	r.Exec("OPTIMIZE TABLE events FINAL")
	r.runJSON(0, "verify").requireFields(fields{"matching": len(values) + 2001})

	r.alterTable(strings.Join(changes, ", "))
	report := r.runVerify()
	testkit.AssertEqual(t, "different", report.Ranges["different"].String(), fmt.Sprintf("0:0-%d", len(columns)-1))
	testkit.AssertEqual(t, "sample count", len(report.Samples), len(columns))
	for _, sample := range report.Samples {
		if sample.Column != fmt.Sprint("c", sample.Offset) || sample.Stored == sample.Decoded || sample.Stored == "" || sample.Decoded == "" {
			t.Errorf("the sample of %s does not show its change: %+v", columns[sample.Offset].typ, sample)
		}
	}
}

func TestVerifyRejectsUnsupportedTablesAndFlags(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Exec("CREATE TABLE folding AS events ENGINE = ReplacingMergeTree ORDER BY id")
	r.Exec("CREATE TABLE unprepared " + plainTable)
	r.assertFails(1, "ReplacingMergeTree, which may drop, merge", "verify", "--table", "folding")
	r.assertFails(1, "loader migrate --table", "verify", "--table", "unprepared")
	r.assertFails(1, "allows duplicates", "verify", "--delivery", "at-least-once")
	r.assertFails(1, "requires the table audit_events", "verify", "--rebuild-hourly")
	r.assertFails(2, "--window", "verify", "--window", "0")
}

func TestInterruptedVerifyFails(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 10)
	proxy := r.NewProxy()
	delayed := proxy.Delay("__block")
	p := r.startCommand("verify", "--clickhouse", proxy.URL)
	delayed.Wait()
	result := p.Stop()
	testkit.AssertEqual(t, "exit code", result.ExitCode, 1)
	testkit.AssertContains(t, result.Stderr, "interrupted")
}
