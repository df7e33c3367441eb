// Package oracle provides the route that the fault tests load, and the invariant check that they share:
// every record is in the table exactly once or in the dead-letter topic, and every view matches the table
// except in logged offset ranges. It shares no Kafka or JSON decoding code with the loader.
package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"loader/internal/testkit"
)

// Route is a topic that is loaded into the table "events", which feeds the view "totals".
type Route struct {
	*testkit.Route
	// IsRejected, if set, reports which rows the server rejects.
	IsRejected func(Row) bool

	// isExpiring and isRejectedByView are set by AddTTL and AddRejectingView.
	isExpiring, isRejectedByView func(Row) bool
	rowViews                     []rowView

	t              testing.TB
	partitionCount int
	generator      Generator
	targets        []string
	loaders        []*testkit.Process
	produced       map[position]producedRecord
}

// New creates the topic, the table and the view. The table is partitioned by day, and has the
// additional elements given, such as constraints.
func New(t testing.TB, e *testkit.Env, partitionCount int, elements ...string) *Route {
	t.Helper()
	r := newRoute(t, e, partitionCount)
	e.Exec("CREATE TABLE events (" + strings.Join(append([]string{eventColumns}, elements...), ", ") + ") ENGINE = MergeTree" + eventKeys)
	e.MustRunLoader("migrate", "--table", "events")
	r.AddView("totals", BuildTotalsQuery("1"))
	return r
}

const (
	eventColumns = "id UInt64, day UInt32, note String"
	eventKeys    = " PARTITION BY day ORDER BY id"
	totalColumns = "batch UInt64, day UInt32, rows UInt64, ids UInt64"
	totalKeys    = " PARTITION BY day % 2 ORDER BY (batch, day)"
)

func newRoute(t testing.TB, e *testkit.Env, partitionCount int) *Route {
	return &Route{
		Route:          e.NewRoute(e.CreateTopic(partitionCount, nil), "events"),
		t:              t,
		partitionCount: partitionCount,
		produced:       map[position]producedRecord{},
	}
}

// Cluster describes how to create tables on a cluster in the configuration of the Env's server.
type Cluster struct {
	Name, ShardingKey string
	// EnginePrefix is prepended to each engine name, such as "Replicated".
	EnginePrefix string
	// ExecOnAllServers runs a statement in the Env's database on every server of the cluster.
	ExecOnAllServers func(sql string)
}

// NewSharded is New with Distributed tables in front of "events_local" and "totals_local".
func NewSharded(t testing.TB, e *testkit.Env, partitionCount int, c Cluster) *Route {
	t.Helper()
	r := newRoute(t, e, partitionCount)
	createDistributedTable := func(name, columns, key string) {
		e.Exec(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = Distributed('%s', '%s', '%[1]s_local', %[5]s)", name,
			columns, c.Name, e.Database, key))
	}
	c.ExecOnAllServers("CREATE TABLE events_local (" + eventColumns + ") ENGINE = " + c.EnginePrefix + "MergeTree" + eventKeys)
	c.ExecOnAllServers("CREATE TABLE totals_local (" + totalColumns + ") ENGINE = " + c.EnginePrefix + "SummingMergeTree" + totalKeys)
	createDistributedTable("events", eventColumns, c.ShardingKey)
	createDistributedTable("totals", totalColumns, "day")
	// The view reads a column that the first migration adds, and the second migration prepares the view's target.
	e.MustRunLoader("migrate", "--table", "events")
	c.ExecOnAllServers("CREATE MATERIALIZED VIEW totals_mv TO totals_local AS " +
		strings.Replace(BuildTotalsQuery("1"), "events", e.Database+".events_local", 1))
	e.MustRunLoader("migrate", "--table", "events")
	r.targets = []string{"totals"}
	return r
}

// BuildTotalsQuery returns a view query that counts and sums, for each batch, the rows that satisfy condition.
func BuildTotalsQuery(condition string) string {
	return "SELECT _batch AS batch, day, count() AS rows, sum(id) AS ids FROM events WHERE " + condition + " GROUP BY batch, day"
}

// AddView creates a table and the view NAME_mv, which populates the table from a query with the columns of BuildTotalsQuery.
func (r *Route) AddView(name, query string) {
	r.t.Helper()
	r.Exec("CREATE TABLE " + name + " (" + totalColumns + ") ENGINE = SummingMergeTree" + totalKeys +
		" SETTINGS non_replicated_deduplication_window = 10000")
	r.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s_mv TO %[1]s AS %s", name, query))
	r.targets = append(r.targets, name)
}

// CreateViewFault returns a view condition that is true, but throws after setBroken(true). The
// condition throws only when evaluated for a row, and therefore after the table has been written.
func (r *Route) CreateViewFault(column string) (condition string, setBroken func(bool)) {
	r.t.Helper()
	r.Exec("CREATE TABLE breaks (change Int8) ENGINE = Log")
	condition = fmt.Sprintf("throwIf(%s * 0 < (SELECT sum(change) FROM %s.breaks), 'the view is broken') = 0", column, r.Database)
	return condition, func(broken bool) {
		r.t.Helper()
		r.Exec(fmt.Sprintf("INSERT INTO breaks SELECT if(%t, 1, -1)", broken))
	}
}

// StartRun starts a loader with short intervals, which the flags override.
func (r *Route) StartRun(flags ...string) *testkit.Process {
	r.t.Helper()
	p := r.StartLoader(append(r.BuildArgs("run", "--flush-interval", "100ms", "--session-timeout", "3s"), flags...)...)
	r.loaders = append(r.loaders, p)
	return p
}

// Log returns the logs of all the loaders that StartRun has started.
func (r *Route) Log() string {
	var all strings.Builder
	for _, p := range r.loaders {
		all.WriteString(p.Log())
	}
	return all.String()
}

// ProduceMixed produces n records of every kind, distributed over the partitions.
func (r *Route) ProduceMixed(n int) {
	r.t.Helper()
	r.ProduceRecords(r.generator.NextRecords(r.Topic, r.partitionCount, n)...)
}

// Generator returns the generator that ProduceMixed uses.
func (r *Route) Generator() *Generator { return &r.generator }

// WaitForDrain waits until the group has committed the whole topic, and fails the test if every loader exits first.
func (r *Route) WaitForDrain() {
	r.t.Helper()
	r.Route.WaitForDrain(r.loaders...)
}

// WaitForTransactions waits until the topic has no open transaction. A broker writes the markers
// after it has responded to the producer.
func (r *Route) WaitForTransactions() {
	r.t.Helper()
	testkit.WaitUntil(r.t, "the last transaction to end", func() bool {
		stable, err1 := r.Admin().ListCommittedOffsets(r.t.Context(), r.Topic)
		end, err2 := r.Admin().ListEndOffsets(r.t.Context(), r.Topic)
		return cmp.Or(err1, err2, stable.Error(), end.Error()) == nil && maps.Equal(stable.KOffsets()[r.Topic], end.KOffsets()[r.Topic])
	})
}
