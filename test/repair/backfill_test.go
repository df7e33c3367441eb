package repair

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

func TestBackfillLoadsOnlyMissingRows(t *testing.T) {
	r := newRoute(t, 3, plainTable)
	r.produceEvents(3, 100)
	r.Produce(r.Topic, 1, badEvent)

	r.runJSON(0, "backfill").requireFields(fields{"records": 301, "rows": 300, "already_loaded": 0, "dead_lettered": 1,
		"offsets": 301, "offsets_done": 301, "complete": true})
	testkit.AssertContains(t, r.runText(0, "backfill"), "records read 301\n", "rows loaded 0\n", "already in the table 300\n",
		"dead-lettered 1\n")
	r.Exec("DELETE FROM events WHERE id % 10 = 3")
	r.runJSON(0, "backfill").requireFields(fields{"rows": 30, "already_loaded": 270})
	r.assertRowsOnce(300)
	testkit.AssertEqual(t, "dead letters", len(r.ConsumeDeadLetters()), 1)
}

func TestBackfillCompletesMultiRowRecord(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, `[{"id":1},{"id":2},{"id":3}]`, `{"id":4} {"id":5}`)
	r.runJSON(0, "backfill").requireFields(fields{"records": 2, "rows": 5})
	r.Exec("DELETE FROM events WHERE id IN (1, 5)")
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2})
	r.assertRowsOnce(5)
}

func TestBackfillResumesAfterKill(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 500)
	proxy := r.NewProxy()
	// The insert completes, and the process is killed before it learns the outcome.
	lost := proxy.DropResponse("INSERT INTO")
	next := proxy.Delay("INSERT INTO")
	p := r.startCommand("backfill", "--clickhouse", proxy.URL, "--batch-rows", "100", "--session-timeout", "3s")
	lost.Wait()
	next.Wait()
	p.Kill()
	next.Release()

	result := r.runJSON(0, "backfill").requireFields(fields{"complete": true})
	if result.getInt("already_loaded") == 0 || result.getInt("rows") == 0 {
		t.Fatalf("the kill did not interrupt the backfill: %v", result.value)
	}
	r.assertRowsOnce(1000)
}

// The retry reason is written into the commits of the previous backfill, which covered the whole topic.
func TestBackfillReloadsDeletedRowsAfterRetry(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 100)
	r.runJSON(0, "backfill")
	r.Exec("DELETE FROM events WHERE id < 40")
	proxy := r.NewProxy()
	// A query on a pooled connection is repeated once.
	disconnects := []*testkit.Fault{proxy.Disconnect("groupBitOr"), proxy.Disconnect("groupBitOr"), proxy.Disconnect("groupBitOr")}
	r.runJSON(0, "backfill", "--clickhouse", proxy.URL).requireFields(fields{"rows": 40, "offsets_done_elsewhere": 0})
	disconnects[2].Wait()
	r.assertRowsOnce(100)
}

func TestBackfillSkipsExpiredRows(t *testing.T) {
	r := newRoute(t, 1, "(id UInt64, at DateTime) ENGINE = MergeTree ORDER BY id TTL at + INTERVAL 30 DAY")
	for id, days := range []int{1, 40, 50, 2, 60} {
		r.Produce(r.Topic, 0, fmt.Sprintf(`{"id":%d,"at":%d}`, id, time.Now().AddDate(0, 0, -days).Unix()))
	}
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2, "expired": 3})
	testkit.AssertContains(t, r.runText(0, "backfill"), "rows past the TTL 3\n")
	r.assertRowsOnce(2)
	result := r.runJSON(0, "verify").requireFields(fields{"matching": 2, "expired": 3, "missing": 0, "ok": true})
	testkit.AssertEqual(t, "expired", result.formatRanges("expired"), "0:1-2 0:4-4")
}

func TestBackfillDryRunWritesNothing(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 50)
	r.Produce(r.Topic, 0, badEvent)
	r.runJSON(0, "backfill", "--dry-run").requireFields(fields{"dry_run": true, "rows": 100, "dead_lettered": 1, "complete": true})
	testkit.AssertContains(t, r.runText(0, "backfill", "--dry-run"), "FAILING COLUMN REASON\n1 ")
	testkit.AssertEqual(t, "rows", r.CountRows(), 0)
	testkit.AssertEqual(t, "commits", len(r.FetchCommits(r.Group+".backfill", r.Topic)), 0)
	topics, err := r.Admin().ListTopics(t.Context())
	testkit.Must(t, err)
	testkit.AssertEqual(t, "a dead-letter topic", topics.Has(r.Topic+".dlq"), false)

	r.runJSON(0, "backfill", "--to", "0:20")
	testkit.AssertContains(t, r.runText(0, "backfill", "--dry-run"), "Dry run", "rows to load 80\n", "already in the table 20\n")
	r.assertRowsOnce(20)
}

