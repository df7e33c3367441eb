package consumer

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/kafka"
	"loader/internal/offset"
)

const (
	// DrainTimeout is how long a member may take to finish its batches after a revocation. It is below
	// Kubernetes' default grace period and Kafka's rebalance timeout.
	DrainTimeout = 20 * time.Second

	// The heartbeat interval is the delay with which a member detects a rebalance. It grows with the
	// number of memberships, since heartbeats are most of the CPU time of an idle process.
	minHeartbeatInterval           = time.Second
	maxHeartbeatInterval           = 10 * time.Second
	heartbeatIntervalPerMembership = 200 * time.Millisecond

	// groupConnectionIdleTimeout closes all connections but the one that carries heartbeats. It is also the
	// period of a timer in each client, so a shorter one costs CPU time.
	groupConnectionIdleTimeout = 30 * time.Second
	// groupMetadataMaxAge is only a fallback for groupTopicWatcher.
	groupMetadataMaxAge = 10 * time.Minute
)

// membershipCount is the number of Groups in the process that have joined and not left.
var membershipCount atomic.Int64

// GroupConfig is the settings of a consumer group membership.
type GroupConfig struct {
	Name           string
	SessionTimeout time.Duration
	// UseConsumerProtocol selects the KIP-848 protocol.
	UseConsumerProtocol bool
	// InstanceID, if set, makes the membership static.
	InstanceID string
}

// Group is a membership that only tracks ownership. Records come from a Reader, which leaves
// batches compressed until a worker takes them; the group's own client fetches nothing.
type Group struct {
	client *kafka.Client
	config GroupConfig
	// groupClient is separate from client because a kgo.Client joins only one group.
	groupClient  *kgo.Client
	topicIDs     map[string]offset.TopicID
	topicWatcher *groupTopicWatcher
	// joinErrors receives the reason for which the member is out of the group.
	joinErrors chan error
	// assignmentChanged receives a value when an assignment begins.
	assignmentChanged chan struct{}
	// ownedPartitions is used only by the rebalance callbacks.
	ownedPartitions map[offset.TopicPartition]bool

	mu sync.Mutex
	// assignment is nil between a revocation or loss and the next assignment. Only the rebalance
	// callbacks write it.
	assignment *Assignment
	// isClaimed is set once Next has returned assignment.
	isClaimed bool
}

// Join starts to join a group as a consumer of the topics. The caller must call Leave once.
func Join(client *kafka.Client, config GroupConfig, topics ...kafka.Topic) (*Group, error) {
	g := &Group{
		client: client, config: config, topicIDs: map[string]offset.TopicID{}, ownedPartitions: map[offset.TopicPartition]bool{},
		assignmentChanged: make(chan struct{}, 1), joinErrors: make(chan error, 1),
	}
	g.topicWatcher = newGroupTopicWatcher(client, func() { g.groupClient.ForceMetadataRefresh() })
	options := client.Options(
		kgo.ConsumerGroup(config.Name),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(config.SessionTimeout),
		kgo.HeartbeatInterval(computeHeartbeatInterval(config.SessionTimeout, membershipCount.Add(1))),
		kgo.ConnIdleTimeout(groupConnectionIdleTimeout),
		kgo.MetadataMaxAge(groupMetadataMaxAge),
		kgo.OnPartitionsAssigned(g.handleAssigned),
		kgo.OnPartitionsRevoked(g.handleRevoked),
		kgo.OnPartitionsLost(g.handleLost),
		kgo.WithHooks(g),
	)
	if config.UseConsumerProtocol {
		options = append(options, kgo.ServerSideBalancer())
	} else {
		options = append(options, kgo.Balancers(watchingBalancer{kgo.CooperativeStickyBalancer(), g.topicWatcher}))
	}
	if config.InstanceID != "" {
		options = append(options, kgo.InstanceID(config.InstanceID))
	}
	var err error
	g.groupClient, err = kgo.NewClient(options...)
	if err != nil {
		membershipCount.Add(-1)
		return nil, err
	}
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
		g.topicIDs[topic.Name] = topic.ID
		g.topicWatcher.watchTopic(topic)
	}
	g.groupClient.PauseFetchTopics(names...)
	g.groupClient.AddConsumeTopics(names...)
	go func() { // The client queues its errors for a poll, without bound.
		for !g.groupClient.PollFetches(context.Background()).IsClientClosed() {
			continue
		}
	}()
	return g, nil
}

