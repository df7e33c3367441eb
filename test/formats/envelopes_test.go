package formats

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkaConnectEnvelope(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, amount Decimal(18, 2), day Date, at DateTime64(3, 'UTC'), raw Nullable(String), `place.city` String, "+
		"fees Array(Decimal(9, 3)), names Map(Int32, String)", "--unwrap", "connect")
	r.produce(slices.Concat(readFixture(t, "connect-base64"), readFixture(t, "connect-numeric"))...)
	r.runCommand(0, r.buildArgs("backfill"))
	r.assertRows("SELECT id, amount, day, at, hex(raw), `place.city`, fees, names FROM t ORDER BY _offset", slices.Repeat([]string{
		`1 | -1234.56 | 2025-03-02 | 2025-03-02 10:15:00.123 | 00FF | Kyōto | [0.128] | {7:'seven'}`,
		`2 | -26588.24 | 1970-01-01 | 1970-01-01 00:00:00.005 | \N |  | [] | {}`,
	}, 2)...)
	r.assertDeadLetters(nil)
	r.runCommand(0, r.buildArgs("verify"), "matching 4")
}

func TestCloudEventsInBothModes(t *testing.T) {
	t.Parallel()
	r := newRoute(t,
		"id UInt32, total Decimal(18, 2), note String, ce_id String, ce_type String, ce_time DateTime64(9, 'UTC'), ce_tenant String",
		"--unwrap", "cloudevents")
	r.produce(readFixture(t, "cloudevents")...)
	r.Produce(r.Topic, 0, `{"id":3}`)
	r.runCommand(0, r.buildArgs("backfill"))
	r.assertRows("SELECT id, total, note, ce_id, ce_type, ce_time, ce_tenant FROM t ORDER BY id",
		"1 | 12.5 | crème | event-1 | order.paid | 2025-03-02 10:15:00.123456789 | acme",
		"2 | 12.5 | crème | event-2 | order.paid | 2025-03-02 10:15:00.123456789 | acme")
	r.assertDeadLetters(map[int]string{2: "--unwrap"})
}

const accountColumns = "id UInt32, name Nullable(String), balance Decimal(18, 2), born Nullable(Date32), " +
	"seen Nullable(DateTime64(6, 'UTC'))"

// TestDebeziumReplayIsIdempotent loads testdata/changes.json: account 1 is updated
// twice, 2 is deleted, and 3 is deleted and created again.
func TestDebeziumReplayIsIdempotent(t *testing.T) {
	t.Parallel()
	for format, set := range map[string]string{"json": "debezium-json", "avro": "debezium-avro-prefix"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			r := newRouteWithTable(t,
				"("+accountColumns+", version UInt64, deleted UInt8) ENGINE = ReplacingMergeTree(version, deleted) ORDER BY id",
				"--format", format, "--schema-registry", startRegistry(t).URL(), "--unwrap", "debezium", "--delivery", "at-least-once")
			assertTableState := func() {
				t.Helper()
				r.assertRows("SELECT id, name, balance, born, seen FROM t FINAL ORDER BY id",
					"1 | Ada L | -1234.56 | 1969-12-31 | 1970-01-01 00:00:00.000005",
					`3 | \N | 0.01 | 2025-03-02 | 2025-03-02 10:15:00.123456`)
			}
			r.produce(readFixture(t, set)...)
			r.drainAndStop(r.StartLoader(r.buildArgs("run")...))
			assertTableState()
			// Each repeat has its own group. Repeats that stop early leave old changes as the latest inserts.
			for _, repeat := range []struct{ from, to, rows string }{{"0:0", "latest", "8"}, {"0:0", "0:4", "4"}, {"0:3", "0:8", "3"}} {
				r.runCommand(0, r.buildArgs("backfill", "--group", r.Group+repeat.rows, "--from", repeat.from, "--to", repeat.to),
					"rows loaded "+repeat.rows)
				assertTableState()
				r.Exec("OPTIMIZE TABLE t FINAL")
				assertTableState()
			}
			// A connector that restarts sends old changes again, at new offsets.
			r.produce(readFixture(t, set)[:5]...)
			r.drainAndStop(r.StartLoader(r.buildArgs("run")...))
			assertTableState()
			r.assertDeadLetters(nil)
		})
	}
}

func TestDebeziumChangeLogIsExactlyOnce(t *testing.T) {
	t.Parallel()
	r := newRoute(t, accountColumns+", _op String", "--unwrap", "debezium")
	r.produce(readFixture(t, "debezium-json")...)
	r.runCommand(0, r.buildArgs("backfill"), "tombstones 2")
	r.assertRows("SELECT _op, id FROM t ORDER BY _offset", "r | 1", "r | 2", "c | 3", "u | 1", "d | 2", "d | 3", "u | 1", "c | 3")
	r.runCommand(0, r.buildArgs("verify"), "matching 8")
}

// addCloudEventsHeaders gives records the headers of CloudEvents' binary mode.
func addCloudEventsHeaders(records []*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: "ce_specversion", Value: []byte("1.0")},
			kgo.RecordHeader{Key: "ce_id", Value: []byte("event")})
	}
	return records
}

// The server rejects the second record of each pair, until the constraint is dropped.
func TestEveryCommandUnwraps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format, unwrap string
		records        []*kgo.Record
	}{
		{"json", "connect", readFixture(t, "connect-base64")},
		{"json", "cloudevents", readFixture(t, "cloudevents")},
		{"avro", "cloudevents", addCloudEventsHeaders(readFixture(t, "avro-header")[:2])},
		{"protobuf", "cloudevents", addCloudEventsHeaders(readFixture(t, "protobuf-prefix")[:2])},
		{"json", "debezium", readFixture(t, "debezium-json")[:2]},
		{"avro", "debezium", readFixture(t, "debezium-avro-prefix")[:2]},
	} {
		t.Run(c.format+" "+c.unwrap, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32, CONSTRAINT first CHECK id != 2", "--format", c.format, "--unwrap", c.unwrap,
				"--schema-registry", startRegistry(t).URL())
			r.produce(c.records...)
			r.drainAndStop(r.StartLoader(r.buildArgs("run")...))
			r.runCommand(0, r.buildArgs("verify"), "matching 1", "dead-lettered 1")
			r.runCommand(0, r.buildArgs("dlq list"), "1 open")
			deadLetters := r.writeFile([]byte(r.runCommand(0, r.buildArgs("dlq export")).Stdout))
			r.runCommand(3, r.buildArgs("check", deadLetters), "record 1:", "first", "0 good")
			r.Exec("ALTER TABLE t DROP CONSTRAINT first")
			r.runCommand(0, r.buildArgs("check", deadLetters), "1 good")
			r.runCommand(0, r.buildArgs("dlq replay", deadLetters), "rows loaded 1")
			r.runCommand(0, r.buildArgs("backfill"), "already in the table 2")
			r.assertRows("SELECT id FROM t ORDER BY id", "1", "2")
		})
	}
}
