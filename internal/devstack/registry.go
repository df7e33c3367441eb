package devstack

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Registry is a schema registry on loopback, in this process. It wraps franz-go's fake of the Confluent API.
type Registry struct {
	*srfake.Registry // embedded to expose the API that seeds and inspects schemas
	server           *httptest.Server

	mu              sync.Mutex
	overrideHandler http.Handler
	requests        []string
}

// StartRegistry starts an empty registry. It serves TLS if the config is not nil.
func StartRegistry(config *tls.Config, options ...srfake.Option) *Registry {
	r := &Registry{Registry: srfake.NewRegistry(options...)}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(r.serveRequest))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests fail handshakes on purpose.
	r.server.TLS = config
	if config != nil {
		r.server.StartTLS()
	} else {
		r.server.Start()
	}
	return r
}

func (r *Registry) serveRequest(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.URL.Path)
	handler := r.overrideHandler
	r.mu.Unlock()
	if handler == nil {
		handler = r.Handler()
	}
	handler.ServeHTTP(w, request)
}

// URL returns the address in the form of the --schema-registry flag.
func (r *Registry) URL() string { return r.server.URL }

// SetHandler routes every request to handler. A nil handler restores the registry.
func (r *Registry) SetHandler(handler http.Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.overrideHandler = handler
}

// FailRequests responds to every request with status and body, until the handler is replaced.
func (r *Registry) FailRequests(status int, body string) {
	r.SetHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
}

// RequestPaths returns the path of each request so far.
func (r *Registry) RequestPaths() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Close stops the server.
func (r *Registry) Close() { r.server.Close() }
