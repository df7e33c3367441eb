package repair

import (
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestStatusReportsEachGroupState(t *testing.T) {
	r := newRoute(t, 2, plainTable)
	r.produceHourlyEvents()
	r.Produce(r.Topic, 1, badEvent)
	r.runJSON(0, "status").requireFields(fields{"live": false, "group": r.Group, "partitions.0.committed": -1,
		"partitions.0.lag_records": 10, "partitions.1.end": 11})

	liveLoader, delayed := r.startStalledRun("--from", "0:8,1:11", "--instance-id", "pod-1")
	status := r.runJSON(0, "status").requireFields(fields{
		"live": true, "partitions.0.committed": 8, "partitions.0.lag_records": 2, "partitions.0.in_doubt.0.from": 8,
		"partitions.0.in_doubt.0.to": 10,
		"partitions.1.lag_records":   0, "partitions.1.lag_seconds": 0, "partitions.1.in_doubt.#": 0,
	})
	testkit.AssertContains(t, status.lookup("partitions.0.owner").(string), "pod-1@")
	testkit.AssertEqual(t, "lag in half hours", status.getInt("partitions.0.lag_seconds")/1800, 3)
	testkit.AssertContains(t, r.runText(0, "status"), "(running)",
		"PARTITION COMMITTED LAG BEHIND IN DOUBT DEAD LETTERS OWNER\n0 8 2 1h3", " 8-9 for ", "\n1 11 0 0s - 0 pod-1@")

	delayed.Release()
	r.Produce(r.Topic, 1, badEvent)
	r.WaitForDrain()
	r.runJSON(0, "status").requireFields(fields{"partitions.0.committed": 10, "partitions.0.in_doubt.#": 0,
		"partitions.0.dead_letters": 0, "partitions.1.dead_letters": 1})
	testkit.AssertEqual(t, "exit code", liveLoader.Stop().ExitCode, 0)
}

func TestStatusReportsRetryReasonWhileClickHouseIsDown(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	proxy := r.NewProxy()
	r.Produce(r.Topic, 0, badEvent)
	r.startRun("--clickhouse", proxy.URL)
	r.WaitForDrain()
	proxy.RefuseConnections()
	r.produceEvents(1, 3)
	var text string
	testkit.WaitUntil(t, "a reason", func() bool {
		text = r.runText(0, "status", "--clickhouse", proxy.URL)
		return strings.Contains(text, "Waiting: clickhouse_unreachable")
	})
	testkit.AssertContains(t, text, "\n0 1 3 ", "Note: replayed dead letters are counted as open")
	testkit.AssertContains(t, r.exportDeadLetters("--all", "--clickhouse", proxy.URL), badEvent)
}

func TestStatusShowsOffsetsLostToRetention(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 10)
	r.commitOffsets(r.Group, 2)
	r.deleteRecordsBefore(6)
	r.runJSON(0, "status").requireFields(fields{"partitions.0.lost_to_retention": 4, "partitions.0.lag_records": 4})
	testkit.AssertContains(t, r.runText(0, "status"), "(no members)", "Retention removed offsets 2-5 of partition 0")
}
