package repair

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/testkit"
)

const keyCount = 10

// newFakeRoute returns a route on a dedicated kfake.
func newFakeRoute(t *testing.T, partitionCount int, configs map[string]string, options ...kfake.Opt) *route {
	t.Helper()
	t.Parallel()
	e := testkit.New(t, testkit.WithFakeKafka(options...))
	return (&route{e.NewRoute(e.CreateTopic(partitionCount, configs), "events"), t}).createTable(plainTable)
}

// newKeyedRoute returns a route with keyCount distinct keys in one partition, one per batch. The
// record at newestOffset has the greatest timestamp.
func newKeyedRoute(t *testing.T, cleanupPolicy string, newestOffset int, options ...kfake.Opt) *route {
	t.Helper()
	r := newFakeRoute(t, 1, map[string]string{"cleanup.policy": cleanupPolicy}, options...)
	for id, value := range buildEvents(0, keyCount) {
		timestamp := time.Now()
		if id == newestOffset {
			timestamp = timestamp.Add(time.Minute)
		}
		r.ProduceRecords(&kgo.Record{Topic: r.Topic, Key: fmt.Append(nil, id), Value: []byte(value), Timestamp: timestamp})
	}
	return r
}

func getFetchOffset(req *kmsg.FetchRequest) int64 { return req.Topics[0].Partitions[0].FetchOffset }

func TestResponsesWithoutRecordsSkipNoOffsets(t *testing.T) {
	t.Parallel()
	const tailOffset, responseCount = 4, 7
	for name, c := range map[string]struct {
		// With newestOffset before tailOffset, only the fetch response can show that records remain.
		newestOffset   int
		throttleMillis int32
		omitTopic      bool
		endOffset      int64
	}{
		"throttled, without topics":   {throttleMillis: 20, omitTopic: true},
		"throttled, with a partition": {throttleMillis: 20, endOffset: keyCount},
		"partition omitted":           {omitTopic: true},
		"no last stable offset":       {endOffset: -1},
		"lagging last stable offset":  {endOffset: tailOffset},
		"a later record is listed":    {newestOffset: keyCount - 1, endOffset: keyCount},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeyedRoute(t, "compact", c.newestOffset)
			var remaining atomic.Int32
			r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
				if getFetchOffset(req) < tailOffset {
					req.MaxBytes = 1 // The broker then returns one batch.
					return nil
				}
				if remaining.Add(-1) < 0 {
					return nil
				}
				resp := testkit.NewEmptyFetchResponse(req, c.endOffset, nil)
				resp.ThrottleMillis = c.throttleMillis
				if c.omitTopic {
					resp.Topics = nil
				}
				return resp
			})
			remaining.Store(responseCount)
			r.runJSON(0, "backfill").requireFields(fields{"rows": keyCount, "complete": true})
			r.assertRowsOnce(keyCount)
			if c.throttleMillis > 0 {
				remaining.Store(responseCount)
				r.runJSON(0, "verify").requireFields(fields{"records": keyCount, "matching": keyCount})
			}
		})
	}
}

// hideTail makes the broker respond as Apache Kafka does if no batch is left from tailOffset on.
func hideTail(r *route, tailOffset int64, modify func(*kmsg.FetchResponseTopicPartition)) {
	r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		if getFetchOffset(req) < tailOffset {
			req.MaxBytes = 1
			return nil
		}
		return testkit.NewEmptyFetchResponse(req, keyCount, modify)
	})
}

func TestCompactedTailFinishes(t *testing.T) {
	t.Parallel()
	const tailOffset = 6
	for name, modify := range map[string]func(*kmsg.FetchResponseTopicPartition){
		"with a last stable offset":  nil,
		"with only a high watermark": func(p *kmsg.FetchResponseTopicPartition) { p.LastStableOffset = -1 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeyedRoute(t, "compact", tailOffset-1)
			hideTail(r, tailOffset, modify)
			r.runJSON(0, "backfill").requireFields(fields{"rows": tailOffset, "offsets_done": keyCount, "complete": true})
			r.runJSON(0, "verify").requireFields(fields{"records": tailOffset, "matching": tailOffset})
		})
	}
}

