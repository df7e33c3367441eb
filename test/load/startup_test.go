package load

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func TestStartupErrorIsOneLineWithHint(t *testing.T) {
	t.Parallel()
	const password, wrongPassword = "right-s3cret", "wrong-s3cret"
	e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{Users: map[string]string{"app": password}}))
	r := createRoute(t, e, "t", "id UInt32", "")
	e.Exec("CREATE TABLE raw (id UInt32) ENGINE = MergeTree ORDER BY id")
	app, closedAddress := e.SQL.WithUser("app", password), testkit.FreeAddress(t)
	e.Environ = []string{"LOADER_CLICKHOUSE=" + app.URL()}
	for name, c := range map[string]struct {
		flags []string
		code  int
		parts []string
	}{
		"HTTP URL": {[]string{"--clickhouse", "http://app:" + password + "@" + e.Server.HTTPAddr()}, 2,
			[]string{"clickhouse://", "native port"}},
		"TLS to plain":  {[]string{"--clickhouse", app.URL() + "?secure=true"}, 1, []string{"--clickhouse"}},
		"password":      {[]string{"--clickhouse", e.SQL.WithUser("app", wrongPassword).URL()}, 1, []string{"authentication failed", `"app"`}},
		"password flag": {[]string{"--clickhouse-password", wrongPassword}, 1, []string{"authentication failed"}},
		"unescaped password": {[]string{"--clickhouse", "clickhouse://app:a/" + wrongPassword + "@" + closedAddress + "/db"}, 2,
			[]string{"percent-encode"}},
		"URL as argument": {[]string{app.URL()}, 2, []string{"app:***@"}},
		"URL as brokers":  {[]string{"--brokers", app.URL()}, 2, []string{"brokers", "host:port"}},
		"database": {[]string{"--clickhouse", app.WithDatabase("absent").URL()}, 1,
			[]string{`database "absent" does not exist`, "loader migrate"}},
		"topic":             {[]string{"--topic", e.Database + "-absent"}, 1, []string{"-absent\" does not exist", "--topic"}},
		"topic name":        {[]string{"--topic", "a,b"}, 2, []string{"--topic", "a,b"}},
		"table":             {[]string{"--table", "absent"}, 1, []string{"absent does not exist", "--table"}},
		"unprepared table":  {[]string{"--table", "raw"}, 1, []string{"loader migrate --table " + e.Database + ".raw"}},
		"flag":              {[]string{"--tabel", "t"}, 2, []string{"--tabel", "loader run --help"}},
		"duration":          {[]string{"--flush-interval", "5"}, 2, []string{"--flush-interval"}},
		"memory":            {[]string{"--memory-limit", "1MiB"}, 2, []string{"at least 64MiB"}},
		"no table":          {[]string{"--table", ""}, 2, []string{"--table is required"}},
		"mapped column":     {[]string{"--map", "ID=a.b"}, 1, []string{"--map ID", "did you mean id?"}},
		"excluded position": {[]string{"--exclude", "_offset"}, 1, []string{"--exclude _offset", "must fill"}},
		"pprof":             {[]string{"--pprof"}, 2, []string{"--pprof needs --listen"}},
		"listen":            {[]string{"--listen", e.Server.Addr()}, 1, []string{"--listen", "in use"}},
		"listen port":       {[]string{"--listen", "9090"}, 2, []string{"--listen", ":9090"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := e.RunLoader(r.buildRunArgs(c.flags...)...)
			assertFailure(t, result, c.code, c.parts...)
			if strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "s3cret") {
				t.Errorf("expected one line, with no password:\n%s", result.Stderr)
			}
		})
	}

	r.produce(`{"id":1}`, "poison")
	listen := testkit.NewEndpoint(t)
	p := r.startRun("--log-level", "debug", "--listen", string(listen))
	r.waitForCommits(p)
	metrics, status := listen.FetchBody("/metrics"), listen.FetchBody("/status")
	output := metrics + status + stopLoader(t, p) + e.MustRunLoader("run", "--help").Stdout
	if strings.Contains(output, "s3cret") {
		t.Errorf("the output contains the password:\n%s", output)
	}
}

