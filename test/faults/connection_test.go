package faults

import (
	"testing"

	"loader/internal/testkit"
)

func TestConnectionLostDuringInsert(t *testing.T) {
	t.Parallel()
	for name, arm := range map[string]func(*testkit.Proxy) *testkit.Fault{
		"before the data": func(p *testkit.Proxy) *testkit.Fault { return p.Disconnect(insertPattern) },
		"during the data": func(p *testkit.Proxy) *testkit.Fault { return p.DisconnectAfter("FORMAT Native", 300) },
		"response lost":   func(p *testkit.Proxy) *testkit.Fault { return p.DropResponse(insertPattern) },
		"response lost, then disconnected in the reinsert": func(p *testkit.Proxy) *testkit.Fault {
			p.DropResponse(insertPattern)
			return p.Disconnect("groupArray(")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			proxy := r.NewProxy()
			startAndWaitForCommit(r, "--clickhouse", proxy.URL)
			f := arm(proxy)
			r.ProduceMixed(recordCount)
			f.Wait()
			assertRecovered(r)
		})
	}
}

// The server has all the rows, and is still processing them when the connection closes.
func TestConnectionLostAfterInsertData(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	makeViewSlow(r)
	r.ProduceMixed(recordCount)
	r.StartRun("--clickhouse", proxy.URL)
	testkit.WaitUntil(t, "rows in the table", func() bool { return r.CountRows() > 0 })
	proxy.RefuseConnections()
	r.WaitForRetryReason("clickhouse_unreachable")
	proxy.Restore()
	r.Check()
}

func TestUnresponsiveServer(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL, "--insert-timeout", "2s")
	f := proxy.RunCallback(insertPattern, proxy.Blackhole)
	r.ProduceMixed(recordCount)
	f.Wait()
	p.WaitForLog("insert_timeout")
	r.WaitForRetryReason("clickhouse_unreachable")
	proxy.Restore()
	assertRecovered(r)
}

// An unresponsive server must not prevent a loader from stopping.
func TestShutdownWhileServerIsUnresponsive(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL, "--insert-timeout", "2s")
	f := proxy.RunCallback(insertPattern, proxy.Blackhole)
	r.ProduceMixed(recordCount)
	f.Wait()
	p.WaitForLog("insert_timeout")
	if code := p.Stop().ExitCode; code != 0 {
		t.Errorf("exit code %d after SIGTERM", code)
	}
	r.StartRun()
	assertRecovered(r)
}
