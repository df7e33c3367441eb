package testkit

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"loader/internal/devstack"
)

// FreeAddress returns an unused loopback host and port, such as for --listen.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := devstack.FindFreePort()
	Must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// Get returns the response body for path, and fails the test if the server at address is not listening.
func Get(t testing.TB, address, path string) string {
	t.Helper()
	body, _, err := Endpoint(address).get(path)
	Must(t, err)
	return body
}

// Endpoint is the host and port of an HTTP server that may not be listening yet.
type Endpoint string

// NewEndpoint returns an unused loopback endpoint.
func NewEndpoint(t testing.TB) Endpoint {
	t.Helper()
	return Endpoint(FreeAddress(t))
}

// FetchBody returns the response body for path, or "" if the request fails.
func (e Endpoint) FetchBody(path string) string {
	body, _, _ := e.get(path)
	return body
}

// FetchStatusCode returns the response status for path, or 0 if there is no response.
func (e Endpoint) FetchStatusCode(path string) int {
	_, statusCode, _ := e.get(path)
	return statusCode
}

// WaitForText waits until the response body for path contains text.
func (e Endpoint) WaitForText(t testing.TB, path, text string) {
	t.Helper()
	WaitUntil(t, path+" to contain "+text, func() bool { return strings.Contains(e.FetchBody(path), text) })
}

func (e Endpoint) get(path string) (body string, statusCode int, err error) {
	client := http.Client{Timeout: Timeout}
	response, err := client.Get("http://" + string(e) + path)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), response.StatusCode, err
}
