package repair

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
	"loader/internal/verify"
)

const mapFlag = "--map=note=user.name"

// buildNestedEvents returns records for plainTable whose note is loaded only with mapFlag.
func buildNestedEvents(from, to int) []string {
	return testkit.FormatRecords(`{"id":%d,"user":{"name":"n%[1]d"}}`, from, to)
}

func listSteps(report verify.Report) (steps []string) {
	for _, plan := range report.RepairPlans {
		steps = append(steps, plan.Steps...)
	}
	return steps
}

func formatWithheld(report verify.Report) (lines []string) {
	for _, withheld := range report.Withheld {
		lines = append(lines, fmt.Sprintf("%s %s", withheld.Reason, withheld.Ranges))
	}
	return lines
}

// assertNoSteps checks that verify fails, gives no step, and withholds the expected records.
func (r *route) assertNoSteps(expectedWithheld []string, flags ...string) {
	r.t.Helper()
	report := r.runVerify(flags...)
	testkit.AssertEqual(r.t, "steps", listSteps(report), nil)
	testkit.AssertEqual(r.t, "withheld", formatWithheld(report), expectedWithheld)
}

// parseWithShell returns the arguments that bash gives to a printed command.
func parseWithShell(t *testing.T, step string, environment ...string) ([]string, error) {
	t.Helper()
	script := testkit.WriteTempFile(t, "step.sh", `loader() { printf '%s\0' "$@"; }`+"\n"+step)
	shell := exec.Command("bash", script)
	shell.Env = append([]string{"LC_ALL=C"}, environment...)
	output, err := shell.Output()
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"), err
}

func TestNoRepairStepsIfSettingsDiffer(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, buildNestedEvents(0, 10)...)
	r.runUntilDrained(mapFlag)
	r.Produce(r.Topic, 0, buildNestedEvents(10, 12)...)
	r.duplicateRows("id = 3")

	r.assertNoSteps([]string{"unknown_settings 0:0-9"})
	text := r.runText(3, "verify")
	testkit.AssertContains(t, text, "column note\n stored 'n0'\n decoded ''\n",
		"cannot confirm that the rows were loaded with these settings", "Compare --map, --time-unit")
	testkit.AssertEqual(t, "DELETE is printed", strings.Contains(text, "DELETE"), false)
	r.assertNoSteps(nil, "--from", "0:10") // Only the commits show that the settings differ.

	r.applyRepairPlan(r.runJSON(3, "verify", mapFlag))
	r.runJSON(0, "verify", mapFlag).requireFields(fields{"matching": 12})
}

func TestBackfillThatLoadsNothingConfirmsNoSettings(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, buildNestedEvents(0, 10)...)
	r.runJSON(0, "backfill", mapFlag)
	r.runJSON(0, "backfill").requireFields(fields{"rows": 0})
	r.assertNoSteps([]string{"unknown_settings 0:0-9"})
}

func TestGroupThatLoadedNothingDoesNotWithholdTheBackfill(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 5)
	r.runUntilDrained("--from", "latest")
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"missing": 5}))
	r.assertRowsOnce(5)
}

func TestNoRepairStepsIfColumnsChanged(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, `{"id":0,"note":"a","city":"Oslo"}`, `{"id":1,"note":"b"}`)
	r.runJSON(0, "backfill")
	r.alterTable("ADD COLUMN city String")
	r.assertNoSteps([]string{"unknown_settings 0:0-0"})

	// The documented manual repair.
	r.Exec("CREATE TABLE events_saved ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM events WHERE _offset = 0")
	r.Exec("DELETE FROM events WHERE _offset = 0")
	r.runJSON(0, "backfill", "--from", "0:0", "--to", "0:1").requireFields(fields{"rows": 1})
	r.runJSON(0, "verify").requireFields(fields{"matching": 2})

	r.Exec("CREATE TABLE swapped (id UInt64, note String, city String) ENGINE = MergeTree ORDER BY id")
	r.Table = "swapped"
	r.MustRunLoader("migrate", "--table", r.Table)
	r.runJSON(0, "backfill")
	r.alterTable("RENAME COLUMN note TO spare")
	r.alterTable("RENAME COLUMN city TO note")
	report := r.runVerify()
	testkit.AssertEqual(t, "steps", listSteps(report), nil)
	testkit.AssertEqual(t, "note differs", slices.Contains(report.DifferingColumns, "note"), true)
}

