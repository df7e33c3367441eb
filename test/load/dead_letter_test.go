package load

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

func TestPoisonRecordIsDeadLetteredIntact(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, v Array(Tuple(n UInt8))")
	at := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	poison := &kgo.Record{
		Topic: r.Topic, Timestamp: at, Key: []byte("k\x00\xff"), Value: []byte(" {\"id\":1,\"v\":[{\"n\":1},{\"n\":300}],\"x\":\"\xff\"}\n"),
		Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("\xff")}, {Key: "a", Value: []byte{}}, {Key: "null"},
			{Key: "dlq.error", Value: []byte("own")}},
	}
	r.produce(`{"id":0}`)
	r.ProduceRecords(poison)
	r.produce(`{"id":2}`)
	r.runUntilDrained()
	r.assertRows("id", "0", "2")

	deadLetters := r.ConsumeDeadLetters()
	if len(deadLetters) != 1 {
		t.Fatalf("%d dead letters, expected 1", len(deadLetters))
	}
	deadLetter := deadLetters[0]
	testkit.AssertEqual(t, "key", deadLetter.Key, poison.Key)
	testkit.AssertEqual(t, "value", deadLetter.Value, poison.Value)
	testkit.AssertEqual(t, "the record's own headers", deadLetter.Headers[:len(poison.Headers)], poison.Headers)
	for name, expected := range map[string]string{
		"topic": r.Topic, "topic_id": r.QueryLines("SELECT any(_topic_id) FROM t")[0], "partition": "0", "offset": "1",
		"timestamp": at.UTC().Format("2006-01-02T15:04:05.000Z"), "table": r.Database + ".t", "stage": "decode", "column": "v",
	} {
		testkit.AssertEqual(t, "dlq."+name, testkit.Header(deadLetter, "dlq."+name), expected)
	}
	testkit.AssertContains(t, testkit.Header(deadLetter, "dlq.error"), "column v[1].n", "300", "255")
}

func TestConsecutiveFailuresStopRoute(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	r.produce(`{"id":"x"}`, `{"id":"x"}`, `{"id":2}`, `{"id":"x"}`, `{"id":"x"}`, `{"id":5}`)
	r.runUntilDrained("--max-dead-streak", "3")
	r.produce(`{"id":"x"}`, `{"id":"x"}`, `{"id":"x"}`)
	assertFailure(t, r.RunLoader(r.buildRunArgs("--max-dead-streak", "3")...), 1, "3 consecutive records", "column id", "--max-dead-streak")
	r.runUntilDrained("--max-dead-streak", "0")
	r.assertRows("id", "2", "5")
	r.assertDeadLetters(0, 1, 3, 4, 6, 7, 8)
}
