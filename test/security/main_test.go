// Package security tests the loader binary against servers that require TLS, authentication and privileges.
package security

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// secretMarker is in every secret and private value, and must be in none of the loader's output.
const secretMarker = "s3cret"

// route is a topic of one partition and a migrated table t.
type route struct {
	*testkit.Route
	t             *testing.T
	producedCount int
}

func newRoute(t *testing.T, options ...testkit.Option) *route {
	t.Helper()
	e := testkit.New(t, options...)
	e.Exec("CREATE TABLE t (id UInt32) ENGINE = MergeTree ORDER BY id")
	e.MustRunLoader("migrate", "--table", "t")
	return newRouteForTable(t, e, "t")
}

func newRouteForTable(t *testing.T, e *testkit.Env, table string) *route {
	t.Helper()
	r := &route{Route: e.NewRoute(e.CreateTopic(1, nil), table), t: t}
	// The group is explicit because several tests load the database "app" through one broker. A member
	// that one of them kills would block the default group until its session timeout.
	e.Environ = append(e.Environ, "LOADER_TOPIC="+r.Topic, "LOADER_TABLE="+table, "LOADER_GROUP="+r.Group,
		"LOADER_FLUSH_INTERVAL=20ms", "LOADER_LOG_LEVEL=debug")
	return r
}

// produceRecordPair produces a valid and a poison record, so that the dead-letter producer must authenticate too.
func (r *route) produceRecordPair() {
	r.t.Helper()
	r.producedCount++
	r.Produce(r.Topic, 0, fmt.Sprintf(`{"id":%d}`, r.producedCount), `{"id":"`+secretMarker+`"}`)
}

func (r *route) assertLoaded() {
	r.t.Helper()
	r.WaitForDrain()
	if rows, deadLetters := r.QueryInt("SELECT count() FROM t"), len(r.ConsumeDeadLetters()); rows != r.producedCount ||
		deadLetters < r.producedCount {
		r.t.Errorf("%d rows and %d dead letters, expected %d of each", rows, deadLetters, r.producedCount)
	}
}

// liveLoader is a running loader with its HTTP endpoint.
type liveLoader struct {
	*testkit.Process
	t      *testing.T
	listen testkit.Endpoint
}

func (r *route) startRun(flags ...string) liveLoader {
	r.t.Helper()
	listen := testkit.NewEndpoint(r.t)
	return liveLoader{r.StartLoader(append([]string{"run", "--listen", string(listen)}, flags...)...), r.t, listen}
}

// waitForReason waits until /status contains all of parts in one response.
func (s liveLoader) waitForReason(parts ...string) {
	s.t.Helper()
	testkit.WaitUntil(s.t, fmt.Sprintf("/status to show %q", parts), func() bool {
		status := s.listen.FetchBody("/status")
		assertNoSecret(s.t, status)
		return testkit.ContainsAll(status, parts...) || !s.IsRunning()
	})
	if !s.IsRunning() {
		s.t.Fatal("the loader has exited")
	}
}

// stopAndCheck stops the loader, and checks its exit code and that no output contains a secret.
func (s liveLoader) stopAndCheck() {
	s.t.Helper()
	pages := s.listen.FetchBody("/status") + s.listen.FetchBody("/metrics")
	result := s.Stop()
	assertNoSecret(s.t, pages+result.Stdout+result.Stderr)
	if result.ExitCode != 0 || !strings.Contains(pages, "loader_rows_total") {
		s.t.Errorf("exit code %d after serving:\n%s", result.ExitCode, pages)
	}
}

func assertNoSecret(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, secretMarker) {
		t.Fatalf("the output contains a secret or a record's value:\n%s", text)
	}
}

// assertFailure checks the exit code, and that standard error is one line that contains parts and no secret.
func assertFailure(t *testing.T, result testkit.Result, code int, parts ...string) {
	t.Helper()
	assertNoSecret(t, result.Stdout+result.Stderr)
	t.Log(result.Stderr)
	if result.ExitCode != code || strings.Count(result.Stderr, "\n") != 1 || !testkit.ContainsAll(result.Stderr, parts...) {
		t.Errorf("exit code %d, expected %d and one line with %q", result.ExitCode, code, parts)
	}
}

// toLocalhost replaces a loopback address's host with a name that no test certificate lists.
func toLocalhost(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return "localhost:" + port
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	return testkit.WriteTempFile(t, "file", text)
}

// replaceFile replaces a file atomically, as Kubernetes does.
func replaceFile(t *testing.T, path, text string) {
	t.Helper()
	testkit.Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	testkit.Must(t, os.Rename(path+".new", path))
}

// readDocsSection returns the section of docs/security.md under a heading.
func readDocsSection(t *testing.T, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/security.md")
	testkit.Must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}
