// Package clickhouse is the ClickHouse client: addresses, the connection pool, failover, queries and errors.
package clickhouse

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
)

const (
	// MetadataTimeout bounds a query that reads no user data.
	MetadataTimeout = 15 * time.Second
	// ScanTimeout bounds a query that reads a table, which may be slow if the query cannot use an index.
	ScanTimeout = 30 * time.Minute
)

// Client runs queries on one of its hosts, and uses that host until it fails. A Client is immutable
// and safe for concurrent use. Derived clients share its pool and its record of host failures.
type Client struct {
	Address
	pool  *pool
	hosts *hostTracker
	dial  func(ctx context.Context, a Address, host string) (transport, error)
	// preQuery, if set, runs before each query on the same connection, and therefore on the same
	// server even behind a load balancer.
	preQuery string
}

// Option configures the pool of a new client.
type Option func(*poolLimits)

// WithMaxIdleBufferBytes limits the total size of the send buffers that idle connections retain. A
// connection that has sent a larger block is closed after its query. The default is 64 MiB.
func WithMaxIdleBufferBytes(byteCount int) Option {
	return func(limits *poolLimits) { limits.maxBufferBytes = byteCount }
}

// NewClient returns a client. It does not connect until it is used.
func NewClient(a Address, options ...Option) *Client {
	limits := newDefaultPoolLimits()
	for _, option := range options {
		option(&limits)
	}
	return &Client{Address: a, pool: &pool{limits: limits}, hosts: newHostTracker(), dial: dial}
}

// Close closes the idle connections of the client and of all derived clients. The clients remain usable.
func (c *Client) Close() { c.pool.closeAll() }

// WithHosts derives a client of other hosts.
func (c *Client) WithHosts(hosts ...string) *Client {
	derived := *c
	derived.Hosts = hosts
	return &derived
}

// WithDatabase derives a client with another default database.
func (c *Client) WithDatabase(database string) *Client {
	derived := *c
	derived.Database = database
	return &derived
}

// WithPreQuery derives a client that runs sql before each query, on the same connection.
func (c *Client) WithPreQuery(sql string) *Client {
	derived := *c
	derived.preQuery = sql
	return &derived
}

// PinHost derives a client of the one host that currently accepts connections. Queries that depend
// on each other's results must not fail over in between.
func (c *Client) PinHost(ctx context.Context) (*Client, error) {
	if len(c.Hosts) == 1 {
		return c, nil
	}
	l, err := c.acquire(ctx, QueryOptions{isMetadata: true})
	if err != nil {
		return nil, err
	}
	defer l.releaseSlot()
	c.pool.put(l.conn, 0)
	return c.WithHosts(l.conn.host), nil
}

// Demote makes host the last choice of this client and of every client that shares its pool.
func (c *Client) Demote(host string) { c.hosts.demote(host) }

// QueryOptions control how Client.Do runs a query.
type QueryOptions struct {
	// Timeout defaults to ScanTimeout.
	Timeout time.Duration
	// Idempotent allows one retry if a pooled connection broke while it was idle.
	Idempotent bool
	// BlockBytes is the size of the query's input or external data.
	BlockBytes int
	isMetadata bool
}

// QueryMetadata runs an idempotent query that reads no user data, within MetadataTimeout. The number
// of concurrent metadata queries is limited for each host, so OnResult must not run another query.
func (c *Client) QueryMetadata(ctx context.Context, query ch.Query) error {
	return c.Do(ctx, query, QueryOptions{Timeout: MetadataTimeout, Idempotent: true, isMetadata: true})
}

// Probe runs a metadata query on a new connection to host. It neither uses the pool nor demotes the host.
func (c *Client) Probe(ctx context.Context, host string, query ch.Query) error {
	releaseSlot, err := c.hosts.acquireSlot(ctx, host)
	if err != nil {
		return err
	}
	defer releaseSlot()
	conn, err := c.dial(ctx, c.Address, host)
	if err != nil {
		return err
	}
	defer conn.Close()
	return execute(ctx, conn, MetadataTimeout, query)
}

