package testkit

import (
	"net"
	"sync/atomic"
	"time"
)

const (
	readSize = 64 << 10
	// endOfStream is the packet that ends ClickHouse's response to a query.
	endOfStream = 5
)

// proxyConnection is a client connection and its upstream connection to the server.
type proxyConnection struct {
	client, server net.Conn
	isBlackholed   atomic.Bool            // both directions are discarded
	responseCount  atomic.Int64           // reads from the server, counted before they are forwarded
	onQueryEnd     atomic.Pointer[func()] // if set, responses are discarded until the query ends

	// Only the goroutine that forwards requests uses the remaining fields.
	sentBytes              int64  // bytes forwarded to the server
	limit                  int64  // the value of sentBytes at which onLimit runs
	onLimit                func() // may be nil
	statementResponseCount int64  // the value of responseCount when the statement was sent
	beforeData             func() // may be nil
}

func (conn *proxyConnection) close() {
	_ = conn.client.Close()
	_ = conn.server.Close()
}

// onData runs action before the first bytes that the client sends after the server's next response.
// In an insert, that response is the table's header block, and those bytes are the data blocks.
func (conn *proxyConnection) onData(action func()) {
	conn.statementResponseCount = conn.responseCount.Load()
	conn.beforeData = action
}

// afterEndOfStream discards the server's responses, and runs action when the query has ended.
func (conn *proxyConnection) afterEndOfStream(action func()) { conn.onQueryEnd.Store(&action) }

// forward sends part of the client's stream to the server, and reports whether the connection is still open.
func (conn *proxyConnection) forward(b []byte) bool {
	if conn.beforeData != nil && conn.responseCount.Load() > conn.statementResponseCount {
		action := conn.beforeData
		conn.beforeData = nil
		action()
	}
	if action, remaining := conn.onLimit, conn.limit-conn.sentBytes; action != nil && remaining <= int64(len(b)) {
		conn.onLimit = nil
		isOpen := conn.forward(b[:remaining])
		action()
		return isOpen && conn.forward(b[remaining:])
	}
	conn.sentBytes += int64(len(b))
	_, err := conn.server.Write(b)
	return err == nil
}

func (conn *proxyConnection) forwardResponses() {
	buf := make([]byte, readSize)
	for {
		n, err := conn.server.Read(buf)
		if action := conn.onQueryEnd.Load(); action != nil {
			conn.discardResponse(buf, n)
			(*action)()
			return
		}
		if conn.isBlackholed.Load() && err == nil {
			continue
		}
		if err != nil {
			if !conn.isBlackholed.Load() {
				_ = conn.client.Close()
			}
			return
		}
		conn.responseCount.Add(1)
		// A write error is ignored: the connection must stay open after the client has exited, so that
		// the server can still receive the delayed bytes.
		_, _ = conn.client.Write(buf[:n])
	}
}

// discardResponse reads on from buf[:n] until the server has finished a query. The proxy does not
// parse packets, so it treats an idle period as the end: a short one after a byte that may be
// endOfStream, and a long one otherwise, as after an exception.
func (conn *proxyConnection) discardResponse(buf []byte, n int) {
	for n > 0 {
		idleTimeout := 5 * time.Second
		if buf[n-1] == endOfStream {
			idleTimeout = 50 * time.Millisecond
		}
		_ = conn.server.SetReadDeadline(time.Now().Add(idleTimeout))
		n, _ = conn.server.Read(buf)
	}
}
