package faults

import (
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/testkit"
)

var tableRows = flag.Int("table-rows", 50_000_000, "rows in the table of BenchmarkRecoveryQueryOnAssignment")

// BenchmarkRecoveryQueryOnAssignment measures, with system.query_log, the recovery queries on a merged
// audit_events table when a loader takes over just after a crash. The table has 30 days of 2,000 tenants
// in 8 Kafka partitions, and its last 64,000 rows are past the committed offsets.
//
// The old rows belong to another topic, so that Kafka need not contain them. That is the worst case:
// they repeat the requested offsets, so the index can skip them only by _batch.
func BenchmarkRecoveryQueryOnAssignment(b *testing.B) {
	const partitionCount, recentRowCount = 8, 64_000
	e := testkit.New(b, withDedicatedClickHouse())
	e.MustRunLoader("migrate")
	e.Exec("DROP VIEW audit_events_hourly_mv")
	topic := e.CreateTopic(partitionCount, nil)
	topics, err := e.Admin().ListTopics(b.Context(), topic)
	testkit.Must(b, err)
	id, now := offset.TopicID(topics[topic].ID), time.Now()

	insertRows := func(topic string, rows int, span time.Duration, end time.Time) {
		testkit.Must(b, e.SQL.Exec(b.Context(), fmt.Sprintf(`INSERT INTO audit_events
			(tenant_id, event_time, event_type, _topic, _topic_id, _partition, _offset, _batch)
			WITH toInt64(%d + number / %d * %d) AS millis
			SELECT intHash32(number) %% 2000, fromUnixTimestamp64Milli(millis), toString(number %% 13), '%s', '%s',
				number %% %d, intDiv(number, %[6]d) %% %[7]d, millis * %d
			FROM numbers(%[2]d) SETTINGS insert_allow_materialized_columns = 1`,
			end.Add(-span).UnixMilli(), rows, span.Milliseconds(), topic, id, partitionCount, recentRowCount/partitionCount,
			delivery.MinBatchIDAt(time.UnixMilli(1)))))
	}
	insertRows("older", *tableRows-recentRowCount, 30*24*time.Hour, now.Add(-time.Minute))
	insertRows(topic, recentRowCount, time.Minute, now)
	testkit.Must(b, e.SQL.Exec(b.Context(), "OPTIMIZE TABLE audit_events FINAL"))
	records := make([]*kgo.Record, recentRowCount)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitionCount), Value: []byte("{}")}
	}
	e.ProduceRecords(records...)

	// A running loader's commits bound _batch at ten minutes before its last batch.
	var commits kadm.Offsets
	for p := range int32(partitionCount) {
		commits.Add(kadm.Offset{Topic: topic, Partition: p, LeaderEpoch: -1,
			Metadata: delivery.Commit{TopicID: id, MinBatchID: delivery.MinBatchIDAt(now.Add(-11 * time.Minute))}.Metadata()})
	}
	for b.Loop() {
		testkit.Must(b, e.Admin().CommitAllOffsets(b.Context(), topic, commits))
		p := e.StartLoader("run", "--topic", topic, "--table", "audit_events", "--group", topic)
		e.WaitUntilDrained(topic, topic)
		p.Stop()
	}
	if rows, deadLetters := e.QueryInt("SELECT count() FROM audit_events"), len(e.Consume(topic+".dlq")); rows != *tableRows ||
		deadLetters > 0 {
		b.Fatalf("%d rows and %d dead letters: the loader did not find that the table contains every record", rows, deadLetters)
	}
	e.Exec("SYSTEM FLUSH LOGS")
	totals := e.QueryRows(`SELECT sum(query_duration_ms), sum(read_rows), count() FROM system.query_log
		WHERE type = 'QueryFinish' AND query_kind = 'Select' AND has(columns, currentDatabase() || '.audit_events._offset')`)[0]
	for i, unit := range []string{"server-ms/op", "rows-read/op", "queries/op"} {
		total, err := strconv.ParseFloat(totals[i], 64)
		testkit.Must(b, err)
		b.ReportMetric(total/float64(b.N), unit)
	}
	b.ReportMetric(0, "ns/op")
}
