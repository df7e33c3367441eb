package testkit

import (
	"sync"
	"time"
)

// maxPatternBytes is the maximum length of a Fault's pattern.
const maxPatternBytes = 1 << 10

// Fault triggers once, on the first connection whose client sends its pattern, such as
// "INSERT INTO". Several faults with the same pattern trigger in the order in which they were armed.
type Fault struct {
	proxy   *Proxy
	pattern []byte
	// onMatch runs before the read that completes the pattern is forwarded. The
	// pattern ends at index end of that read.
	onMatch   func(conn *proxyConnection, end int)
	triggered chan struct{}
	released  chan struct{}
	release   sync.Once
}

// Disconnect closes the connection before the server receives the pattern.
func (p *Proxy) Disconnect(pattern string) *Fault {
	return p.arm(pattern, func(f *Fault, conn *proxyConnection, _ int) {
		conn.close()
		close(f.triggered)
	})
}

// DisconnectAfter closes the connection once n bytes past the pattern have been forwarded.
func (p *Proxy) DisconnectAfter(pattern string, n int) *Fault {
	return p.arm(pattern, func(f *Fault, conn *proxyConnection, end int) {
		conn.limit, conn.onLimit = conn.sentBytes+int64(end+n), func() {
			conn.close()
			close(f.triggered)
		}
	})
}

// Delay withholds the pattern, and all subsequent bytes, from the server until Release.
func (p *Proxy) Delay(pattern string) *Fault {
	return p.arm(pattern, func(f *Fault, _ *proxyConnection, _ int) { f.blockUntilReleased() })
}

// DelayData forwards the statement that contains the pattern, and withholds its data blocks until
// Release. If the client sends all blocks and then dies, Release causes a zombie insert.
func (p *Proxy) DelayData(pattern string) *Fault {
	return p.arm(pattern, func(f *Fault, conn *proxyConnection, _ int) {
		conn.onData(f.blockUntilReleased)
	})
}

// DropResponse lets the insert that contains the pattern complete, and closes the
// connection instead of forwarding the server's final response.
func (p *Proxy) DropResponse(pattern string) *Fault {
	return p.arm(pattern, func(f *Fault, conn *proxyConnection, _ int) {
		conn.onData(func() {
			conn.afterEndOfStream(func() {
				conn.close()
				close(f.triggered)
			})
		})
	})
}

// RunCallback runs callback, on the proxy's goroutine, before the server receives the pattern.
func (p *Proxy) RunCallback(pattern string, callback func()) *Fault {
	return p.arm(pattern, func(f *Fault, _ *proxyConnection, _ int) {
		callback()
		close(f.triggered)
	})
}

func (p *Proxy) arm(pattern string, onMatch func(f *Fault, conn *proxyConnection, end int)) *Fault {
	if pattern == "" || len(pattern) > maxPatternBytes {
		p.t.Errorf("proxy: a pattern must have 1 to %d bytes, not %d", maxPatternBytes, len(pattern))
	}
	f := &Fault{proxy: p, pattern: []byte(pattern), triggered: make(chan struct{}), released: make(chan struct{})}
	f.onMatch = func(conn *proxyConnection, end int) { onMatch(f, conn, end) }
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return f
}

func (f *Fault) blockUntilReleased() {
	close(f.triggered)
	select {
	case <-f.released:
	case <-f.proxy.closed:
	}
}

// Release forwards the bytes that Delay or DelayData withheld.
func (f *Fault) Release() { f.release.Do(func() { close(f.released) }) }

// Triggered returns a channel that is closed once the fault has been injected.
func (f *Fault) Triggered() <-chan struct{} { return f.triggered }

// HasTriggered reports whether the fault has been injected.
func (f *Fault) HasTriggered() bool {
	select {
	case <-f.triggered:
		return true
	default:
		return false
	}
}

// Wait fails the test unless the fault triggers within Timeout.
func (f *Fault) Wait() {
	f.proxy.t.Helper()
	select {
	case <-f.triggered:
	case <-time.After(Timeout):
		f.proxy.t.Fatalf("proxy: waited %s for the fault on %q", Timeout, f.pattern)
	}
}
