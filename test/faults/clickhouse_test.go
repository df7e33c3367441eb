package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestServerKilledBeforeInsertData(t *testing.T) {
	r := newRoute(t, withDedicatedClickHouse())
	proxy := r.NewProxy()
	startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	f := proxy.DelayData(insertPattern)
	r.ProduceMixed(recordCount)
	f.Wait()
	testkit.Must(t, r.Server.Restart(t.Context()))
	f.Release()
	assertRecovered(r)
}

func TestServerKilledBetweenTableAndView(t *testing.T) {
	r := newRoute(t, withDedicatedClickHouse())
	makeViewSlow(r)
	r.ProduceMixed(recordCount)
	r.StartRun()
	testkit.WaitUntil(t, "rows in the table", func() bool { return r.CountRows() > 0 })
	testkit.Must(t, r.Server.Restart(t.Context()))
	r.Check()
}

// A server that crashes while renaming a part keeps the deduplication token and loses the part. Removing
// one table partition also leaves multi-row records partially stored.
func TestTokenLoggedButTablePartLost(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]string{"one part": "partition = '1'", "every part": "1"} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t, withDedicatedClickHouse())
			setBroken := makeViewFailable(r) // The view is written after the table, and so receives no rows.
			setBroken(true)
			r.Exec("SYSTEM STOP MERGES")
			r.ProduceMixed(recordCount)
			p := r.StartRun()
			p.WaitForLog("the view is broken")
			p.Stop()
			removeParts(t, r, "events", lost)
			setBroken(false)
			r.StartRun()
			assertRecovered(r)
		})
	}
}

// If a view's target loses the part, the reinsert is deduplicated and no query can detect the missing rows.
func TestTokenLoggedButViewPartLost(t *testing.T) {
	r := newRoute(t, withDedicatedClickHouse())
	r.Exec("SYSTEM STOP MERGES")
	proxy := r.NewProxy()
	proxy.DropResponse(insertPattern)
	countQuery := proxy.Delay(countPattern)
	r.ProduceMixed(recordCount)
	r.StartRun("--clickhouse", proxy.URL)
	countQuery.Wait()
	removeParts(t, r, "totals", "partition = '1'")
	countQuery.Release()
	r.ProduceMixed(recordCount)
	if summary := r.CheckAllowingLoggedGaps(); summary.IncompleteBatchCount == 0 {
		t.Error("the view is complete, so the server lost the token together with the part")
	}
}

// removeParts restarts the server without the table's parts that satisfy condition.
func removeParts(t *testing.T, r *oracle.Route, table, condition string) {
	t.Helper()
	parts := r.QueryRows("SELECT path FROM system.parts WHERE database = currentDatabase() AND table = '" + table + "' AND " + condition)
	before := r.QueryInt("SELECT count() FROM " + table)
	r.Server.Kill()
	for _, part := range parts {
		testkit.Must(t, os.RemoveAll(part[0]))
	}
	testkit.Must(t, r.Server.Restart(t.Context()))
	if after := r.QueryInt("SELECT count() FROM " + table); after >= before {
		t.Fatalf("%s went from %d rows to %d", table, before, after)
	}
}

func TestTokenEvictedFromDeduplicationWindow(t *testing.T) {
	r := newRoute(t)
	r.Exec("ALTER TABLE events MODIFY SETTING non_replicated_deduplication_window = 20")
	setBroken := makeViewFailable(r)
	setBroken(true)
	r.ProduceMixed(recordCount)
	p := r.StartRun()
	p.WaitForLog("the view is broken")
	p.Stop()
	setBroken(false)
	r.Exec("INSERT INTO events (id, day) SELECT number, 100 + number FROM numbers(30)")
	r.Exec("DELETE FROM events WHERE day >= 100")
	r.Exec("DELETE FROM totals WHERE day >= 100")
	r.StartRun()
	r.ProduceMixed(recordCount)
	if summary := r.CheckAllowingLoggedGaps(); summary.IncompleteBatchCount == 0 {
		t.Error("the view contains the batch whose token was evicted, which requires a reinsert that risks duplicates")
	}
}

// The limit is on the table or on the view's target. In the second case, the table has the rows already.
func TestTooManyParts(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"events", "totals"} {
		t.Run(table, func(t *testing.T) {
			r := newRoute(t)
			startAndWaitForCommit(r)
			r.Exec("ALTER TABLE " + table + " MODIFY SETTING parts_to_throw_insert = 1")
			r.ProduceMixed(recordCount)
			r.WaitForRetryReason("too_many_parts")
			r.Exec("ALTER TABLE " + table + " RESET SETTING parts_to_throw_insert")
			assertRecovered(r)
		})
	}
}