// Exec runs a statement that returns no rows.
func (c *Client) Exec(ctx context.Context, sql string) error {
	// Without this setting, ON CLUSTER returns a row for each host.
	return c.Do(ctx, ch.Query{Body: sql, Settings: NewSettings("distributed_ddl_output_mode", "none")}, QueryOptions{})
}

// Do runs a query on a pooled connection.
func (c *Client) Do(ctx context.Context, query ch.Query, options QueryOptions) error {
	if options.Timeout == 0 {
		options.Timeout = ScanTimeout
	}
	shouldRetry, err := c.attempt(ctx, query, options)
	if shouldRetry {
		options.Idempotent = false
		_, err = c.attempt(ctx, query, options)
	}
	return err
}

func (c *Client) attempt(ctx context.Context, query ch.Query, options QueryOptions) (shouldRetry bool, err error) {
	l, err := c.acquire(ctx, options)
	if err != nil {
		return false, err
	}
	defer l.releaseSlot()
	if c.preQuery != "" {
		err = execute(ctx, l.conn.transport, options.Timeout, ch.Query{Body: c.preQuery})
	}
	if err == nil {
		err = execute(ctx, l.conn.transport, options.Timeout, query)
	}
	if isReusableAfter(query, err) && !l.conn.transport.IsClosed() {
		c.pool.put(l.conn, options.BlockBytes+len(query.Body))
		return false, err
	}
	_ = l.conn.transport.Close()
	switch code := ErrorCode(err); {
	case err != nil && code == 0 && !errors.Is(ctx.Err(), context.Canceled):
		c.pool.closeHost(l.conn.host) // The host's other connections are probably broken too.
		if l.isReused && options.Idempotent && ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
			return true, err
		}
		c.hosts.demote(l.conn.host)
	case code == proto.ErrTableIsReadOnly || code == proto.ErrKeeperException || code == proto.ErrNotEnoughSpace:
		c.hosts.demote(l.conn.host) // Another replica may be healthy.
	}
	return false, err
}

// lease is the exclusive use of a connection, and for a metadata query of a slot on its host.
type lease struct {
	conn        *pooledConn
	isReused    bool
	releaseSlot func()
}

// acquire tries each host once, in order of health.
func (c *Client) acquire(ctx context.Context, options QueryOptions) (l lease, err error) {
	for untried := c.Hosts; len(untried) > 0; {
		host := c.hosts.selectHealthiest(untried)
		l, err = c.acquireOnHost(ctx, host, untried, options)
		if errors.Is(err, errHostDemoted) {
			continue
		}
		if err == nil || ctx.Err() != nil {
			break
		}
		untried = slices.DeleteFunc(slices.Clone(untried), func(other string) bool { return other == host })
	}
	return l, err
}

// errHostDemoted reports that a host failed while a query was waiting for one of its slots.
var errHostDemoted = errors.New("host demoted")

func (c *Client) acquireOnHost(ctx context.Context, host string, candidates []string, options QueryOptions) (l lease, err error) {
	l.releaseSlot = func() {}
	if options.isMetadata {
		l.releaseSlot, err = c.hosts.acquireSlot(ctx, host)
		if err != nil {
			return lease{}, err
		}
		// Otherwise each queued query would wait for its own timeout on the failed host.
		if c.hosts.selectHealthiest(candidates) != host {
			l.releaseSlot()
			return lease{}, errHostDemoted
		}
	}
	key := endpoint{host: host, database: c.Database}
	l.conn = c.pool.take(key, options.BlockBytes)
	if l.conn != nil {
		l.isReused = true
		return l, nil
	}
	conn, err := c.dial(ctx, c.Address, host)
	if err != nil {
		if ctx.Err() == nil {
			c.hosts.demote(host)
		}
		l.releaseSlot()
		return lease{}, err
	}
	l.conn = &pooledConn{transport: conn, endpoint: key, openedAt: time.Now()}
	return l, nil
}
