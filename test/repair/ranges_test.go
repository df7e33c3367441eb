package repair

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

// produceHourlyEvents produces a record to partitions 0 and 1 for each of the last ten hours, offset by
// 30 minutes. Offset 0 is 9.5 hours old.
func (r *route) produceHourlyEvents() (now time.Time) {
	now = time.Now()
	for id, value := range buildEvents(0, 20) {
		age := time.Duration(10-id%10)*time.Hour - 30*time.Minute
		r.ProduceRecords(&kgo.Record{Topic: r.Topic, Partition: int32(id / 10), Value: []byte(value), Timestamp: now.Add(-age)})
	}
	return now
}

func TestEveryOffsetSpecFormat(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	now := r.produceHourlyEvents()
	r.commitOffsets(r.Topic+".old", 3, 8)
	hoursAgo := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	for _, c := range []struct{ from, to, ids string }{
		{"earliest", "0:2,1:1", "[0,1,10]"},
		{"0:8", "latest", "[8,9]"},
		{"0:9,1:9", "0:1000,1:1000", "[9,19]"},
		{"2h", "latest", "[8,9,18,19]"},
		{"1d", "9h", "[0,10]"},
		{hoursAgo(3).In(time.FixedZone("", 2*3600)).Format(time.RFC3339), hoursAgo(2).UTC().Format(time.DateTime), "[7,17]"},
		{fmt.Sprint(hoursAgo(1).UnixMilli()), now.AddDate(0, 0, 2).Format(time.DateOnly), "[9,19]"},
		{"group:" + r.Topic + ".old", "0:4,1:10", "[3,18,19]"},
		{"0:1,1:7", "group:" + r.Topic + ".old", "[1,2,17]"},
		{"latest", "latest", "[]"},
		{"0:5", "0:5", "[]"},
	} {
		r.Exec("TRUNCATE TABLE events")
		r.runJSON(0, "backfill", "--from", c.from, "--to", c.to).requireFields(fields{"complete": true})
		testkit.AssertEqual(t, c.from+" to "+c.to, r.QueryRows("SELECT arraySort(groupArray(id)) FROM events")[0][0], c.ids)
	}
}

func TestInvalidOffsetSpecsAreRejected(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceEvents(2, 10)
	r.assertFails(2, "PARTITION:OFFSET", "backfill", "--from", "yesterday")
	r.assertFails(1, "only partitions 0-1", "backfill", "--from", "2:0")
	r.assertFails(1, "ends at offset 10", "backfill", "--from", "0:11")
	r.assertFails(1, "no offsets", "backfill", "--from", "group:"+r.Topic+".none")
	r.assertFails(1, "is before", "backfill", "--from", "24h", "--to", "48h")
	r.assertFails(1, "is before", "verify", "--from", "0:5", "--to", "0:4")
	r.assertFails(1, "no partition in common", "verify", "--from", "0:5", "--to", "1:9")
	testkit.AssertEqual(t, "rows", r.CountRows(), 0)
}

func TestStartOffsetLostToRetention(t *testing.T) {
	r := newRouteWithoutTable(t, 2, "events",
		map[string]string{"retention.ms": fmt.Sprint((48 * time.Hour).Milliseconds())}).createTable(plainTable)
	r.produceHourlyEvents()
	r.deleteRecordsBefore(4, 0)
	r.assertFails(1, "what is left starts at 0:4", "backfill", "--from", "0:1")
	r.assertFails(1, "what is left starts at 0:4", "backfill", "--from", "24h")
	r.assertFails(1, "what is left starts at 0:4", "verify", "--from", "0:1")
	testkit.AssertEqual(t, "rows", r.CountRows(), 0)
	r.runJSON(0, "backfill", "--from", "3h").requireFields(fields{"rows": 6})
	r.runJSON(0, "backfill").requireFields(fields{"records": 16, "rows": 10})

	r.deleteRecordsBefore(10, 0)
	r.assertFails(1, "removed all of partition 0", "backfill", "--from", "30d")
	r.runJSON(0, "verify", "--from", "24h").requireFields(fields{"records": 10, "matching": 10})
}

