package faults

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
	"loader/test/oracle"
)

// makeViewFailable changes the route's only view to throw after setBroken(true).
func makeViewFailable(r *oracle.Route) (setBroken func(bool)) {
	condition, setBroken := r.CreateViewFault("id")
	r.Exec("ALTER TABLE totals_mv MODIFY QUERY " + oracle.BuildTotalsQuery(condition))
	return setBroken
}

// makeViewSlow keeps an insert of recordCount records running for two seconds after the table has its rows.
func makeViewSlow(r *oracle.Route) {
	r.Exec("ALTER TABLE totals_mv MODIFY QUERY " + oracle.BuildTotalsQuery("sleepEachRow(0.02) = 0"))
}

// The failing view sorts between two healthy views, so in any order of execution one of them may
// have the batch already.
func TestViewThrowsAndIsRepaired(t *testing.T) {
	t.Parallel()
	for name, repairView := range map[string]func(r *oracle.Route, setBroken func(bool)){
		"by its data": func(_ *oracle.Route, setBroken func(bool)) { setBroken(false) },
		"by MODIFY QUERY": func(r *oracle.Route, _ func(bool)) {
			r.Exec("ALTER TABLE fragile_mv MODIFY QUERY " + oracle.BuildTotalsQuery("1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			condition, setBroken := r.CreateViewFault("id")
			r.AddView("fragile", oracle.BuildTotalsQuery(condition))
			r.AddView("another", oracle.BuildTotalsQuery("1"))
			startAndWaitForCommit(r)
			setBroken(true)
			r.ProduceMixed(recordCount)
			r.WaitForRetryReason("the view is broken")
			repairView(r, setBroken)
			assertRecovered(r)
		})
	}
}

// Both views are replaced while the loader is disconnected: one that is missing the batch, and one that has it.
func TestViewsRecreatedWithSameNames(t *testing.T) {
	t.Parallel()
	for name, broken := range map[string]bool{"after one threw": true, "after a lost response": false} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			condition, setBroken := r.CreateViewFault("id")
			r.AddView("fragile", oracle.BuildTotalsQuery(condition))
			r.AddView("another", oracle.BuildTotalsQuery("1"))
			proxy := r.NewProxy()
			startAndWaitForCommit(r, "--clickhouse", proxy.URL)
			if broken {
				setBroken(true)
			} else {
				proxy.DropResponse(insertPattern)
			}
			countQuery := proxy.Delay(countPattern)
			r.ProduceMixed(recordCount)
			countQuery.Wait()
			proxy.RefuseConnections()
			for _, view := range []string{"fragile", "totals"} {
				r.Exec("DROP VIEW " + view + "_mv")
				r.Exec("CREATE MATERIALIZED VIEW " + view + "_mv TO " + view + " AS " + oracle.BuildTotalsQuery("1"))
			}
			countQuery.Release()
			proxy.Restore()
			assertRecovered(r)
		})
	}
}

// A renamed view has different deduplication tokens, so a reinsert would duplicate the batch in its target.
func TestViewRenamedDuringInDoubtInsert(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	proxy.DropResponse(insertPattern)
	countQuery := proxy.Delay(countPattern)
	r.ProduceMixed(recordCount)
	countQuery.Wait()
	r.Exec("RENAME TABLE totals_mv TO renamed_mv")
	countQuery.Release()
	p.WaitForEvent("views_unsure")
	assertRecovered(r)
}

// An ALTER changes a view's deduplication tokens, and a server restart reverts them.
func TestViewAlteredAroundAnInDoubtBatch(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"altered", "altered while the loader is down", "restarted after an ALTER"} {
		t.Run(change, func(t *testing.T) {
			r := newRoute(t, withDedicatedClickHouse())
			alterView := func() { r.Exec("ALTER TABLE totals_mv MODIFY QUERY " + oracle.BuildTotalsQuery("2")) }
			proxy := r.NewProxy()
			p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
			if change == "restarted after an ALTER" {
				alterView()
				assertRecovered(r)
			}
			proxy.DropResponse(insertPattern)
			countQuery := proxy.Delay(countPattern)
			r.ProduceMixed(recordCount)
			countQuery.Wait()
			proxy.RefuseConnections()
			switch change {
			case "altered":
				alterView()
			case "altered while the loader is down":
				p.Kill()
				alterView()
				r.StartRun()
			default:
				testkit.Must(t, r.Server.Restart(t.Context()))
			}
			countQuery.Release()
			proxy.Restore()
			assertRecovered(r)
		})
	}
}

func TestViewRepairedWhileLoaderIsDown(t *testing.T) {
	r := newRoute(t)
	condition, setBroken := r.CreateViewFault("id")
	r.AddView("fragile", oracle.BuildTotalsQuery(condition))
	p := startAndWaitForCommit(r)
	setBroken(true)
	r.ProduceMixed(recordCount)
	r.WaitForRetryReason("pushing to view")
	p.Stop()
	r.Exec("ALTER TABLE fragile_mv MODIFY QUERY " + oracle.BuildTotalsQuery("1"))
	r.StartRun()
	assertRecovered(r)
}

func TestChainedViewThrowsAndIsRepaired(t *testing.T) {
	r := newRoute(t)
	condition, setBroken := r.CreateViewFault("ids")
	r.AddView("second", "SELECT batch, day, rows, ids FROM totals")
	r.AddView("third", "SELECT batch, day, rows, ids FROM second WHERE "+condition)
	startAndWaitForCommit(r)
	setBroken(true)
	r.ProduceMixed(recordCount)
	r.WaitForRetryReason("the view is broken")
	setBroken(false)
	assertRecovered(r)
}

// The batch is larger than the server's blocks, in the table and in a view, has columns that are
// hard to copy, and has been merged with others by the time of the reinsert.
func TestReinsertOfLargeBatch(t *testing.T) {
	t.Parallel()
	r := oracle.New(t, testkit.New(t), partitionCount, "maybe Nullable(Int8)", "label LowCardinality(Nullable(String))", "doc JSON",
		"pairs Map(String, Array(UInt8))", "items Nested(a UInt8, b String)", "luck UInt32 MATERIALIZED rand()")
	r.Topic = r.Env.CreateTopic(partitionCount, map[string]string{"max.message.bytes": "10000000"})
	condition, setBroken := r.CreateViewFault("ids")
	r.AddView("wide", "SELECT _batch AS batch, day, count() AS rows, sum(id) AS ids FROM events GROUP BY batch, day, id")
	r.AddView("fragile", "SELECT batch, day, rows, ids FROM wide WHERE "+condition)
	startAndWaitForCommit(r)
	setBroken(true)
	rows := make([]oracle.Row, 140_000)
	for i := range rows {
		rows[i] = oracle.Row{ID: uint64(i), Day: uint32(i % 3)}
	}
	r.ProduceRecords(&kgo.Record{Topic: r.Topic, Value: oracle.EncodeRows(rows...)})
	r.WaitForRetryReason("the view is broken")
	r.Exec("OPTIMIZE TABLE events FINAL")
	setBroken(false)
	assertRecovered(r)
}
