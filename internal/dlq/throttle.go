package dlq

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// throttleMeter adds up the throttle times that brokers impose on a producer. It is safe for
// concurrent use.
type throttleMeter struct {
	mu    sync.Mutex
	total time.Duration
	until time.Time
}

// OnBrokerThrottle implements kgo.HookBrokerThrottle.
func (m *throttleMeter) OnBrokerThrottle(_ kgo.BrokerMetadata, interval time.Duration, _ bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total += interval
	until := time.Now().Add(interval)
	if until.After(m.until) {
		m.until = until
	}
}

// reset starts a new total with the throttle time that has yet to elapse.
func (m *throttleMeter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = max(time.Until(m.until), 0)
}

// getTotals returns the throttle time since reset, and when the last throttle ends.
func (m *throttleMeter) getTotals() (total time.Duration, until time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total, m.until
}