func computeHeartbeatInterval(sessionTimeout time.Duration, membershipCount int64) time.Duration {
	interval := max(time.Duration(membershipCount)*heartbeatIntervalPerMembership, minHeartbeatInterval)
	return min(interval, maxHeartbeatInterval, sessionTimeout/4)
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *Group) OnGroupManageError(err error) {
	select {
	case g.joinErrors <- fmt.Errorf("joining group %q: %w", g.config.Name, g.client.AnnotateError(err)):
	default:
	}
}

// Leave leaves the group. Any assignment must have been released.
func (g *Group) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), kafka.RequestTimeout/2)
	defer cancel()
	_ = g.groupClient.LeaveGroupContext(ctx) // The session timeout has the same effect, later.
	g.groupClient.Close()
	g.topicWatcher.close()
	membershipCount.Add(-1)
}

// Next waits for an assignment, which may be empty. An error other than the context's is the
// reason for which there is none yet; Next can be called again.
func (g *Group) Next(ctx context.Context) (*Assignment, error) {
	for {
		if assignment := g.claimAssignment(); assignment != nil {
			return assignment, nil
		}
		select {
		case <-g.assignmentChanged:
		case err := <-g.joinErrors:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// claimAssignment returns each assignment at most once, and otherwise nil.
func (g *Group) claimAssignment() *Assignment {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.assignment == nil || g.isClaimed {
		return nil
	}
	g.isClaimed = true
	return g.assignment
}

// The client calls the three rebalance callbacks one at a time, and waits for each before it rejoins.

func (g *Group) handleAssigned(_ context.Context, groupClient *kgo.Client, assigned map[string][]int32) {
	memberID, _ := groupClient.GroupMetadata()
	added := flattenPartitions(assigned)
	if g.assignment != nil && g.assignment.memberID == memberID && len(added) == 0 {
		return
	}
	g.endAssignment(true)
	for _, tp := range added {
		g.ownedPartitions[tp] = true
	}
	g.beginAssignment(memberID)
}

func (g *Group) handleRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	removed := flattenPartitions(revoked)
	if len(removed) == 0 {
		return
	}
	g.endAssignment(true) // A call to handleAssigned always follows.
	for _, tp := range removed {
		delete(g.ownedPartitions, tp)
	}
}

func (g *Group) handleLost(context.Context, *kgo.Client, map[string][]int32) {
	g.endAssignment(false)
	clear(g.ownedPartitions)
}

func flattenPartitions(byTopic map[string][]int32) (partitions []offset.TopicPartition) {
	for topic, numbers := range byTopic {
		for _, number := range numbers {
			partitions = append(partitions, offset.TopicPartition{Topic: topic, Partition: number})
		}
	}
	return partitions
}

func (g *Group) beginAssignment(memberID string) {
	assignment := newAssignment(g, memberID, offset.SortPartitions(g.ownedPartitions))
	g.mu.Lock()
	g.assignment, g.isClaimed = assignment, false
	g.mu.Unlock()
	select {
	case <-g.joinErrors: //nolint:errcheck // The error is stale.
	default:
	}
	select {
	case g.assignmentChanged <- struct{}{}:
	default:
	}
}

// endAssignment waits for the holder to release the assignment if drain is set.
func (g *Group) endAssignment(drain bool) {
	g.mu.Lock()
	assignment, isClaimed := g.assignment, g.isClaimed
	g.assignment = nil
	g.mu.Unlock()
	if assignment == nil {
		return
	}
	assignment.signalRevoke()
	if drain && isClaimed {
		select {
		case <-assignment.released:
		case <-time.After(DrainTimeout):
		}
	}
	assignment.signalLost()
}
