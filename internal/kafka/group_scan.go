package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/delivery"
	"loader/internal/offset"
)

const (
	// maxOffsetsPerRequest bounds one response to a few megabytes.
	maxOffsetsPerRequest = 20_000
	// maxConcurrentGroupScans keeps the requests of routes that start together from timing out in one
	// connection's queue.
	maxConcurrentGroupScans = 4
)

// FindGroupsLoading returns the sorted names of the groups whose commits, in any of the partitions, name
// the destination. It sees every commit that completed before the call.
//
// Kafka lists only the groups that the principal may describe. The groups of a broker that is down are
// not listed, but they cannot commit an intent either until another broker becomes their coordinator.
func (c *Client) FindGroupsLoading(
	ctx context.Context, topic Topic, partitions []offset.TopicPartition, destination delivery.Destination,
) ([]string, error) {
	allNames, err := c.groupLister.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case c.groupScanSlots <- struct{}{}:
		defer func() { <-c.groupScanSlots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	requestedTopics := []kmsg.OffsetFetchRequestGroupTopic{newOffsetFetchTopic(topic, partitions)}
	var matches []string
	for names := range slices.Chunk(allNames, max(maxOffsetsPerRequest/max(len(partitions), 1), 1)) {
		topicsByGroup := make(map[string][]kmsg.OffsetFetchRequestGroupTopic, len(names))
		for _, name := range names {
			topicsByGroup[name] = requestedTopics
		}
		groups, err := requestCommits(ctx, c.scanner, topicsByGroup)
		if err != nil && len(groups) == 0 {
			return nil, fmt.Errorf("reading the commits of other groups: %w", c.AnnotateError(err))
		}
		for _, name := range names {
			commits, _ := parseCommits(groups[name], topic) // An unreadable group belongs to another program.
			if hasDestination(commits, destination) {
				matches = append(matches, name)
			}
		}
	}
	return matches, nil
}

func hasDestination(commits delivery.Commits, destination delivery.Destination) bool {
	for _, commit := range commits {
		if commit.Destination == destination {
			return true
		}
	}
	return false
}

func (c *Client) fetchGroupNames(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	listed, err := kadm.NewClient(c.scanner).ListGroups(ctx)
	if errors.Is(err, kerr.ClusterAuthorizationFailed) { // Some brokers list all groups or none.
		return nil, nil
	}
	if err != nil && len(listed) == 0 {
		return nil, fmt.Errorf("listing the consumer groups: %w", c.AnnotateError(err))
	}
	return listed.Groups(), nil
}

// groupLister coalesces concurrent listings. A caller shares only a request that started after its call.
type groupLister struct {
	fetchNames   func(context.Context) ([]string, error)
	startedCount atomic.Uint64
	// lock is a cancellable mutex that is held during a request, and guards the fields below.
	lock           chan struct{}
	latest         Result[[]string]
	latestSequence uint64
}

func newGroupLister(fetchNames func(context.Context) ([]string, error)) *groupLister {
	return &groupLister{fetchNames: fetchNames, lock: make(chan struct{}, 1)}
}

// listGroups returns a slice that the caller must not modify.
func (l *groupLister) listGroups(ctx context.Context) ([]string, error) {
	startedBeforeCall := l.startedCount.Load()
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.latestSequence <= startedBeforeCall {
		sequence := l.startedCount.Add(1)
		names, err := l.fetchNames(ctx)
		if ctx.Err() != nil { // A canceled listing may be partial.
			return nil, ctx.Err()
		}
		l.latest, l.latestSequence = Result[[]string]{names, err}, sequence
	}
	return l.latest.Value, l.latest.Err
}
