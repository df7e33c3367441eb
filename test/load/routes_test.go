package load

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

func TestMappingUnitsAndRequiredFields(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, user String, first UInt8, odd String, tenant UInt64 DEFAULT 9, key String, at DateTime64(3, 'UTC'), day Date")
	r.ProduceRecords(&kgo.Record{
		Topic: r.Topic, Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "X-Tenant", Value: []byte("42")}},
		Value: []byte(`{"id":0,"user":"not this","after":{"user":{"name":"ann"},"list":[7,8],"x.y,z":"o"},"at":1500,"day":2}`),
	})
	r.produce(`{"id":1,"after":{"user":{"name":"bob"}}}`, `{"id":2,"after":{"user":{"name":null}}}`, `{"id":3,"user":"eve"}`)
	r.ProduceRecords(&kgo.Record{Topic: r.Topic, Headers: []kgo.RecordHeader{{Key: "x-tenant", Value: []byte("many")}},
		Value: []byte(`{"id":4,"after":{"user":{"name":"cy"}}}`)})
	r.runUntilDrained("--map", `user=$.after.user.name,first=after.list[0],odd=after["x.y,z"]`, "--map",
		"tenant=header:X-Tenant", "--map", "key=kafka:key",
		"--time-unit", "at=ms,day=days", "--require", "user")
	r.assertRows("user, first, odd, tenant, key, at, day",
		"ann | 7 | o | 42 | k | 1970-01-01 00:00:01.500 | 1970-01-03", "bob | 0 |  | 9 |  | 1970-01-01 00:00:00.000 | 1970-01-01")
	r.assertDeadLetters(2, 3, 4)
}

func TestRouteFailureDoesNotAffectOtherRoutes(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	healthy, waiting, stopping := createRoute(t, e, "healthy", "id UInt32, name String", ""),
		createRoute(t, e, "waiting", "id UInt32", ""), createRoute(t, e, "stopping", "id UInt32", "")
	sharing := newRouteForTable(t, e, "healthy", 1)
	listen := testkit.NewEndpoint(t)
	p := e.StartLoader("run", "--config", testkit.WriteTempFile(t, "routes.yaml", fmt.Sprintf(`
listen: %s
flush-interval: 20ms
routes:
  - topic: %s
    table: healthy
    map: {name: user.name}
  - {topic: %s, table: healthy}
  - {topic: %s, table: waiting}
  - {topic: %s, table: stopping, max_dead_streak: 2}
  - {topic: %[2]s, table: absent}
`, listen, healthy.Topic, sharing.Topic, waiting.Topic, stopping.Topic)))
	waiting.produce(`{"id":0}`)
	waiting.WaitForDrain()

	e.Exec("RENAME TABLE waiting TO away")
	waiting.produce(`{"id":1}`)
	stopping.produce("poison", "poison")
	listen.WaitForText(t, "/status", `.waiting","state":"waiting"`)
	listen.WaitForText(t, "/status", `.stopping","state":"stopped","reason":"2 consecutive records`)
	listen.WaitForText(t, "/status", `.absent","state":"stopped"`)
	listen.WaitForText(t, "/metrics", `loader_route_up{table="`+e.Database+`.stopping",topic="`+stopping.Topic+`"} 0`)

	healthy.produce(`{"id":0,"user":{"name":"mapped"}}`)
	sharing.produce(`{"id":1,"name":"plain"}`)
	healthy.WaitForDrain()
	sharing.WaitForDrain()
	healthy.assertRows("name", "mapped", "plain")

	e.Exec("RENAME TABLE away TO waiting")
	waiting.WaitForDrain()
	waiting.assertRows("id", "0", "1")
	stopLoader(t, p)
}

func TestConfigErrors(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	runWithConfig := func(text string) testkit.Result {
		return e.RunLoader("run", "--config", testkit.WriteTempFile(t, "routes.yaml", text))
	}
	assertFailure(t, runWithConfig("routes:\n  - topic: a\n    tabel: t\n"), 2, "routes.yaml", "line 3", `"tabel"`, `did you mean "table"?`)
	assertFailure(t, runWithConfig("routes:\n  - {topic: a, table: t}\n  - {topic: a, table: t}\n"), 2, "two routes")
	assertFailure(t, runWithConfig("routes:\n  - {topic: a, table: t}\n  - {topic: b, table: t, inserts: 0}\n"), 2, "b into t", "--inserts")
	assertFailure(t, runWithConfig("routes:\n  - {topic: a, table: one}\n  - {topic: b, table: two}\n"), 1,
		"one does not exist", "two does not exist")
}