func TestUnexplainedMissingTailIsReported(t *testing.T) {
	r := newKeyedRoute(t, "delete", 0)
	hideTail(r, 6, nil)
	r.assertFails(1, "returns no records for offsets 6-9 of partition 0", "verify")
}

// The throttle time exceeds both the delay after which a failure is reported and the request timeout.
func TestLongThrottleIsHonoredWithoutError(t *testing.T) {
	const throttleTime = 12 * time.Second
	r := newKeyedRoute(t, "delete", 0)
	var throttledUntil time.Time
	var earlyFetchCount atomic.Int32
	r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		if throttledUntil.IsZero() {
			throttledUntil = time.Now().Add(throttleTime)
			resp := req.ResponseKind().(*kmsg.FetchResponse)
			resp.ThrottleMillis = int32(throttleTime.Milliseconds())
			return resp
		}
		if time.Now().Before(throttledUntil) {
			earlyFetchCount.Add(1)
		}
		return nil
	})
	r.runJSON(3, "verify").requireFields(fields{"records": keyCount, "missing": keyCount})
	testkit.AssertEqual(t, "fetches during the throttle time", earlyFetchCount.Load(), 0)
}

func TestDivergingEpochEndingPastTheCursorStopsTheRead(t *testing.T) {
	r := newFakeRoute(t, 1, nil)
	r.Produce(r.Topic, 0, buildEvents(0, 3)...)
	r.FakeKafka.ShufflePartitionLeaders() // starts the next leader epoch
	r.Produce(r.Topic, 0, buildEvents(3, 5)...)
	r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		lastEpoch := req.Topics[0].Partitions[0].LastFetchedEpoch
		if getFetchOffset(req) < 5 {
			return nil
		}
		return testkit.NewEmptyFetchResponse(req, 8, func(p *kmsg.FetchResponseTopicPartition) {
			p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = lastEpoch-1, 8
		})
	})
	r.assertFails(1, "offsets 3-4 were read and now name other records", "run")
}

func TestPreferredReadReplicaIsFollowed(t *testing.T) {
	r := newKeyedRoute(t, "compact", 0, kfake.NumBrokers(2))
	leader := r.FakeKafka.LeaderFor(r.Topic, 0)
	follower := 1 - leader
	r.FakeKafka.SetFollowers(r.Topic, 0, []int32{follower})
	r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		if r.FakeKafka.CurrentNode() == follower {
			return nil
		}
		return testkit.NewEmptyFetchResponse(req, keyCount, func(p *kmsg.FetchResponseTopicPartition) { p.PreferredReadReplica = follower })
	})
	r.runJSON(0, "backfill").requireFields(fields{"rows": keyCount, "complete": true})
}

func TestTruncatedFirstBatchIsRequestedWhole(t *testing.T) {
	const batchBytes = 5 << 20 // more than any request asks for by default
	r := newKeyedRoute(t, "compact", 0)
	r.InterceptFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		if min(req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes) >= batchBytes {
			return nil
		}
		header := kmsg.RecordBatch{Length: batchBytes - 12, Magic: 2}
		return testkit.NewEmptyFetchResponse(req, keyCount, func(p *kmsg.FetchResponseTopicPartition) { p.RecordBatches = header.AppendTo(nil) })
	})
	r.runJSON(0, "backfill").requireFields(fields{"rows": keyCount, "complete": true})
}

func TestBrokerWithoutTopicIDsIsFetchedByName(t *testing.T) {
	r := newKeyedRoute(t, "delete", 0)
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r.NewKafkaClient())
	testkit.Must(t, err)
	testkit.AssertEqual(t, "topic count", len(metadata.Topics), 1)
	metadata.Topics[0].TopicID = [16]byte{}
	r.FakeKafka.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		r.FakeKafka.KeepControl()
		topics := req.(*kmsg.MetadataRequest).Topics
		if len(topics) != 1 || topics[0].Topic == nil || *topics[0].Topic != r.Topic {
			return nil, nil, false
		}
		resp := *metadata
		resp.Version = req.GetVersion()
		return &resp, nil, true
	})
	r.runJSON(3, "verify").requireFields(fields{"records": keyCount})
}
