package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/secret"
)

const dialTimeout = 10 * time.Second

// dial connects to host, and adds a hint about the configuration to any error.
func dial(ctx context.Context, a Address, host string) (transport, error) {
	conn, err := a.connect(ctx, host)
	if err != nil {
		return nil, a.annotateDialError(err, host)
	}
	return conn, nil
}

func (a Address) annotateDialError(err error, host string) error {
	if handshakeErr := a.credentials.TLS.ClassifyHandshakeError(err); handshakeErr != nil {
		err = handshakeErr
	}
	_, isAccessError := errors.AsType[secret.AccessError](err)
	hint := "check --clickhouse, which takes the native port, not the HTTP one"
	switch code := ErrorCode(err); {
	case isAuthenticationCode(code):
		message := fmt.Sprintf("authentication failed for user %q at %s; check the user in --clickhouse, and its password", a.User, host)
		return &ServerError{Code: code, Message: message}
	case code == proto.ErrUnknownDatabase:
		message := fmt.Sprintf("database %q does not exist; check --clickhouse, or run `loader migrate`", a.Database)
		return &ServerError{Code: code, Message: message}
	case code != 0:
		return translateError(err)
	case isAccessError:
		return fmt.Errorf("%w at %s: %w", ErrConnection, host, err)
	case errors.Is(err, secret.ErrNoHandshake):
		hint = "check that the port in --clickhouse is the native one for TLS (9440), not a plaintext one"
	case !a.secure:
		hint += ", and ?secure=true if that port has TLS"
	}
	return fmt.Errorf("%w at %s (%w); %s", ErrConnection, host, err, hint)
}

// connect reads the password and the certificates on every call, so that rotation takes effect.
func (a Address) connect(ctx context.Context, host string) (*ch.Client, error) {
	password, err := a.credentials.Password.Read()
	if err != nil {
		return nil, err
	}
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var socket net.Conn
	if a.secure {
		socket, err = a.credentials.TLS.Dial(dialCtx, host)
	} else {
		socket, err = new(net.Dialer).DialContext(dialCtx, "tcp", host)
	}
	if err != nil {
		return nil, err
	}
	conn, err := ch.Connect(ctx, socket, ch.Options{
		Address: host, Database: a.Database, User: a.User, Password: password, ClientName: "loader",
		HandshakeTimeout: dialTimeout, ReadTimeout: ch.NoTimeout,
		Compression: a.selectCompression(host), Settings: buildConnectionSettings(),
	})
	if err != nil {
		_ = socket.Close() // ch-go leaves the socket open.
	}
	return conn, err
}

func (a Address) selectCompression(host string) ch.Compression {
	name, _, _ := net.SplitHostPort(host)
	switch {
	case a.compression == "zstd":
		return ch.CompressionZSTD
	case a.compression == "none":
		return ch.CompressionDisabled
	case a.compression == "" && isLoopback(name):
		// On loopback, compression costs both ends more than the copy that it saves.
		return ch.CompressionDisabled
	}
	return ch.CompressionLZ4
}
