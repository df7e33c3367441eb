package clickhouse

import (
	"slices"
	"sync"
	"time"
)

// minTrackedBufferBytes is the size up to which a send buffer counts as empty. Connections with
// small buffers are then interchangeable, so that the most recent is reused and the others expire.
const minTrackedBufferBytes = 256 << 10

type poolLimits struct {
	idleTimeout time.Duration
	// maxLifetime lets changes of DNS records, load balancers and credentials take effect.
	maxLifetime    time.Duration
	maxIdlePerHost int
	// maxBufferBytes bounds the sum of bufferBytes over the idle connections.
	maxBufferBytes int
}

func newDefaultPoolLimits() poolLimits {
	return poolLimits{idleTimeout: 30 * time.Second, maxLifetime: time.Hour, maxIdlePerHost: 32, maxBufferBytes: 64 << 20}
}

type endpoint struct{ host, database string }

type pooledConn struct {
	transport transport
	endpoint
	openedAt time.Time
	// bufferBytes is the size of the largest block sent. ch-go retains buffers of that size until the connection closes.
	bufferBytes int
	expiresAt   time.Time
}

// pool holds idle connections. It runs no goroutine, and has no active timer while it is empty.
type pool struct {
	limits poolLimits

	mu   sync.Mutex
	idle []*pooledConn // least recently used first
	// expiryTimer fires at the earliest expiresAt.
	expiryTimer *time.Timer
}

// take removes and returns the idle connection with the smallest buffer that holds blockBytes, or
// else the one with the largest buffer, or nil. Large buffers thus stay on few connections.
func (p *pool) take(key endpoint, blockBytes int) *pooledConn {
	if blockBytes <= minTrackedBufferBytes {
		blockBytes = 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *pooledConn
	for _, conn := range slices.Backward(p.idle) {
		if conn.endpoint == key && (best == nil || isBetterFit(conn.bufferBytes, best.bufferBytes, blockBytes)) {
			best = conn
		}
	}
	p.idle = slices.DeleteFunc(p.idle, func(conn *pooledConn) bool { return conn == best })
	p.scheduleExpiry()
	return best
}

func isBetterFit(candidateBytes, bestBytes, blockBytes int) bool {
	if bestBytes < blockBytes {
		return candidateBytes > bestBytes
	}
	return blockBytes <= candidateBytes && candidateBytes < bestBytes
}

// put returns a connection that has just sent sentBytes. It closes the connection, or the least
// recently used ones, as the limits require.
func (p *pool) put(conn *pooledConn, sentBytes int) {
	now := time.Now()
	isLargeSend := sentBytes > minTrackedBufferBytes
	if isLargeSend {
		conn.bufferBytes = max(conn.bufferBytes, sentBytes)
	}
	// Small queries do not keep a large buffer alive.
	if isLargeSend || conn.bufferBytes == 0 {
		conn.expiresAt = now.Add(min(p.limits.idleTimeout, p.limits.maxLifetime-now.Sub(conn.openedAt)))
	}
	if conn.bufferBytes > p.limits.maxBufferBytes || !now.Before(conn.expiresAt) {
		_ = conn.transport.Close()
		return
	}
	hostCount, bufferBytes := 0, 0
	p.evict(conn, func(other *pooledConn) bool {
		if other.host == conn.host {
			hostCount++
		}
		isExcess := other.host == conn.host && hostCount > p.limits.maxIdlePerHost
		if isExcess || bufferBytes+other.bufferBytes > p.limits.maxBufferBytes {
			return true
		}
		bufferBytes += other.bufferBytes
		return false
	})
}

func (p *pool) closeAll() { p.evict(nil, func(*pooledConn) bool { return true }) }

func (p *pool) closeHost(host string) {
	p.evict(nil, func(conn *pooledConn) bool { return conn.host == host })
}

func (p *pool) closeExpired() {
	now := time.Now()
	p.evict(nil, func(conn *pooledConn) bool { return !now.Before(conn.expiresAt) })
}

// evict adds a connection, unless it is nil, and closes those for which shouldClose is true. It calls
// shouldClose for the most recently used connection first.
func (p *pool) evict(added *pooledConn, shouldClose func(*pooledConn) bool) {
	var evicted []*pooledConn
	p.mu.Lock()
	if added != nil {
		p.idle = append(p.idle, added)
	}
	for i := len(p.idle) - 1; i >= 0; i-- {
		if shouldClose(p.idle[i]) {
			evicted = append(evicted, p.idle[i])
			p.idle = slices.Delete(p.idle, i, i+1)
		}
	}
	p.scheduleExpiry()
	p.mu.Unlock()
	// Closing a TLS connection writes to the network, so it must not hold the lock.
	for _, conn := range evicted {
		_ = conn.transport.Close()
	}
}

// scheduleExpiry requires p.mu.
func (p *pool) scheduleExpiry() {
	if len(p.idle) == 0 {
		if p.expiryTimer != nil {
			p.expiryTimer.Stop()
		}
		return
	}
	earliest := slices.MinFunc(p.idle, func(a, b *pooledConn) int { return a.expiresAt.Compare(b.expiresAt) })
	if p.expiryTimer == nil {
		p.expiryTimer = time.AfterFunc(time.Until(earliest.expiresAt), p.closeExpired)
		return
	}
	p.expiryTimer.Reset(time.Until(earliest.expiresAt))
}
