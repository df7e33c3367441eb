// Package testkit gives integration tests and benchmarks real servers and the
// real loader binary.
//
// Servers start on first use, unless LOADER_TEST_CLICKHOUSE and
// LOADER_TEST_BROKERS name running servers. A missing server fails a test and
// never skips it. Methods call Fatal, so they must run on the test's goroutine.
package testkit

import (
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
)

// Timeout bounds every wait. It is long because only a failing test reaches it.
const Timeout = 90 * time.Second

// Env is one test's database and topics. Tests with separate Envs can run in parallel.
type Env struct {
	URL      string          // the --clickhouse value for Database
	Database string          // also the prefix of the test's topics
	Brokers  []string        // host:port
	SQL      devstack.Client // for queries that may fail, and for variants of URL
	Environ  []string        // additional NAME=value pairs for subsequently started loaders

	Server    *devstack.ClickHouse // set by WithDedicatedClickHouse
	Kafka     *devstack.Kafka      // set by WithDedicatedKafka
	FakeKafka *kfake.Cluster       // set by WithFakeKafka

	t            testing.TB
	binary       func() (string, error)
	client       *kgo.Client
	kafkaOptions []kgo.Opt
	topicCount   atomic.Int64
}

// Option configures an Env, usually to replace a shared server with a dedicated one.
type Option func(*Env)

// WithDedicatedClickHouse starts a dedicated server, to kill, restart or configure.
func WithDedicatedClickHouse(options devstack.ClickHouseOptions) Option {
	return func(e *Env) {
		server, err := shared.startClickHouse(e.t.Context(), options)
		e.requireNoError(err, "dedicated ClickHouse")
		e.t.Cleanup(func() {
			if e.t.Failed() {
				e.t.Logf("ClickHouse's output:\n%s", server.ReadLogTail())
			}
			server.Close()
		})
		e.Server = server
	}
}

// WithDedicatedKafka starts a dedicated broker of the kind under test, which persists its data
// across Kill and Restart.
func WithDedicatedKafka() Option {
	return WithDedicatedKafkaOptions(devstack.KafkaOptions{Kind: KafkaKind(), Durable: true})
}

// WithDedicatedKafkaOptions starts a dedicated broker with the given options.
func WithDedicatedKafkaOptions(options devstack.KafkaOptions) Option {
	return func(e *Env) {
		broker, err := shared.startKafka(e.t.Context(), options)
		e.requireNoError(err, "dedicated Kafka")
		e.t.Cleanup(broker.Close)
		e.Kafka, e.Brokers = broker, []string{broker.Addr()}
	}
}

// WithFakeKafka starts a dedicated kfake in this process, for fault injection.
func WithFakeKafka(options ...kfake.Opt) Option {
	return func(e *Env) {
		cluster, err := kfake.NewCluster(append(devstack.FakeKafkaOptions(), options...)...)
		e.requireNoError(err, "dedicated kfake")
		e.t.Cleanup(cluster.Close)
		e.FakeKafka, e.Brokers = cluster, cluster.ListenAddrs()
	}
}

// WithKafkaClientOptions configures the test's own Kafka clients, such as for a broker that requires TLS or SASL.
func WithKafkaClientOptions(options ...kgo.Opt) Option {
	return func(e *Env) { e.kafkaOptions = options }
}

// WithoutRaceDetector runs a loader with the memory use of a release build, even if the tests use -race.
func WithoutRaceDetector() Option { return func(e *Env) { e.binary = shared.plainLoader } }

// New creates an empty database. The database and all topics of the Env are removed when the test ends.
func New(t testing.TB, options ...Option) *Env {
	t.Helper()
	if shared == nil {
		t.Fatal("testkit: the package needs func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }")
	}
	e := &Env{t: t, binary: shared.loader, Database: "test_" + strings.ToLower(rand.Text()[:10])}
	for _, option := range options {
		option(e)
	}
	e.connectClickHouse()
	e.connectKafka()
	return e
}

func (e *Env) connectClickHouse() {
	e.t.Helper()
	if e.Server != nil {
		e.SQL = e.Server.Client()
	} else {
		var err error
		e.SQL, err = shared.clickHouse()
		e.requireNoError(err, "shared ClickHouse")
	}
	e.Exec("CREATE DATABASE " + e.Database)
	e.SQL = e.SQL.WithDatabase(e.Database)
	e.URL = e.SQL.URL()
	if e.Server == nil {
		e.t.Cleanup(func() { e.Exec("DROP DATABASE IF EXISTS " + e.Database + " SYNC") })
	}
}

// Exec runs one statement in the test's database.
func (e *Env) Exec(sql string) {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	e.requireNoError(e.SQL.Exec(ctx, sql), sql)
}

// QueryRows returns a query's result as the server's text for each value, with NULL as \N.
func (e *Env) QueryRows(sql string) [][]string {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	rows, err := e.SQL.QueryRows(ctx, sql)
	e.requireNoError(err, sql)
	return rows
}

// QueryLines returns each row of a query's result with its values joined by " | ".
func (e *Env) QueryLines(sql string) (lines []string) {
	e.t.Helper()
	for _, row := range e.QueryRows(sql) {
		lines = append(lines, strings.Join(row, " | "))
	}
	return lines
}

// QueryInt returns the result of a query that yields one integer.
func (e *Env) QueryInt(sql string) int {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	n, err := e.SQL.QueryInt(ctx, sql)
	e.requireNoError(err, sql)
	return int(n)
}

func (e *Env) requireNoError(err error, description string) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%s: %v", description, err)
	}
}

// newTimeoutContext does not derive from the test's context, which ends before cleanups run.
func newTimeoutContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Timeout)
}
