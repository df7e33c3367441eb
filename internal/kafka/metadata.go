package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/offset"
)

// Result is the outcome for one item of a batched request. One item's error does not affect the others.
type Result[T any] struct {
	Value T
	Err   error
}

// Topic is a snapshot of a topic's metadata.
type Topic struct {
	Name string
	ID   offset.TopicID
	// Leaders is indexed by partition.
	Leaders []Leader
}

// Leader is the broker that leads a partition, and the epoch of that leadership.
type Leader struct{ Broker, Epoch int32 }

// PartitionCount returns the number of partitions.
func (t Topic) PartitionCount() int32 { return int32(len(t.Leaders)) }

// Partition identifies one of the topic's partitions.
func (t Topic) Partition(number int32) offset.TopicPartition {
	return offset.TopicPartition{Topic: t.Name, Partition: number}
}

// ListPartitions returns all of the topic's partitions, in order.
func (t Topic) ListPartitions() []offset.TopicPartition {
	partitions := make([]offset.TopicPartition, t.PartitionCount())
	for i := range partitions {
		partitions[i] = t.Partition(int32(i))
	}
	return partitions
}

// FetchTopicMetadata bypasses all caches.
func (c *Client) FetchTopicMetadata(ctx context.Context, name string) (Topic, error) {
	result := c.FetchTopicMetadataBatch(ctx, []string{name})[name]
	return result.Value, result.Err
}

// FetchTopicMetadataBatch returns a result for each name, with one request. Names may repeat.
func (c *Client) FetchTopicMetadataBatch(ctx context.Context, names []string) map[string]Result[Topic] {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	results := make(map[string]Result[Topic], len(names))
	resp, err := c.requestMetadata(ctx, names)
	if err == nil {
		for _, described := range resp.Topics {
			if described.Topic != nil {
				topic, err := c.parseTopic(*described.Topic, described)
				results[*described.Topic] = Result[Topic]{topic, err}
			}
		}
	}
	for _, name := range names {
		_, found := results[name]
		switch {
		case err != nil:
			results[name] = Result[Topic]{Err: err}
		case !found:
			results[name] = Result[Topic]{Err: fmt.Errorf("topic %q: the metadata response omits the topic", name)}
		}
	}
	return results
}

// requestMetadata also records the brokers' addresses.
func (c *Client) requestMetadata(ctx context.Context, topicNames []string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = make([]kmsg.MetadataRequestTopic, len(topicNames)) // A nil slice would select all topics.
	for i := range topicNames {
		req.Topics[i].Topic = &topicNames[i]
	}
	resp, err := req.RequestWith(ctx, c.primary)
	if err != nil {
		brokers := strings.Join(c.cluster.Brokers, ",")
		if accessErr := c.cluster.translateAccessError(err); accessErr != nil {
			return nil, fmt.Errorf("cannot reach Kafka at %s: %w", brokers, accessErr)
		}
		return nil, fmt.Errorf("cannot reach Kafka at %s (%w); check --brokers", brokers, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, broker := range resp.Brokers {
		c.brokerAddresses[broker.NodeID] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	}
	return resp, nil
}

func (c *Client) parseTopic(name string, described kmsg.MetadataResponseTopic) (Topic, error) {
	err := kerr.ErrorForCode(described.ErrorCode)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return Topic{}, fmt.Errorf("topic %q %w; check --topic, or create it", name, ErrNoTopic)
	}
	if err != nil {
		return Topic{}, fmt.Errorf("topic %q: %w", name, c.AnnotateError(err))
	}
	topic := Topic{Name: name, ID: described.TopicID, Leaders: make([]Leader, len(described.Partitions))}
	for _, p := range described.Partitions {
		if p.Partition < 0 || p.Partition >= topic.PartitionCount() {
			return Topic{}, fmt.Errorf("topic %q: the broker's list of partitions has gaps", name)
		}
		topic.Leaders[p.Partition] = Leader{Broker: p.Leader, Epoch: p.LeaderEpoch}
	}
	return topic, nil
}

// HasBrokers reports whether a metadata request succeeds and lists any broker. A broker that has yet
// to contact its controller lists neither brokers nor topics.
func (c *Client) HasBrokers(ctx context.Context) bool {
	resp, err := c.requestMetadata(ctx, nil)
	return err == nil && len(resp.Brokers) > 0
}

// LookUpBrokerAddress returns a broker's HOST:PORT from earlier metadata responses, without a request.
func (c *Client) LookUpBrokerAddress(broker int32) (string, error) {
	if broker < 0 {
		return "", kerr.LeaderNotAvailable
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	address, found := c.brokerAddresses[broker]
	if !found {
		return "", fmt.Errorf("the cluster's metadata does not list broker %d", broker)
	}
	return address, nil
}