func TestEqualCopiesAreDeletedUnlessAColumnWasNotCompared(t *testing.T) {
	r := newRoute(t, 1, "(id UInt64, note String DEFAULT 'none') ENGINE = MergeTree ORDER BY id")
	r.Produce(r.Topic, 0, buildNestedEvents(0, 3)...)
	r.runJSON(0, "backfill", mapFlag)
	r.duplicateRows("id = 1")
	r.assertNoSteps([]string{"unknown_settings 0:1-1"})
	r.assertNoSteps([]string{"unknown_settings 0:1-1"}, "--exclude", "note")

	r.applyRepairPlan(r.runJSON(3, "verify", mapFlag, "--group", "other"+r.Database).requireFields(fields{"withheld.#": 0}))
	r.runJSON(0, "verify", mapFlag).requireFields(fields{"matching": 3})
}

func TestRepairStepsSkipRecordsLoadedWithOtherSettings(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, buildEvents(0, 2000)...)
	r.Produce(r.Topic, 0, buildNestedEvents(2000, 2002)...)
	r.Produce(r.Topic, 0, buildEvents(2002, 2010)...)
	r.runJSON(0, "backfill", "--to", "0:2000")
	r.runJSON(0, "backfill", "--from", "0:2000", "--to", "0:2001", mapFlag)
	r.runJSON(0, "backfill", "--from", "0:2002")
	r.duplicateRows("id % 2 = 0 AND id != 2000")

	// The list of ranges is full before offset 2000.
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"different": 1, "missing": 1, "unlisted": 4}))
	r.duplicateRows("id = 0")
	r.applyRepairPlan(r.runJSON(3, "verify").requireFields(fields{"duplicated": 5, "unlisted": 0}))
	testkit.AssertEqual(t, "rows of other settings", r.QueryRows("SELECT id, note FROM events WHERE id IN (2000, 2001)"),
		[][]string{{"2000", "n2000"}})
	r.assertRowsOnce(2009)
}

func TestRowsThatABackfillWouldNotRestoreAreNotDeleted(t *testing.T) {
	r := newRoute(t, 1, "(id UInt64, at DateTime) ENGINE = MergeTree ORDER BY id")
	const expiredID, violatingID, longID = 1201, 1301, 1401
	var values []string
	for id := range 1500 {
		at, padding := time.Now(), ""
		switch id {
		case expiredID:
			at = at.AddDate(0, 0, -10)
		case longID:
			padding = strings.Repeat(" ", 500)
		}
		values = append(values, fmt.Sprintf(`{"id":%d,%s"at":%d}`, id, padding, at.Unix()))
	}
	r.Produce(r.Topic, 0, values...)
	r.runJSON(0, "backfill")
	r.duplicateRows("id % 2 = 0")
	r.Exec("SYSTEM STOP TTL MERGES events")
	r.Exec("ALTER TABLE events MODIFY TTL at + INTERVAL 1 DAY SETTINGS materialize_ttl_after_modify = 0")
	addConstraint := fmt.Sprintf("ADD CONSTRAINT allowed CHECK id != %d", violatingID)
	r.alterTable(addConstraint)

	// These records match, and a full list must not span them.
	deletion := listSteps(r.runVerify())[0]
	testkit.AssertContains(t, deletion, fmt.Sprintf("_offset < %d)", expiredID))
	deletion = listSteps(r.runVerify("--from", "0:250", "--to", "0:1500"))[0]
	testkit.AssertContains(t, deletion, fmt.Sprintf("_offset < %d)", violatingID))

	r.alterTable("DROP CONSTRAINT allowed")
	r.duplicateRows(fmt.Sprintf("id = %d", violatingID))
	r.alterTable(addConstraint)
	r.assertNoSteps([]string{"not_loadable 0:1301-1301"}, "--from", "0:1301", "--to", "0:1302")
	r.assertNoSteps([]string{"not_loadable 0:1401-1401"}, "--from", "0:1401", "--to", "0:1402", "--max-record-size", "200")
}

func TestRowThatDecodesAsExpiredIsNotDeleted(t *testing.T) {
	r := newRoute(t, 1, "(id UInt64, at DateTime) ENGINE = MergeTree ORDER BY id")
	r.Produce(r.Topic, 0, `{"id":0,"at":"2020-01-01T00:00:00Z"}`)
	r.runJSON(0, "backfill")
	r.alterTable("UPDATE at = now() WHERE 1")
	r.alterTable("MODIFY TTL at + INTERVAL 1 DAY")
	r.assertNoSteps([]string{"past_ttl 0:0-0"})
}

