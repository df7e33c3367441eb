package faults

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"loader/internal/testkit"
)

// tableRoute loads a topic into the table "t", for tests that need other columns than the oracle's.
type tableRoute struct {
	*testkit.Route
	t *testing.T
	// flags are added to every command.
	flags []string
}

const atLeastOnce = "--delivery=at-least-once"

// newTableRoute runs the statements, and prepares the table unless the flags have atLeastOnce.
func newTableRoute(t *testing.T, flags []string, statements ...string) *tableRoute {
	t.Helper()
	t.Parallel()
	e := testkit.New(t)
	for _, sql := range statements {
		e.Exec(sql)
	}
	if !slices.Contains(flags, atLeastOnce) {
		e.MustRunLoader("migrate", "--table", "t")
	}
	return &tableRoute{Route: e.NewRoute(e.CreateTopic(2, nil), "t"), t: t, flags: flags}
}

func (r *tableRoute) buildArgs(command string, flags ...string) []string {
	return r.BuildArgs(command, slices.Concat(r.flags, flags)...)
}

func (r *tableRoute) startLoader(flags ...string) *testkit.Process {
	return r.StartLoader(r.buildArgs("run", append([]string{"--flush-interval", "100ms", "--session-timeout", "3s"}, flags...)...)...)
}

// commandSummary has the counts that backfill, dlq replay, verify and check print.
type commandSummary struct {
	Rows, Expired, Bad, Matching, Resolved int
	DeadLettered                           int `json:"dead_lettered"`
}

func (r *tableRoute) parseSummary(result testkit.Result, expectedCode int) (s commandSummary) {
	r.t.Helper()
	testkit.AssertEqual(r.t, "exit code", result.ExitCode, expectedCode)
	testkit.Must(r.t, json.Unmarshal([]byte(result.Stdout), &s))
	return s
}

func (r *tableRoute) runJob(command string, flags ...string) commandSummary {
	r.t.Helper()
	return r.parseSummary(r.RunLoader(r.buildArgs(command, append(flags, "--output", "json")...)...), 0)
}

func (r *tableRoute) checkRecords(records []string, expectedCode int) commandSummary {
	r.t.Helper()
	return r.parseSummary(r.RunLoaderWithStdin(strings.Join(records, "\n"), r.buildArgs("check", "--output", "json")...), expectedCode)
}

func (r *tableRoute) assertInt(sql string, expected int) {
	r.t.Helper()
	testkit.AssertEqual(r.t, sql, r.QueryInt(sql), expected)
}

// assertDeadLetter checks that the dead-letter topic has exactly that record, and that its error contains errorParts.
func (r *tableRoute) assertDeadLetter(record string, errorParts ...string) {
	r.t.Helper()
	deadLetters := r.ConsumeDeadLetters()
	if len(deadLetters) != 1 {
		r.t.Fatalf("%d dead letters, expected 1", len(deadLetters))
	}
	testkit.AssertEqual(r.t, "the dead letter", string(deadLetters[0].Value), record)
	testkit.AssertContains(r.t, testkit.Header(deadLetters[0], "dlq.error"), errorParts...)
}

func (r *tableRoute) assertRowsOnce(expected map[string]int) {
	r.t.Helper()
	for table, rowCount := range expected {
		r.assertInt("SELECT count() FROM "+table, rowCount)
		r.assertInt("SELECT uniqExact(id) FROM "+table, rowCount)
	}
}

const createIDTable = "CREATE TABLE t (id UInt64) ENGINE = MergeTree ORDER BY id"
