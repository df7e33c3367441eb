package clickhouse

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
)

const (
	mebibyte      = 1 << 20
	queryDuration = 10 * time.Millisecond
	// A dial of unresponsiveHost fails after dialTimeout.
	healthyHost, unresponsiveHost = "127.0.0.1:1", "127.0.0.1:2"
)

// fakeServer replaces the network. Each query takes queryDuration.
type fakeServer struct {
	mu    sync.Mutex
	conns []*fakeConn
}

type fakeConn struct {
	isClosed   atomic.Bool
	queryCount atomic.Int32
	// err, if set, is the result of every query.
	err error
}

func (c *fakeConn) Do(context.Context, ch.Query) error {
	c.queryCount.Add(1)
	time.Sleep(queryDuration)
	return c.err
}

func (c *fakeConn) Close() error {
	c.isClosed.Store(true)
	return nil
}

func (c *fakeConn) IsClosed() bool { return c.isClosed.Load() }

func (s *fakeServer) dial(_ context.Context, _ Address, host string) (transport, error) {
	if host == unresponsiveHost {
		time.Sleep(dialTimeout)
		return nil, ErrConnection
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, &fakeConn{})
	return s.conns[len(s.conns)-1], nil
}

func (s *fakeServer) assertConnCounts(t *testing.T, expectedDialed, expectedOpen int) {
	t.Helper()
	open := len(slices.DeleteFunc(slices.Clone(s.conns), (*fakeConn).IsClosed))
	if len(s.conns) != expectedDialed || open != expectedOpen {
		t.Fatalf("%d connections dialed and %d open, expected %d and %d", len(s.conns), open, expectedDialed, expectedOpen)
	}
}

func runWithFakeServer(t *testing.T, test func(*testing.T, *Client, *fakeServer)) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{}
		client := NewClient(Address{Hosts: []string{healthyHost}})
		client.dial = server.dial
		defer client.Close()
		test(t, client, server)
	})
}

// sendConcurrently runs one query for each block size, and waits for all of them.
func sendConcurrently(t *testing.T, client *Client, blockSizes ...int) {
	var group sync.WaitGroup
	for _, size := range blockSizes {
		group.Go(func() {
			if err := client.Do(t.Context(), ch.Query{}, QueryOptions{BlockBytes: size}); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait() // The connections are dialed in the order of blockSizes.
	}
	group.Wait()
}

// queryMetadataConcurrently returns the number of queries that fail.
func queryMetadataConcurrently(ctx context.Context, client *Client, queryCount int) int {
	var group sync.WaitGroup
	var failureCount atomic.Int32
	for range queryCount {
		group.Go(func() {
			if errors.Is(client.QueryMetadata(ctx, ch.Query{}), ErrConnection) {
				failureCount.Add(1)
			}
		})
	}
	group.Wait()
	return int(failureCount.Load())
}

func TestUnusedConnectionsExpire(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, 0, 0, 0)
		for range 4 {
			synctest.Sleep(client.pool.limits.idleTimeout / 2)
			sendConcurrently(t, client, 0)
		}
		server.assertConnCounts(t, 3, 1)
		synctest.Sleep(client.pool.limits.idleTimeout)
		server.assertConnCounts(t, 3, 0)
		if client.pool.expiryTimer.Stop() {
			t.Error("the timer of an empty pool is active")
		}
	})
}

func TestConnectionIsReplacedAfterMaxLifetime(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		for startedAt := time.Now(); time.Since(startedAt) < client.pool.limits.maxLifetime+time.Minute; {
			sendConcurrently(t, client, 0)
			synctest.Sleep(10 * time.Second)
		}
		server.assertConnCounts(t, 2, 1)
	})
}

func TestIdleConnectionCountIsLimited(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, make([]int, 100)...)
		server.assertConnCounts(t, 100, client.pool.limits.maxIdlePerHost)
	})
}

