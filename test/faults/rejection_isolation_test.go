package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestRejectionByAnyTableElementDeadLettersOneRecord(t *testing.T) {
	t.Parallel()
	const mergeTree = ") ENGINE = MergeTree ORDER BY id"
	for name, c := range map[string]struct {
		definition, good, bad string
		flags                 []string
	}{
		"skip index": {definition: "v String, INDEX i toUInt8(v) TYPE minmax" + mergeTree, good: `"1"`, bad: `"one"`},
		"projection": {definition: "v Int8, PROJECTION p (SELECT id, sum(intDiv(1, v)) GROUP BY id)" + mergeTree, good: "1", bad: "0"},
		"vector index": {definition: "v Array(Float32), INDEX i v TYPE vector_similarity('hnsw', 'L2Distance', 2)" + mergeTree,
			good: "[1,2]", bad: "[1,2,3]"},
		"unlisted code": {definition: "v Int32, m String MATERIALIZED fromModifiedJulianDay(v)" + mergeTree, good: "1", bad: "2000000000"},
		"sign":          {definition: "v Int8) ENGINE = CollapsingMergeTree(v) ORDER BY id", good: "1", bad: "2", flags: []string{atLeastOnce}},
		"delete marker": {definition: "v UInt8) ENGINE = ReplacingMergeTree(id, v) ORDER BY id", good: "0", bad: "2",
			flags: []string{atLeastOnce}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTableRoute(t, c.flags, "CREATE TABLE t (id UInt64, "+c.definition)
			bad := `{"id":999,"v":` + c.bad + "}"
			records := slices.Insert(testkit.FormatRecords(`{"id":%d,"v":`+c.good+"}", 0, 200), 77, bad)
			testkit.AssertEqual(t, "check", r.checkRecords(records, 3), commandSummary{Rows: 200, Bad: 1})
			r.Produce(r.Topic, 0, records...)
			testkit.AssertEqual(t, "the dry run", r.runJob("backfill", "--dry-run"), commandSummary{Rows: 200, DeadLettered: 1})
			r.startLoader()
			r.WaitForDrain()
			r.assertInt("SELECT count() FROM t", 200)
			r.assertInt("SELECT uniqExact(id) FROM t WHERE id < 200", 200)
			r.assertDeadLetter(bad, "fails with code")
		})
	}
}

// The views a and z are healthy, and sort before and after m and n, which divide by x and by y.
func buildDividingViewDDL() []string {
	statements := []string{"CREATE TABLE t (id UInt64, x Int8, y Int8) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id"}
	for _, view := range [][3]string{{"a", "1", "t"}, {"m", "intDiv(1, t.x)", "t"}, {"n", "intDiv(1, y)", "t"}, {"z", "1", "t"},
		{"after_m", "1", "m"}} {
		statements = append(statements,
			"CREATE TABLE "+view[0]+" (id UInt64, value Int8) ENGINE = MergeTree ORDER BY id",
			fmt.Sprintf("CREATE MATERIALIZED VIEW %s_mv TO %[1]s AS SELECT id, %s AS value FROM %s", view[0], view[1], view[2]))
	}
	return statements
}

const goodDivisors = `{"id":%d,"x":1,"y":1}`

func TestViewThatThrowsOnOneValue(t *testing.T) {
	r := newTableRoute(t, nil, buildDividingViewDDL()...)
	const bad = `{"id":999,"x":0,"y":1}`
	records := slices.Insert(testkit.FormatRecords(goodDivisors, 0, 200), 77, bad)
	testkit.AssertEqual(t, "check", r.checkRecords(records, 3), commandSummary{Rows: 200, Bad: 1})
	r.Produce(r.Topic, 0, records...)
	testkit.AssertEqual(t, "dead letters of the backfill", r.runJob("backfill").DeadLettered, 1)
	r.assertRowsOnce(map[string]int{"t": 201, "a": 201, "n": 201, "z": 201, "m": 200, "after_m": 200})
	r.assertDeadLetter(bad,
		strings.ReplaceAll("view $.m_mv fails with code 153: the record is in $.t, $.a, $.n, $.z, and missing from $.m, $.after_m",
			"$", r.Database))
	testkit.AssertEqual(t, "verify", r.runJob("verify"), commandSummary{Matching: 200, DeadLettered: 1})
}

