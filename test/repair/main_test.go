// Package repair drives backfill, verify, dlq and status through the binary, on real servers.
package repair

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// route is a topic and a migrated table.
type route struct {
	*testkit.Route
	t *testing.T
}

const plainTable = "(id UInt64, note String) ENGINE = MergeTree ORDER BY id"

// newRouteWithoutTable returns a route whose table does not exist yet.
func newRouteWithoutTable(t *testing.T, partitionCount int, table string, configs map[string]string) *route {
	t.Helper()
	t.Parallel()
	e := testkit.New(t)
	return &route{e.NewRoute(e.CreateTopic(partitionCount, configs), table), t}
}

func newRoute(t *testing.T, partitionCount int, definition string) *route {
	t.Helper()
	return newRouteWithoutTable(t, partitionCount, "events", nil).createTable(definition)
}

func (r *route) createTable(definition string) *route {
	r.t.Helper()
	r.Exec("CREATE TABLE " + r.Table + " " + definition)
	r.MustRunLoader("migrate", "--table", r.Table)
	return r
}

func (r *route) startCommand(command string, flags ...string) *testkit.Process {
	r.t.Helper()
	return r.StartLoader(r.BuildArgs(command, flags...)...)
}

func (r *route) startRun(flags ...string) *testkit.Process {
	r.t.Helper()
	return r.startCommand("run", append([]string{"--flush-interval", "50ms"}, flags...)...)
}

// runUntilDrained runs a live loader until it has committed the whole topic.
func (r *route) runUntilDrained(flags ...string) {
	r.t.Helper()
	p := r.startRun(flags...)
	r.WaitForDrain()
	testkit.AssertEqual(r.t, "exit code of run", p.Stop().ExitCode, 0)
}

// runText checks a command's exit code and returns its standard output, with each run of spaces collapsed.
func (r *route) runText(code int, command string, flags ...string) string {
	r.t.Helper()
	result := r.startCommand(command, flags...).Wait()
	testkit.AssertEqual(r.t, "exit code of "+command, result.ExitCode, code)
	return strings.Join(strings.FieldsFunc(result.Stdout, func(c rune) bool { return c == ' ' }), " ")
}

func (r *route) assertFails(code int, message, command string, flags ...string) {
	r.t.Helper()
	result := r.startCommand(command, flags...).Wait()
	testkit.AssertEqual(r.t, "exit code of "+command, result.ExitCode, code)
	testkit.AssertContains(r.t, result.Stderr, message)
}

// buildEvents returns records for plainTable with the IDs [from, to).
func buildEvents(from, to int) []string {
	return testkit.FormatRecords(`{"id":%d,"note":"n%[1]d"}`, from, to)
}

const badEvent = `{"id":"seven"}`

// produceEvents produces n events to each partition, with IDs that are consecutive across partitions.
func (r *route) produceEvents(partitionCount, n int) {
	r.t.Helper()
	for p := range partitionCount {
		r.Produce(r.Topic, p, buildEvents(p*n, (p+1)*n)...)
	}
}

// assertRowsOnce checks that the table has n rows, all with distinct IDs.
func (r *route) assertRowsOnce(n int) {
	r.t.Helper()
	testkit.AssertEqual(r.t, "rows and ids", r.QueryRows("SELECT count(), uniqExact(id) FROM " + r.Table)[0],
		[]string{fmt.Sprint(n), fmt.Sprint(n)})
}

func (r *route) waitForRows() {
	r.t.Helper()
	testkit.WaitUntil(r.t, "the first rows", func() bool { return r.CountRows() > 0 })
}

func (r *route) buildOffsets(at ...int64) kadm.Offsets {
	var offsets kadm.Offsets
	for p, offset := range at {
		offsets.AddOffset(r.Topic, int32(p), offset, -1)
	}
	return offsets
}

// deleteRecordsBefore removes each partition's records before an offset, as retention does.
func (r *route) deleteRecordsBefore(before ...int64) {
	r.t.Helper()
	responses, err := r.Admin().DeleteRecords(r.t.Context(), r.buildOffsets(before...))
	testkit.Must(r.t, err)
	testkit.Must(r.t, responses.Error())
}

func (r *route) commitOffsets(group string, at ...int64) {
	r.t.Helper()
	testkit.Must(r.t, r.Admin().CommitAllOffsets(r.t.Context(), group, r.buildOffsets(at...)))
}

// produceInTransaction produces values in one transaction, and waits for its marker.
func (r *route) produceInTransaction(end kgo.TransactionEndTry, values ...string) {
	r.t.Helper()
	client := r.NewKafkaClient(kgo.TransactionalID(r.Topic))
	testkit.Must(r.t, client.BeginTransaction())
	var last *kgo.Record
	for _, value := range values {
		last = &kgo.Record{Topic: r.Topic, Value: []byte(value)}
		testkit.Must(r.t, client.ProduceSync(r.t.Context(), last).FirstErr())
	}
	testkit.Must(r.t, client.EndTransaction(r.t.Context(), end))
	testkit.WaitUntil(r.t, "the marker", func() bool {
		listed, err := r.Admin().ListCommittedOffsets(r.t.Context(), r.Topic)
		stable, _ := listed.Lookup(r.Topic, 0)
		return err == nil && stable.Offset > last.Offset+1
	})
}

// applyRepairPlan runs every step of a report's repair plans.
func (r *route) applyRepairPlan(report jsonResult) {
	r.t.Helper()
	for i := range report.getInt("remedies.#") {
		for _, step := range report.lookup(fmt.Sprintf("remedies.%d.steps", i)).([]any) {
			if sql, isSQL := strings.CutSuffix(step.(string), ";"); isSQL {
				r.Exec(sql)
				continue
			}
			// A verify step exits with 3 if later steps have yet to repair their differences.
			result := r.RunLoader(strings.Fields(step.(string))[1:]...)
			if result.ExitCode != 0 && result.ExitCode != 3 {
				r.t.Fatalf("%s: exit code %d", step, result.ExitCode)
			}
		}
	}
}

func (r *route) alterTable(change string) {
	r.t.Helper()
	r.Exec("ALTER TABLE " + r.Table + " " + change + " SETTINGS mutations_sync = 2")
}

func (r *route) duplicateRows(condition string) {
	r.t.Helper()
	r.Exec(fmt.Sprintf("INSERT INTO %s SETTINGS insert_deduplication_token = '%d' SELECT * FROM %[1]s WHERE %[3]s", r.Table,
		time.Now().UnixNano(), condition))
}
