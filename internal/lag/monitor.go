package lag

import (
	"cmp"
	"context"
	"time"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/poll"
	"loader/internal/wait"
)

const (
	// The time between two rounds of batched requests grows with the number of routes, as their cost does.
	minPollInterval      = 2 * time.Second
	maxPollInterval      = 10 * time.Second
	pollIntervalPerRoute = 40 * time.Millisecond
	// A route's own requests take at most a tenth of the time, however many partitions are behind, unless
	// that would delay its next sample by more than maxSampleDelay.
	delayPerWorkTime = 9
	maxSampleDelay   = 30 * time.Second
	// maxConcurrentSearches bounds the decompression buffers that no pool accounts for.
	maxConcurrentSearches = 8
)

// Client is the part of kafka.Client that a Monitor uses.
type Client interface {
	FetchTopicMetadataBatch(ctx context.Context, names []string) map[string]kafka.Result[kafka.Topic]
	FetchCommitsBatch(ctx context.Context, queries []kafka.CommitQuery) []kafka.Result[delivery.Commits]
	FetchPartitionOffsetsBatch(ctx context.Context, topics []kafka.Topic) map[string]kafka.Result[[]kafka.PartitionOffsets]
	ResolveStartOffsets(
		ctx context.Context, topic kafka.Topic, bounds []kafka.PartitionOffsets, from kafka.OffsetSpec,
	) (map[int32]int64, error)
}

// BacklogFetcher is implemented by BacklogReader.
type BacklogFetcher interface {
	FetchBacklogs(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) ([]Backlog, error)
}

// Route is a group and a topic to monitor. Its functions are called on the goroutine of Monitor.Watch.
type Route struct {
	Topic, Group string
	// From is where the group starts if it has no commits.
	From kafka.OffsetSpec
	// GetOwnership selects the partitions to measure: those that the route owns, or all if it owns none
	// and is not running, since no other member may be reporting them.
	GetOwnership func() (partitions []int32, isRunning bool)
	// Publish receives each sample, in partition order. The argument is nil if the lag is unknown, and
	// empty if no partition is selected.
	Publish func([]PartitionLag)
}

// PartitionLag is the lag of one partition.
type PartitionLag struct {
	Backlog
	// OpenTransactionRecords is the number of offsets from the start of the first open transaction on.
	OpenTransactionRecords int64
}

// Monitor measures the lag of all routes of a process. The number of its metadata, commit and offset
// requests does not depend on the number of routes. It is safe for concurrent use.
type Monitor struct {
	client      Client
	backlogs    BacklogFetcher
	loop        *poll.Loop[subscription]
	searchSlots chan struct{}
}

type subscription struct {
	topic, group string
	// snapshots holds the latest snapshot that the route has not taken.
	snapshots chan snapshot
}

// snapshot is one route's part of the batched responses.
type snapshot struct {
	topic   kafka.Topic
	commits delivery.Commits
	bounds  []kafka.PartitionOffsets
	err     error
}

// NewMonitor returns a monitor, which sends requests only during calls to Watch.
func NewMonitor(client Client, backlogs BacklogFetcher) *Monitor {
	m := &Monitor{client: client, backlogs: backlogs, searchSlots: make(chan struct{}, maxConcurrentSearches)}
	m.loop = poll.NewLoop(computePollDelay, m.pollRoutes)
	return m
}

func computePollDelay(round, routeCount int) time.Duration {
	if round == 0 {
		return 0
	}
	return min(max(time.Duration(routeCount)*pollIntervalPerRoute, minPollInterval), maxPollInterval)
}

// Watch publishes a route's lag until ctx ends, and then publishes nil.
func (m *Monitor) Watch(ctx context.Context, route Route) {
	snapshots := make(chan snapshot, 1)
	unsubscribe := m.loop.Subscribe(subscription{topic: route.Topic, group: route.Group, snapshots: snapshots})
	defer unsubscribe()
	defer route.Publish(nil)
	s := sampler{route: route, client: m.client, fetchBacklogs: m.fetchBacklogs}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case latest := <-snapshots:
			start := time.Now()
			lags, err := s.takeSample(ctx, latest)
			route.Publish(lags) // nil after an error, so that no stale value remains
			delay := min(delayPerWorkTime*time.Since(start), maxSampleDelay)
			if err == nil && delay > minPollInterval {
				_ = wait.Sleep(ctx, delay) // The loop tests ctx.
			}
		}
	}
}

func (m *Monitor) fetchBacklogs(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) ([]Backlog, error) {
	select {
	case m.searchSlots <- struct{}{}:
		defer func() { <-m.searchSlots }()
		return m.backlogs.FetchBacklogs(ctx, topic, ranges)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pollRoutes reads commits before offsets, so that no commit is past its partition's end.
func (m *Monitor) pollRoutes(ctx context.Context, subscriptions []subscription) {
	names := make([]string, len(subscriptions))
	for i, s := range subscriptions {
		names[i] = s.topic
	}
	metadata := m.client.FetchTopicMetadataBatch(ctx, names)
	var (
		resolved []subscription
		topics   []kafka.Topic
		queries  []kafka.CommitQuery
	)
	for _, s := range subscriptions {
		topic := metadata[s.topic]
		if topic.Err != nil {
			s.replaceSnapshot(snapshot{err: topic.Err})
			continue
		}
		resolved = append(resolved, s)
		topics = append(topics, topic.Value)
		queries = append(queries, kafka.CommitQuery{Group: s.group, Topic: topic.Value})
	}
	commits := m.client.FetchCommitsBatch(ctx, queries)
	offsets := m.client.FetchPartitionOffsetsBatch(ctx, topics)
	for i, s := range resolved {
		bounds := offsets[s.topic]
		s.replaceSnapshot(snapshot{topic: topics[i], commits: commits[i].Value, bounds: bounds.Value, err: cmp.Or(commits[i].Err, bounds.Err)})
	}
}

// replaceSnapshot does not block, since pollRoutes is the only sender.
func (s subscription) replaceSnapshot(latest snapshot) {
	select {
	case <-s.snapshots:
	default:
	}
	s.snapshots <- latest
}
