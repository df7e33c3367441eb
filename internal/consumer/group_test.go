package consumer

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"loader/internal/delivery"
	"loader/internal/kafka"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHeartbeatIntervalGrowsWithMemberships(t *testing.T) {
	const sessionTimeout = 45 * time.Second
	assertEqual(t, "interval of 5 memberships", computeHeartbeatInterval(sessionTimeout, 5), time.Second)
	assertEqual(t, "interval of 200 memberships", computeHeartbeatInterval(sessionTimeout, 200), 10*time.Second)
	assertEqual(t, "interval with a short session", computeHeartbeatInterval(8*time.Second, 200), 2*time.Second)
}

func TestGroupOwnsAndCommitsSeveralTopics(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "a", "b"))
	requireNoError(t, err)
	defer cluster.Close()
	client, err := kafka.NewClient(kafka.Cluster{Brokers: cluster.ListenAddrs()})
	requireNoError(t, err)
	defer client.Close()
	topics := client.FetchTopicMetadataBatch(ctx, []string{"a", "missing", "b", "a"})
	a, b := topics["a"].Value, topics["b"].Value
	assertEqual(t, "missing topic has an error", topics["missing"].Err != nil, true)

	group, err := Join(client, GroupConfig{Name: "group", SessionTimeout: 10 * time.Second}, a, b)
	requireNoError(t, err)
	defer group.Leave()
	assignment, err := group.Next(ctx)
	requireNoError(t, err)
	defer assignment.Release()
	if expected := slices.Concat(a.ListPartitions(), b.ListPartitions()); !slices.Equal(assignment.Partitions, expected) {
		t.Fatalf("partitions are %v, expected %v", assignment.Partitions, expected)
	}
	requireNoError(t, assignment.Commit(ctx, delivery.Commits{
		a.Partition(1): {Offset: 3, TopicID: a.ID},
		b.Partition(1): {Offset: 7, TopicID: b.ID},
	}))

	queries := []kafka.CommitQuery{{Group: "group", Topic: a}, {Group: "group", Topic: b}, {Group: "new", Topic: a}}
	results := client.FetchCommitsBatch(ctx, queries)
	for _, result := range results {
		requireNoError(t, result.Err)
	}
	assertEqual(t, "commit of a", results[0].Value[a.Partition(1)].Offset, 3)
	assertEqual(t, "commit of b", results[1].Value[b.Partition(1)].Offset, 7)
	assertEqual(t, "commit count of a new group", len(results[2].Value), 0)

	offsets := client.FetchPartitionOffsetsBatch(ctx, []kafka.Topic{a, {Name: "missing", Leaders: a.Leaders}})
	requireNoError(t, offsets["a"].Err)
	assertEqual(t, "offsets of a missing topic have an error", offsets["missing"].Err != nil, true)
}

func TestNewPartitionOfAnotherMembersTopicIsAssigned(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "leader", "follower"))
	requireNoError(t, err)
	defer cluster.Close()
	client, err := kafka.NewClient(kafka.Cluster{Brokers: cluster.ListenAddrs()})
	requireNoError(t, err)
	defer client.Close()
	waitForPartitions := func(group *Group, expectedCount int) {
		for partitionCount := 0; partitionCount != expectedCount; {
			assignment, err := group.Next(ctx)
			requireNoError(t, err)
			partitionCount = len(assignment.Partitions)
			assignment.Release()
		}
	}
	var lastMember *Group
	for _, name := range []string{"leader", "follower"} {
		topic, err := client.FetchTopicMetadata(ctx, name)
		requireNoError(t, err)
		lastMember, err = Join(client, GroupConfig{Name: "group", SessionTimeout: 10 * time.Second}, topic)
		requireNoError(t, err)
		defer lastMember.Leave()
		waitForPartitions(lastMember, 1)
	}
	admin, err := kadm.NewOptClient(client.Options()...)
	requireNoError(t, err)
	defer admin.Close()
	// The second partition may be found by the refresh that follows a join, but not the third.
	for expectedCount := 2; expectedCount <= 3; expectedCount++ {
		_, err = admin.CreatePartitions(ctx, 1, "follower")
		requireNoError(t, err)
		waitForPartitions(lastMember, expectedCount)
	}
}
