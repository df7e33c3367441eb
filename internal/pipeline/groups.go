package pipeline

import (
	"context"
	"errors"

	"loader/internal/delivery"
	"loader/internal/kafka"
)

const backfillGroupSuffix = ".backfill"

// Groups reads a route's two consumer groups: the live one, and the one that backfills and replays join.
type Groups struct {
	LiveName, BackfillName string

	kafka *kafka.Client
}

// FetchCommits reads both groups. A principal without access to the backfill group cannot have backfilled.
func (g *Groups) FetchCommits(ctx context.Context, topic kafka.Topic) (delivery.GroupCommits, error) {
	live, err := g.Live(topic).FetchCommits(ctx)
	if err != nil {
		return delivery.GroupCommits{}, err
	}
	backfill, err := g.Backfill(topic).FetchCommits(ctx)
	if err != nil && !errors.Is(err, kafka.ErrGroupAuthorizationFailed) {
		return delivery.GroupCommits{}, err
	}
	return delivery.NewGroupCommits(live, backfill), nil
}

// Live returns a reader of the live group.
func (g *Groups) Live(topic kafka.Topic) GroupReader {
	return GroupReader{kafka: g.kafka, name: g.LiveName, topic: topic}
}

// Backfill returns a reader of the backfill group.
func (g *Groups) Backfill(topic kafka.Topic) GroupReader {
	return GroupReader{kafka: g.kafka, name: g.BackfillName, topic: topic}
}

// GroupReader reads one consumer group's state for one topic. It implements delivery.LiveGroup.
type GroupReader struct {
	kafka *kafka.Client
	name  string
	topic kafka.Topic
}

// Name returns the group's name.
func (g GroupReader) Name() string { return g.name }

// HasMembers reports whether any member reads the topic, or may once a rebalance ends.
func (g GroupReader) HasMembers(ctx context.Context) (bool, error) {
	description, err := g.kafka.DescribeGroup(ctx, g.name, g.topic.Name)
	return description.Live, err
}

// FetchCommits returns the group's commits for the topic.
func (g GroupReader) FetchCommits(ctx context.Context) (delivery.Commits, error) {
	return g.kafka.FetchCommits(ctx, g.name, g.topic)
}
