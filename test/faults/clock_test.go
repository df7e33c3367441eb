package faults

import (
	"testing"
	"time"

	"loader/internal/testkit"
	"loader/test/oracle"
)

func newRouteWithClock(t *testing.T) (*oracle.Route, *testkit.Proxy, *testkit.ServerClock) {
	t.Helper()
	r := newRoute(t)
	proxy, clock := r.NewProxy(), r.NewServerClock()
	clock.Attach(proxy)
	return r, proxy, clock
}

// killAfterInsert kills the loader when the table has a batch that is not committed.
func killAfterInsert(r *oracle.Route, proxy *testkit.Proxy, p *testkit.Process) {
	lost, countQuery := proxy.DropResponse(insertPattern), proxy.Delay(countPattern)
	r.ProduceMixed(recordCount)
	lost.Wait()
	p.Kill()
	countQuery.Release()
}

func TestClockStepsBackBeforeAKill(t *testing.T) {
	r, proxy, clock := newRouteWithClock(t)
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	clock.SetOffset(-time.Hour)
	killAfterInsert(r, proxy, p)
	r.StartRun("--clickhouse", proxy.URL)
	assertRecovered(r)
}

// After the step, the deadline of the killed loader's intent is an hour in the future.
func TestClockStepsBackAfterAKill(t *testing.T) {
	r, proxy, clock := newRouteWithClock(t)
	killAfterInsert(r, proxy, startAndWaitForCommit(r, "--clickhouse", proxy.URL))
	clock.SetOffset(-time.Hour)
	r.StartRun("--clickhouse", proxy.URL)
	assertRecovered(r)
}

// Recovery relies on this rejection when it does not wait for a deadline that is an hour in the future.
func TestInsertIsRejectedAfterClockStepsBack(t *testing.T) {
	r, proxy, clock := newRouteWithClock(t)
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	delayed := proxy.Delay(insertPattern)
	r.ProduceMixed(recordCount)
	delayed.Wait()
	clock.SetOffset(-time.Hour)
	delayed.Release()
	p.WaitForLog("after its deadline")
	assertRecovered(r)
}

func TestClockStepsBackBeforeABackfill(t *testing.T) {
	r, proxy, clock := newRouteWithClock(t)
	startAndWaitForCommit(r, "--clickhouse", proxy.URL).Stop()
	clock.SetOffset(-time.Hour)
	r.ProduceMixed(recordCount)
	r.MustRunLoader(r.BuildArgs("backfill", "--clickhouse", proxy.URL)...)
	clock.SetOffset(0)
	r.StartRun("--clickhouse", proxy.URL)
	assertRecovered(r)
}
