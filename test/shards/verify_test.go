package shards

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestVerifySamplesEveryShard(t *testing.T) {
	c := newCluster(t)
	c.createDistributedTable("sampled", "n Int64, text LowCardinality(String), maybe Nullable(Float64)", "pair", "n")
	c.MustRunLoader("migrate", "--table", "sampled")
	topic := c.CreateTopic(1, nil)
	for n := range 20 {
		c.Produce(topic, 0, fmt.Sprintf(`{"n":%d,"user":{"name":"t%[1]d"}}`, n))
	}
	const mapFlag = "--map=text=user.name"
	c.MustRunLoader("backfill", "--topic", topic, "--table", "sampled", mapFlag)
	for index, shard := range c.shards {
		shard.Exec(fmt.Sprintf("ALTER TABLE sampled_local UPDATE maybe = %d.5 WHERE n = (SELECT max(n) FROM sampled_local) "+
			"SETTINGS mutations_sync = 2", index))
	}

	result := c.RunLoader("verify", "--topic", topic, "--table", "sampled")
	testkit.AssertEqual(t, "exit code", result.ExitCode, 3)
	testkit.AssertContains(t, strings.Join(strings.Fields(result.Stdout), " "),
		"Columns that differ: text, maybe", "stored 't0' decoded ''", "stored 0.5 decoded NULL", "stored 1.5 decoded NULL")
	testkit.AssertEqual(t, "DELETE is printed", strings.Contains(result.Stdout, "DELETE"), false)
	testkit.AssertContains(t, c.RunLoader("verify", "--topic", topic, "--table", "sampled", mapFlag).Stdout,
		"`sampled_local` ON CLUSTER 'pair'")
}
