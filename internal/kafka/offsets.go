package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are the values of IsolationLevel in Fetch and ListOffsets requests.
const (
	ReadUncommitted = 0
	ReadCommitted   = 1
)

// These are the special values of Timestamp in a ListOffsets request.
const (
	LatestTimestamp   = -1
	earliestTimestamp = -2
)

// PartitionOffsets is the bounds of one partition.
type PartitionOffsets struct {
	Start int64
	// LastStable is the end of what can be read: the first offset of an open transaction, or else End.
	LastStable, End int64
}

// FetchPartitionOffsets returns the bounds of each partition, indexed by partition.
func (c *Client) FetchPartitionOffsets(ctx context.Context, topic Topic) ([]PartitionOffsets, error) {
	result := c.FetchPartitionOffsetsBatch(ctx, []Topic{topic})[topic.Name]
	return result.Value, result.Err
}

// offsetQuery selects one field of PartitionOffsets.
type offsetQuery struct {
	timestamp      int64
	isolationLevel int8
	selectField    func(*PartitionOffsets) *int64
}

// offsetQueries is in ascending order of offset. Offsets only grow, so the results are ordered too.
var offsetQueries = []offsetQuery{
	{earliestTimestamp, ReadUncommitted, func(p *PartitionOffsets) *int64 { return &p.Start }},
	{LatestTimestamp, ReadCommitted, func(p *PartitionOffsets) *int64 { return &p.LastStable }},
	{LatestTimestamp, ReadUncommitted, func(p *PartitionOffsets) *int64 { return &p.End }},
}

// FetchPartitionOffsetsBatch returns a result for each topic name, with three requests per broker.
func (c *Client) FetchPartitionOffsetsBatch(ctx context.Context, topics []Topic) map[string]Result[[]PartitionOffsets] {
	results := make(map[string]Result[[]PartitionOffsets], len(topics))
	pending := make(map[string][]PartitionOffsets, len(topics))
	for _, topic := range topics {
		pending[topic.Name] = make([]PartitionOffsets, topic.PartitionCount())
	}
	for _, query := range offsetQueries {
		for name, err := range c.listOffsets(ctx, query, pending) {
			results[name] = Result[[]PartitionOffsets]{Err: c.wrapListOffsetsError(name, err)}
			delete(pending, name)
		}
	}
	for name, partitions := range pending {
		results[name] = Result[[]PartitionOffsets]{Value: partitions}
	}
	return results
}

// listOffsets sets the query's field in each partition of topics, and returns the errors by topic name.
func (c *Client) listOffsets(ctx context.Context, query offsetQuery, topics map[string][]PartitionOffsets) map[string]error {
	if len(topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	errs, listedCounts := map[string]error{}, map[string]int{}
	for _, shard := range c.primary.RequestSharded(ctx, query.buildRequest(topics)) {
		if shard.Err != nil {
			for _, topic := range shard.Req.(*kmsg.ListOffsetsRequest).Topics {
				errs[topic.Topic] = shard.Err
			}
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			partitions := topics[topic.Topic]
			for _, p := range topic.Partitions {
				if p.ErrorCode != 0 {
					errs[topic.Topic] = kerr.ErrorForCode(p.ErrorCode)
				} else if 0 <= p.Partition && int(p.Partition) < len(partitions) {
					*query.selectField(&partitions[p.Partition]) = p.Offset
					listedCounts[topic.Topic]++
				}
			}
		}
	}
	for name, partitions := range topics {
		if errs[name] == nil && listedCounts[name] != len(partitions) {
			errs[name] = kerr.UnknownTopicOrPartition
		}
	}
	return errs
}

func (q offsetQuery) buildRequest(topics map[string][]PartitionOffsets) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = q.isolationLevel
	for name, partitions := range topics {
		topic := kmsg.NewListOffsetsRequestTopic()
		topic.Topic = name
		for number := range partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = int32(number), q.timestamp
			topic.Partitions = append(topic.Partitions, p)
		}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

func (c *Client) wrapListOffsetsError(topic string, err error) error {
	return fmt.Errorf("listing the offsets of %q: %w", topic, c.AnnotateError(err))
}

// TimestampedOffset is the result of a search by timestamp. Timestamp is in epoch milliseconds, and is
// negative if the search found no record.
type TimestampedOffset struct{ Offset, Timestamp int64 }

// FetchNewestRecords returns the record with the greatest timestamp in each partition, indexed by
// partition. It returns nil if the broker does not support that query.
func (c *Client) FetchNewestRecords(ctx context.Context, topic Topic) ([]TimestampedOffset, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	listed, err := kadm.NewClient(c.scanner).ListMaxTimestampOffsets(ctx, topic.Name)
	offsets, err := c.indexByPartition(topic, listed, err)
	if errors.Is(err, kerr.UnsupportedVersion) || errors.Is(err, kerr.InvalidRequest) {
		return nil, nil
	}
	return offsets, err
}

// fetchOffsetsAtTime returns the first record at or after a time in each partition, or else its end.
func (c *Client) fetchOffsetsAtTime(ctx context.Context, topic Topic, at time.Time) ([]TimestampedOffset, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	listed, err := kadm.NewClient(c.scanner).ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topic.Name)
	return c.indexByPartition(topic, listed, err)
}

func (c *Client) indexByPartition(topic Topic, listed kadm.ListedOffsets, listErr error) ([]TimestampedOffset, error) {
	if listErr != nil {
		return nil, c.wrapListOffsetsError(topic.Name, listErr)
	}
	offsets := make([]TimestampedOffset, topic.PartitionCount())
	for partition := range topic.PartitionCount() {
		entry, found := listed.Lookup(topic.Name, partition)
		if !found {
			entry.Err = kerr.UnknownTopicOrPartition
		}
		if entry.Err != nil {
			return nil, c.wrapListOffsetsError(topic.Name, entry.Err)
		}
		offsets[partition] = TimestampedOffset{Offset: entry.Offset, Timestamp: entry.Timestamp}
	}
	return offsets, nil
}
