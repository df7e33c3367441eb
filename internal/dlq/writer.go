package dlq

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/kafka"
	"loader/internal/wait"
)

const (
	// deliveryTimeout is how long a message may wait before its failure is reported.
	deliveryTimeout = 10 * time.Second
	// producerIdleTimeout is how long an unused producer stays open.
	producerIdleTimeout = 10 * time.Second
	// defaultBatchBytes is Kafka's default max.message.bytes, assumed if a topic's cannot be read.
	defaultBatchBytes = 1 << 20
	// maxBatchBytes bounds the producer's buffers. A larger message is fragmented.
	maxBatchBytes = 8 << 20
	// headerOverheadBytes is what a topic that the loader creates allows for the loader's headers.
	headerOverheadBytes = 64 << 10
)

// ErrCompacted reports a dead-letter topic from which Kafka would remove messages that share a key.
var ErrCompacted = errors.New("is compacted, which would lose dead letters; " +
	"set its cleanup.policy to delete, or choose another with --dlq-topic")

// Writer produces dead letters. It has a producer only while it is in use, since most routes rarely
// need one. Concurrent calls run one at a time.
type Writer struct {
	client             *kafka.Client
	topic, sourceTopic string
	idleTimeout        time.Duration

	mu        sync.Mutex
	producer  *kgo.Client
	idleTimer *time.Timer
	// batchBytes is the producer's batch limit.
	batchBytes int
	// rejectedBatchBytes is a limit that the broker has rejected despite the topic's configuration, or 0.
	rejectedBatchBytes int
	// throttle measures the current attempt, and extraTimeout extends deliveryTimeout by the throttle
	// time of earlier ones that timed out.
	throttle     throttleMeter
	extraTimeout time.Duration
}

// NewWriter returns a writer of the dead letters from sourceTopic. It connects on first use.
func NewWriter(client *kafka.Client, topic, sourceTopic string) *Writer {
	return &Writer{client: client, topic: topic, sourceTopic: sourceTopic, idleTimeout: producerIdleTimeout}
}

// Close closes the connections. The writer can still be used.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopIdleTimer()
	w.closeProducer()
}

func (w *Writer) closeProducer() {
	if w.producer != nil {
		w.producer.Close()
		w.producer = nil
	}
}

func (w *Writer) stopIdleTimer() {
	if w.idleTimer != nil {
		w.idleTimer.Stop()
		w.idleTimer = nil
	}
}

// startIdleTimer waits for the end of any throttle time, which a new producer would not apply.
func (w *Writer) startIdleTimer() {
	_, throttledUntil := w.throttle.getTotals()
	var timer *time.Timer
	timer = time.AfterFunc(max(w.idleTimeout, time.Until(throttledUntil)), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.idleTimer == timer { // Otherwise a Write acquired the lock first.
			w.closeProducer()
		}
	})
	w.idleTimer = timer
}

// parseBatchLimit returns Kafka's default for a configuration that could not be read.
func parseBatchLimit(config map[string]string) int {
	if limit, err := strconv.Atoi(config["max.message.bytes"]); err == nil {
		return min(limit, maxBatchBytes)
	}
	return defaultBatchBytes
}

// Prepare creates the topic if it is missing, and checks that it is not compacted.
func (w *Writer) Prepare(ctx context.Context) error {
	_, err := w.prepareTopic(ctx)
	return err
}

// prepareTopic also returns the size of the largest batch that the topic accepts.
func (w *Writer) prepareTopic(ctx context.Context) (batchBytes int, err error) {
	_, err = w.client.FetchTopicMetadata(ctx, w.topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		sourceConfig, _ := w.client.FetchTopicConfig(ctx, w.sourceTopic) // The DescribeConfigs ACL is optional.
		batchBytes = parseBatchLimit(sourceConfig) + headerOverheadBytes
		err = w.client.CreateTopic(ctx, w.topic, map[string]*string{
			"retention.ms": new("-1"), "retention.bytes": new("-1"), "cleanup.policy": new("delete"),
			"max.message.bytes": new(strconv.Itoa(batchBytes)),
		})
		if err == nil {
			return batchBytes, nil
		}
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return 0, w.wrapError(err)
	}
	config, _ := w.client.FetchTopicConfig(ctx, w.topic)
	if kafka.IsCompacted(config) {
		return 0, fmt.Errorf("the dead-letter topic %q %w", w.topic, ErrCompacted)
	}
	return parseBatchLimit(config), nil
}

