package lag

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
)

// fakeCluster implements Client and BacklogFetcher. Every topic has two partitions with offsets [0, end),
// and one more in an open transaction. Some topic and group names select failures.
type fakeCluster struct {
	committed, end            atomic.Int64
	requestCount, searchCount atomic.Int64
}

func (c *fakeCluster) FetchTopicMetadataBatch(_ context.Context, names []string) map[string]kafka.Result[kafka.Topic] {
	c.requestCount.Add(1)
	results := map[string]kafka.Result[kafka.Topic]{}
	for _, name := range names {
		results[name] = kafka.Result[kafka.Topic]{Value: kafka.Topic{Name: name, Leaders: make([]kafka.Leader, 2)}}
	}
	results["missing"] = kafka.Result[kafka.Topic]{Err: kafka.ErrNoTopic}
	return results
}

func (c *fakeCluster) FetchCommitsBatch(_ context.Context, queries []kafka.CommitQuery) []kafka.Result[delivery.Commits] {
	c.requestCount.Add(1)
	results := make([]kafka.Result[delivery.Commits], len(queries))
	for i, query := range queries {
		switch query.Group {
		case "new":
		case "forbidden":
			results[i].Err = kafka.ErrGroupAuthorizationFailed
		default:
			commit := delivery.Commit{Offset: c.committed.Load()}
			results[i].Value = delivery.Commits{query.Topic.Partition(0): commit, query.Topic.Partition(1): commit}
		}
	}
	return results
}

func (c *fakeCluster) FetchPartitionOffsetsBatch(
	_ context.Context, topics []kafka.Topic,
) map[string]kafka.Result[[]kafka.PartitionOffsets] {
	c.requestCount.Add(1)
	results := map[string]kafka.Result[[]kafka.PartitionOffsets]{}
	bounds := kafka.PartitionOffsets{LastStable: c.end.Load(), End: c.end.Load() + 1}
	for _, topic := range topics {
		results[topic.Name] = kafka.Result[[]kafka.PartitionOffsets]{Value: []kafka.PartitionOffsets{bounds, bounds}}
	}
	return results
}

func (c *fakeCluster) ResolveStartOffsets(
	context.Context, kafka.Topic, []kafka.PartitionOffsets, kafka.OffsetSpec,
) (map[int32]int64, error) {
	return map[int32]int64{1: 8}, nil
}

// FetchBacklogs finds records that are an hour old.
func (c *fakeCluster) FetchBacklogs(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) (backlogs []Backlog, err error) {
	c.searchCount.Add(1)
	if topic.Name == "throttled" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for _, span := range ranges {
		backlogs = append(backlogs, Backlog{Range: span, Since: time.Now().Add(-time.Hour)})
	}
	return backlogs, nil
}

// observer records a route's latest lag as "PARTITION:RECORDS+OPEN/HOURSh" for each partition.
type observer struct {
	mu     sync.Mutex
	latest string
}

func (o *observer) publish(lags []PartitionLag) {
	var parts []string
	for _, p := range lags {
		parts = append(parts, fmt.Sprintf("%d:%d+%d/%.0fh", p.Partition, p.Records(), p.OpenTransactionRecords, p.Seconds()/3600))
	}
	if lags == nil {
		parts = []string{"unknown"}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest = strings.Join(parts, " ")
}

func (o *observer) assertLag(t *testing.T, expected string) {
	t.Helper()
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest != expected {
		t.Errorf("lag is %q, expected %q", o.latest, expected)
	}
}

func startWatch(ctx context.Context, monitor *Monitor, topic, group string, isRunning bool, owned ...int32) *observer {
	o := &observer{latest: "unknown"}
	getOwnership := func() ([]int32, bool) { return owned, isRunning }
	go monitor.Watch(ctx, Route{Topic: topic, Group: group, Publish: o.publish, GetOwnership: getOwnership})
	return o
}

func newTestMonitor(committed, end int64) (*Monitor, *fakeCluster) {
	cluster := &fakeCluster{}
	cluster.committed.Store(committed)
	cluster.end.Store(end)
	return NewMonitor(cluster, cluster), cluster
}

func TestRequestCountIsIndependentOfRouteCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxRoundCount, requestsPerRound = 4, 3
		monitor, cluster := newTestMonitor(10, 10)
		ctx, cancel := context.WithCancel(t.Context())
		var last *observer
		for i := range 200 {
			last = startWatch(ctx, monitor, fmt.Sprint("topic", i), fmt.Sprint("group", i), true, 0)
		}
		time.Sleep(2 * maxPollInterval)
		last.assertLag(t, "0:0+1/0h")
		cancel()
		last.assertLag(t, "unknown")
		time.Sleep(time.Minute)
		if cluster.requestCount.Load() > maxRoundCount*requestsPerRound || cluster.searchCount.Load() != 0 {
			t.Errorf("%d requests and %d searches, expected at most %d and 0",
				cluster.requestCount.Load(), cluster.searchCount.Load(), maxRoundCount*requestsPerRound)
		}
	})
}

func TestEachRouteHasItsOwnPartitionsAndErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, _ := newTestMonitor(4, 10)
		ctx := t.Context()
		expectedLags := map[*observer]string{
			startWatch(ctx, monitor, "missing", "group", true, 0):    "unknown",
			startWatch(ctx, monitor, "events", "forbidden", true, 0): "unknown",
			startWatch(ctx, monitor, "throttled", "group", true, 0):  "unknown",
			startWatch(ctx, monitor, "events", "group", true, 1):     "1:6+1/1h",
			startWatch(ctx, monitor, "events", "group", true):        "",
			startWatch(ctx, monitor, "events", "group", false):       "0:6+1/1h 1:6+1/1h",
			startWatch(ctx, monitor, "events", "new", false):         "0:10+1/1h 1:2+1/1h",
		}
		time.Sleep(2 * minPollInterval)
		for o, expected := range expectedLags {
			o.assertLag(t, expected)
		}
	})
}

func TestFirstRecordIsFetchedOnlyAfterPartialProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		monitor, cluster := newTestMonitor(4, 10)
		o := startWatch(t.Context(), monitor, "events", "group", true, 0)
		time.Sleep(minPollInterval / 2)
		for _, step := range []struct {
			committed, end, expectedSearchCount int64
			expectedLag                         string
		}{
			{4, 20, 1, "0:16+1/1h"},
			{15, 30, 2, "0:15+1/1h"},
			{30, 35, 2, "0:5+1/0h"},
		} {
			cluster.committed.Store(step.committed)
			cluster.end.Store(step.end)
			time.Sleep(minPollInterval)
			o.assertLag(t, step.expectedLag)
			if cluster.searchCount.Load() != step.expectedSearchCount {
				t.Errorf("%d searches at commit %d, expected %d", cluster.searchCount.Load(), step.committed, step.expectedSearchCount)
			}
		}
	})
}
