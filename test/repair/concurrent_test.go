package repair

import (
	"testing"

	"loader/internal/testkit"
)

// startStalledRun starts a live loader, and returns once it has joined its group and its first insert is delayed.
func (r *route) startStalledRun(flags ...string) (*testkit.Process, *testkit.Fault) {
	r.t.Helper()
	proxy := r.NewProxy()
	delayed := proxy.Delay("INSERT INTO")
	p := r.startRun(append(flags, "--clickhouse", proxy.URL, "--inserts", "1", "--insert-timeout", "10m")...)
	delayed.Wait()
	return p, delayed
}

func TestBackfillAndVerifyStopAtTheLiveGroup(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 100)
	_, delayed := r.startStalledRun("--from", "0:60,1:70")

	r.runJSON(0, "backfill").requireFields(fields{"rows": 130, "left_to_live_group": 70, "live_group": r.Group, "complete": true})
	testkit.AssertContains(t, r.runText(0, "backfill"), "Stopped at the committed offsets of the live group", "the other 70 ")
	r.runJSON(0, "verify").requireFields(fields{"records": 130, "matching": 130, "left_to_live_group": 70})
	delayed.Release()
	r.WaitForDrain()
	r.assertRowsOnce(200)
}

func TestLiveGroupStartsDuringBackfill(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 2500)
	backfill := r.startCommand("backfill", buildSlowFlags()...)
	r.waitForRows()
	r.startRun()
	r.WaitForDrain()
	// Offsets that the live group committed before the backfill detected it remain in the rate-limited backfill.
	parseJSONResult(t, backfill.Stop(), 0)
	r.assertRowsOnce(5000)
}

func TestBackfillYieldsToNewLiveGroup(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 2500)
	backfill := r.startCommand("backfill", buildSlowFlags()...)
	r.waitForRows()
	_, delayed := r.startStalledRun()
	if result := parseJSONResult(t, backfill.Wait(), 0).requireFields(fields{"complete": true}); result.getInt("left_to_live_group") == 0 {
		t.Fatalf("nothing was left to the live group: %v", result.value)
	}
	delayed.Release()
	r.WaitForDrain()
	r.assertRowsOnce(5000)
}

func TestProcessesShareOneBackfill(t *testing.T) {
	r := newRoute(t, 4, plainTable)
	r.produceEvents(4, 2000)
	slow := r.startCommand("backfill", buildSlowFlags()...)
	r.waitForRows()
	fast := r.startCommand("backfill --output json")
	fast.WaitForEvent("waiting_for_members")
	if n := r.CountRows(); n < 4000 || n == 8000 {
		t.Fatalf("the table has %d rows, expected the fast pod's partitions and not the slow one's", n)
	}
	first := parseJSONResult(t, slow.Stop(), 0).getInt("rows")
	parseJSONResult(t, fast.Wait(), 0).requireFields(fields{"rows": 8000 - first, "offsets_done": 8000, "complete": true})
	r.assertRowsOnce(8000)
}

func TestConcurrentOverlappingBackfills(t *testing.T) {
	r := newRoute(t, 4, plainTable)
	r.produceEvents(4, 1000)
	var jobs []*testkit.Process
	for _, span := range [][2]string{{"earliest", "0:600,1:600,2:600,3:600"},
		{"0:400,1:400,2:400,3:400", "0:900,1:900,2:900,3:900"}, {"3:800", "latest"}} {
		jobs = append(jobs, r.startCommand("backfill --output json --rate 1000 --batch-rows 200", "--from", span[0], "--to", span[1]))
	}
	for _, job := range jobs {
		parseJSONResult(t, job.Wait(), 0).requireFields(fields{"complete": true})
	}
	r.assertRowsOnce(3700)
}

func TestVerifyWhileLiveGroupIsLoading(t *testing.T) {
	r := newAuditRoute(t, 2)
	r.startRun()
	sent := 0
	produce := func() {
		r.Produce(r.Topic, sent/20%2, buildAuditEvents(sent, sent+20)...)
		sent += 20
	}
	produce()
	r.WaitForDrain()
	for range 3 {
		p := r.startCommand("verify --output json")
		testkit.WaitUntil(t, "verify to exit", func() bool {
			produce()
			return !p.IsRunning()
		})
		if report := parseJSONResult(t, p.Wait(), 0); report.getInt("matching") < 20 || report.getInt("matching") != report.getInt("records") {
			t.Fatalf("expected at least 20 records, all matching: %v", report.value)
		}
	}
}