// buildSlowFlags returns flags with which a backfill of a few thousand records outlasts the test, in many small batches.
func buildSlowFlags(flags ...string) []string {
	return append([]string{"--rate", "20", "--flush-interval", "50ms", "--output", "json"}, flags...)
}

func TestBackfillHonorsRateLimitAndStopsOnSIGTERM(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 5000)
	startTime := time.Now()
	p := r.startCommand("backfill", buildSlowFlags()...)
	p.WaitForEvent("progress")
	testkit.AssertContains(t, p.Log(), `"offsets":5000`, `"per_second"`, `"left"`)
	loaded := parseJSONResult(t, p.Stop(), 0).requireFields(fields{"complete": false}).getInt("rows")
	// A slow machine can only lower the count.
	if maxRowCount := int(20 * time.Since(startTime).Seconds()); loaded == 0 || loaded > maxRowCount {
		t.Fatalf("loaded %d rows, expected 1 to %d", loaded, maxRowCount)
	}
	r.assertRowsOnce(loaded)
	r.runJSON(0, "backfill").requireFields(fields{"already_loaded": loaded, "rows": 5000 - loaded, "complete": true})
	r.assertRowsOnce(5000)
}

func TestRunAfterBackfillCreatesNoDuplicates(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.Produce(r.Topic, 0, badEvent)
	r.produceEvents(2, 100)
	r.Produce(r.Topic, 1, badEvent)
	r.runJSON(0, "backfill").requireFields(fields{"rows": 200, "dead_lettered": 2})
	r.Produce(r.Topic, 1, buildEvents(200, 210)...)
	r.runUntilDrained()
	r.assertRowsOnce(210)
	testkit.AssertEqual(t, "dead letters", len(r.ConsumeDeadLetters()), 2)
}

func TestBackfillAtLeastOnceResumesFromItsCommits(t *testing.T) {
	r := newRouteWithoutTable(t, 2, "events", nil)
	r.Exec("CREATE TABLE events (id UInt64, note String) ENGINE = ReplacingMergeTree ORDER BY id")
	r.produceEvents(2, 100)
	r.assertFails(1, "--delivery at-least-once", "backfill")

	const command = "backfill --delivery at-least-once"
	r.runJSON(0, command, "--to", "0:30,1:30").requireFields(fields{"rows": 60})
	r.runJSON(0, command, "--dry-run").requireFields(fields{"rows": 140})
	r.runJSON(0, command).requireFields(fields{"rows": 140, "offsets_done_elsewhere": 60, "complete": true})
	testkit.AssertContains(t, r.runText(0, command), "rows loaded 0\n", "covered 200 of the 200 offsets")
	r.assertRowsOnce(200)
}

// A view over a Kafka engine table often copies these columns, and cannot know the topic's ID.
func TestRowsWithPartialPositionsAreNotDuplicated(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 10)
	r.Exec(fmt.Sprintf("INSERT INTO events (id, _topic, _offset) SELECT number, '%s', number FROM numbers(4)", r.Topic))
	r.assertFails(1, "--from", "backfill")
	r.assertFails(1, "--from", "run")
}

func TestRowsWithoutPositionsAreNotDuplicated(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 10)
	r.Exec("INSERT INTO events (id) SELECT number FROM numbers(4)")
	r.commitOffsets(r.Topic+".old", 4)
	r.assertFails(1, "--from", "backfill")

	from := "--from=group:" + r.Topic + ".old"
	r.runJSON(0, "backfill", from).requireFields(fields{"rows": 6})
	r.assertRowsOnce(10)
	r.runJSON(0, "verify", from).requireFields(fields{"matching": 6, "rows_without_positions": false})
	testkit.AssertContains(t, r.runText(3, "verify"), "missing 4 ", "a backfill would duplicate them")
}

func TestCutoverWaitsForTheOldLoader(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 10)
	r.Exec("INSERT INTO events (id) SELECT number FROM numbers(4)")
	group := r.Topic + ".old"
	r.commitOffsets(group, 4)
	old := r.NewKafkaClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(r.Topic), kgo.DisableAutoCommit())
	testkit.Must(t, old.PollRecords(t.Context(), 1).Err())

	r.assertFails(1, "still reads the topic", "backfill", "--from=group:"+group)
	p := r.startRun("--from=group:" + group)
	p.WaitForLog("still reads the topic")
	r.Exec("INSERT INTO events (id) VALUES (4)")
	testkit.Must(t, old.CommitUncommittedOffsets(t.Context()))
	old.Close()
	r.WaitForDrain()
	p.Stop()
	r.assertRowsOnce(10)
}