func (w *Writer) wrapError(err error) error {
	return fmt.Errorf("the dead-letter topic %q: %w", w.topic, err)
}

func (w *Writer) openProducer(ctx context.Context) (err error) {
	w.batchBytes, err = w.prepareTopic(ctx)
	if err != nil {
		return err
	}
	if w.rejectedBatchBytes > 0 {
		w.batchBytes = min(w.batchBytes, w.rejectedBatchBytes/2)
	}
	w.producer, err = kgo.NewClient(w.client.Options(
		kgo.DefaultProduceTopic(w.topic),
		kgo.ProducerBatchMaxBytes(int32(w.batchBytes)),
		kgo.ProducerLinger(5*time.Millisecond),
		kgo.MaxBufferedBytes(2*max(w.batchBytes, defaultBatchBytes)),
		kgo.RecordDeliveryTimeout(deliveryTimeout+w.extraTimeout),
		kgo.WithHooks(&w.throttle),
		kgo.AllowIdempotentProduceCancellation(),
		// The fragments of a message go to one partition.
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(r *kgo.Record, partitionCount int) int { return int(r.Partition) % partitionCount }
		})),
	)...)
	if err != nil {
		return w.wrapError(err)
	}
	return nil
}

// Write returns once all in-sync replicas have acknowledged every message. It calls onWritten with each
// acknowledged message, also when others fail. onWritten must not use the writer.
func (w *Writer) Write(ctx context.Context, messages []*Message, onWritten func(*Message)) error {
	if len(messages) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopIdleTimer()
	defer w.startIdleTimer()
	for {
		if w.producer == nil {
			if err := w.openProducer(ctx); err != nil {
				return err
			}
		}
		var failed []*Message
		var cause error
		for i, err := range w.produceMessages(ctx, messages) {
			if err == nil {
				onWritten(messages[i])
				continue
			}
			failed = append(failed, messages[i])
			if cause == nil || errors.Is(cause, context.Canceled) {
				cause = err
			}
		}
		if cause == nil {
			return nil
		}
		w.closeProducer() // The topic may have been changed or replaced.
		if err := w.prepareRetry(ctx, cause); err != nil {
			return w.wrapError(err)
		}
		messages = failed
	}
}

// prepareRetry adapts the next producer to a size limit or a quota that has caused a failure. It
// returns any other cause.
func (w *Writer) prepareRetry(ctx context.Context, cause error) error {
	throttleTime, throttledUntil := w.throttle.getTotals()
	switch {
	case errors.Is(cause, kerr.MessageTooLarge), errors.Is(cause, kerr.RecordListTooLarge):
		w.rejectedBatchBytes = w.batchBytes
		return nil
	case errors.Is(cause, kgo.ErrRecordTimeout) && throttleTime > (deliveryTimeout+w.extraTimeout)/2:
		w.extraTimeout += throttleTime
		// The library would not apply the throttle time to the next producer's connections.
		return wait.Sleep(ctx, time.Until(throttledUntil))
	}
	w.rejectedBatchBytes, w.extraTimeout = 0, 0
	return cause
}

// produceMessages returns each message's first error. After one failure it sends no more.
func (w *Writer) produceMessages(ctx context.Context, messages []*Message) []error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.throttle.reset()
	errs := make([]error, len(messages))
	var mu sync.Mutex
	var pending sync.WaitGroup
	for i, m := range messages {
		recordResult := func(_ *kgo.Record, err error) {
			defer pending.Done()
			mu.Lock()
			defer mu.Unlock()
			if err != nil && errs[i] == nil {
				errs[i] = err
				cancel()
			}
		}
		records, err := m.encodeRecords(w.batchBytes)
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			pending.Add(1)
			recordResult(nil, err)
			continue
		}
		for _, r := range records {
			pending.Add(1)
			w.producer.Produce(ctx, r, recordResult)
		}
	}
	_ = w.producer.Flush(ctx) // ends the linger; each record reports its own error
	pending.Wait()
	return errs
}
