package load

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
	"loader/internal/workload"
)

// formatStoredValue returns the expected text of a column for a raw field, computed with encoding/json.
func formatStoredValue(t *testing.T, column string, raw json.RawMessage) string {
	t.Helper()
	var text string
	switch {
	case raw == nil && column == "duration_ms":
		return "0"
	case raw == nil || raw[0] != '"':
		return string(raw)
	}
	testkit.Must(t, json.Unmarshal(raw, &text))
	switch column {
	case "event_time":
		at, err := time.Parse(time.RFC3339, text)
		testkit.Must(t, err)
		return at.UTC().Format("2006-01-02 15:04:05.000")
	case "ip":
		return netip.AddrFrom16(netip.MustParseAddr(text).As16()).String()
	}
	return text
}

func TestBuiltInTablesStoreEveryValue(t *testing.T) {
	t.Parallel()
	for _, w := range []workload.Workload{workload.Audit(), workload.Saga()} {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			const partitionCount, records = 4, 3000
			e := testkit.New(t)
			e.MustRunLoader("migrate")
			r := newRouteForTable(t, e, w.Table, partitionCount)
			source := workload.NewRecentSource(1)
			w.PoisonRate = 0.01
			_, err := w.Produce(t.Context(), e.Brokers, r.Topic, source, records)
			testkit.Must(t, err)
			r.runUntilDrained()

			topics, err := e.Admin().ListTopics(t.Context(), r.Topic)
			testkit.Must(t, err)
			id := topics[r.Topic].ID
			columns := e.QueryLines("SELECT name FROM system.columns WHERE database = currentDatabase() AND table = '" + w.Table +
				"' AND default_kind = '' AND name NOT LIKE '\\_%'")
			var expected []string
			poison := map[string]bool{}
			for _, record := range e.Consume(r.Topic) {
				if w.IsPoison(source, int(record.Offset)*partitionCount+int(record.Partition)) {
					poison[fmt.Sprint(record.Partition, ":", record.Offset)] = true
					continue
				}
				var fields map[string]json.RawMessage
				testkit.Must(t, json.Unmarshal(record.Value, &fields))
				row := fmt.Sprintf("%s | %s | %d | %d | 0 | %d | ", r.Topic, base64.RawURLEncoding.EncodeToString(id[:]),
					record.Partition, record.Offset, record.Timestamp.UnixMilli())
				for _, column := range columns {
					row += " | " + formatStoredValue(t, column, fields[column])
				}
				expected = append(expected, row)
			}
			got := e.QueryLines("SELECT _topic, _topic_id, _partition, _offset, _row, toUnixTimestamp64Milli(_timestamp), _extra, " +
				strings.Join(columns, ", ") + " FROM " + w.Table + " ORDER BY _partition, _offset")
			if len(got) != w.CountValidRecords(source, records) {
				t.Fatalf("%d rows, expected %d", len(got), w.CountValidRecords(source, records))
			}
			for i := 0; i < len(expected) && !t.Failed(); i++ {
				testkit.AssertEqual(t, "row", got[i], expected[i])
			}
			deadLettered := map[string]bool{}
			for _, deadLetter := range e.Consume(r.Topic + ".dlq") {
				deadLettered[testkit.Header(deadLetter, "dlq.partition")+":"+testkit.Header(deadLetter, "dlq.offset")] = true
			}
			testkit.AssertEqual(t, "dead letters", deadLettered, poison)
			if w.Table == workload.AuditTable {
				testkit.AssertEqual(t, "hourly counts",
					e.QueryLines("SELECT tenant_id, hour_bucket, event_type, sumMerge(total_count) FROM audit_events_hourly GROUP BY ALL ORDER BY ALL"),
					e.QueryLines("SELECT tenant_id, toStartOfHour(event_time), event_type, count() FROM audit_events GROUP BY ALL ORDER BY ALL"))
			}
		})
	}
}

func TestEveryKafkaAndClickHouseCodec(t *testing.T) {
	t.Parallel()
	for _, compress := range []string{"none", "lz4", "zstd"} {
		t.Run(compress, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32, text LowCardinality(String), CONSTRAINT some CHECK id != 7")
			id := 0
			for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(),
				kgo.Lz4Compression(), kgo.ZstdCompression()} {
				var records []*kgo.Record
				for end := id + 500; id < end; id++ {
					records = append(records, &kgo.Record{Topic: r.Topic, Value: fmt.Appendf(nil, `{"id":%d,"text":"%0200d"}`, id, id)})
				}
				testkit.Must(t, r.NewKafkaClient(kgo.ProducerBatchCompression(codec)).ProduceSync(t.Context(), records...).FirstErr())
			}
			codecs := map[uint8]bool{}
			for _, record := range r.Consume(r.Topic) {
				codecs[record.Attrs.CompressionType()] = true
			}
			testkit.AssertEqual(t, "codecs in the topic", slices.Sorted(maps.Keys(codecs)), []uint8{0, 1, 2, 3, 4})
			separator := map[bool]string{false: "?", true: "&"}[strings.Contains(r.URL, "?")]
			r.runUntilDrained("--clickhouse", r.URL+separator+"compress="+compress)
			testkit.AssertEqual(t, "row count and correct row count", r.QueryLines("SELECT count(), uniqExactIf(id, id = _offset "+
				"AND text = leftPad(toString(id), 200, '0')) FROM t"), []string{"2499 | 2499"})
			r.assertDeadLetters(7)
		})
	}
}

