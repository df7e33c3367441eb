package faults

import (
	"fmt"
	"testing"
	"time"

	"loader/internal/testkit"
)

// newRollupRoute returns a route whose table has a TTL of one day, and a view into a rollup without a TTL.
func newRollupRoute(t *testing.T) *tableRoute {
	t.Helper()
	return newTableRoute(t, nil,
		"CREATE TABLE t (id UInt64, at DateTime, CONSTRAINT small CHECK id < 5000) ENGINE = MergeTree ORDER BY id TTL at + INTERVAL 1 DAY",
		"CREATE TABLE rollup (key UInt8, events UInt64) ENGINE = SummingMergeTree ORDER BY key",
		"CREATE MATERIALIZED VIEW rollup_mv TO rollup AS SELECT 0 AS key, count() AS events FROM t GROUP BY key")
}

func formatEvents(age time.Duration, from, to int) []string {
	return testkit.FormatRecords(fmt.Sprintf(`{"id":%%d,"at":%d}`, time.Now().Add(-age).Unix()), from, to)
}

const threeDays = 72 * time.Hour

func (r *tableRoute) assertRollup(expected int) {
	r.t.Helper()
	r.assertInt("SELECT sum(events) FROM rollup", expected)
}

func (r *tableRoute) deleteExpiredRows() {
	r.t.Helper()
	r.Exec("OPTIMIZE TABLE t FINAL")
	r.assertInt("SELECT count() FROM t WHERE at < now() - INTERVAL 1 DAY", 0)
}

func TestExpiredRowsReachTheViewsDespiteARejectedRecord(t *testing.T) {
	r := newRollupRoute(t)
	records := append(formatEvents(threeDays, 0, 1000), formatEvents(threeDays, 5000, 5001)...)
	records = append(records, formatEvents(0, 1000, 1010)...)
	testkit.AssertEqual(t, "check", r.checkRecords(records, 3), commandSummary{Rows: 10, Expired: 1000, Bad: 1})
	r.Produce(r.Topic, 0, records...)
	address := testkit.FreeAddress(t)
	r.startLoader("--listen", address)
	r.WaitForDrain()
	r.assertRollup(1010)
	labels := fmt.Sprintf(`{table="%s.t",topic="%s"} `, r.Database, r.Topic)
	testkit.AssertContains(t, testkit.Get(t, address, "/metrics"), "loader_expired_rows_total"+labels+"1000\n",
		"loader_rows_total"+labels+"10\n")
}

// Batches of recent rows cost no query, and must not hide an expired row that arrives later.
func TestExpiredRowIsCountedAfterUnexpiredBatches(t *testing.T) {
	r := newRollupRoute(t)
	address := testkit.FreeAddress(t)
	r.startLoader("--listen", address)
	for i, age := range []time.Duration{time.Hour, 0, 0, threeDays, 0, 25 * time.Hour} {
		r.Produce(r.Topic, 0, formatEvents(age, i, i+1)...)
		r.WaitForDrain()
	}
	testkit.AssertContains(t, testkit.Get(t, address, "/metrics"),
		fmt.Sprintf("loader_expired_rows_total{table=\"%s.t\",topic=\"%s\"} 2\n", r.Database, r.Topic))
}

func TestExpiredRowsReachTheViewsOnceAcrossBackfills(t *testing.T) {
	r := newRollupRoute(t)
	r.Produce(r.Topic, 0, formatEvents(threeDays, 0, 1000)...)
	for _, step := range []struct {
		from, to        string
		expired, rollup int
	}{{"0:0", "0:200", 200, 200}, {"0:800", "0:1000", 200, 400}, {"0:0", "0:200", 200, 400}, {"earliest", "latest", 1000, 1000},
		{"earliest", "latest", 1000, 1000}} {
		testkit.AssertEqual(t, "the backfill", r.runJob("backfill", "--from", step.from, "--to", step.to), commandSummary{Expired: step.expired})
		r.assertRollup(step.rollup)
		r.deleteExpiredRows()
	}
	r.startLoader()
	r.WaitForDrain()
	r.assertRollup(1000)
}

func TestBackfillWithholdsOnlyWhatTheLiveGroupDelivered(t *testing.T) {
	r := newRollupRoute(t)
	r.Produce(r.Topic, 0, formatEvents(threeDays, 0, 300)...)
	r.startLoader("--from", "0:200,1:0")
	r.Produce(r.Topic, 0, formatEvents(0, 300, 310)...)
	r.WaitForDrain()
	r.assertRollup(110)
	r.deleteExpiredRows()
	r.runJob("backfill")
	r.assertRollup(310)
}

// The table has deleted the rows by the time of the recovery, so the recovery query cannot determine whether they were inserted.
func TestExpiredRowsOfAnInDoubtBatchReachTheViewsOnce(t *testing.T) {
	t.Parallel()
	for name, arm := range map[string]func(*testkit.Proxy) *testkit.Fault{
		"not inserted": func(p *testkit.Proxy) *testkit.Fault { return p.Disconnect(insertPattern) },
		"inserted":     func(p *testkit.Proxy) *testkit.Fault { return p.DropResponse(insertPattern) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRollupRoute(t)
			r.Produce(r.Topic, 0, formatEvents(threeDays, 0, 500)...)
			r.Produce(r.Topic, 1, append(formatEvents(threeDays, 500, 1000), formatEvents(0, 1000, 1010)...)...)
			proxy := r.NewProxy()
			failure := arm(proxy)
			proxy.Delay(countPattern)
			p := r.startLoader("--clickhouse", proxy.URL)
			failure.Wait()
			p.Kill()
			r.deleteExpiredRows()
			r.startLoader()
			r.WaitForDrain()
			r.assertRollup(1010)
			r.deleteExpiredRows()
			r.assertRowsOnce(map[string]int{"t": 10})
		})
	}
}

func TestReplayedExpiredRowsReachTheViewsOnce(t *testing.T) {
	r := newRollupRoute(t)
	r.Produce(r.Topic, 0, formatEvents(threeDays, 4990, 5010)...)
	r.runJob("backfill")
	r.assertRollup(10)
	r.Exec("ALTER TABLE t DROP CONSTRAINT small")
	for range 2 {
		r.deleteExpiredRows()
		testkit.AssertEqual(t, "the replay", r.runJob("dlq replay"), commandSummary{Expired: 10})
		r.assertRollup(20)
	}
}
