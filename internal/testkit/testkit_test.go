package testkit_test

import (
	"context"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

func requireEqual[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %v, expected %v", got, expected)
	}
}

func TestQueryRowsFormatsEveryType(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	requireEqual(t, env.QueryRows(`SELECT NULL, toLowCardinality(toNullable('a')), map('k', [1.5]), (1, 'x'), 7, 7,
		toDecimal64('1.25', 2), NULL::Dynamic, 'tab\t', '{"a":1}'::JSON`),
		[][]string{{`\N`, "a", "{'k':[1.5]}", "(1,'x')", "7", "7", "1.25", `\N`, "tab\t", `{"a":1}`}})
	rows := env.QueryRows("SELECT number FROM numbers_mt(200000) ORDER BY number DESC")
	requireEqual(t, []string{rows[0][0], rows[199999][0]}, []string{"199999", "0"})
	env.Exec("CREATE TABLE t (n UInt8) ENGINE = Memory")
	requireEqual(t, env.QueryRows("SHOW TABLES"), [][]string{{"t"}})
}

func TestDedicatedClickHouse(t *testing.T) {
	t.Parallel()
	env := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{
		TimeZone: "Asia/Tokyo", Users: map[string]string{"writer": "old"},
	}))
	requireEqual(t, env.QueryRows("SELECT serverTimezone(), toDateTime(0)"), [][]string{{"Asia/Tokyo", "1970-01-01 09:00:00"}})
	env.Exec("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n")
	env.Exec("INSERT INTO t VALUES (1), (2)")
	env.Exec("SYSTEM FLUSH LOGS")
	requireEqual(t, env.QueryInt("SELECT count() FROM system.query_log WHERE query_kind = 'Insert' AND type = 'QueryFinish'"), 1)

	acceptsPassword := func(password string) bool {
		_, err := env.SQL.WithUser("writer", password).QueryInt(t.Context(), "SELECT 1")
		return err == nil
	}
	requireEqual(t, []bool{acceptsPassword("old"), acceptsPassword("new")}, []bool{true, false})
	testkit.Must(t, env.Server.SetPassword(t.Context(), "writer", "new"))
	requireEqual(t, []bool{acceptsPassword("old"), acceptsPassword("new")}, []bool{false, true})

	testkit.Must(t, env.Server.Restart(t.Context()))
	requireEqual(t, env.QueryInt("SELECT sum(n) FROM t"), 3)
	env.Exec("SYSTEM FLUSH LOGS")
}

func TestDedicatedKafkaPersistsRecordsAndCommits(t *testing.T) {
	t.Parallel()
	env := testkit.New(t, testkit.WithDedicatedKafka())
	topic := env.CreateTopic(3, nil)
	env.Produce(topic, 2, "a", "b")
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 2, 2, -1)
	requireEqual(t, len(env.FetchCommits("g", topic)), 0)
	testkit.Must(t, env.Admin().CommitAllOffsets(t.Context(), "g", offsets))

	testkit.Must(t, env.Kafka.Restart(t.Context()))
	requireEqual(t, len(env.Consume(topic)), 2)
	env.WaitUntilDrained("g", topic)
}

func TestConsumeSkipsAbortedRecords(t *testing.T) {
	t.Parallel()
	env := testkit.New(t)
	topic := env.CreateTopic(2, nil)
	requireEqual(t, len(env.Consume(topic)), 0)
	requireEqual(t, len(env.Consume(topic+".dlq")), 0)
	env.Produce(topic, 0, "kept")
	producer := env.NewKafkaClient(kgo.TransactionalID(topic))
	testkit.Must(t, producer.BeginTransaction())
	testkit.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("aborted")}).FirstErr())
	testkit.Must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	requireEqual(t, len(env.Consume(topic)), 1)
}

// insertRows writes 100,000 rows into table t.
func insertRows(ctx context.Context, addr, database string) error {
	conn, err := ch.Dial(ctx, ch.Options{Address: addr, Database: database})
	if err != nil {
		return err
	}
	defer conn.Close()
	column := make(proto.ColUInt8, 100_000)
	return conn.Do(ctx, ch.Query{
		Body: "INSERT INTO t VALUES", Input: proto.Input{{Name: "n", Data: &column}},
		Settings: []ch.Setting{{Key: "async_insert", Value: "0"}},
	})
}

func TestProxyFaults(t *testing.T) {
	t.Parallel()
	const pattern, rows = "INSERT INTO", 100_000
	env := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}))
	env.Exec("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n")
	proxy := env.NewProxy()
	assertInsert := func(succeeds bool, insertCount int) {
		t.Helper()
		requireEqual(t, insertRows(t.Context(), proxy.Addr, env.Database) == nil, succeeds)
		requireEqual(t, env.QueryInt("SELECT count() FROM t"), insertCount*rows)
	}
	assertInsert(true, 1)
	proxy.Disconnect(pattern)
	assertInsert(false, 1)
	proxy.DisconnectAfter(pattern, rows/2)
	assertInsert(false, 1)
	proxy.DropResponse(pattern)
	assertInsert(false, 2)
	proxy.RunCallback(pattern, proxy.RefuseConnections)
	assertInsert(false, 2)
	assertInsert(false, 2)
	proxy.Restore()

	for i, delay := range []func(string) *testkit.Fault{proxy.Delay, proxy.DelayData} {
		fault, result := delay(pattern), make(chan error)
		go func() { result <- insertRows(t.Context(), proxy.Addr, env.Database) }()
		fault.Wait()
		requireEqual(t, env.QueryInt("SELECT count() FROM t"), (2+i)*rows)
		fault.Release()
		testkit.Must(t, <-result)
	}

	proxy.Blackhole()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	requireEqual(t, insertRows(ctx, proxy.Addr, env.Database) == nil, false)
	proxy.Restore()
	assertInsert(true, 5)
}
