package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// FetchTopicConfig returns a topic's configuration. It needs the DescribeConfigs ACL, which is optional
// for the loader.
func (c *Client) FetchTopicConfig(ctx context.Context, topic string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	described, err := kadm.NewClient(c.primary).DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, err
	}
	resource, err := described.On(topic, func(r *kadm.ResourceConfig) error { return r.Err })
	config := map[string]string{}
	for _, entry := range resource.Configs {
		config[entry.Key] = entry.MaybeValue()
	}
	return config, err
}

// IsCompacted reports whether a topic's configuration lets Kafka remove a record that a later one replaces.
func IsCompacted(config map[string]string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(config["cleanup.policy"], " ", ""), ","), "compact")
}

// CreateTopic creates a topic with one partition and the broker's default replication factor.
func (c *Client) CreateTopic(ctx context.Context, name string, config map[string]*string) error {
	const partitionCount, defaultReplicationFactor = 1, -1
	// The library sends CreateTopics on a separate connection.
	_, err := kadm.NewClient(c.primary).CreateTopic(ctx, partitionCount, defaultReplicationFactor, config, name)
	return err
}
