// Package load tests the loader binary, through its command line, on real servers.
package load

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/sink"
	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// route is a topic and the table that it is loaded into.
type route struct {
	*testkit.Route
	t *testing.T
}

// newRoute creates a migrated table t, whose columns must include id, and a topic of one partition.
func newRoute(t *testing.T, columns string) *route {
	t.Helper()
	return createRoute(t, testkit.New(t), "t", columns, "")
}

func createRoute(t *testing.T, e *testkit.Env, table, columns, clauses string) *route {
	t.Helper()
	e.Exec(fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree %s ORDER BY id", table, columns, clauses))
	e.MustRunLoader("migrate", "--table", table)
	return newRouteForTable(t, e, table, 1)
}

func newRouteForTable(t *testing.T, e *testkit.Env, table string, partitionCount int) *route {
	t.Helper()
	return &route{e.NewRoute(e.CreateTopic(partitionCount, nil), table), t}
}

func (r *route) produce(values ...string) {
	r.t.Helper()
	r.Produce(r.Topic, 0, values...)
}

func (r *route) buildRunArgs(flags ...string) []string {
	return r.BuildArgs("run", append([]string{"--flush-interval", "20ms"}, flags...)...)
}

func (r *route) startRun(flags ...string) *testkit.Process {
	r.t.Helper()
	return r.StartLoader(r.buildRunArgs(flags...)...)
}

// waitForCommits waits until the group has committed the whole topic. It fails early if the loader
// has exited, or if the server keeps rejecting its queries.
func (r *route) waitForCommits(p *testkit.Process) {
	r.t.Helper()
	end, err := devstack.FetchEndOffsets(r.t.Context(), r.Admin(), r.Topic)
	testkit.Must(r.t, err)
	testkit.WaitUntil(r.t, "the commits to reach the end of "+r.Topic, func() bool {
		// A busy server may start an insert late, after which the loader extends the start deadline.
		log := p.Log()
		isRejected := strings.Count(log, `"reason":"clickhouse_error"`) > strings.Count(log, sink.ErrStartDeadlineExceeded.Error())
		if !p.IsRunning() || isRejected {
			r.t.Fatal("the loader cannot continue")
		}
		return r.FetchCommits(r.Group, r.Topic).HasReached(end)
	})
}

// runUntilDrained runs a loader until the topic is drained, and returns its log.
func (r *route) runUntilDrained(flags ...string) string {
	r.t.Helper()
	p := r.startRun(flags...)
	r.waitForCommits(p)
	return stopLoader(r.t, p)
}

func stopLoader(t *testing.T, p *testkit.Process) string {
	t.Helper()
	result := p.Stop()
	testkit.AssertEqual(t, "exit code after SIGTERM", result.ExitCode, 0)
	return result.Stderr
}

// assertRows compares the table, ordered by id, with rows whose values are joined by " | ".
func (r *route) assertRows(expressions string, expected ...string) {
	r.t.Helper()
	testkit.AssertEqual(r.t, expressions, r.QueryLines("SELECT "+expressions+" FROM "+r.Table+" ORDER BY id"), expected)
}

// assertDeadLetters compares the set of dead-lettered offsets.
func (r *route) assertDeadLetters(expected ...int) {
	r.t.Helper()
	var offsets []int
	var reasons []string
	for _, deadLetter := range r.ConsumeDeadLetters() {
		offset, err := strconv.Atoi(testkit.Header(deadLetter, "dlq.offset"))
		testkit.Must(r.t, err)
		offsets, reasons = append(offsets, offset), append(reasons, testkit.Header(deadLetter, "dlq.error"))
	}
	slices.Sort(offsets)
	if !slices.Equal(offsets, expected) {
		r.t.Errorf("dead-lettered offsets are %v, expected %v; reasons: %q", offsets, expected, reasons[:min(len(reasons), 20)])
	}
}

// buildIDRecords returns a record {"id":n} for each n in [from, to).
func buildIDRecords(from, to int) []string { return testkit.FormatRecords(`{"id":%d}`, from, to) }

// assertFailure checks the exit code, and that the last line of standard error contains parts.
func assertFailure(t *testing.T, result testkit.Result, code int, parts ...string) {
	t.Helper()
	testkit.AssertEqual(t, "exit code", result.ExitCode, code)
	testkit.AssertEqual(t, "standard output", result.Stdout, "")
	text := strings.TrimSpace(result.Stderr)
	testkit.AssertContains(t, text[strings.LastIndexByte(text, '\n')+1:], append(parts, "loader: ")...)
}

// formatLabels returns the end of the label set of each of the route's metric series.
func (r *route) formatLabels() string {
	return `table="` + r.Database + "." + r.Table + `",topic="` + r.Topic + `"} `
}
