//go:build cluster

// Package cluster runs on Replicated tables, which need a real cluster. LOADER_TEST_CLICKHOUSE is
// the URL of one of its servers, and LOADER_TEST_CLUSTER its name, with at least two replicas of
// each shard and a default_replica_path. The tests create and drop databases on it.
package cluster

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"loader/internal/chsql"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// newClusterEnv returns an Env whose database is on every server, and the cluster's name.
func newClusterEnv(t *testing.T) (*testkit.Env, string) {
	t.Helper()
	name := os.Getenv("LOADER_TEST_CLUSTER")
	if name == "" || os.Getenv("LOADER_TEST_CLICKHOUSE") == "" {
		t.Fatal("set LOADER_TEST_CLICKHOUSE and LOADER_TEST_CLUSTER")
	}
	e := testkit.New(t)
	e.Exec("CREATE DATABASE IF NOT EXISTS " + e.Database + formatOnCluster(name))
	t.Cleanup(func() { e.Exec("DROP DATABASE " + e.Database + formatOnCluster(name) + " SYNC") })
	return e, name
}

func formatOnCluster(cluster string) string { return " ON CLUSTER " + chsql.String(cluster) }

func newReplicatedRoute(t *testing.T) (*oracle.Route, string) {
	t.Helper()
	e, name := newClusterEnv(t)
	createPattern := regexp.MustCompile(`^CREATE (TABLE|MATERIALIZED VIEW) \w+`)
	return oracle.NewSharded(t, e, 3,
		oracle.Cluster{Name: name, ShardingKey: "cityHash64(id)", EnginePrefix: "Replicated", ExecOnAllServers: func(sql string) {
			e.Exec(createPattern.ReplaceAllStringFunc(sql, func(prefix string) string { return prefix + formatOnCluster(name) }))
		}}), name
}

// syncAndCheck synchronizes every replica before the oracle's check, which may read any of them.
func syncAndCheck(r *oracle.Route, cluster string) {
	r.WaitForDrain()
	for _, table := range []string{"events_local", "totals_local"} {
		r.Exec(fmt.Sprintf("SYSTEM SYNC REPLICA%s %s.%s", formatOnCluster(cluster), r.Database, table))
	}
	r.Check()
}

func TestLoadersKilledWhileLoading(t *testing.T) {
	r, cluster := newReplicatedRoute(t)
	for range 5 {
		before := r.CountRows()
		r.ProduceMixed(2000)
		p := r.StartRun("--batch-rows", "100", "--instance-id", "a")
		testkit.WaitUntil(t, "more rows", func() bool { return r.CountRows() > before })
		p.Kill()
	}
	r.StartRun("--instance-id", "a")
	syncAndCheck(r, cluster)
	r.MustRunLoader(r.BuildArgs("verify")...)
}

// With fetches stopped, inserts miss their quorum, and leave parts that only one replica has.
func TestNothingIsCommittedWithoutAQuorum(t *testing.T) {
	r, cluster := newReplicatedRoute(t)
	r.Exec(fmt.Sprintf("SYSTEM STOP FETCHES%s %s.events_local", formatOnCluster(cluster), r.Database))
	r.ProduceMixed(200)
	r.StartRun("--insert-timeout", "4s").WaitForLog("too few replicas")
	for partition, offset := range r.FetchCommits(r.Group, r.Topic) {
		if offset > 0 {
			t.Errorf("partition %d is committed at %d", partition, offset)
		}
	}
	r.Exec(fmt.Sprintf("SYSTEM START FETCHES%s %s.events_local", formatOnCluster(cluster), r.Database))
	syncAndCheck(r, cluster)
}

func TestBuiltInTables(t *testing.T) {
	e, cluster := newClusterEnv(t)
	e.MustRunLoader("migrate", "--cluster", cluster)
	e.MustRunLoader("migrate", "--cluster", cluster)
	topic := e.CreateTopic(1, nil)
	now := e.QueryInt("SELECT toUnixTimestamp(now())")
	for tenant := range 50 {
		e.Produce(topic, 0, fmt.Sprintf(`{"tenant_id":%d,"event_time":%d,"event_type":"login"}`, tenant, now))
	}
	for _, command := range []string{"backfill", "backfill", "verify"} {
		e.MustRunLoader(command, "--topic", topic, "--table", "audit_events")
	}
	if n := e.QueryInt("SELECT sumMerge(total_count) FROM audit_events_hourly"); n != 50 {
		t.Errorf("the totals count %d events, expected 50", n)
	}
}