func TestEnvironmentVariablesSetFlags(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, a String, b String")
	r.Group = r.Database + "-named"
	r.produce(`{"id":1,"x":{"y":"one"},"z":"two"}`)
	r.Environ = []string{"LOADER_TOPIC=" + r.Topic, "LOADER_TABLE=overridden", "LOADER_GROUP=" + r.Group,
		"LOADER_MAP=a=x.y,b=z", "LOADER_FLUSH_INTERVAL=20ms"}
	r.waitForCommits(r.StartLoader("run", "--table", "t"))
	r.assertRows("a, b", "one | two")
	r.Environ = append(r.Environ, "LOADER_MEMORY_LIMIT=lots")
	assertFailure(t, r.RunLoader("run"), 2, "LOADER_MEMORY_LIMIT", "512MiB")
}

func TestOnlyRunRetriesOutageAtStartup(t *testing.T) {
	t.Parallel()
	e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}))
	r, closedAddress := createRoute(t, e, "t", "id UInt32", ""), testkit.FreeAddress(t)
	for name, c := range map[string]struct{ flag, value, reason, hint string }{
		"closed port": {
			"--clickhouse", e.SQL.WithAddress(closedAddress).URL(), "clickhouse_unreachable", "cannot reach ClickHouse at " + closedAddress,
		},
		"HTTP port": {"--clickhouse", e.SQL.WithAddress(e.Server.HTTPAddr()).URL(), "clickhouse_unreachable", "native port"},
		"brokers":   {"--brokers", closedAddress, "kafka", "cannot reach Kafka at " + closedAddress},
	} {
		t.Run(name, func(t *testing.T) {
			listen := testkit.NewEndpoint(t)
			p := r.startRun(c.flag, c.value, "--listen", string(listen))
			assertFailure(t, e.RunLoader("backfill", "--topic", r.Topic, "--table", "t", c.flag, c.value), 1, c.hint, c.flag)
			listen.WaitForText(t, "/metrics", `loader_waiting{reason="`+c.reason+`",`+r.formatLabels()+"1\n")
			listen.WaitForText(t, "/status", `"state":"waiting","reason":"`+c.reason)
			listen.WaitForText(t, "/readyz", "ok")
			line, rest, _ := strings.Cut(stopLoader(t, p), "\n")
			testkit.AssertContains(t, line, c.hint, c.flag)
			testkit.AssertContains(t, rest, "stopped")
		})
	}
}

func TestLoadingStartsWhenKafkaBecomesAvailable(t *testing.T) {
	t.Parallel()
	r := createRoute(t, testkit.New(t, testkit.WithDedicatedKafka()), "t", "id UInt32", "")
	r.produce(`{"id":1}`)
	r.Kafka.Kill()
	listen := testkit.NewEndpoint(t)
	p := r.startRun("--listen", string(listen))
	p.WaitForLog("cannot reach Kafka")
	listen.WaitForText(t, "/status", `"lag_records":null,"lag_seconds":null,"last_insert":null`)
	testkit.Must(t, r.Kafka.Restart(t.Context()))
	listen.WaitForText(t, "/status", `"lag_records":0,"lag_seconds":0,"last_insert":"`)
	r.assertRows("id", "1")
}

