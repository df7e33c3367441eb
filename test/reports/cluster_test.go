package reports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// The servers have no Keeper, so they run neither ON CLUSTER nor Replicated tables. They parse each
// statement unchanged, and then run it with only those two clauses removed, over two real shards.
func TestClusterSchemaOverTwoShards(t *testing.T) {
	t.Parallel()
	var shards []*testkit.Env
	var config string
	for range 2 {
		e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}))
		host, port, _ := net.SplitHostPort(e.Server.Addr())
		shards, config = append(shards, e), config+fmt.Sprintf("<shard><replica><host>%s</host><port>%s</port></replica></shard>", host, port)
	}
	s := newFixture(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{TimeZone: "Asia/Kathmandu",
		Config: "<remote_servers><pair>" + config + "</pair></remote_servers>"}))

	const on = " ON CLUSTER 'pair'"
	replicated, tables := regexp.MustCompile(`Replicated(\w+)\('/clickhouse/tables/\{shard\}/\{database\}/\{table\}', '\{replica\}'\)`), 0
	for _, sql := range splitStatements(s.MustRunLoader("migrate", "--cluster", "pair", "--print").Stdout) {
		s.QueryRows("SELECT length(formatQuery(unhex('" + fmt.Sprintf("%x", sql) + "')))")
		if strings.Contains(sql, "INSERT INTO") == strings.Contains(sql, on) {
			t.Errorf("all but the insert must be%s:\n%s", on, sql)
		}
		if strings.Contains(sql, "SYNC REPLICA") {
			continue
		}
		tables += len(replicated.FindAllString(sql, -1))
		sql = strings.NewReplacer(on, "", "replicated_deduplication",
			"non_replicated_deduplication").Replace(replicated.ReplaceAllString(sql, "$1"))
		s.Exec(sql)
		if strings.Contains(sql, "CREATE DATABASE") || strings.Contains(sql, "_local") && !strings.Contains(sql, "Distributed(") {
			for _, shard := range shards {
				shard.Exec(sql)
			}
		}
	}
	testkit.AssertEqual(t, "Replicated tables", tables, 4)
	assertFailure(t, s.RunLoader("migrate"), 1, "is a Distributed table; give --cluster")

	r := rand.New(rand.NewPCG(*seed, 8))
	sagas := s.generateSagas(r, 600)
	events, rows := s.generateAuditEvents(r, 1500)
	loadEvents(s, "saga_events",
		s.simulateRedelivery(r, append(sagas, buildSaga(r, "one", s.hoursAgo(9000), 0, buildFailedCompensation()...)...)), 2)
	loadEvents(s, "audit_events", rows, 2)
	for _, shard := range shards {
		for _, table := range []string{"audit_events", "audit_events_hourly", "saga_events", "saga_summaries"} {
			testkit.AssertEqual(t, "a shard has rows of "+table, shard.QueryInt("SELECT count() FROM "+s.Database+"."+table+"_local") > 0, true)
		}
	}
	s.checkSagaReports(listSagaQueries()[2], sagas, 10)
	s.checkAudit(events, rows)
	testkit.AssertEqual(t, "events in a timeline", len(s.RunLoaderJSON[timelines]("saga", "show", "one").Sagas[0].Events),
		len(buildFailedCompensation()))
}
