// Package consumer has consumer group membership, and the fetcher that reads offset ranges.
package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/wait"
)

const (
	// maxLongPollsPerBroker is the number of caught-up readers that may wait in a fetch of their own.
	maxLongPollsPerBroker = 8
	// maxFetchesPerQueue bounds the other concurrent fetches of one fetchQueue.
	maxFetchesPerQueue = 16
)

// transport sends requests to one broker. No request waits for another.
type transport interface {
	// fetch takes a request for one topic. A response that exceeds maxResponseBytes is a TooLargeError.
	fetch(ctx context.Context, broker int32, req *kmsg.FetchRequest, maxResponseBytes int) (*kmsg.FetchResponse, error)
	listOffsets(ctx context.Context, broker int32, req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error)
	close()
}

// metadataClient is the part of kafka.Client that readers use.
type metadataClient interface {
	FetchTopicMetadata(ctx context.Context, name string) (kafka.Topic, error)
	FetchTopicConfig(ctx context.Context, name string) (map[string]string, error)
	FetchNewestRecords(ctx context.Context, topic kafka.Topic) ([]kafka.TimestampedOffset, error)
	WaitForTopicDeletion(ctx context.Context, topic kafka.Topic) error
	AnnotateError(err error) error
}

// Fetcher sends the fetch requests of all readers of a process. It is safe for concurrent use.
type Fetcher struct {
	metadata  metadataClient
	transport transport
	watcher   *offsetWatcher

	mu sync.Mutex
	// throttledUntil is, by broker, the time before which no fetch may be sent. The library tracks that
	// time per connection, but a quota applies to all connections of a client.
	throttledUntil map[int32]time.Time
	longPollCounts map[int32]int
	fetchSlots     map[fetchQueue]chan struct{}
}

// fetchQueue identifies the fetches that share a set of slots. A fetch acquires its slot before its
// lease, so an unresponsive broker holds a bounded number of leases. Each pool has its own slots, so
// fetches that wait for one pool cannot block those of another, on which its leases may depend.
type fetchQueue struct {
	broker int32
	pool   *memory.Pool
}

// NewFetcher returns a fetcher for the client's cluster.
func NewFetcher(client *kafka.Client) *Fetcher { return newFetcher(client, newConnectionPool(client)) }

func newFetcher(metadata metadataClient, transport transport) *Fetcher {
	return &Fetcher{
		metadata: metadata, transport: transport, watcher: newOffsetWatcher(metadata, transport),
		throttledUntil: map[int32]time.Time{}, longPollCounts: map[int32]int{}, fetchSlots: map[fetchQueue]chan struct{}{},
	}
}

// Close closes the connections.
func (f *Fetcher) Close() { f.transport.close() }

// tryAcquireLongPollSlot reports whether the caller may pass a long poll to executeFetch, which
// releases the slot.
func (f *Fetcher) tryAcquireLongPollSlot(broker int32) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.longPollCounts[broker] >= maxLongPollsPerBroker {
		return false
	}
	f.longPollCounts[broker]++
	return true
}

func (f *Fetcher) releaseLongPollSlot(broker int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.longPollCounts[broker]--
}

func (f *Fetcher) getFetchSlots(queue fetchQueue) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fetchSlots[queue] == nil {
		f.fetchSlots[queue] = make(chan struct{}, maxFetchesPerQueue)
	}
	return f.fetchSlots[queue]
}

// executeFetch returns a response with a lease of its size, or an error without a lease.
func (f *Fetcher) executeFetch(ctx context.Context, req fetchRequest) fetchResult {
	result := fetchResult{request: req, releaseLease: func() {}}
	if req.mode == modeLongPoll {
		defer f.releaseLongPollSlot(req.broker)
	} else {
		slots := f.getFetchSlots(fetchQueue{broker: req.broker, pool: req.pool})
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			result.err = ctx.Err()
			return result
		}
	}
	var lease *memory.Lease
	lease, result.err = f.acquireLease(ctx, req)
	if result.err != nil {
		return result
	}
	result.resp, result.err = f.transport.fetch(ctx, req.broker, req.message, req.limitBytes)
	if result.err != nil {
		lease.Release()
		return result
	}
	f.recordThrottle(req.broker, result.resp)
	// The reader may not take the result for a long time.
	lease.Shrink(countRecordBytes(result.resp))
	stop := context.AfterFunc(ctx, lease.Release)
	result.releaseLease = func() {
		stop()
		lease.Release()
	}
	return result
}

// acquireLease returns when the broker is not throttled. No lease is held during a throttle time.
func (f *Fetcher) acquireLease(ctx context.Context, req fetchRequest) (*memory.Lease, error) {
	for {
		lease, err := req.pool.Acquire(ctx, req.limitBytes)
		throttleTime := f.getRemainingThrottleTime(req.broker)
		if err != nil || throttleTime <= 0 {
			return lease, err
		}
		lease.Release()
		if err := wait.Sleep(ctx, throttleTime); err != nil {
			return nil, err
		}
	}
}

func (f *Fetcher) getRemainingThrottleTime(broker int32) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Until(f.throttledUntil[broker])
}

func (f *Fetcher) recordThrottle(broker int32, resp *kmsg.FetchResponse) {
	millis, clientMustWait := resp.Throttle()
	if millis <= 0 || !clientMustWait {
		return
	}
	until := time.Now().Add(time.Duration(millis) * time.Millisecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	if until.After(f.throttledUntil[broker]) {
		f.throttledUntil[broker] = until
	}
}

func countRecordBytes(resp *kmsg.FetchResponse) (size int) {
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			size += len(topic.Partitions[i].RecordBatches)
		}
	}
	return size
}
