package consumer

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"loader/internal/kafka"
)

const (
	mebibyte = 1 << 20
	// maxReadableBytes is the largest response that the Kafka library can read.
	maxReadableBytes = 1 << 30
	// lastFetchVersionByName is the last version of Fetch that identifies a topic by its name.
	lastFetchVersionByName = 12
	// connectionIdleTimeout is how long an unused connection stays open.
	connectionIdleTimeout = 15 * time.Second
)

// TooLargeError reports a response that was not read because of its size. A broker responds with at
// least one whole batch, whatever size was requested.
type TooLargeError struct{ Size int }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a Kafka batch takes %d MiB", e.Size/mebibyte)
}

// connectionPool implements transport. Each request has a connection to itself, because a broker serves
// one request at a time on a connection, and a response that is too large closes it. The callers bound
// the number of concurrent requests, and so the number of connections.
type connectionPool struct {
	client *kafka.Client

	mu sync.Mutex
	// idle is a stack for each key, so that surplus connections time out. It is nil once closed.
	idle map[connectionKey][]*connection
}

// connectionKey is what the library fixes for each of its connections.
type connectionKey struct {
	address     string
	requestKey  int16
	byTopicName bool
}

// connection is a library client whose only seed broker is the one to which it sends requests. It
// therefore needs no metadata, and has one socket.
type connection struct {
	client           *kgo.Client
	maxResponseBytes atomic.Int64
	idleTimer        *time.Timer
}

func newConnectionPool(client *kafka.Client) *connectionPool {
	return &connectionPool{client: client, idle: map[connectionKey][]*connection{}}
}

func (p *connectionPool) fetch(
	ctx context.Context, broker int32, req *kmsg.FetchRequest, maxResponseBytes int,
) (*kmsg.FetchResponse, error) {
	// Some brokers offer Fetch versions that need a topic id, and assign none.
	byTopicName := req.Topics[0].TopicID == [16]byte{}
	resp, err := p.sendRequest(ctx, broker, req, byTopicName, maxResponseBytes)
	if err != nil {
		return nil, err
	}
	return resp.(*kmsg.FetchResponse), nil
}

func (p *connectionPool) listOffsets(ctx context.Context, broker int32, req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error) {
	resp, err := p.sendRequest(ctx, broker, req, false, maxReadableBytes)
	if err != nil {
		return nil, err
	}
	return resp.(*kmsg.ListOffsetsResponse), nil
}

func (p *connectionPool) sendRequest(
	ctx context.Context, broker int32, req kmsg.Request, byTopicName bool, maxBytes int,
) (kmsg.Response, error) {
	address, err := p.client.LookUpBrokerAddress(broker)
	if err != nil {
		return nil, err
	}
	key := connectionKey{address: address, requestKey: req.Key(), byTopicName: byTopicName}
	conn, err := p.acquireConnection(key)
	if err != nil {
		return nil, err
	}
	conn.maxResponseBytes.Store(int64(maxBytes))
	resp, err := conn.client.SeedBrokers()[0].Request(ctx, req)
	// After an error, the library may still be closing the socket, which would fail the next request.
	if err != nil || !p.releaseConnection(key, conn) {
		conn.client.Close()
	}
	return resp, err
}

func (p *connectionPool) acquireConnection(key connectionKey) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		return nil, kgo.ErrClientClosed
	}
	stack := p.idle[key]
	if len(stack) == 0 {
		return p.newConnection(key)
	}
	top := len(stack) - 1
	conn := stack[top]
	p.idle[key] = slices.Delete(stack, top, top+1)
	conn.idleTimer.Stop()
	return conn, nil
}

// releaseConnection reports false if the pool is closed.
func (p *connectionPool) releaseConnection(key connectionKey, conn *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		return false
	}
	p.idle[key] = append(p.idle[key], conn)
	conn.idleTimer = time.AfterFunc(connectionIdleTimeout, func() {
		if p.removeIdleConnection(key, conn) {
			conn.client.Close()
		}
	})
	return true
}

func (p *connectionPool) removeIdleConnection(key connectionKey, conn *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	index := slices.Index(p.idle[key], conn)
	if index < 0 {
		return false
	}
	p.idle[key] = slices.Delete(p.idle[key], index, index+1)
	return true
}

func (p *connectionPool) newConnection(key connectionKey) (*connection, error) {
	conn := &connection{}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := p.client.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &sizeLimitedConn{Conn: socket, maxResponseBytes: &conn.maxResponseBytes}, nil
	}
	options := p.client.Options(kgo.SeedBrokers(key.address), kgo.Dialer(dial), kgo.BrokerMaxReadBytes(maxReadableBytes))
	if key.byTopicName {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastFetchVersionByName)
		options = append(options, kgo.MaxVersions(versions))
	}
	var err error
	conn.client, err = kgo.NewClient(options...)
	return conn, err
}

// close closes the idle connections. The others are closed when their requests end.
func (p *connectionPool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, stack := range idle {
		for _, conn := range stack {
			conn.idleTimer.Stop()
			conn.client.Close()
		}
	}
}

// sizeLimitedConn fails with a TooLargeError before the library allocates a fetch response that exceeds
// maxResponseBytes. The library's own limit is fixed for a client's lifetime.
type sizeLimitedConn struct {
	net.Conn
	maxResponseBytes *atomic.Int64
	// expectsFetchResponse is set from the write of a fetch request until the first read of its response.
	expectsFetchResponse atomic.Bool
}

func (c *sizeLimitedConn) Write(request []byte) (int, error) {
	c.expectsFetchResponse.Store(kafka.HasRequestKey(request, kmsg.Fetch))
	return c.Conn.Write(request)
}

func (c *sizeLimitedConn) Read(buffer []byte) (int, error) {
	const sizeFieldBytes = 4
	if !c.expectsFetchResponse.Swap(false) {
		return c.Conn.Read(buffer)
	}
	n, err := io.ReadAtLeast(c.Conn, buffer, sizeFieldBytes)
	if err != nil {
		return n, err
	}
	size := int64(int32(binary.BigEndian.Uint32(buffer)))
	if size > c.maxResponseBytes.Load() {
		return 0, &TooLargeError{Size: int(size)}
	}
	return n, nil
}
