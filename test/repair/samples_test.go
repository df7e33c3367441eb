package repair

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"loader/internal/testkit"
	"loader/internal/verify"
)

// runVerify returns the JSON report of a verify that finds differences.
func (r *route) runVerify(flags ...string) verify.Report {
	r.t.Helper()
	result := r.startCommand("verify --output json", flags...).Wait()
	testkit.AssertEqual(r.t, "exit code of verify", result.ExitCode, 3)
	var report verify.Report
	testkit.Must(r.t, json.Unmarshal([]byte(result.Stdout), &report))
	return report
}

// formatSamples gives each sample as "partition:offset.row column stored decoded".
func formatSamples(report verify.Report) (lines []string) {
	for _, s := range report.Samples {
		lines = append(lines, fmt.Sprintf("%d:%d.%d %s %s %s", s.Partition, s.Offset, s.Row, s.Column, s.Stored, s.Decoded))
	}
	return lines
}

func TestVerifyReportsEachColumnWithBoundedQueries(t *testing.T) {
	const recordsPerPartition = 30_000
	r := newRoute(t, 2,
		"(id UInt64, note String, rare Nullable(String), last UInt8, level UInt8 DEFAULT 7, same String) ENGINE = MergeTree ORDER BY id")
	r.produceEvents(2, recordsPerPartition)
	r.Produce(r.Topic, 1, `[{"id":70000},{"id":70001,"level":1}]`)
	r.runJSON(0, "backfill")
	r.alterTable("UPDATE note = 'x' WHERE id < 70000, UPDATE rare = 'NULL' WHERE id = 20000, " +
		"UPDATE last = 9 WHERE id = 59999, UPDATE level = 2 WHERE id >= 70000")
	countSampleQueries := func() int {
		r.Exec("SYSTEM FLUSH LOGS query_log")
		return r.QueryInt("SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND current_database = currentDatabase() " +
			"AND query LIKE concat('%any', 'If(%')")
	}
	for _, window := range []string{"1000000", "7001"} {
		queriesBefore := countSampleQueries()
		report := r.runVerify("--window", window)
		testkit.AssertEqual(t, "different, missing and orphaned", []int64{report.Different, report.Missing, report.OrphanRows},
			[]int64{2*recordsPerPartition + 1, 0, 0})
		testkit.AssertEqual(t, "columns", report.DifferingColumns, []string{"note", "rare", "last", "level"})
		testkit.AssertEqual(t, "samples", formatSamples(report), []string{
			"0:0.0 note 'x' 'n0'", "0:1.0 note 'x' 'n1'", "0:2.0 note 'x' 'n2'",
			"0:20000.0 rare 'NULL' NULL", "1:29999.0 last 9 0", "1:30000.1 level 2 1",
		})
		queryCount := countSampleQueries() - queriesBefore
		if queryCount == 0 || queryCount > 2*len(report.DifferingColumns) {
			t.Errorf("%d queries for samples, expected at most 2 for each differing column", queryCount)
		}
	}
	testkit.AssertContains(t, r.runText(3, "verify"), "Columns that differ: note, rare, last, level\n",
		"0:20000, row 0, column rare\n stored 'NULL'\n decoded NULL\n")
}

func TestSamplesAreTruncatedAndEscaped(t *testing.T) {
	r := newRoute(t, 1, "(id UInt64, `no'te` String) ENGINE = MergeTree ORDER BY id")
	padding := strings.Repeat("é", 5000)
	r.Produce(r.Topic, 0, `{"id":0,"no'te":"\u001b[2J\u202e\n\t\u009b"}`, `{"id":1,"no'te":"`+padding+"A"+padding+`"}`)
	r.runJSON(0, "backfill")
	r.alterTable("UPDATE `no'te` = if(id = 0, unhex('FF07'), replaceAll(`no'te`, 'A', 'B')) WHERE 1")
	text := r.runText(3, "verify")
	testkit.AssertContains(t, text, `stored '\xFF\a'`, `decoded '\x1b[2J\u202e\n\t\u009b'`, "stored …éé", "éBé", "éAé", "éé…\n")
	if strings.ContainsAny(text, "\x1b\a\u202e\u009b\ufffd") || len(text) > 3000 {
		t.Errorf("the output has control characters, or is not truncated: %q", text)
	}
}

func TestSampleShowsTheCopyThatDiffers(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 3)
	r.runJSON(0, "backfill")
	r.Exec("INSERT INTO events SELECT * REPLACE ('other' AS note) FROM events WHERE id = 1")
	r.duplicateRows("note = 'n1'")
	testkit.AssertEqual(t, "samples", formatSamples(r.runVerify()), []string{"0:1.0 note 'other' 'n1'"})
}

func TestSamplesOfStoredRowsWithoutADecodedRow(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, `{"id":0}`, `{"id":1,"note":"n1"}`)
	r.runJSON(0, "backfill")
	r.Exec("INSERT INTO events SELECT * REPLACE (1 AS _row, 'surplus' AS note) FROM events WHERE id = 1")
	report := r.runVerify("--require", "note")
	testkit.AssertEqual(t, "sample count", len(report.Samples), 2)
	testkit.AssertContains(t, strings.Join(formatSamples(report), "\n"), "0:0.0  id = 0, note = ''", "0:1.1  id = 1, note = 'surplus'")
	testkit.AssertContains(t, r.runText(3, "verify", "--require", "note"), "nothing; the record does not load: column note",
		"nothing; the record has only 1 row(s)")
}
