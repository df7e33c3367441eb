package repair

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/testkit"
)

// countRequests counts the requests of every kind that the route's broker receives.
func countRequests(r *route) *atomic.Int64 {
	var requestCount atomic.Int64
	r.FakeKafka.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		requestCount.Add(1)
		return nil, nil, false
	})
	return &requestCount
}

// produceToEach appends one batch of recordCount records to each partition. IDs start at firstID.
func produceToEach(r *route, client *kgo.Client, partitionCount, recordCount, firstID, noteBytes int, timestamp time.Time) {
	r.t.Helper()
	var records []*kgo.Record
	for i := range partitionCount * recordCount {
		value := fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, firstID+i, strings.Repeat("n", noteBytes))
		records = append(records, &kgo.Record{Topic: r.Topic, Partition: int32(i / recordCount), Value: value, Timestamp: timestamp})
	}
	testkit.Must(r.t, client.ProduceSync(r.t.Context(), records...).FirstErr())
}

func TestRequestCountIsIndependentOfPartitionCount(t *testing.T) {
	const partitionCount, recordCount, maxRequestCount = 1000, 3, 60
	r := newFakeRoute(t, partitionCount, nil)
	// Each partition starts with an aborted record and its marker, which have no lag.
	transaction := r.NewKafkaClient(kgo.TransactionalID(r.Topic), kgo.TransactionTimeout(testkit.Timeout))
	testkit.Must(t, transaction.BeginTransaction())
	produceToEach(r, transaction, partitionCount, 1, 0, 1, time.Now())
	testkit.Must(t, transaction.EndTransaction(t.Context(), kgo.TryAbort))
	produceToEach(r, r.NewKafkaClient(), partitionCount, recordCount, 0, 1, time.Now().Add(-time.Hour))
	r.runJSON(0, "backfill").requireFields(fields{"rows": partitionCount * recordCount})
	dlqTopic := r.CreateTopic(partitionCount, nil)
	produceToEach(&route{r.NewRoute(dlqTopic, r.Table), t}, r.NewKafkaClient(), partitionCount, 1, 0, 1, time.Now())

	requestCount := countRequests(r)
	checkRequestCount := func(command string) {
		t.Helper()
		count := requestCount.Swap(0)
		t.Logf("%s: %d requests", command, count)
		if count > maxRequestCount {
			t.Errorf("%s sent %d requests for %d partitions, expected at most %d", command, count, partitionCount, maxRequestCount)
		}
	}
	status := r.runJSON(0, "status", "--dlq-topic", dlqTopic)
	checkRequestCount("status")
	for partition := range partitionCount {
		path := fmt.Sprintf("partitions.%d.", partition)
		status.requireFields(fields{path + "lag_records": recordCount})
		if status.getInt(path+"lag_seconds") < 3600 {
			t.Fatalf("%slag_seconds is %d, expected at least 3600", path, status.getInt(path+"lag_seconds"))
		}
	}
	r.runJSON(0, "verify", "--dlq-topic",
		dlqTopic).requireFields(fields{"records": partitionCount * recordCount, "matching": partitionCount * recordCount})
	checkRequestCount("verify")
}

// Each partition has far more data than the requested range, and the topic would fill many responses.
func TestShortRangesOfLongPartitionsShareFetches(t *testing.T) {
	const partitionCount, batchCount, noteBytes, maxFetchCount = 40, 30, 20_000, 12
	r := newFakeRoute(t, partitionCount, nil)
	client := r.NewKafkaClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
	for i := range batchCount {
		produceToEach(r, client, partitionCount, 1, i*partitionCount, noteBytes, time.Now())
	}
	var fetchCount atomic.Int64
	r.InterceptFetch(func(*kmsg.FetchRequest) *kmsg.FetchResponse {
		fetchCount.Add(1)
		return nil
	})
	var ends []string
	for partition := range partitionCount {
		ends = append(ends, fmt.Sprint(partition, ":2"))
	}
	// At this limit, a response has room for little more than two whole partitions.
	r.runJSON(3, "verify", "--memory-limit", "64MiB", "--to", strings.Join(ends, ",")).requireFields(fields{"missing": 2 * partitionCount})
	count := fetchCount.Load()
	if count > maxFetchCount {
		t.Errorf("verify sent %d fetches for %d partitions, expected at most %d", count, partitionCount, maxFetchCount)
	}

	// The whole topic overflows the buffer in which verify orders partitions.
	r.runJSON(0, "backfill").requireFields(fields{"rows": partitionCount * batchCount})
	r.runJSON(0, "verify", "--memory-limit",
		"64MiB").requireFields(fields{"records": partitionCount * batchCount, "matching": partitionCount * batchCount})
}
