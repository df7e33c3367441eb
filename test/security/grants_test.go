package security

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/schema"
)

// strictAccessConfig has settings that the server's packaged configuration enables, and its built-in defaults may not.
const strictAccessConfig = `<access_control_improvements>
  <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
  <table_engines_require_grant>true</table_engines_require_grant>
</access_control_improvements>`

// parseDocumentedUsers returns server options with exactly the users and GRANT statements in text.
func parseDocumentedUsers(text string) devstack.ClickHouseOptions {
	options := devstack.ClickHouseOptions{Config: strictAccessConfig, Users: map[string]string{}, Grants: map[string][]string{}}
	for _, grant := range regexp.MustCompile(`(?m)^(GRANT .*) TO (.*);$`).FindAllStringSubmatch(text, -1) {
		for user := range strings.SplitSeq(grant[2], ", ") {
			options.Users[user], options.Grants[user] = secretMarker, append(options.Grants[user], grant[1])
		}
	}
	return options
}

func buildAuditEvent(tenant int) string {
	return fmt.Sprintf(`{"tenant_id":%d,"event_time":%d,"event_type":"login"}`, tenant, time.Now().Unix())
}

// runReadOnlyCommands runs the commands that only read.
func (r *route) runReadOnlyCommands(login string) {
	r.t.Helper()
	for _, command := range []string{"verify", "status", "dlq list", "dlq export"} {
		result := r.MustRunLoader(append(strings.Fields(command), login)...)
		if strings.Contains(result.Stdout+result.Stderr, "privileges") {
			r.t.Errorf("%s requires an undocumented grant", command)
		}
	}
}

// assertAuditCounts checks the row count of app.audit_events and the sum of its hourly totals.
func (r *route) assertAuditCounts(expected int) {
	r.t.Helper()
	testkit.AssertEqual(r.t, "row count", r.QueryInt("SELECT count() FROM app.audit_events"), expected)
	testkit.AssertEqual(r.t, "hourly total", r.QueryInt("SELECT sumMerge(total_count) FROM app.audit_events_hourly"), expected)
}

// loadSaga loads and verifies the saga "one" through a new route.
func loadSaga(t *testing.T, e *testkit.Env, buildUserFlag func(user string) string) {
	t.Helper()
	r := newRouteForTable(t, e, "saga_events")
	r.Produce(r.Topic, 0,
		fmt.Sprintf(`{"event_id":"0b9e6c1e-58b0-4a55-9f0e-0d1c2b3a4f51","event_time":%d,"saga_id":"one"}`, time.Now().Unix()))
	r.MustRunLoader("backfill", buildUserFlag("loader"))
	r.MustRunLoader("verify", buildUserFlag("checker"))
}

func TestDocumentedGrantsSuffice(t *testing.T) {
	t.Parallel()
	e := testkit.New(t, testkit.WithDedicatedClickHouse(parseDocumentedUsers(readDocsSection(t, "ClickHouse grants"))))
	proxy := e.NewProxy()
	buildUserFlag := func(user string) string {
		return "--clickhouse=" + e.SQL.WithDatabase("app").WithAddress(proxy.Addr).WithUser(user, secretMarker).URL()
	}
	e.MustRunLoader("migrate", buildUserFlag("creator"))
	e.MustRunLoader("migrate", buildUserFlag("creator"))
	e.Exec("CREATE TABLE app.own (id UInt32) ENGINE = MergeTree ORDER BY id")
	e.Exec("CREATE MATERIALIZED VIEW app.copy ENGINE = MergeTree ORDER BY id AS SELECT id FROM app.own")
	e.MustRunLoader("migrate", "--table", "own", buildUserFlag("preparer"))

	r := newRouteForTable(t, e, "audit_events")
	r.Exec("ALTER TABLE app.audit_events ADD CONSTRAINT known CHECK tenant_id != 13")
	r.Produce(r.Topic, 0, buildAuditEvent(1))
	r.MustRunLoader("backfill", buildUserFlag("loader"))

	r.Produce(r.Topic, 0, buildAuditEvent(2))
	proxy.DropResponse("INSERT INTO")
	p := r.startRun(buildUserFlag("loader"))
	p.WaitForLog(`"outcome":"refilled"`)
	r.Produce(r.Topic, 0, buildAuditEvent(13))
	r.WaitForDrain()
	p.stopAndCheck()
	if strings.Contains(p.Log(), "access") {
		t.Error("a required grant is not documented")
	}
	if checked := r.RunLoaderWithStdin(buildAuditEvent(13), "check", buildUserFlag("checker")); checked.ExitCode != 3 {
		t.Errorf("check exits with %d for a record that the constraint rejects", checked.ExitCode)
	}
	r.Exec("ALTER TABLE app.audit_events DROP CONSTRAINT known")
	r.MustRunLoader("dlq", "replay", buildUserFlag("loader"))
	r.runReadOnlyCommands(buildUserFlag("checker"))

	r.Exec("TRUNCATE TABLE app.audit_events_hourly")
	r.MustRunLoader("verify", "--rebuild-hourly", buildUserFlag("rebuilder"))
	r.assertAuditCounts(3)

	loadSaga(t, e, buildUserFlag)
	for _, command := range []string{"audit top --tenant 1", "audit hourly --tenant 1", "audit search --tenant 1", "saga stats",
		"saga stuck", "saga failed", "saga show one"} {
		r.MustRunLoader(append(strings.Fields(command), buildUserFlag("analyst"))...)
	}

	r = newRouteForTable(t, e, "audit_events")
	r.Produce(r.Topic, 0, buildAuditEvent(4))
	r.startRun(buildUserFlag("checker"), "--wait-for-servers").waitForReason("access: ", "necessary to have the grant")
}

