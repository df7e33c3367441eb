package repair

import (
	"fmt"
	"testing"
	"time"

	"loader/internal/testkit"
)

func newAuditRoute(t *testing.T, partitionCount int) *route {
	t.Helper()
	r := newRouteWithoutTable(t, partitionCount, "audit_events", nil)
	r.MustRunLoader("migrate")
	return r
}

// buildAuditEvents returns events of two tenants in three hours of yesterday. actor_id is the event's ID.
func buildAuditEvents(from, to int) (values []string) {
	yesterday := time.Now().Truncate(24 * time.Hour).Add(-24 * time.Hour)
	for id := from; id < to; id++ {
		at := yesterday.Add(time.Duration(id%3)*time.Hour + time.Minute)
		values = append(values, fmt.Sprintf(`{"tenant_id":%d,"event_time":%d,"event_type":"login","actor_id":%d}`, id%2+1, at.UnixMilli(), id))
	}
	return values
}

func (r *route) assertHourlyTotals(events int) {
	r.t.Helper()
	testkit.AssertEqual(r.t, "events", r.CountRows(), events)
	testkit.AssertEqual(r.t, "totals",
		r.QueryRows("SELECT tenant_id, hour_bucket, sumMerge(total_count) FROM audit_events_hourly GROUP BY 1, 2 ORDER BY 1, 2"),
		r.QueryRows("SELECT tenant_id, toStartOfHour(event_time), count() FROM audit_events GROUP BY 1, 2 ORDER BY 1, 2"))
}

func TestHourlyTotalsAreRebuiltInBothDirections(t *testing.T) {
	r := newAuditRoute(t, 1)
	r.Produce(r.Topic, 0, buildAuditEvents(0, 60)...)
	r.runJSON(0, "backfill")
	r.runJSON(0, "verify").requireFields(fields{"hourly.hours": 3, "hourly.wrong.#": 0})

	r.Exec("DELETE FROM audit_events WHERE actor_id IN (0, 3)")
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2})
	r.runJSON(3, "verify").requireFields(fields{"matching": 60, "hourly.wrong.#": 1})
	r.runJSON(0, "verify", "--rebuild-hourly").requireFields(fields{"hourly.rebuilt": 1, "hourly.wrong.#": 0})
	r.assertHourlyTotals(60)

	// The hour's sum is correct, but the per-tenant counts are not.
	r.Exec(`INSERT INTO audit_events_hourly
		SELECT tenant_id, (SELECT max(hour_bucket) FROM audit_events_hourly), 'login', sumState(toUInt64(change))
		FROM values('tenant_id UInt64, change Int8', (1, 1), (2, -1)) GROUP BY 1`)
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"hourly.wrong.#": 1}))
	r.assertHourlyTotals(60)

	r.Exec("TRUNCATE TABLE audit_events_hourly")
	testkit.AssertContains(t, r.runText(3, "verify"), "3 of 3 hours wrong", "--rebuild-hourly")
	r.applyRepairPlan(r.runJSON(3, "verify"))
	r.Exec("OPTIMIZE TABLE audit_events_hourly FINAL")
	r.assertHourlyTotals(60)
	r.runJSON(0, "verify", "--rebuild-hourly").requireFields(fields{"hourly.rebuilt": 0})
}

func TestRepairPlanAlsoRepairsHourlyTotals(t *testing.T) {
	r := newAuditRoute(t, 1)
	r.Produce(r.Topic, 0, buildAuditEvents(0, 60)...)
	r.runJSON(0, "backfill")
	r.Exec("DELETE FROM audit_events WHERE actor_id % 3 = 2")
	r.duplicateRows("actor_id = 1")
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"missing": 20, "duplicated": 1}))
	r.runJSON(0, "verify")
	r.assertHourlyTotals(60)
}

