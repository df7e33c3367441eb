// Package kafka is the process's client for metadata, offsets, commits and group descriptions. Package
// consumer adds fetching and group membership.
package kafka

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/kafka/auth"
	"loader/internal/poll"
	"loader/internal/secret"
)

// RequestTimeout bounds each request with its retries, so that an outage is reported as an error.
const RequestTimeout = 10 * time.Second

// Cluster is the connection settings of a Kafka cluster.
type Cluster struct {
	Brokers []string
	// TLS is nil for plaintext.
	TLS *secret.TLS
	// SASL is nil without SASL.
	SASL *auth.SASLConfig
}

// Client is shared by all routes of a process. It is safe for concurrent use.
type Client struct {
	cluster Cluster
	// A broker serves one request at a time on each connection. primary therefore carries only requests
	// that a broker serves from memory, and scanner those that search a log or all groups.
	primary, scanner *kgo.Client
	topicWatches     *poll.Loop[topicWatch]
	groupLister      *groupLister
	groupScanSlots   chan struct{}

	mu sync.Mutex
	// brokerAddresses is from the latest metadata response that lists each broker.
	brokerAddresses map[int32]string
}

// NewClient returns a client. It does not connect until it is used.
func NewClient(cluster Cluster) (*Client, error) {
	c := &Client{cluster: cluster, brokerAddresses: map[int32]string{}, groupScanSlots: make(chan struct{}, maxConcurrentGroupScans)}
	var err error
	c.primary, err = kgo.NewClient(c.Options()...)
	if err != nil {
		return nil, fmt.Errorf("--brokers: %w", err)
	}
	c.scanner, err = kgo.NewClient(c.Options()...)
	if err != nil {
		c.primary.Close()
		return nil, err
	}
	c.topicWatches = poll.NewLoop(poll.Every(topicPollInterval), c.pollTopics)
	c.groupLister = newGroupLister(c.fetchGroupNames)
	return c, nil
}

// Options returns the options for another client of the same cluster. overrides take precedence.
func (c *Client) Options(overrides ...kgo.Opt) []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.cluster.Brokers...),
		kgo.Dialer(c.Dial),
		kgo.ClientID("loader"),
		kgo.DisableClientMetrics(),
		kgo.RetryTimeout(RequestTimeout / 2),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}
	if c.cluster.SASL != nil {
		options = append(options, kgo.SASL(c.cluster.SASL.Mechanism))
	}
	return slices.Concat(options, overrides)
}

// Close closes the connections.
func (c *Client) Close() {
	c.primary.Close()
	c.scanner.Close()
}