func TestStartupRetriesErrorsAfterOutage(t *testing.T) {
	t.Parallel()
	t.Run("ClickHouse without its table", func(t *testing.T) {
		t.Parallel()
		r := newRoute(t, "id UInt32")
		r.produce(`{"id":1}`)
		r.Exec("RENAME TABLE t TO away")
		proxy, listen := r.NewProxy(), testkit.NewEndpoint(t)
		proxy.RefuseConnections()
		p := r.startRun("--clickhouse", proxy.URL, "--listen", string(listen))
		p.WaitForLog("clickhouse_unreachable")
		proxy.Restore()
		listen.WaitForText(t, "/status", ".t does not exist")
		r.Exec("RENAME TABLE away TO t")
		r.WaitForDrain()
		r.assertRows("id", "1")
	})
	t.Run("Kafka without its metadata", func(t *testing.T) {
		t.Parallel()
		r := createRoute(t, testkit.New(t, testkit.WithFakeKafka()), "t", "id UInt32", "")
		r.produce(`{"id":1}`)
		var started atomic.Bool
		r.FakeKafka.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			r.FakeKafka.KeepControl()
			resp := req.ResponseKind().(*kmsg.MetadataResponse)
			resp.ControllerID = -1
			for _, requested := range req.(*kmsg.MetadataRequest).Topics {
				resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{Topic: requested.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code})
			}
			return resp, nil, !started.Load()
		})
		p := r.startRun()
		p.WaitForLog("still starting")
		started.Store(true)
		r.waitForCommits(p)
		r.assertRows("id", "1")
	})
}

func TestStayUpReportsStoppedRoute(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec("CREATE TABLE t (id UInt32) ENGINE = MergeTree ORDER BY id")
	r, listen := newRouteForTable(t, e, "t", 1), testkit.NewEndpoint(t)
	r.produce(`{"id":1}`)
	config := "topic: " + r.Topic + "\ntable: t\nmax-dead-streak: 2\nflush-interval: 20ms\nlisten: " + string(listen)
	p := e.StartLoader("run", "--stay-up", "--config", testkit.WriteTempFile(t, "loader.yaml", config))
	listen.WaitForText(t, "/status", "loader migrate --table")
	listen.WaitForText(t, "/metrics", "loader_route_stopped{"+r.formatLabels()+"1\n")
	// The route repeats its startup checks, but does not restart after too many consecutive failures.
	e.MustRunLoader("migrate", "--table", "t")
	r.waitForCommits(p)
	listen.WaitForText(t, "/metrics", "loader_route_stopped{"+r.formatLabels()+"0\n")
	r.produce("poison", "poison")
	listen.WaitForText(t, "/status", `"state":"stopped","reason":"2 consecutive records`)
	r.produce(buildIDRecords(2, 5)...)
	listen.WaitForText(t, "/status", `"lag_records":5,`)
	listen.WaitForText(t, "/metrics", "loader_route_stopped{"+r.formatLabels()+"1\n")
	listen.WaitForText(t, "/readyz", "ok")
	testkit.AssertEqual(t, "lines about stopping", strings.Count(stopLoader(t, p), "the route has stopped"), 2)
	r.assertRows("id", "1")
}

func TestWaitForServers(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	r := &route{e.NewRoute(e.Database+"-later", "t"), t}
	proxy, listen := e.NewProxy(), testkit.NewEndpoint(t)
	proxy.RefuseConnections()
	p := r.startRun("--wait-for-servers", "--clickhouse", proxy.URL, "--listen", string(listen))
	listen.WaitForText(t, "/status", "clickhouse_unreachable")
	listen.WaitForText(t, "/readyz", "ok")
	proxy.Restore()
	listen.WaitForText(t, "/status", ".t does not exist")
	// An existing but unmigrated table would stop the route, so the table is migrated under another name.
	createRoute(t, e, "staged", "id UInt32", "")
	e.Exec("RENAME TABLE staged TO t")
	listen.WaitForText(t, "/status", `-later\" does not exist`)
	testkit.Must(t, devstack.CreateTopic(t.Context(), e.Admin(), r.Topic, 1, nil))
	r.produce(`{"id":1}`)
	r.WaitForDrain()
	listen.WaitForText(t, "/status", `"state":"running"`)
	stopLoader(t, p)
	r.assertRows("id", "1")
}
