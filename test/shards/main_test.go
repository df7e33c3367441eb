// Package shards loads Distributed tables over two real servers, and tables with several failover hosts.
package shards

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const (
	insertPattern = "INSERT INTO"
	recordCount   = 200
)

// shard is a server, and the proxy whose address the cluster configuration lists.
type shard struct {
	*testkit.Env
	proxy *testkit.Proxy
}

// cluster is a server that contains only Distributed tables. It defines the clusters "pair", of two shards
// with weights 2 and 1; "twice", whose shards are one server; and "mirror", one shard on both.
type cluster struct {
	*testkit.Env
	shards [2]shard
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	var c cluster
	var replicas [2]string
	for i := range c.shards {
		e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}))
		c.shards[i] = shard{e, e.NewProxy()}
		host, port, _ := net.SplitHostPort(c.shards[i].proxy.Addr)
		replicas[i] = fmt.Sprintf("<replica><host>%s</host><port>%s</port></replica>", host, port)
	}
	config := fmt.Sprintf(`<macros><cluster>pair</cluster></macros><remote_servers>
		<pair><shard><weight>2</weight>%s</shard><shard>%s</shard></pair>
		<twice><shard>%[1]s</shard><shard>%[1]s</shard></twice>
		<mirror><shard>%[1]s%[2]s</shard></mirror></remote_servers>`, replicas[0], replicas[1])
	c.Env = testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{Config: config}))
	for _, s := range c.shards {
		s.Exec("CREATE DATABASE " + c.Database)
		s.SQL = s.SQL.WithDatabase(c.Database)
	}
	return &c
}

func (c *cluster) execOnAllShards(sql string) {
	for _, s := range c.shards {
		s.Exec(sql)
	}
}

func (c *cluster) newRoute(t *testing.T, key string) *oracle.Route {
	t.Helper()
	return oracle.NewSharded(t, c.Env, 3, oracle.Cluster{Name: "{cluster}", ShardingKey: key, ExecOnAllServers: c.execOnAllShards})
}

// createDistributedTable creates NAME_local on the shards, and the Distributed table NAME over them.
func (c *cluster) createDistributedTable(name, columns, cluster, key string) {
	c.execOnAllShards(fmt.Sprintf("CREATE TABLE %s_local (%s) ENGINE = MergeTree ORDER BY tuple()", name, columns))
	c.Exec(fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = Distributed(%s, currentDatabase(), %[1]s_local, %[4]s)", name, columns, cluster, key))
}

func assertConfigError(t *testing.T, r testkit.Result, text string) {
	t.Helper()
	if r.ExitCode != 1 || !strings.Contains(r.Stderr, text) {
		t.Errorf("got exit code %d and %q, expected 1 and %q", r.ExitCode, r.Stderr, text)
	}
}
