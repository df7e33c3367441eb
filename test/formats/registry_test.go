package formats

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func TestRegistryOutageBlocksRouteAtFirstUncachedSchema(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, r *route, registry *devstack.Registry, format string) {
		readOrder := func(i int) *kgo.Record { return readFixture(t, format+"-prefix")[i] }
		r.produce(readOrder(0))
		p := r.StartLoader(r.buildArgs("run")...)
		r.WaitForDrain()

		registry.FailRequests(http.StatusServiceUnavailable, "")
		r.produce(readOrder(0))
		r.WaitForDrain()
		r.produce(readOrder(1), readOrder(0), readOrder(2))
		p.WaitForLog(`"reason":"schema_registry"`)
		// A proxy's 404 is also treated as an outage.
		registry.FailRequests(http.StatusNotFound, "<html>no such page</html>")
		testkit.WaitUntil(t, "status to show the reason", func() bool {
			return strings.Contains(r.runCommand(0, r.buildArgs("status")).Stdout, "Waiting: schema_registry")
		})
		requests := len(registry.RequestPaths())
		testkit.WaitUntil(t, "two more attempts", func() bool { return len(registry.RequestPaths()) > requests+1 })
		if at := r.FetchCommits(r.Group, r.Topic)[0]; at != 2 {
			t.Errorf("committed %d during the outage, expected 2", at)
		}

		registry.SetHandler(nil)
		r.drainAndStop(p)
		rows := listExpectedOrders()
		r.assertRows(selectOrders+" ORDER BY _offset", rows[0], rows[0], rows[1], rows[0], rows[2])
		r.assertDeadLetters(nil)
	})
}

func TestNoCommandRejectsRecordsDuringRegistryOutage(t *testing.T) {
	t.Parallel()
	registry := startRegistry(t)
	r := newRoute(t, orderColumns, "--format", "avro", "--schema-registry", registry.URL())
	records := readFixture(t, "avro-prefix")
	r.produce(records...)
	runThroughOutage := func(command string, expected string) {
		t.Helper()
		registry.FailRequests(http.StatusUnauthorized, "")
		r.runCommand(1, r.buildArgs(command, "--dry-run"), "cannot use the schema registry", "401")
		p := r.StartLoader(r.buildArgs(command, "--output", "json")...)
		p.WaitForLog(`"reason":"schema_registry"`)
		registry.SetHandler(nil)
		if result := p.Wait(); result.ExitCode != 0 || !strings.Contains(result.Stdout, expected) {
			t.Errorf("%s: exit code %d and %s, expected %s", command, result.ExitCode, result.Stdout, expected)
		}
	}
	runThroughOutage("backfill", `"already_loaded":0,"dead_lettered":1,"rows":4`)
	// This time, the blocked records are already in the table or in the dead-letter topic.
	runThroughOutage("backfill", `"already_loaded":4,"dead_lettered":1,"rows":0`)
	r.Exec("ALTER TABLE t MODIFY COLUMN priority UInt16")
	runThroughOutage("dlq replay", `"dead_lettered":0,"rows":1`)
	r.assertRows("SELECT id FROM t ORDER BY id", "1", "2", "3", "4", "5")
	r.assertDeadLetters(map[int]string{3: "column priority"})

	registry.Close()
	r.runCommand(1, r.buildArgs("verify"), "cannot use the schema registry")
	r.runCommand(1, r.buildArgs("check", r.writeFile(encodeLengthPrefixed(records...))), "cannot use the schema registry")
}

func TestUnknownSchemaIDIsDeadLetteredUntilRegistered(t *testing.T) {
	t.Parallel()
	registry := startRegistry(t)
	r := newRoute(t, "id UInt32", "--format", "avro", "--schema-registry", registry.URL())
	const id900, seven = "\x00\x00\x00\x03\x84", "\x0e"
	guid := kgo.RecordHeader{Key: "__value_schema_id", Value: slices.Repeat([]byte{1}, 17)}
	r.produce(&kgo.Record{Value: []byte(id900 + seven)}, &kgo.Record{Value: []byte("\x00\xff\xff\xff\xff" + seven)},
		&kgo.Record{Value: []byte(seven), Headers: []kgo.RecordHeader{guid}}, readFixture(t, "avro-prefix")[0])
	r.drainAndStop(r.StartLoader(r.buildArgs("run")...))
	r.assertDeadLetters(map[int]string{0: "900", 1: "4294967295", 2: "01010101-0101"})

	registry.SeedSchema("late", 1, 900, sr.Schema{Schema: `{"type": "record", "name": "Late", "fields": [{"name": "id", "type": "int"}]}`})
	r.runCommand(0, r.buildArgs("dlq replay"), "rows loaded 1", "still failing 2")
	r.assertRows("SELECT id, _offset FROM t ORDER BY id", "1 | 3", "7 | 0")
}
