package load

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/testkit"
)

func TestEveryPartitionProgressesUnderABacklog(t *testing.T) {
	t.Parallel()
	const batchCount = 12
	for _, c := range []struct{ partitionCount, brokerCount int }{{2, 1}, {3, 1}, {4, 1}, {6, 2}, {8, 2}, {6, 3}} {
		t.Run(fmt.Sprintf("%d partitions on %d brokers", c.partitionCount, c.brokerCount), func(t *testing.T) {
			t.Parallel()
			e := testkit.New(t, testkit.WithFakeKafka(kfake.NumBrokers(c.brokerCount)))
			createRoute(t, e, "t", "id UInt32", "")
			r := newRouteForTable(t, e, "t", c.partitionCount)
			for partition := range c.partitionCount {
				testkit.Must(t, e.FakeKafka.MoveTopicPartition(r.Topic, int32(partition), int32(partition%c.brokerCount)))
			}
			e.Reconnect()
			for partition := range c.partitionCount {
				for id := range batchCount {
					e.Produce(r.Topic, partition, buildIDRecords(id, id+1)...)
				}
			}
			// A request has the offsets of all partitions of its broker. Each response has one batch.
			var maxSpread atomic.Int64
			e.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
				req.MaxBytes = 1
				lowest, highest := int64(batchCount), int64(0)
				for _, p := range req.Topics[0].Partitions {
					lowest, highest = min(lowest, p.FetchOffset), max(highest, p.FetchOffset)
				}
				maxSpread.Store(max(maxSpread.Load(), highest-lowest))
				return nil
			})
			r.runUntilDrained()
			testkit.AssertEqual(t, "row count", e.QueryInt("SELECT count() FROM t"), c.partitionCount*batchCount)
			// The spread is 1, unless a session restart resets the fetch order.
			if maxSpread.Load() > batchCount/3 {
				t.Errorf("a partition was %d batches ahead of another on its broker, expected at most %d", maxSpread.Load(), batchCount/3)
			}
		})
	}
}

func TestLagMonitorFetchesPartitionsTogether(t *testing.T) {
	t.Parallel()
	const partitionCount, maxFetchCount = 200, 10
	e := testkit.New(t, testkit.WithFakeKafka())
	r := newRouteForTable(t, e, "t", partitionCount)
	var records []*kgo.Record
	for partition := range int32(partitionCount) {
		records = append(records, &kgo.Record{Topic: r.Topic, Partition: partition, Value: []byte(`{"id":1}`)})
	}
	e.ProduceRecords(records...)
	var fetchCount atomic.Int64
	e.InterceptFetch(func(*kmsg.FetchRequest) *kmsg.FetchResponse {
		fetchCount.Add(1)
		return nil
	})
	// Without ClickHouse, only the lag monitor fetches.
	proxy, listen := e.NewProxy(), testkit.NewEndpoint(t)
	proxy.RefuseConnections()
	r.startRun("--clickhouse", proxy.URL, "--listen", string(listen))
	listen.WaitForText(t, "/status", fmt.Sprintf(`"lag_records":%d,`, partitionCount))
	if fetchCount.Load() > maxFetchCount {
		t.Errorf("%d fetches for %d partitions, expected at most %d", fetchCount.Load(), partitionCount, maxFetchCount)
	}
}

func TestThrottledDeadLetterWriteIsNotAnError(t *testing.T) {
	t.Parallel()
	const throttleMillis = 12_000 // longer than the delivery timeout
	e := testkit.New(t, testkit.WithFakeKafka())
	r := createRoute(t, e, "t", "id UInt32", "")
	// Each dead letter needs a separate batch, so the later ones wait in the producer's buffer.
	poison := strings.Repeat("x", 600_000)
	r.produce(poison, poison, poison, `{"id":1}`)
	e.FakeKafka.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		// A retriable error makes the producer send the dead letter again, after the throttle time.
		req := request.(*kmsg.ProduceRequest)
		resp := req.ResponseKind().(*kmsg.ProduceResponse)
		topic, partition := kmsg.NewProduceResponseTopic(), kmsg.NewProduceResponseTopicPartition()
		partition.ErrorCode = kerr.NotEnoughReplicas.Code
		topic.Topic, topic.TopicID, topic.Partitions = req.Topics[0].Topic, req.Topics[0].TopicID, append(topic.Partitions, partition)
		resp.ThrottleMillis, resp.Topics = throttleMillis, append(resp.Topics, topic)
		return resp, nil, true
	})
	p := r.startRun()
	r.waitForCommits(p)
	r.assertDeadLetters(0, 1, 2)
	if strings.Contains(p.Log(), "dead_letter_topic") {
		t.Error("the throttle time was reported as a failure of the dead-letter topic")
	}
}