func TestBatchesFlushOnRowsBytesAndTime(t *testing.T) {
	t.Parallel()
	t.Run("rows", func(t *testing.T) {
		t.Parallel()
		r := newRoute(t, "id UInt32")
		r.produce(buildIDRecords(0, 1000)...)
		p := r.startRun("--flush-interval", "1h", "--batch-rows", "100")
		testkit.WaitUntil(t, "full batches", func() bool { return r.CountRows() > 900 })
		stopLoader(t, p)
		testkit.AssertEqual(t, "largest batch", r.QueryInt("SELECT max(n) FROM (SELECT count() AS n FROM t GROUP BY _batch)"), 100)
	})
	t.Run("bytes", func(t *testing.T) {
		t.Parallel()
		r := newRoute(t, "id UInt32, text String")
		r.produce(slices.Repeat([]string{`{"id":1,"text":"` + strings.Repeat("x", 50_000) + `"}`}, 200)...)
		p := r.startRun("--flush-interval", "1h", "--memory-limit", "64MiB")
		testkit.WaitUntil(t, "several batches", func() bool { return r.QueryInt("SELECT uniqExact(_batch) FROM t") >= 3 })
		stopLoader(t, p)
	})
	t.Run("time, across partitions", func(t *testing.T) {
		t.Parallel()
		const partitionCount = 16
		r := newRouteForTable(t, newRoute(t, "id UInt32").Env, "t", partitionCount)
		for partition := range partitionCount {
			r.Produce(r.Topic, partition, buildIDRecords(partition, partition+1)...)
		}
		r.runUntilDrained("--flush-interval", "1s")
		testkit.AssertEqual(t, "rows", r.CountRows(), partitionCount)
		if batches := r.QueryInt("SELECT uniqExact(_batch) FROM t"); batches == partitionCount {
			t.Error("each partition was inserted in a separate batch")
		}
	})
}

func TestAbortedTransactionsAreNotLoaded(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	producer := r.NewKafkaClient(kgo.TransactionalID(r.Topic))
	for id, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		testkit.Must(t, producer.BeginTransaction())
		testkit.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.Topic, Value: []byte(buildIDRecords(id, id+1)[0])}).FirstErr())
		if end == kgo.TryAbort {
			testkit.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.Topic, Value: []byte("poison")}).FirstErr())
		}
		testkit.Must(t, producer.EndTransaction(t.Context(), end))
	}
	r.produce(`{"id":9}`)
	p := r.startRun()
	testkit.WaitUntil(t, "the last record", func() bool { return r.QueryInt("SELECT count() FROM t WHERE id = 9") > 0 })
	r.waitForCommits(p)
	r.assertRows("id", "1", "3", "9")
	r.assertDeadLetters()
}

func TestSIGTERMFinishesBatchCommitsAndLeavesGroup(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	r.produce(buildIDRecords(0, 10)...)
	proxy, listen := r.NewProxy(), testkit.NewEndpoint(t)
	insert := proxy.DelayData("INSERT INTO")
	p := r.startRun("--clickhouse", proxy.URL, "--listen", string(listen))
	insert.Wait()
	testkit.AssertEqual(t, "commit before the insert", r.FetchCommits(r.Group, r.Topic)[0], 0)
	p.Signal(syscall.SIGTERM)
	listen.WaitForText(t, "/readyz", "stopping")
	insert.Release()

	testkit.AssertEqual(t, "exit code", p.Wait().ExitCode, 0)
	testkit.AssertEqual(t, "rows", r.CountRows(), 10)
	testkit.AssertEqual(t, "commit", r.FetchCommits(r.Group, r.Topic)[0], 10)
	groups, err := r.Admin().DescribeGroups(t.Context(), r.Group)
	testkit.Must(t, err)
	testkit.AssertEqual(t, "members", len(groups[r.Group].Members), 0)
}

func TestFromIsRequiredIfRowsHaveNoPositions(t *testing.T) {
	t.Parallel()
	for from, expected := range map[string][]string{"earliest": {"0", "1", "2", "3", "100"}, "0:2": {"2", "3", "100"},
		"latest": {"3", "100"}, "24h": {"0", "1", "2", "3", "100"}} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32")
			r.Exec("INSERT INTO t (id) VALUES (100)")
			r.produce(buildIDRecords(0, 3)...)
			assertFailure(t, r.RunLoader(r.buildRunArgs()...), 1, "rows without Kafka positions", "--from")
			r.runUntilDrained("--from", from)
			r.produce(`{"id":3}`)
			testkit.AssertContains(t, r.runUntilDrained("--from", from), "--from does not apply")
			r.assertRows("id", expected...)
		})
	}
}

func TestAtLeastOnceKeepsTheLatestVersion(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec("CREATE TABLE t (id UInt32, v UInt32) ENGINE = ReplacingMergeTree ORDER BY id")
	r := newRouteForTable(t, e, "t", 1)
	var records []string
	for v := range 300 {
		records = append(records, fmt.Sprintf(`{"id":%d,"v":%d}`, v%3, v))
	}
	r.produce(append(records, "poison")...)
	assertFailure(t, r.RunLoader(r.buildRunArgs()...), 1, "ReplacingMergeTree", "--delivery at-least-once")
	r.runUntilDrained("--delivery", "at-least-once", "--batch-rows", "20")
	testkit.AssertEqual(t, "rows", e.QueryLines("SELECT id, v FROM t FINAL ORDER BY id"), []string{"0 | 297", "1 | 298", "2 | 299"})
	r.assertDeadLetters(300)
}