func TestViewsThatThrowOnDifferentValues(t *testing.T) {
	r := newTableRoute(t, nil, buildDividingViewDDL()...)
	r.Produce(r.Topic, 0,
		append(testkit.FormatRecords(goodDivisors, 0, 50), `{"id":901,"x":0,"y":1}`, `{"id":902,"x":1,"y":0}`, `{"id":903,"x":1,"y":0}`)...)
	r.startLoader()
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 53, "a": 53, "z": 53, "m": 52, "after_m": 52, "n": 51})

	// The next batches are validated before their insert, so a bad record reaches no table.
	r.Produce(r.Topic, 1, append(testkit.FormatRecords(goodDivisors, 50, 60), `{"id":904,"x":0,"y":1}`)...)
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 63, "a": 63, "z": 63, "m": 62, "after_m": 62, "n": 61})
	deadLetters := r.ConsumeDeadLetters()
	testkit.AssertEqual(t, "dead letters", len(deadLetters), 4)
	testkit.AssertContains(t, testkit.Header(deadLetters[len(deadLetters)-1], "dlq.error"), "the record is in no table")
}

// A record that is alone in its batch is dead-lettered only after another record shows that the view works.
func TestViewThatThrowsOnTheFirstRecord(t *testing.T) {
	r := newTableRoute(t, nil, buildDividingViewDDL()...)
	const bad = `{"id":999,"x":0,"y":1}`
	r.Produce(r.Topic, 0, bad)
	r.startLoader().WaitForLog(`"reason":"clickhouse_error"`)
	testkit.AssertEqual(t, "dead letters while the view fails on every row", len(r.ConsumeDeadLetters()), 0)
	r.Produce(r.Topic, 1, testkit.FormatRecords(goodDivisors, 0, 10)...)
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 11, "a": 11, "m": 10})
	r.assertDeadLetter(bad)
}

func TestViewTargetThatRejectsOneValue(t *testing.T) {
	r := newTableRoute(t, nil,
		"CREATE TABLE t (id UInt64, v String) ENGINE = MergeTree ORDER BY id",
		"CREATE MATERIALIZED VIEW copy ENGINE = MergeTree ORDER BY id AS SELECT * FROM t",
		"CREATE TABLE m (id UInt64, v String, INDEX i toUInt8(v) TYPE minmax) ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id",
		"CREATE MATERIALIZED VIEW m_mv TO m AS SELECT id, v FROM t")
	const bad = `{"id":998,"v":"one"}`
	r.Produce(r.Topic, 0, append(testkit.FormatRecords(`{"id":%d,"v":"1"}`, 0, 30), bad)...)
	r.startLoader()
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 31, "copy": 31, "m": 30})
	r.assertDeadLetter(bad, "missing from "+r.Database+".m")
}

func TestAtLeastOnceDoesNotDuplicateRowsInHealthyView(t *testing.T) {
	r := newTableRoute(t, []string{atLeastOnce}, buildDividingViewDDL()...)
	const bad = `{"id":999,"x":0,"y":1}`
	r.Produce(r.Topic, 0, bad)
	p := r.startLoader()
	p.WaitForLog("fails on every record")
	r.Produce(r.Topic, 0, testkit.FormatRecords(goodDivisors, 0, 200)...)
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 200, "a": 200, "z": 200, "m": 200})
	r.assertDeadLetter(bad, "the record is in no table")
}

// The loader is killed after writing the dead letter, before the views have the other rows.
func TestKillWhileAViewRejectsARecord(t *testing.T) {
	r := newTableRoute(t, nil, buildDividingViewDDL()...)
	r.Produce(r.Topic, 0, append(testkit.FormatRecords(goodDivisors, 0, 50), `{"id":999,"x":0,"y":1}`)...)
	proxy := r.NewProxy()
	finalReinsert := proxy.Delay(") NOT IN ((")
	p := r.startLoader("--clickhouse", proxy.URL)
	finalReinsert.Wait()
	p.Kill()
	r.startLoader()
	r.WaitForDrain()
	finalReinsert.Release()
	r.assertRowsOnce(map[string]int{"t": 51, "a": 51, "z": 51, "n": 51, "m": 50, "after_m": 50})
}