func TestEmptyTopic(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.runJSON(0, "backfill").requireFields(fields{"records": 0, "complete": true})
	testkit.AssertContains(t, r.runText(0, "backfill"), "nothing in this range")
	testkit.AssertContains(t, r.runText(0, "verify"), "no records to compare")
}

func TestRangesThatEndInTransactions(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceInTransaction(kgo.TryCommit, buildEvents(0, 3)...) // the marker is at 3
	r.runJSON(0, "backfill").requireFields(fields{"rows": 3, "offsets_done": 4, "complete": true})
	r.produceInTransaction(kgo.TryAbort, buildEvents(100, 103)...) // at 7
	r.runJSON(0, "backfill", "--from", "0:3", "--to", "0:6").requireFields(fields{"records": 0, "complete": true})
	r.ProduceRecords(&kgo.Record{Topic: r.Topic, Key: []byte("gone")})
	r.Produce(r.Topic, 0, buildEvents(3, 4)...)

	open := r.NewKafkaClient(kgo.TransactionalID(r.Topic + ".open"))
	testkit.Must(t, open.BeginTransaction())
	testkit.Must(t, open.ProduceSync(t.Context(), &kgo.Record{Topic: r.Topic, Value: []byte(`{"id":200}`)}).FirstErr())
	r.runJSON(0, "backfill").requireFields(fields{"rows": 1, "tombstones": 1, "offsets": 10, "complete": true})
	r.runJSON(0, "verify").requireFields(fields{"records": 4, "matching": 4, "tombstones": 1, "rows_not_in_topic": 0})
	r.assertRowsOnce(4)
	testkit.Must(t, open.EndTransaction(t.Context(), kgo.TryAbort))
}

// Only kfake compacts on request.
func TestCompactedOffsets(t *testing.T) {
	t.Parallel()
	e := testkit.New(t, testkit.WithFakeKafka())
	r := (&route{e.NewRoute(e.CreateTopic(1, map[string]string{"cleanup.policy": "compact"}), "events"), t}).createTable(plainTable)
	for id, key := range "axbxxxc" {
		r.ProduceRecords(&kgo.Record{Topic: r.Topic, Key: []byte{byte(key)}, Value: []byte(buildEvents(id, id+1)[0])})
	}
	r.runJSON(0, "backfill", "--to", "0:3").requireFields(fields{"rows": 3})
	r.FakeKafka.Compact()
	testkit.AssertEqual(t, "records after compaction", len(r.Consume(r.Topic)), 4)

	r.runJSON(0, "backfill", "--to", "0:5").requireFields(fields{"records": 2, "rows": 0, "complete": true})
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2})
	r.runJSON(0, "verify").requireFields(fields{"records": 4, "matching": 4, "rows_not_in_topic": 1})

	// The row between the two modified rows is the only copy of its record.
	r.alterTable("UPDATE note = 'changed' WHERE id IN (0, 2)")
	report := r.runJSON(3, "verify")
	testkit.AssertEqual(t, "different", report.formatRanges("different"), "0:0-0 0:2-2")
	r.applyRepairPlan(report)
	r.runJSON(0, "verify").requireFields(fields{"matching": 4, "rows_not_in_topic": 1})
	r.assertRowsOnce(5)
}

func TestRangesOfManyPartitions(t *testing.T) {
	const partitionCount = 40
	r := newRoute(t, partitionCount, plainTable)
	r.produceEvents(partitionCount, 6)
	var from, to []string
	for p := range partitionCount {
		from, to = append(from, fmt.Sprintf("%d:%d", p, p%2)), append(to, fmt.Sprintf("%d:%d", p, 3+p%4))
	}
	part := []string{"--from", strings.Join(from, ","), "--to", strings.Join(to, ",")}
	r.runJSON(0, "backfill", part...).requireFields(fields{"rows": 160})
	r.runJSON(3, "verify").requireFields(fields{"matching": 160, "missing": 80})
	r.runJSON(0, "backfill").requireFields(fields{"rows": 80, "already_loaded": 160})
	r.runJSON(0, "verify", part...).requireFields(fields{"records": 160, "matching": 160})
	r.assertRowsOnce(240)
}
