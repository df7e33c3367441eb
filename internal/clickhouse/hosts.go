package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// maxConcurrentMetadataQueries is the number of slots for each host. It bounds the connections that
// many routes open when they start together.
const maxConcurrentMetadataQueries = 8

// hostTracker has the time of each host's last failure and each host's metadata query slots. Slots
// are per host, so an unresponsive host cannot delay queries to another.
type hostTracker struct {
	mu       sync.Mutex
	failedAt map[string]time.Time
	slots    map[string]chan struct{}
}

func newHostTracker() *hostTracker {
	return &hostTracker{failedAt: map[string]time.Time{}, slots: map[string]chan struct{}{}}
}

func (t *hostTracker) demote(host string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failedAt[host] = time.Now()
}

// selectHealthiest returns the first host that has never failed, or else the host with the oldest failure.
func (t *hostTracker) selectHealthiest(hosts []string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.MinFunc(hosts, func(a, b string) int { return t.failedAt[a].Compare(t.failedAt[b]) })
}

// acquireSlot waits for a metadata query slot of host for at most MetadataTimeout, so that an outage
// is reported promptly to every queued caller.
func (t *hostTracker) acquireSlot(ctx context.Context, host string) (release func(), err error) {
	t.mu.Lock()
	slots := t.slots[host]
	if slots == nil {
		slots = make(chan struct{}, maxConcurrentMetadataQueries)
		t.slots[host] = slots
	}
	t.mu.Unlock()
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%w at %s: %w", ErrConnection, host, ctx.Err())
	case <-time.After(MetadataTimeout):
		return nil, fmt.Errorf("%w at %s: a query waited %s for earlier queries to finish", ErrConnection, host, MetadataTimeout)
	}
}
