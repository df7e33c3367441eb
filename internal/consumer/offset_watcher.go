package consumer

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/poll"
)

const (
	// watchInterval is the longest delay, apart from round trips, that the watcher adds to a record.
	watchInterval = 240 * time.Millisecond
	// watchRequestTimeout is how long an unresponsive broker delays the fetches that report it.
	watchRequestTimeout = 5 * time.Second
	// minWatchTimeout is the shortest time after which a watch ends without a change. The fetch that
	// follows detects errors that ListOffsets does not have, such as a revoked Read ACL.
	minWatchTimeout = time.Minute
)

// offsetWatcher waits for records on behalf of all idle readers, with one ListOffsets request per broker
// and watchInterval. It is safe for concurrent use.
type offsetWatcher struct {
	metadata  metadataClient
	transport transport

	mu    sync.Mutex
	loops map[int32]*poll.Loop[partitionWatch]
}

// partitionWatch is one reader's state of one partition.
type partitionWatch struct {
	partition        offset.TopicPartition
	leaderEpoch      int32
	lastStableOffset int64
	wake             context.CancelFunc
}

func newOffsetWatcher(metadata metadataClient, transport transport) *offsetWatcher {
	return &offsetWatcher{metadata: metadata, transport: transport, loops: map[int32]*poll.Loop[partitionWatch]{}}
}

// waitForChange returns when a fetch may return records or an error: a last stable offset differs from
// the given one, a leader has changed or failed, or the topic was deleted. It also returns when ctx ends,
// and after a timeout.
func (w *offsetWatcher) waitForChange(ctx context.Context, topic kafka.Topic, lastStableOffsets map[int32]int64) {
	ctx, wake := context.WithTimeout(ctx, minWatchTimeout+rand.N(minWatchTimeout))
	defer wake()
	for partition, lastStableOffset := range lastStableOffsets {
		leader := topic.Leaders[partition]
		watch := partitionWatch{partition: topic.Partition(partition), leaderEpoch: leader.Epoch, lastStableOffset: lastStableOffset, wake: wake}
		unsubscribe := w.getLoop(leader.Broker).Subscribe(watch)
		defer unsubscribe()
	}
	// ListOffsets identifies a topic by name, and a new topic of that name may have the same offsets.
	_ = w.metadata.WaitForTopicDeletion(ctx, topic) // Its only error is the context's.
}

func (w *offsetWatcher) getLoop(broker int32) *poll.Loop[partitionWatch] {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loops[broker] == nil {
		w.loops[broker] = poll.NewLoop(poll.Every(watchInterval), func(ctx context.Context, watches []partitionWatch) {
			w.pollBroker(ctx, broker, watches)
		})
	}
	return w.loops[broker]
}

// pollBroker wakes every watch whose last stable offset the broker does not confirm.
func (w *offsetWatcher) pollBroker(ctx context.Context, broker int32, watches []partitionWatch) {
	ctx, cancel := context.WithTimeout(ctx, watchRequestTimeout)
	defer cancel()
	current := make(map[offset.TopicPartition]int64, len(watches))
	resp, err := w.transport.listOffsets(ctx, broker, buildWatchRequest(watches))
	if err == nil {
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					current[offset.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = p.Offset
				}
			}
		}
	}
	for _, watch := range watches {
		lastStableOffset, found := current[watch.partition]
		if !found || lastStableOffset != watch.lastStableOffset {
			watch.wake()
		}
	}
}

// buildWatchRequest lists each partition once, since a broker rejects duplicates. It sends the oldest
// leader epoch of the partition's watches, so that the broker returns an error if any is stale.
func buildWatchRequest(watches []partitionWatch) *kmsg.ListOffsetsRequest {
	epochs := make(map[offset.TopicPartition]int32, len(watches))
	for _, watch := range watches {
		epoch, found := epochs[watch.partition]
		if !found || watch.leaderEpoch < epoch {
			epochs[watch.partition] = watch.leaderEpoch
		}
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = kafka.ReadCommitted
	req.Topics = make([]kmsg.ListOffsetsRequestTopic, 0, len(epochs))
	topicIndexes := make(map[string]int, len(epochs))
	for tp, epoch := range epochs {
		index, found := topicIndexes[tp.Topic]
		if !found {
			index = len(req.Topics)
			topicIndexes[tp.Topic] = index
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.Timestamp = tp.Partition, epoch, kafka.LatestTimestamp
		req.Topics[index].Partitions = append(req.Topics[index].Partitions, p)
	}
	return req
}
