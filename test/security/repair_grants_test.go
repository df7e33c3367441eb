package security

import (
	"regexp"
	"strings"
	"testing"

	"loader/internal/testkit"
)

// newAuditRoute returns a route into audit_events, and the flag that authenticates a loader as "loader".
func newAuditRoute(t *testing.T, grants string) (*route, *testkit.Proxy, string) {
	t.Helper()
	e := testkit.New(t, testkit.WithDedicatedClickHouse(parseDocumentedUsers(grants)))
	proxy := e.NewProxy()
	e.MustRunLoader("migrate", "--clickhouse", e.SQL.WithDatabase("app").URL())
	r := newRouteForTable(t, e, "audit_events")
	return r, proxy, "--clickhouse=" + e.SQL.WithDatabase("app").WithAddress(proxy.Addr).WithUser("loader", secretMarker).URL()
}

const createThrowingView = "CREATE MATERIALIZED VIEW app.audit_ratio ENGINE = MergeTree ORDER BY ratio AS SELECT intDiv(1, " +
	"tenant_id) AS ratio FROM app.audit_events"

func TestDocumentedGrantsSufficeForRepairs(t *testing.T) {
	t.Parallel()
	r, proxy, login := newAuditRoute(t, readDocsSection(t, "ClickHouse grants"))
	p := r.startRun(login)
	r.Produce(r.Topic, 0, buildAuditEvent(1))
	r.WaitForDrain()

	rows := proxy.DelayData("INSERT INTO")
	r.Produce(r.Topic, 0, strings.Replace(buildAuditEvent(2), "{", `{"user_agent":"curl",`, 1))
	rows.Wait()
	r.Exec("ALTER TABLE app.audit_events RENAME COLUMN user_agent TO client")
	rows.Release()
	r.WaitForDrain()
	testkit.AssertEqual(t, "rows with the renamed value", r.QueryInt("SELECT countIf(client = 'curl') FROM app.audit_events"), 1)

	r.Exec(createThrowingView)
	r.Produce(r.Topic, 0, buildAuditEvent(0), buildAuditEvent(3))
	r.WaitForDrain()
	testkit.AssertEqual(t, "rows in the view", r.QueryInt("SELECT count() FROM app.audit_ratio"), 1)
	testkit.AssertEqual(t, "dead letters", len(r.ConsumeDeadLetters()), 1)
	p.stopAndCheck()
}

func TestRouteRetriesAndReportsMissingGrant(t *testing.T) {
	t.Parallel()
	grantPattern := regexp.MustCompile(`(?m)^GRANT .*(ALTER SETTINGS ON app.\* TO loader|TEMPORARY|system.mutations).*$`)
	grants := grantPattern.ReplaceAllString(readDocsSection(t, "ClickHouse grants"), "")
	r, _, login := newAuditRoute(t, grants)
	p := r.startRun(login)
	r.Produce(r.Topic, 0, buildAuditEvent(1))
	r.WaitForDrain()

	r.Exec(createThrowingView)
	r.Produce(r.Topic, 0, buildAuditEvent(0), buildAuditEvent(2))
	p.waitForReason("table_not_prepared: ", "ALTER SETTINGS")
	r.MustRunLoader("migrate", "--table", "app.audit_events")
	p.waitForReason("clickhouse_error: ", "TEMPORARY TABLE")
	r.Exec("DROP VIEW app.audit_ratio")
	r.WaitForDrain()

	r.Exec("ALTER TABLE app.audit_events RENAME COLUMN user_agent TO client")
	r.Produce(r.Topic, 0, buildAuditEvent(3))
	p.waitForReason("access: ", "system.mutations")
	testkit.AssertEqual(t, "rows", r.QueryInt("SELECT count() FROM app.audit_events"), 3)
}
