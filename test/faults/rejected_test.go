package faults

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
	"loader/test/oracle"
)

// newRejectingRoute returns a route whose table has an element that rejects one ID in a hundred.
func newRejectingRoute(t *testing.T, element string) *oracle.Route {
	t.Helper()
	t.Parallel()
	r := oracle.New(t, testkit.New(t), partitionCount, element)
	r.IsRejected = func(row oracle.Row) bool { return row.ID%100 == 7 }
	return r
}

const constraint = "CONSTRAINT lucky CHECK id % 100 != 7"

func TestServerRejectsRecords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ element, reason string }{
		"CHECK":        {constraint, "lucky"},
		"DEFAULT":      {"share Int64 DEFAULT intDiv(1, id % 100 - 7)", "Division by zero"},
		"MATERIALIZED": {"checked UInt8 MATERIALIZED throwIf(id % 100 = 7, 'an unlucky id')", "an unlucky id"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRejectingRoute(t, c.element)
			r.ProduceMixed(10 * recordCount)
			r.StartRun()
			r.Check()
			rejected := 0
			for _, deadLetter := range r.ConsumeDeadLetters() {
				if testkit.Header(deadLetter, "dlq.stage") != "insert" {
					continue
				}
				rejected++
				if reason := testkit.Header(deadLetter, "dlq.error"); !strings.Contains(reason, c.reason) {
					t.Errorf("the reason is %q, expected the server's %q", reason, c.reason)
				}
			}
			if rejected == 0 {
				t.Error("no dead letter is from the insert stage")
			}
		})
	}
}

func TestKillWhileRemovingRejectedRecords(t *testing.T) {
	r := newRejectingRoute(t, constraint)
	r.ProduceMixed(10 * recordCount)
	proxy := r.NewProxy()
	proxy.RunCallback(insertPattern, func() {}) // the insert that the server rejects
	f := proxy.DropResponse(insertPattern)
	p := r.StartRun("--clickhouse", proxy.URL)
	f.Wait()
	p.Kill()
	r.StartRun()
	assertRecovered(r)
}

func TestQueryCountForRejectedRecordsIsBounded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		element             string
		size, maxQueryCount int
	}{
		"CHECK": {constraint, 60_000, 100},
		// SQL cannot catch an error, so each rejected record takes about three queries; bisection would take over ten.
		// The bound leaves room for a batch that misses its deadline and is validated again.
		"MATERIALIZED": {"share Int64 MATERIALIZED intDiv(1, id % 100 - 7)", 10_000, 700},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRejectingRoute(t, c.element)
			records := make([]*kgo.Record, c.size)
			for i := range records {
				records[i] = &kgo.Record{Topic: r.Topic, Value: oracle.EncodeRows(r.Generator().NextRow())}
			}
			r.ProduceRecords(records...)
			before := countQueries(r, " ")
			r.StartRun("--flush-interval", "5s")
			r.WaitForDrain()
			queryCount := countQueries(r, " ") - before
			t.Logf("%d queries for %d rejected records of %d", queryCount, c.size/100, c.size)
			if queryCount >= c.maxQueryCount {
				t.Errorf("expected fewer than %d queries", c.maxQueryCount)
			}
			r.Check()
		})
	}
}
