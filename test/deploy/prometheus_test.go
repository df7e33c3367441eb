//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// prometheus is the endpoint of a Prometheus server.
type prometheus testkit.Endpoint

// startPrometheus scrapes a loader, and evaluates the rules in deploy/prometheus.
func startPrometheus(t *testing.T, target string) prometheus {
	t.Helper()
	rules, err := filepath.Abs(root + "/deploy/prometheus/alerts.yml")
	testkit.Must(t, err)
	dir, address := t.TempDir(), testkit.FreeAddress(t)
	config := writeFile(t, filepath.Join(dir, "prometheus.yml"), fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: app, static_configs: [{targets: [%q]}]}]`, rules, target))
	process, err := devstack.StartProcess(exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path",
		filepath.Join(dir, "data"), "--web.listen-address", address))
	testkit.Must(t, err)
	t.Cleanup(process.Kill)
	return prometheus(address)
}

// waitForData waits for a query to yield a number.
func (p prometheus) waitForData(t *testing.T, query string) {
	t.Helper()
	type sample struct{ Value [2]json.RawMessage }
	testkit.WaitUntil(t, "data from "+query, func() bool {
		var response struct {
			Error string
			Data  struct{ Result []sample }
		}
		body := testkit.Endpoint(p).FetchBody("/api/v1/query?query=" + url.QueryEscape(query))
		if json.Unmarshal([]byte(body), &response) == nil && response.Error != "" {
			t.Fatalf("%s: %s", query, response.Error)
		}
		return slices.ContainsFunc(response.Data.Result, func(s sample) bool { return string(s.Value[1]) != `"NaN"` })
	})
}

func TestEveryPrometheusPanelAndAlertHasData(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec("CREATE TABLE t (id UInt32, d UInt8 DEFAULT 1, z UInt8) ENGINE = MergeTree ORDER BY id")
	e.MustRunLoader("migrate", "--table", "t")
	topic, proxy, listen := e.CreateTopic(2, nil), e.NewProxy(), testkit.FreeAddress(t)
	server := startPrometheus(t, listen)
	e.StartLoader("run", "--topic", topic, "--table", "t", "--clickhouse", proxy.URL, "--listen", listen, "--flush-interval", "20ms")

	// Rates need a sample from before the records. These records create every series: a dead letter, absent
	// values, a recovery, and then an outage with lag.
	server.waitForData(t, "loader_route_up == 1")
	proxy.DropResponse("INSERT INTO")
	for range 2 {
		e.Produce(topic, 0, `{"id":1,"other":1}`, `{"id":-1}`)
		e.WaitUntilDrained("loader."+e.Database+".t", topic)
	}
	proxy.RefuseConnections()
	e.Produce(topic, 1, `{"id":2}`)

	grafanaDashboard := readDashboard(t, "loader.json")
	variables := strings.NewReplacer("$__rate_interval", "10m", "$job", "app", "$topic", topic, "$table", ".*")
	for _, query := range grafanaDashboard.listQueries(t) {
		server.waitForData(t, variables.Replace(query))
	}
	for _, v := range grafanaDashboard.Templating.List {
		if m := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(v.Query); m != nil {
			server.waitForData(t, m[1]+"{"+m[2]+`!=""}`)
		} else if v.Type == "query" {
			t.Errorf("the query of the variable %s is not tested", v.Name)
		}
	}
	// The rules' own tests cannot check that the loader exports the metrics that the rules use.
	for _, a := range readAlerts(t) {
		for _, name := range regexp.MustCompile(`\b(loader|process)_\w+`).FindAllString(a.Expr, -1) {
			server.waitForData(t, name)
		}
	}
	server.waitForData(t, `ALERTS{alertname="LoaderDeadLetters", alertstate="firing", column="id"}`)
	server.waitForData(t, `ALERTS{alertname="LoaderWaiting", alertstate="pending"}`)

	lint := exec.Command("promtool", "check", "metrics")
	page := testkit.Get(t, listen, "/metrics")
	lint.Stdin = strings.NewReader(page)
	runTool(t, lint)
	if !strings.Contains(page, "loader_lag_seconds{") {
		t.Errorf("promtool checked a page without the loader's metrics:\n%s", page)
	}
}
