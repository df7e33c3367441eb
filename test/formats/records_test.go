package formats

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/internal/workload"
)

const (
	orderColumns = "id UInt32, placed DateTime64(6, 'UTC'), status LowCardinality(String), total Decimal(18, 2), note Nullable(String), " +
		"`customer.name` String, `customer.country` String, lines Nested(sku String, quantity UInt16), counts Map(String, Int64), " +
		"ref Nullable(UUID), priority UInt8 DEFAULT 5"
	selectOrders = "SELECT id, placed, status, total, note, `customer.name`, `customer.country`, lines.sku, lines.quantity, counts, " +
		"ref, priority FROM t"
)

// listExpectedOrders returns the expected rows for the five orders of write.py, in any format. The orders use three schemas.
// The fourth order is dead-lettered, because its priority of 256 overflows UInt8.
func listExpectedOrders() []string {
	return []string{
		`1 | 2025-03-02 10:15:00.123000 | OPEN | 12.5 | \N |  |  | [] | [] | {} | \N | 5`,
		`2 | 2025-03-02 10:15:00.123456 | PAID | 9999999999999999.99 | crème 🍮` +
			` | Ada | FR | ['a','b'] | [2,65535] | {'views':-3} | 8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50 | 0`,
		`3 | 1969-07-20 20:17:40.500000 | OPEN | 0 | \N |  |  | [] | [] | {} | \N | 5`,
		`5 | 2025-03-02 10:15:00.123456 |  | -0.01 | \N |  |  | [] | [] | {} | \N | 0`,
	}
}

// runForEachFormat runs a test on a route for orders, in each binary format.
func runForEachFormat(t *testing.T, test func(t *testing.T, r *route, registry *devstack.Registry, format string)) {
	t.Parallel()
	for _, format := range []string{"avro", "protobuf"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			registry := startRegistry(t)
			test(t, newRoute(t, orderColumns, "--format", format, "--schema-registry", registry.URL()), registry, format)
		})
	}
}

// loadOrders loads the orders with the schema ID in the prefix, and then with its GUID in a header.
func (r *route) loadOrders(format string) {
	r.t.Helper()
	r.produce(slices.Concat(readFixture(r.t, format+"-prefix"), readFixture(r.t, format+"-header"))...)
	r.drainAndStop(r.StartLoader(r.buildArgs("run")...))
	r.assertRows(selectOrders+" ORDER BY _offset", slices.Repeat(listExpectedOrders(), 2)...)
	r.assertDeadLetters(map[int]string{3: "column priority", 8: "column priority"})
}

func TestSchemaVersionsWithReferencesAreFetchedOnce(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, r *route, registry *devstack.Registry, format string) {
		r.loadOrders(format)
		requests := slices.Sorted(slices.Values(registry.RequestPaths()))
		if len(requests) < 6 || len(slices.Compact(slices.Clone(requests))) != len(requests) {
			t.Errorf("the registry received %q, expected at least 6 requests without repeats", requests)
		}
	})
}

func TestRegistryFramedJSONNeedsNoFlag(t *testing.T) {
	t.Parallel()
	newRoute(t, orderColumns).loadOrders("json")
}

func TestBinaryRecordsOnAJSONRouteGetAHint(t *testing.T) {
	t.Parallel()
	r := newRoute(t, orderColumns)
	expected := map[int]string{}
	for i, set := range []string{"avro-prefix", "avro-header", "avro-bare", "protobuf-prefix", "protobuf-header", "protobuf-bare"} {
		r.produce(readFixture(t, set)[:2]...)
		expected[2*i], expected[2*i+1] = "--format", "--format"
	}
	r.runCommand(0, r.buildArgs("backfill"), "rows loaded 0")
	r.assertDeadLetters(expected)
}

