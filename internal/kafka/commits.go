package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// CommitQuery selects a group's commits for one topic.
type CommitQuery struct {
	Group string
	Topic Topic
}

// FetchCommits returns a group's commits for the topic, without those for an earlier topic of that name.
func (c *Client) FetchCommits(ctx context.Context, group string, topic Topic) (delivery.Commits, error) {
	result := c.FetchCommitsBatch(ctx, []CommitQuery{{Group: group, Topic: topic}})[0]
	return result.Value, result.Err
}

// FetchCommitsBatch returns the result of each query, in order, with one request per coordinator.
func (c *Client) FetchCommitsBatch(ctx context.Context, queries []CommitQuery) []Result[delivery.Commits] {
	if len(queries) == 0 {
		return nil
	}
	topicsByGroup := map[string][]kmsg.OffsetFetchRequestGroupTopic{}
	for _, query := range queries {
		topics := topicsByGroup[query.Group]
		if !slices.ContainsFunc(topics, func(t kmsg.OffsetFetchRequestGroupTopic) bool { return t.Topic == query.Topic.Name }) {
			topicsByGroup[query.Group] = append(topics, newOffsetFetchTopic(query.Topic, query.Topic.ListPartitions()))
		}
	}
	groups, requestErr := requestCommits(ctx, c.primary, topicsByGroup)
	results := make([]Result[delivery.Commits], len(queries))
	for i, query := range queries {
		group, found := groups[query.Group]
		if len(topicsByGroup[query.Group]) > 1 {
			group.Topics = slices.DeleteFunc(slices.Clone(group.Topics), query.Topic.differsFrom)
		}
		commits, err := parseCommits(group, query.Topic)
		if !found {
			err = cmp.Or(requestErr, errors.New("the response omits the group"))
		}
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			results[i].Err = fmt.Errorf("reading the commits of group %q: %w", query.Group, c.AnnotateError(err))
			continue
		}
		results[i].Value = commits
	}
	return results
}

// differsFrom compares names or ids, since a response has one or the other, depending on its version.
func (t Topic) differsFrom(other kmsg.OffsetFetchResponseGroupTopic) bool {
	if other.Topic != "" {
		return other.Topic != t.Name
	}
	return other.TopicID != t.ID
}

func newOffsetFetchTopic(topic Topic, partitions []offset.TopicPartition) kmsg.OffsetFetchRequestGroupTopic {
	requested := kmsg.NewOffsetFetchRequestGroupTopic()
	requested.Topic, requested.TopicID, requested.Partitions = topic.Name, topic.ID, offset.ListPartitionNumbers(partitions)
	return requested
}

// requestCommits returns the responses by group name. It may return both an error and the responses of
// the coordinators that succeeded.
func requestCommits(
	ctx context.Context, requestor kmsg.Requestor, topicsByGroup map[string][]kmsg.OffsetFetchRequestGroupTopic,
) (map[string]kmsg.OffsetFetchResponseGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	req := kmsg.NewPtrOffsetFetchRequest()
	for name, topics := range topicsByGroup {
		group := kmsg.NewOffsetFetchRequestGroup()
		group.Group, group.Topics = name, topics
		req.Groups = append(req.Groups, group)
	}
	resp, err := req.RequestWith(ctx, requestor)
	if resp == nil {
		return nil, err
	}
	groups := make(map[string]kmsg.OffsetFetchResponseGroup, len(resp.Groups))
	for _, group := range resp.Groups {
		groups[group.Group] = group
	}
	return groups, err
}

// parseCommits takes a response that has only the given topic. With an error, it returns the commits
// that precede the failed partition.
func parseCommits(group kmsg.OffsetFetchResponseGroup, topic Topic) (delivery.Commits, error) {
	commits := delivery.Commits{}
	if err := kerr.ErrorForCode(group.ErrorCode); err != nil {
		return commits, err
	}
	for _, t := range group.Topics {
		for _, p := range t.Partitions {
			err := kerr.ErrorForCode(p.ErrorCode)
			if err == nil && p.Offset >= 0 {
				commits[topic.Partition(p.Partition)], err = delivery.ParseCommit(p.Offset, *cmp.Or(p.Metadata, new("")))
			}
			if err != nil {
				return commits.FilterByTopicID(topic.ID), fmt.Errorf("partition %d: %w", p.Partition, err)
			}
		}
	}
	return commits.FilterByTopicID(topic.ID), nil
}
