package load

import (
	"net/http"
	"testing"

	"loader/internal/testkit"
)

func TestEndpoints(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, d UInt8 DEFAULT 1, z UInt8")
	records := []string{`{"id":0,"other":1}`, `[{"id":1},{"id":2}]`, `{"id":-1}`}
	r.produce(records...)
	proxy, listen := r.NewProxy(), testkit.NewEndpoint(t)
	describe := proxy.Delay("system.tables")
	p := r.startRun("--clickhouse", proxy.URL, "--listen", string(listen))
	describe.Wait()
	assertStatusCode := func(path string, expected int) {
		t.Helper()
		testkit.AssertEqual(t, path, listen.FetchStatusCode(path), expected)
	}
	assertStatusCode("/healthz", http.StatusOK)
	assertStatusCode("/readyz", http.StatusOK)
	assertStatusCode("/debug/pprof/", http.StatusNotFound)
	describe.Release()
	r.waitForCommits(p)

	labels := r.formatLabels()
	for _, series := range []string{
		"loader_records_total{" + labels + "3\n", "loader_rows_total{" + labels + "3\n", "loader_record_bytes_total{" + labels + "46\n",
		"loader_batch_rows_sum{" + labels + "3\n", "loader_insert_duration_seconds_count{" + labels,
		"loader_unknown_fields_total{" + labels + "1\n",
		`loader_dead_letters_total{column="id",stage="decode",` + labels + "1\n", `loader_defaulted_values_total{column="d",` + labels + "3\n",
		`loader_zeroed_values_total{column="z",` + labels + "3\n", `loader_lag_records{partition="0",` + labels + "0\n",
		"loader_route_up{" + labels + "1\n",
	} {
		listen.WaitForText(t, "/metrics", series)
	}
	listen.WaitForText(t, "/status",
		`[{"topic":"`+r.Topic+`","table":"`+r.Database+`.t","state":"running","partitions":[0],"lag_records":0,"lag_seconds":0,"last_insert":"20`)

	proxy.RefuseConnections()
	r.produce(buildIDRecords(3, 5)...)
	for _, series := range []string{
		`loader_waiting{reason="clickhouse_unreachable",` + labels + "1\n", `loader_errors_total{reason="clickhouse_unreachable",`,
		`loader_lag_records{partition="0",` + labels + "2\n",
	} {
		listen.WaitForText(t, "/metrics", series)
	}
	assertStatusCode("/healthz", http.StatusOK)
	assertStatusCode("/readyz", http.StatusOK)
	proxy.Restore()
	r.waitForCommits(p)
	r.assertRows("id", "0", "1", "2", "3", "4")
}
