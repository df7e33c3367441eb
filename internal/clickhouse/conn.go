package clickhouse

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/ch-go"
)

// transport is the part of ch.Client that this package uses.
type transport interface {
	Do(ctx context.Context, query ch.Query) error
	Close() error
	IsClosed() bool
}

// Session is a connection outside the pool, for statements that share server-side state such as
// temporary tables. It is not safe for concurrent use.
type Session struct{ conn transport }

// OpenSession connects to the client's first host. The caller must close the session.
func (c *Client) OpenSession(ctx context.Context) (*Session, error) {
	conn, err := c.dial(ctx, c.Address, c.Hosts[0])
	if err != nil {
		return nil, err
	}
	return &Session{conn: conn}, nil
}

// Exec runs a query within ScanTimeout. A server error leaves the session open.
func (s *Session) Exec(ctx context.Context, query ch.Query) error {
	return execute(ctx, s.conn, ScanTimeout, query)
}

// Close closes the connection, on which the server drops the session's temporary tables.
func (s *Session) Close() { _ = s.conn.Close() }

func execute(ctx context.Context, conn transport, timeout time.Duration, query ch.Query) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// ch-go does not interrupt a blocked read or write when its context ends.
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := conn.Do(ctx, query)
	wasInterrupted := !stopWatching()
	if wasInterrupted && !ch.IsException(err) {
		return fmt.Errorf("%w: %w", ErrNoResponse, ctx.Err())
	}
	if err != nil {
		return translateError(err)
	}
	return nil
}

// isReusableAfter reports whether the protocol state of a connection is known after a query. The
// server reads all of a query without Input before it runs that query.
func isReusableAfter(query ch.Query, err error) bool {
	return err == nil || query.Input == nil && IsValueError(err)
}
