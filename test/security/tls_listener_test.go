package security

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

// tlsListener is a TLS listener whose configuration can be replaced.
type tlsListener struct {
	net.Listener

	mu     sync.Mutex
	config *tls.Config
	open   []net.Conn
}

// testServerName is the SNI name of the test's own Kafka clients, which need no client certificate.
const testServerName = "test"

func newTLSListener(t *testing.T, config *tls.Config) *tlsListener {
	t.Helper()
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	listener := &tlsListener{config: config}
	listener.Listener = tls.NewListener(plain, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		listener.mu.Lock()
		defer listener.mu.Unlock()
		if hello.ServerName == testServerName {
			return &tls.Config{Certificates: listener.config.Certificates}, nil
		}
		listener.open = append(listener.open, hello.Conn)
		return listener.config, nil
	}})
	t.Cleanup(func() {
		_ = listener.Close()
		listener.reconfigure(nil)
	})
	return listener
}

// reconfigure replaces the configuration unless config is nil, and closes the loader's connections.
func (listener *tlsListener) reconfigure(config *tls.Config) {
	listener.mu.Lock()
	defer listener.mu.Unlock()
	if config != nil {
		listener.config = config
	}
	for _, conn := range listener.open {
		_ = conn.Close()
	}
	listener.open = nil
}

// forwardTo terminates TLS for the plaintext server at target, and returns the listener's address.
func (listener *tlsListener) forwardTo(target string) string {
	copyStream := func(to, from net.Conn) {
		defer to.Close()
		defer from.Close()
		_, _ = io.Copy(to, from) // ends when either side closes
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go copyStream(client, server)
			go copyStream(server, client)
		}
	}()
	return listener.Addr().String()
}

// buildKafkaOptions returns the options for a dedicated kfake that accepts connections on the listener.
func (listener *tlsListener) buildKafkaOptions(clientOptions []kgo.Opt, options ...kfake.Opt) []testkit.Option {
	return []testkit.Option{
		testkit.WithFakeKafka(append(options, kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }))...),
		testkit.WithKafkaClientOptions(append(clientOptions,
			kgo.DialTLSConfig(&tls.Config{ServerName: testServerName, InsecureSkipVerify: true}))...),
	}
}