func TestRebuildDoesNotDoubleCountRunningInsert(t *testing.T) {
	r := newAuditRoute(t, 1)
	r.Exec("ALTER TABLE audit_events_hourly ADD CONSTRAINT slow CHECK sleep(3) = 0")
	r.Produce(r.Topic, 0, buildAuditEvents(0, 6)...)
	backfill := r.startCommand("backfill")
	r.waitForRows()
	r.runJSON(0, "verify", "--rebuild-hourly").requireFields(fields{"matching": 6, "hourly.rebuilt": 0})
	testkit.AssertEqual(t, "exit code", backfill.Wait().ExitCode, 0)
	r.assertHourlyTotals(6)
}

func TestRebuildKeepsTotalsOfExpiredEvents(t *testing.T) {
	r := newAuditRoute(t, 1)
	old := fmt.Sprintf(`{"tenant_id":1,"event_time":%d,"event_type":"login"}`, time.Now().AddDate(0, 0, -200).Unix())
	r.Produce(r.Topic, 0, append(buildAuditEvents(0, 6), old)...)
	r.runUntilDrained()
	r.Exec("OPTIMIZE TABLE audit_events FINAL")
	r.runJSON(0, "verify", "--rebuild-hourly").requireFields(fields{"matching": 6, "expired": 1, "hourly.rebuilt": 0})
	testkit.AssertEqual(t, "total", r.QueryInt("SELECT sumMerge(total_count) FROM audit_events_hourly"), 7)
}

func buildAuditEvent(eventType string, ageDays int) string {
	at := time.Now().Truncate(24*time.Hour).AddDate(0, 0, -ageDays)
	return fmt.Sprintf(`{"tenant_id":1,"event_time":%d,"event_type":%q}`, at.Unix(), eventType)
}

func TestRebuildKeepsTotalsOfRowsThatAnEarlierTTLDeleted(t *testing.T) {
	r := newAuditRoute(t, 1)
	r.alterTable("REMOVE TTL")
	r.Produce(r.Topic, 0, buildAuditEvent("login", 200), buildAuditEvent("login", 200), buildAuditEvent("login", 100))
	r.runJSON(0, "backfill").requireFields(fields{"rows": 3})
	r.alterTable("MODIFY TTL event_date + INTERVAL 90 DAY")
	r.alterTable("MODIFY TTL event_date + INTERVAL 365 DAY")
	testkit.AssertEqual(t, "rows", r.CountRows(), 0)
	r.Produce(r.Topic, 0, buildAuditEvent("login", 200), buildAuditEvent("login", 1))
	r.runJSON(0, "backfill", "--from", "0:3")
	r.runJSON(0, "verify", "--from", "0:3", "--rebuild-hourly").requireFields(fields{"hourly.rebuilt": 0, "hourly.unverified": 2})
	testkit.AssertEqual(t, "total", r.QueryInt("SELECT sumMerge(total_count) FROM audit_events_hourly"), 5)
}

func TestRebuildKeepsTotalsOfRowsThatAConditionalTTLDeleted(t *testing.T) {
	for name, condition := range map[string]string{"on a key of the totals": "event_type = 'debug'", "on another column": "_offset = 0"} {
		t.Run(name, func(t *testing.T) {
			r := newAuditRoute(t, 1)
			r.Produce(r.Topic, 0, buildAuditEvent("debug", 10), buildAuditEvent("login", 10), buildAuditEvent("login", 1))
			r.runJSON(0, "backfill")
			r.alterTable("MODIFY TTL event_date + INTERVAL 5 DAY WHERE " + condition)
			r.Exec("ALTER TABLE audit_events_hourly DELETE WHERE hour_bucket > now() - INTERVAL 3 DAY SETTINGS mutations_sync = 2")
			r.runJSON(0, "verify", "--rebuild-hourly").requireFields(fields{"expired": 1, "hourly.rebuilt": 1})
			testkit.AssertEqual(t, "total", r.QueryInt("SELECT sumMerge(total_count) FROM audit_events_hourly"), 3)
		})
	}
}