func TestOnlyWrongFormatAndTruncatedRecordsAreDeadLettered(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, r *route, _ *devstack.Registry, format string) {
		other := map[string]string{"avro": "protobuf", "protobuf": "avro"}[format]
		good := readFixture(t, format+"-prefix")[1]
		r.produce(readFixture(t, other+"-prefix")[1], &kgo.Record{Value: []byte(`{"id":1}`)}, &kgo.Record{Value: good.Value[:55]},
			&kgo.Record{Value: []byte{}}, good)
		r.runCommand(0, r.buildArgs("backfill"))
		r.assertRows(selectOrders, listExpectedOrders()[1])
		r.assertDeadLetters(map[int]string{0: "--format", 1: "", 2: "", 3: ""})
	})
}

const readingColumns = "id UInt32, day Date32, at DateTime64(9, 'UTC'), wall DateTime64(3, 'Europe/Paris'), price Decimal(38, 4), " +
	"device UUID, raw String, ratio Float32, ok Bool, value Nullable(String), grid Array(Array(Nullable(Float64)))"

func TestAvroFromJavaLoadsWithSchemaFile(t *testing.T) {
	t.Parallel()
	r := newRoute(t, readingColumns, "--format", "avro", "--schema", "testdata/reading.avsc")
	r.produce(slices.Concat(readFixture(t, "avro-bare"), readFixture(t, "avro-blocking"))...)
	r.runCommand(0, r.buildArgs("backfill"))
	const rest = " | 2025-03-02 10:15:00.123456789 | 2025-07-01 12:00:00.250 | %s | 8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50 | "
	r.assertRows("SELECT id, day, at, wall, price, device, hex(raw), ratio, ok, value, grid FROM t ORDER BY _offset", slices.Repeat([]string{
		`0 | 1970-01-01 | 1970-01-01 00:00:00.000000005 | 2025-07-01 12:00:00.250 | 0 | ` +
			`00000000-0000-0000-0000-000000000000 |  | 0 | false | \N | []`,
		"1 | 2025-03-02" + fmt.Sprintf(rest, "-1234567890123456789012345678901234.5678") +
			"00FF0A | 0.1 | true | -9223372036854775808 | [[1.5,NULL],[]]",
		"2 | 1969-12-31" + fmt.Sprintf(rest, "0.0001") + "00 | -2.5 | true | high | []",
	}, 2)...)
	r.assertDeadLetters(map[int]string{3: "column day", 7: "column day"})
}

func TestProtobufLoadsWithDescriptorSet(t *testing.T) {
	t.Parallel()
	r := newRoute(t, orderColumns, "--format", "protobuf", "--schema", "testdata/order.binpb")
	r.produce(readFixture(t, "protobuf-bare")...)
	r.runCommand(1, r.buildArgs("backfill", "--message", "shop.Basket"), "--message", "shop.Order")
	r.runCommand(0, r.buildArgs("backfill", "--message", "shop.Order"))
	r.assertRows(selectOrders+" ORDER BY id", listExpectedOrders()[1:3]...)
	r.assertDeadLetters(map[int]string{2: "column priority"})
}

func TestBenchmarkWorkloadIsIdenticalInEveryFormat(t *testing.T) {
	t.Parallel()
	const events = 2000
	e, source := testkit.New(t), workload.NewRecentSource(1)
	e.MustRunLoader("migrate")
	for _, name := range []string{"audit", "avro", "protobuf"} {
		w, err := workload.FindByName(name)
		testkit.Must(t, err)
		registry, topic := devstack.StartRegistry(nil), e.CreateTopic(w.PartitionCount, nil)
		t.Cleanup(registry.Close)
		if w.Schema != "" {
			registry.SeedSchema(name, 1, workload.SchemaID,
				sr.Schema{Schema: w.Schema, Type: map[string]sr.SchemaType{"protobuf": sr.TypeProtobuf}[name]})
		}
		_, err = w.Produce(t.Context(), e.Brokers, topic, source, events)
		testkit.Must(t, err)
		e.MustRunLoader("backfill", "--topic", topic, "--table", w.Table, "--format", w.Format, "--schema-registry", registry.URL())
	}
	identicalCount := e.QueryInt("SELECT count() FROM (SELECT * EXCEPT (_topic, _topic_id, _timestamp), count() AS n " +
		"FROM audit_events GROUP BY ALL HAVING n = 3)")
	if identicalCount != events {
		t.Errorf("%d of %d events are the same in all three formats", identicalCount, events)
	}
}