func TestDocumentedGrantsSufficeForDistributedTable(t *testing.T) {
	t.Parallel()
	grants := readDocsSection(t, "ClickHouse grants") + readDocsSection(t, "Grants on a cluster")
	testkit.New(t, testkit.WithDedicatedClickHouse(parseDocumentedUsers(grants))) // The server starts only if every grant is valid.
	grants, _, _ = strings.Cut(grants, "-- A Replicated table")
	shard, options := testkit.New(t, testkit.WithDedicatedClickHouse(parseDocumentedUsers(grants))), parseDocumentedUsers(grants)
	proxy := shard.NewProxy()
	host, port, _ := net.SplitHostPort(proxy.Addr)
	options.Config += fmt.Sprintf("<macros><cluster>main</cluster></macros>"+
		"<remote_servers><main><shard><replica><host>%s</host><port>%s</port></replica></shard></main></remote_servers>", host, port)
	e := testkit.New(t, testkit.WithDedicatedClickHouse(options))
	unreplicated := strings.NewReplacer(" ON CLUSTER '{cluster}'", "", "= Replicated", "= ", "replicated_", "non_replicated_",
		"('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')", "")
	for _, sql := range (schema.Layout{Cluster: "{cluster}", Database: "app"}).Script(false) {
		isNeeded := regexp.MustCompile(`(?m)^CREATE .* EXISTS \S*(audit_events|saga_events|saga_summaries)`).MatchString(sql)
		if !strings.HasPrefix(sql, "CREATE DATABASE") && !isNeeded {
			continue
		}
		e.Exec(unreplicated.Replace(sql))
		if !strings.Contains(sql, "Distributed(") {
			shard.Exec(unreplicated.Replace(sql))
		}
	}
	buildUserFlag := func(user string) string {
		return "--clickhouse=" + e.SQL.WithDatabase("app").WithUser(user, secretMarker).URL()
	}
	shard.Exec("CREATE TABLE app.own_local (id UInt32) ENGINE = MergeTree ORDER BY id")
	e.Exec("CREATE TABLE app.own (id UInt32) ENGINE = Distributed(main, app, own_local, id)")
	e.MustRunLoader("migrate", "--table", "own", buildUserFlag("preparer"))

	r := newRouteForTable(t, e, "audit_events")
	r.Produce(r.Topic, 0, buildAuditEvent(1))
	r.MustRunLoader("backfill", buildUserFlag("loader"))
	r.Produce(r.Topic, 0, buildAuditEvent(2), "{")
	proxy.DropResponse("INSERT INTO")
	p := r.startRun(buildUserFlag("loader"))
	p.WaitForEvent("insert_resolved")
	r.WaitForDrain()
	p.stopAndCheck()
	if strings.Contains(p.Log(), "access") {
		t.Error("a required grant is not documented")
	}
	if checked := r.RunLoaderWithStdin(buildAuditEvent(3), "check", buildUserFlag("checker")); checked.ExitCode != 0 {
		t.Errorf("check exits with %d", checked.ExitCode)
	}
	r.MustRunLoader("dlq", "replay", buildUserFlag("loader"))
	r.runReadOnlyCommands(buildUserFlag("checker"))
	shard.Exec("TRUNCATE TABLE app.audit_events_hourly_local")
	r.MustRunLoader("verify", "--rebuild-hourly", buildUserFlag("rebuilder"))
	r.assertAuditCounts(2)
	loadSaga(t, e, buildUserFlag)
}