func TestIdleBufferBytesAreLimited(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, slices.Repeat([]int{20 * mebibyte}, 5)...)
		server.assertConnCounts(t, 5, 3)
		sendConcurrently(t, client, 100*mebibyte)
		server.assertConnCounts(t, 5, 2)
	})
}

func TestLargeBuffersAreReusedOnlyForLargeBlocks(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, 20*mebibyte, 0, 20*mebibyte)
		for range 10 {
			sendConcurrently(t, client, 0)
			sendConcurrently(t, client, 19*mebibyte, 21*mebibyte)
		}
		server.assertConnCounts(t, 3, 3)
		for i, conn := range server.conns {
			if count := conn.queryCount.Load(); count != 11 {
				t.Errorf("connection %d ran %d queries, expected 11", i, count)
			}
		}
	})
}

func TestSmallQueriesDoNotKeepLargeBufferAlive(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, 20*mebibyte)
		for range 4 {
			synctest.Sleep(client.pool.limits.idleTimeout / 3)
			sendConcurrently(t, client, 0)
		}
		server.assertConnCounts(t, 2, 1)
	})
}

func TestMetadataQueriesShareFewConnections(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		if failureCount := queryMetadataConcurrently(t.Context(), client, 200); failureCount != 0 {
			t.Errorf("%d queries failed", failureCount)
		}
		server.assertConnCounts(t, maxConcurrentMetadataQueries, maxConcurrentMetadataQueries)
	})
}

func TestUnresponsiveHostDoesNotDelayAnotherHost(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, _ *fakeServer) {
		startedAt := time.Now()
		failureCounts := make(chan int)
		go func() {
			failureCounts <- queryMetadataConcurrently(t.Context(), client.WithHosts(unresponsiveHost), 200)
		}()
		synctest.Wait()
		if err := client.QueryMetadata(t.Context(), ch.Query{}); err != nil || time.Since(startedAt) != queryDuration {
			t.Errorf("the query of the healthy host returned %v after %s", err, time.Since(startedAt))
		}
		if failureCount := <-failureCounts; failureCount != 200 || time.Since(startedAt) > MetadataTimeout+dialTimeout {
			t.Errorf("%d queries of the unresponsive host failed within %s", failureCount, time.Since(startedAt))
		}
	})
}

func TestQueuedQueriesFailOverAfterOneTimeout(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, _ *fakeServer) {
		startedAt := time.Now()
		failureCount := queryMetadataConcurrently(t.Context(), client.WithHosts(unresponsiveHost, healthyHost), 200)
		if failureCount != 0 || time.Since(startedAt) > dialTimeout+time.Second {
			t.Errorf("%d queries failed, and all ended after %s", failureCount, time.Since(startedAt))
		}
	})
}

func TestOnlyIdempotentQueryIsRetriedOnBrokenConnection(t *testing.T) {
	for _, isIdempotent := range []bool{true, false} {
		runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
			sendConcurrently(t, client, 0, 0)
			for _, conn := range server.conns {
				conn.err = io.EOF
			}
			if err := client.Do(t.Context(), ch.Query{}, QueryOptions{Idempotent: isIdempotent}); (err == nil) != isIdempotent {
				t.Errorf("with Idempotent = %t, the query returned %v", isIdempotent, err)
			}
			sendConcurrently(t, client, 0)
			server.assertConnCounts(t, 3, 1)
		})
	}
}

func TestValueErrorClosesConnectionOnlyAfterInsert(t *testing.T) {
	runWithFakeServer(t, func(t *testing.T, client *Client, server *fakeServer) {
		sendConcurrently(t, client, 0)
		server.conns[0].err = &ch.Exception{Code: proto.ErrCannotParseText}
		for i, query := range []ch.Query{{}, {Input: proto.Input{}}} {
			if err := client.Do(t.Context(), query, QueryOptions{}); !IsValueError(err) {
				t.Fatalf("query %d returned %v", i, err)
			}
			server.assertConnCounts(t, 1, 1-i)
		}
	})
}
