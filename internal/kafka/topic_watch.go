package kafka

import (
	"context"
	"errors"
	"time"
)

// topicPollInterval is the delay with which new partitions and replaced topics are detected.
const topicPollInterval = 5 * time.Second

type topicWatch struct {
	name   string
	notify func(Topic, error)
}

// WatchTopic calls notify with the result of FetchTopicMetadata every few seconds. All watches share
// one request and one goroutine, so notify must not block. One call may follow stop.
func (c *Client) WatchTopic(name string, notify func(Topic, error)) (stop func()) {
	return c.topicWatches.Subscribe(topicWatch{name: name, notify: notify})
}

func (c *Client) pollTopics(ctx context.Context, watches []topicWatch) {
	names := make([]string, len(watches))
	for i, watch := range watches {
		names[i] = watch.name
	}
	results := c.FetchTopicMetadataBatch(ctx, names)
	for _, watch := range watches {
		watch.notify(results[watch.name].Value, results[watch.name].Err)
	}
}

// WaitForTopicDeletion returns nil once the topic is missing or its name has another id, or else the
// context's error. It adds no request to those of WatchTopic.
func (c *Client) WaitForTopicDeletion(ctx context.Context, topic Topic) error {
	waitCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := c.WatchTopic(topic.Name, func(current Topic, err error) {
		if errors.Is(err, ErrNoTopic) || err == nil && current.ID != topic.ID {
			cancel()
		}
	})
	defer stop()
	<-waitCtx.Done()
	return ctx.Err()
}
