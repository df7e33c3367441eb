package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"loader/internal/offset"
)

// GroupDescription is the members of a group that consume one topic.
type GroupDescription struct {
	// Live is set if any member consumes the topic, or may once a rebalance ends.
	Live bool
	// Owners names the member that has each partition.
	Owners map[offset.TopicPartition]string
}

// DescribeGroup describes a group, in either protocol.
func (c *Client) DescribeGroup(ctx context.Context, group, topic string) (GroupDescription, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	admin := kadm.NewClient(c.primary)
	description := GroupDescription{Owners: map[offset.TopicPartition]string{}}
	// This request fails for a broker without KIP-848, and for a group in the classic protocol.
	consumerGroups, err := admin.DescribeConsumerGroups(ctx, group)
	if err == nil && consumerGroups[group].Err == nil && len(consumerGroups[group].Members) > 0 {
		for _, member := range consumerGroups[group].Members {
			description.addConsumerMember(member, topic)
		}
		return description, nil
	}
	classicGroups, err := admin.DescribeGroups(ctx, group)
	if err == nil {
		err = classicGroups[group].Err
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return description, fmt.Errorf("describing group %q: %w", group, c.AnnotateError(err))
	}
	for _, member := range classicGroups[group].Members {
		description.addClassicMember(member, topic, classicGroups[group].State == "Stable")
	}
	return description, nil
}

func (d *GroupDescription) addConsumerMember(member kadm.ConsumerGroupMember, topic string) {
	d.Live = d.Live || slices.Contains(member.SubscribedTopics, topic)
	for partition := range member.Assignment[topic] {
		d.Owners[offset.TopicPartition{Topic: topic, Partition: partition}] = formatOwner(member.InstanceID, member.MemberID, member.ClientHost)
	}
}

func (d *GroupDescription) addClassicMember(member kadm.DescribedGroupMember, topic string, isStable bool) {
	subscription, isConsumer := member.Join.AsConsumer()
	d.Live = d.Live || !isStable || !isConsumer || slices.Contains(subscription.Topics, topic)
	assignment, isConsumer := member.Assigned.AsConsumer()
	if !isConsumer {
		return
	}
	owner := formatOwner(member.InstanceID, member.MemberID, member.ClientHost)
	for _, assigned := range assignment.Topics {
		if assigned.Topic != topic {
			continue
		}
		for _, partition := range assigned.Partitions {
			d.Owners[offset.TopicPartition{Topic: topic, Partition: partition}] = owner
		}
	}
}

func formatOwner(instanceID *string, memberID, host string) string {
	if instanceID != nil {
		memberID = *instanceID
	}
	return memberID + "@" + host
}
