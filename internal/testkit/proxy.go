package testkit

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards loopback TCP connections to a server, and injects faults. Its methods are safe
// for concurrent use.
type Proxy struct {
	Addr string // the host and port to connect to
	URL  string // Env.URL through the proxy; set by Env.NewProxy

	t      testing.TB
	target string
	closed chan struct{}
	active sync.WaitGroup
	// clockCall, if set, replaces serverClockCall in the clients' queries.
	clockCall atomic.Pointer[[]byte]

	mu          sync.Mutex
	mode        proxyMode
	connections map[*proxyConnection]struct{}
	faults      []*Fault // armed and not yet triggered, oldest first
}

type proxyMode int

const (
	forwarding proxyMode = iota
	refusing
	blackholing
)

// NewProxy starts a proxy for the Env's ClickHouse. Pass its URL to --clickhouse.
func (e *Env) NewProxy() *Proxy {
	e.t.Helper()
	p := NewProxy(e.t, e.SQL.Addr())
	p.URL = e.SQL.WithAddress(p.Addr).URL()
	return p
}

// NewProxy forwards to target, a host and port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("proxy: %v", err)
	}
	p := &Proxy{
		Addr: listener.Addr().String(), t: t, target: target,
		closed: make(chan struct{}), connections: map[*proxyConnection]struct{}{},
	}
	p.active.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.active.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		close(p.closed)
		p.RefuseConnections()
		p.active.Wait()
	})
	return p
}

// RefuseConnections closes every connection, and closes new ones as they arrive.
func (p *Proxy) RefuseConnections() { p.setMode(refusing) }

// Blackhole makes every connection, existing or new, discard all bytes without responding.
func (p *Proxy) Blackhole() { p.setMode(blackholing) }

// Restore ends RefuseConnections or Blackhole. It closes blackholed connections, since they have lost bytes.
func (p *Proxy) Restore() { p.setMode(forwarding) }

func (p *Proxy) setMode(mode proxyMode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.connections {
		switch {
		case mode == blackholing:
			conn.isBlackholed.Store(true)
		case mode == refusing || conn.isBlackholed.Load():
			conn.close()
		}
	}
	p.mode = mode
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	conn := &proxyConnection{client: client, server: server}
	defer conn.close()
	if !p.register(conn) {
		return
	}
	defer p.unregister(conn)
	p.active.Go(conn.forwardResponses)
	p.forwardRequests(conn)
}

func (p *Proxy) register(conn *proxyConnection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode == refusing {
		return false
	}
	conn.isBlackholed.Store(p.mode == blackholing)
	p.connections[conn] = struct{}{}
	return true
}

func (p *Proxy) unregister(conn *proxyConnection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, conn)
}

// forwardRequests copies the client's stream to the server and injects the faults whose patterns match.
func (p *Proxy) forwardRequests(conn *proxyConnection) {
	buf := make([]byte, maxPatternBytes+readSize)
	overlap := 0 // bytes of earlier reads at the front of buf, for a pattern that spans reads
	for {
		n, err := conn.client.Read(buf[overlap:])
		if err != nil {
			return
		}
		window, received := buf[:overlap+n], buf[overlap:overlap+n]
		if call := p.clockCall.Load(); call != nil {
			copy(received, bytes.ReplaceAll(received, []byte(serverClockCall), *call))
		}
		if !conn.isBlackholed.Load() {
			if fault, end := p.takeMatchingFault(window, overlap); fault != nil {
				fault.onMatch(conn, end-overlap)
			}
			if !conn.forward(received) {
				return
			}
		}
		overlap = copy(buf, window[max(0, len(window)-maxPatternBytes):])
	}
}

// takeMatchingFault disarms and returns the oldest fault whose pattern ends after
// window[:scanned], and the index at which the pattern ends.
func (p *Proxy) takeMatchingFault(window []byte, scanned int) (*Fault, int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, fault := range p.faults {
		from := max(0, scanned-len(fault.pattern)+1)
		if index := bytes.Index(window[from:], fault.pattern); index >= 0 {
			p.faults = slices.Delete(p.faults, i, i+1)
			return fault, from + index + len(fault.pattern)
		}
	}
	return nil, 0
}
