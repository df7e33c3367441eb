//go:build deploy

package deploy

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/testkit"
	"loader/internal/workload"
)

// expandQuery substitutes variables as Grafana does, and macros as its ClickHouse data source does.
func (d dashboard) expandQuery(query string, since time.Time, values map[string]string) string {
	pairs := []string{
		"$__fromTime_ms", fmt.Sprintf("fromUnixTimestamp64Milli(%d)", since.UnixMilli()),
		"$__toTime_ms", fmt.Sprintf("fromUnixTimestamp64Milli(%d)", time.Now().UnixMilli()),
	}
	for _, v := range d.Templating.List {
		value, given := values[v.Name]
		if !given {
			value = v.Query
		}
		pairs = append(pairs, "${"+v.Name+":percentencode}", strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
	}
	query = regexp.MustCompile(`\$__timeInterval\((\w+)\)`).ReplaceAllString(query, "toStartOfInterval(toDateTime($1), INTERVAL 3600 second)")
	return strings.NewReplacer(pairs...).Replace(query)
}

func TestEverySagaPanelHasData(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.MustRunLoader("migrate")
	topic := e.CreateTopic(1, nil)
	source := workload.NewRecentSource(1)
	since := source.StartTime.Add(100 * time.Second) // about half of the sagas are before the range
	_, err := workload.Saga().Produce(t.Context(), e.Brokers, topic, source, 8192)
	testkit.Must(t, err)
	e.MustRunLoader("backfill", "--topic", topic, "--table", "saga_events")
	grafanaDashboard := readDashboard(t, "sagas.json")
	queries := grafanaDashboard.listQueries(t)

	tenant := e.QueryRows("SELECT tenant_id FROM saga_events GROUP BY ALL ORDER BY count() DESC LIMIT 1")[0][0]
	filters := map[string]string{"tenants": tenant + ", 0", "types": `order, it's\`, "stuck_after": "1", "failed_on": "charge_card.failed"}
	for _, query := range queries {
		if strings.Contains(query, "saga_events") {
			t.Errorf("a panel reads the table, and not a view:\n%s", query)
		}
		rows := e.QueryRows(grafanaDashboard.expandQuery(query, since, map[string]string{"stuck_after": "1"}))
		if len(rows) == 0 || !slices.ContainsFunc(rows[0], func(v string) bool { return v != "0" && v != `\N` }) {
			t.Errorf("no data from:\n%s", query)
		}
		e.QueryRows(grafanaDashboard.expandQuery(query, since, filters))
	}

	buildArgs := func(report string, flags ...string) []string {
		return append([]string{"saga", report, "--since", since.Format(time.RFC3339)}, flags...)
	}
	// The lists have the sagas that the commands print, in their order.
	for _, list := range []string{"stuck", "failed"} {
		command := e.RunLoaderJSON[struct {
			Sagas []struct {
				ID string `json:"saga_id"`
			}
		}](buildArgs(list, "--limit", "100")...)
		var got, expected []string
		for _, saga := range command.Sagas {
			expected = append(expected, saga.ID)
		}
		query := queries[slices.IndexFunc(queries, func(q string) bool { return strings.Contains(q, "FROM saga_"+list) })]
		for _, row := range e.QueryRows(grafanaDashboard.expandQuery(query, since, nil)) {
			got = append(got, row[1])
		}
		if len(expected) == 0 || !slices.Equal(got, expected) {
			t.Errorf("the panel of %s sagas has\n%v\nand the command\n%v", list, got, expected)
		}
	}

	// The first panel agrees with the command, with and without the variables.
	for _, c := range []struct {
		values map[string]string
		flags  []string
	}{{}, {filters, []string{"--tenant", tenant, "--saga-type", "order", "--stuck-after", "1s", "--failed-on", "charge_card.failed"}}} {
		s := e.RunLoaderJSON[struct{ Completed, Compensated, Failed, Stuck, Running int }](buildArgs("stats", c.flags...)...)
		got := strings.Join(e.QueryRows(grafanaDashboard.expandQuery(queries[0], since, c.values))[0], " ")
		expected := fmt.Sprint(s.Completed, s.Compensated, s.Failed, s.Stuck, s.Running)
		if got != expected || s.Completed == 0 {
			t.Errorf("with %v the panel shows %s, and the command %s", c.flags, got, expected)
		}
	}
}