func TestServerMemoryLimit(t *testing.T) {
	r := newRoute(t, withDedicatedClickHouse())
	startAndWaitForCommit(r)
	testkit.Must(t, r.Server.SetProfile(t.Context(), map[string]string{"max_memory_usage": "1000000"}))
	produceUntil(t, r, "the server to run out of memory", func() bool { return strings.Contains(r.Log(), "server_memory") })
	r.WaitForRetryReason("server_memory")
	testkit.Must(t, r.Server.SetProfile(t.Context(), nil))
	assertRecovered(r)
}

func TestPasswordChanged(t *testing.T) {
	r := newRoute(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{Users: map[string]string{"writer": "first"}}))
	p := startAndWaitForCommit(r, "--clickhouse", r.SQL.WithUser("writer", "first").URL())
	setPassword := func(password string) { testkit.Must(t, r.Server.SetPassword(t.Context(), "writer", password)) }
	r.Server.Kill()
	r.ProduceMixed(recordCount)
	r.WaitForRetryReason("clickhouse_unreachable")
	setPassword("second")
	r.WaitForRetryReason("authentication failed")
	setPassword("first")
	assertRecovered(r)

	setPassword("third")
	r.ProduceMixed(recordCount)
	r.WaitForRetryReason("authentication failed")
	p.Stop()
	r.StartRun("--clickhouse", r.SQL.WithUser("writer", "third").URL())
	assertRecovered(r)
}

func TestBatchSpansManyTablePartitions(t *testing.T) {
	t.Parallel()
	for _, days := range []int{150, 5000} {
		t.Run(fmt.Sprint(days), func(t *testing.T) {
			r := newRoute(t, withDedicatedClickHouse())
			r.Exec("ALTER TABLE events MODIFY SETTING fsync_after_insert = 0, fsync_part_directory = 0")
			rows := make([]oracle.Row, days)
			for day := range rows {
				rows[day] = r.Generator().NextRow()
				rows[day].Day = uint32(day)
			}
			r.ProduceRecords(&kgo.Record{Topic: r.Topic, Value: oracle.EncodeRows(rows...)}) // One record cannot be split.
			proxy := r.NewProxy()
			f := proxy.DropResponse(insertPattern)
			r.StartRun("--clickhouse", proxy.URL)
			f.Wait()
			r.ProduceMixed(recordCount)
			r.CheckAllowingLoggedGaps()
		})
	}
}

// A target on a full disk can log the token and lose the part, which a reinsert cannot detect.
func TestFullDiskInViewTargetIsReported(t *testing.T) {
	r := newRoute(t)
	p := startAndWaitForCommit(r)
	r.Exec("ALTER TABLE totals MODIFY SETTING min_free_disk_ratio_to_perform_insert = 1")
	r.ProduceMixed(recordCount)
	r.WaitForRetryReason("enough free space")
	r.Exec("ALTER TABLE totals RESET SETTING min_free_disk_ratio_to_perform_insert")
	assertRecovered(r)
	testkit.AssertContains(t, p.Log(), `"event":"views_unsure"`)
}

func TestFilteringRowPolicyIsRejected(t *testing.T) {
	t.Parallel()
	formatPolicy := func(condition string) string {
		return fmt.Sprintf("<databases><%s><t><filter>%s</filter></t></%[1]s></databases>", devstack.Database, condition)
	}
	e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{
		Users:      map[string]string{"filtered": "password", "exempt": "password"},
		UserConfig: map[string]string{"filtered": formatPolicy("id = 1"), "exempt": formatPolicy("1")},
	}))
	table, topic := devstack.Database+".t", e.CreateTopic(1, nil)
	e.Exec("CREATE TABLE " + table + " (id UInt64) ENGINE = MergeTree ORDER BY id")
	e.MustRunLoader("migrate", "--table", table)
	e.Produce(topic, 0, testkit.FormatRecords(`{"id":%d}`, 0, 10)...)
	runAs := func(user, command string) testkit.Result {
		return e.RunLoader(command, "--topic", topic, "--table", table, "--clickhouse", e.SQL.WithUser(user, "password").URL())
	}
	for range 2 {
		testkit.AssertEqual(t, "exit code with a policy that is always true", runAs("exempt", "backfill").ExitCode, 0)
	}
	for _, command := range []string{"backfill", "verify", "run"} {
		result := runAs("filtered", command)
		testkit.AssertEqual(t, "exit code of "+command, result.ExitCode, 1)
		testkit.AssertContains(t, result.Stderr, "a row policy filters "+table)
	}
	testkit.AssertEqual(t, "rows", e.QueryInt("SELECT count() FROM "+table), 10)
}

func TestTimedOutInsertRecovers(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"in the same process": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			r.Exec("ALTER TABLE totals_mv MODIFY QUERY " + oracle.BuildTotalsQuery("sleepEachRow(0.025) = 0"))
			r.ProduceMixed(recordCount)
			p := r.StartRun("--insert-timeout", "500ms")
			p.WaitForLog(`"reason":"insert_timeout"`)
			if restart {
				p.Kill()
				r.StartRun("--insert-timeout", "1m")
			}
			r.Check()
		})
	}
}
