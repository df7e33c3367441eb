package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const dialTimeout = 5 * time.Second

// Dial connects to a broker with the cluster's TLS settings.
func (c *Client) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if c.cluster.TLS != nil {
		conn, err = c.cluster.TLS.Dial(ctx, address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
	}
	if err == nil && c.cluster.SASL != nil {
		conn = &saslConn{Conn: conn}
	}
	return conn, err
}

// HasRequestKey reports whether data, the argument of a Write on a broker connection, is a request of
// the given kind. The library writes whole requests, each of which starts with its size and its key.
func HasRequestKey(data []byte, key kmsg.Key) bool {
	return len(data) >= 6 && kmsg.Key(binary.BigEndian.Uint16(data[4:])) == key
}

// saslConn reports an authentication failure if the broker closes the connection in response to credentials.
type saslConn struct {
	net.Conn
	isAuthenticating atomic.Bool
}

func (c *saslConn) Write(request []byte) (int, error) {
	c.isAuthenticating.Store(HasRequestKey(request, kmsg.SASLAuthenticate))
	return c.Conn.Write(request)
}

func (c *saslConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if isConnectionClosed(err) && c.isAuthenticating.Load() {
		err = kerr.SaslAuthenticationFailed
	}
	return n, err
}

func isConnectionClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}