func TestDuplicatesOfEditedDeadLetterAreNotDeleted(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, badEvent)
	r.runJSON(0, "backfill")
	r.runJSON(0, "dlq replay",
		r.writeDeadLetterFile(strings.ReplaceAll(r.exportDeadLetters(), `"seven"`, "7"))).requireFields(fields{"rows": 1})
	r.duplicateRows("id = 7")
	r.assertNoSteps([]string{"replayed 0:0-0"})
}

func TestDeletionExcludesOrphanRowAtWindowEnd(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, `{"id":0}`)
	r.ProduceRecords(&kgo.Record{Topic: r.Topic, Key: []byte("tombstone")})
	r.Produce(r.Topic, 0, `{"id":2}`)
	r.runJSON(0, "backfill")
	r.duplicateRows("1")
	r.Exec("INSERT INTO events SELECT * REPLACE (1 AS id, 1 AS _offset) FROM events LIMIT 1")
	r.applyRepairPlan(r.runJSON(3, "verify", "--window", "2").requireFields(fields{"rows_not_in_topic": 1}))
	r.assertRowsOnce(3)
}

func TestRepairPlanListsViewTargetsThatDoubleCount(t *testing.T) {
	r := newAuditRoute(t, 1)
	r.Exec("CREATE TABLE by_actor (actor_id UInt64, n UInt64) ENGINE = SummingMergeTree ORDER BY actor_id")
	r.Exec("CREATE MATERIALIZED VIEW by_actor_mv TO by_actor AS SELECT actor_id, count() AS n FROM audit_events GROUP BY actor_id")
	r.MustRunLoader("migrate", "--table", r.Table)
	r.Produce(r.Topic, 0, buildAuditEvents(0, 6)...)
	r.runJSON(0, "backfill")
	r.duplicateRows("actor_id = 1")
	testkit.AssertEqual(t, "view targets", r.runVerify().RepairPlans[0].ViewTargets, []string{r.Database + ".by_actor"})
	testkit.AssertContains(t, r.runText(3, "verify"), "count the reloaded rows again in "+r.Database+".by_actor.")
}

func TestRepairPlanWarnsOfIncompatibleTable(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 2)
	r.runJSON(0, "backfill")
	r.duplicateRows("id = 1")
	r.Exec("CREATE MATERIALIZED VIEW copied ENGINE = Memory AS SELECT id FROM events")
	testkit.AssertContains(t, r.runText(3, "verify"), "Fix this first, because the backfill may reject the table: a view of",
		"cannot deduplicate")
}

func TestPrintedBackfillHasTheExactFlags(t *testing.T) {
	r := newRoute(t, 1, "(token String, `a,b` String, c String, d String) ENGINE = MergeTree ORDER BY token")
	// The record is larger than the size limit as it would be rounded, 1.0KiB.
	r.Produce(r.Topic, 0, `{"auth":{"id":"t"},"x":"1","y\u00a0z":"2","w":"3"`+strings.Repeat(" ", 1000)+"}")
	r.Environ = append(r.Environ, "LOADER_MAX_RECORD_SIZE=1070")
	flags := []string{"--map", "token=auth.id", "--map", "`a,b`=x,c=y\u00a0z", "--map", "d=w"}
	lines := strings.Split(r.runText(3, "verify", flags...), "\n")
	step := lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, " loader backfill") })]
	r.Environ = nil
	arguments, err := parseWithShell(t, step)
	testkit.Must(t, err)
	r.MustRunLoader(arguments...)
	testkit.AssertEqual(t, "rows", r.QueryRows("SELECT token, `a,b`, c, d FROM events"), [][]string{{"t", "1", "2", "3"}})
}

func TestPrintedBackfillReadsSecretsFromVariables(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.produceEvents(1, 1)
	r.Environ = append(r.Environ, "LOADER_SCHEMA_REGISTRY_TOKEN=s3cret")
	report := r.runVerify("--schema-registry-password", "s3cret")
	testkit.AssertEqual(t, "variables", report.SecretVariables, []string{"VERIFY_SCHEMA_REGISTRY_PASSWORD", "LOADER_SCHEMA_REGISTRY_TOKEN"})
	step := listSteps(report)[0]
	testkit.AssertEqual(t, "the step shows the secret", strings.Contains(step, "s3cret"), false)
	_, err := parseWithShell(t, step)
	testkit.AssertEqual(t, "the shell rejects the step without the variable", err != nil, true)
	arguments, err := parseWithShell(t, step, "VERIFY_SCHEMA_REGISTRY_PASSWORD=s3cret")
	testkit.Must(t, err)
	testkit.AssertContains(t, strings.Join(arguments, " "), "--schema-registry-password=s3cret")
}
