// Package faults injects one fault at a time into a loader that runs against real servers. Most tests
// end with the oracle's check.
package faults

import (
	"flag"
	"os"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for sessions and deadlines to expire. The command line overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(testkit.Main(m))
}

// Substrings of the loader's queries, which trigger the proxy's faults.
const (
	insertPattern        = "INSERT INTO"
	probePattern         = "serverUUID()"
	countPattern         = "SELECT count()"
	recoveryQueryPattern = "min(_offset)"
)

const (
	partitionCount = 3
	// recordCount is large enough to put every kind of record in every partition.
	recordCount = 100
)

func newRoute(t *testing.T, options ...testkit.Option) *oracle.Route {
	t.Helper()
	t.Parallel()
	return oracle.New(t, testkit.New(t, options...), partitionCount)
}

func withDedicatedClickHouse() testkit.Option {
	return testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{})
}

// startAndWaitForCommit starts a loader, and returns once it has loaded and committed some records.
func startAndWaitForCommit(r *oracle.Route, flags ...string) *testkit.Process {
	r.ProduceMixed(recordCount)
	p := r.StartRun(flags...)
	r.WaitForDrain()
	return p
}

// assertRecovered checks that the route loads new records, and that the table and views are exact.
func assertRecovered(r *oracle.Route) {
	r.ProduceMixed(recordCount)
	r.Check()
}

func runForEachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) { test(t, "--group-protocol="+protocol) })
	}
}

// countQueries counts the queries in the test's database that contain text.
func countQueries(r *oracle.Route, text string) int {
	r.Exec("SYSTEM FLUSH LOGS")
	return r.QueryInt("SELECT count() FROM system.query_log WHERE current_database = currentDatabase() AND type IN ('QueryStart', " +
		"'ExceptionBeforeStart') AND position(query, 'query_log') = 0 AND position(query, '" + text + "') > 0")
}
