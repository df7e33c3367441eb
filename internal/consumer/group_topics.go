package consumer

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
)

// groupTopicWatcher refreshes a group client's metadata when a topic's partition count or id changes,
// which starts a rebalance. It replaces that client's own polling. It is safe for concurrent use.
type groupTopicWatcher struct {
	client          *kafka.Client
	refreshMetadata func()

	mu sync.Mutex
	// stopWatches is keyed by topic name. It is nil once closed.
	stopWatches map[string]func()
}

func newGroupTopicWatcher(client *kafka.Client, refreshMetadata func()) *groupTopicWatcher {
	return &groupTopicWatcher{client: client, refreshMetadata: refreshMetadata, stopWatches: map[string]func(){}}
}

// watchTopic does nothing for a topic that is already watched. A refresh may reach a broker with stale
// metadata, so each change causes several, and one follows the join.
func (w *groupTopicWatcher) watchTopic(known kafka.Topic) {
	const refreshesPerChange = 3
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopWatches == nil || w.stopWatches[known.Name] != nil {
		return
	}
	name, pendingRefreshCount := known.Name, 1
	w.stopWatches[name] = w.client.WatchTopic(name, func(current kafka.Topic, err error) {
		if err != nil {
			return
		}
		if current.ID != known.ID || current.PartitionCount() != known.PartitionCount() {
			known, pendingRefreshCount = current, refreshesPerChange
		}
		if pendingRefreshCount > 0 {
			pendingRefreshCount--
			w.refreshMetadata()
		}
	})
}

func (w *groupTopicWatcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, stop := range w.stopWatches {
		stop()
	}
	w.stopWatches = nil
}

// watchingBalancer makes the leader of a classic group watch the topics of all members. Routes into one
// table share a group, and only its leader can start a rebalance for new partitions.
type watchingBalancer struct {
	kgo.GroupBalancer
	watcher *groupTopicWatcher
}

func (b watchingBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, topics, err := b.GroupBalancer.MemberBalancer(members)
	for name := range topics {
		b.watcher.watchTopic(kafka.Topic{Name: name})
	}
	return balancer, topics, err
}
