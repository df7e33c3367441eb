package shards

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
)

const columns = "n Int64, text LowCardinality(String), tags Array(String), maybe Nullable(Float64), twice Int64 DEFAULT n * 2"

// produceAndBuildArgs fills a new topic, and returns the arguments that backfill it into the table.
func (c *cluster) produceAndBuildArgs(table string, flags ...string) []string {
	topic := c.CreateTopic(1, nil)
	for i := range 60 {
		maybe := []string{"null", "1.5"}[i%2]
		c.Produce(topic, 0, fmt.Sprintf(`{"n":%d,"text":"t%d","tags":["a","%[2]d"],"maybe":%s}`, i-30, i%7, maybe))
	}
	return append([]string{"backfill", "--topic", topic, "--table", table}, flags...)
}

func TestDistributedTables(t *testing.T) {
	c := newCluster(t)
	// The oracle is an insert of the same rows through a Distributed table.
	for i, key := range []string{"n", "toInt32(n)", "toInt8(n)", "sipHash64(text)", "twice + 1"} {
		t.Run("sharded by "+key, func(t *testing.T) {
			name := fmt.Sprint("sharded", i)
			c.createDistributedTable(name, columns, "pair", key)
			c.createDistributedTable(name+"_oracle", columns, "pair", key)
			c.MustRunLoader("migrate", "--table", name)
			c.MustRunLoader(c.produceAndBuildArgs(name)...)
			c.Exec("INSERT INTO " + name + "_oracle (n, text, tags, maybe) SETTINGS distributed_foreground_insert = 1 " +
				"SELECT toInt64(number) - 30, concat('t', toString(number % 7)), ['a', toString(number % 7)], " +
				"if(number % 2, 1.5, NULL) FROM numbers(60)")
			for _, s := range c.shards {
				const list = "SELECT n, text, tags, maybe, twice FROM %s_local ORDER BY n"
				actual, expected := s.QueryRows(fmt.Sprintf(list, name)), s.QueryRows(fmt.Sprintf(list, name+"_oracle"))
				if len(expected) == 0 || !reflect.DeepEqual(actual, expected) {
					t.Errorf("got %v\nexpected %v", actual, expected)
				}
			}
		})
	}

	t.Run("repaired as verify advises", func(t *testing.T) {
		c.createDistributedTable("repaired", columns+", CONSTRAINT small CHECK n != 7", "pair", "intDiv(1000, n)")
		args := c.produceAndBuildArgs("repaired")
		assertConfigError(t, c.RunLoader(args...), "loader migrate --table")
		out := c.MustRunLoader("migrate", "--table", "repaired", "--print").Stdout
		if strings.Count(out, "ADD INDEX") != 2 || !strings.Contains(out, "-- on "+c.shards[1].proxy.Addr) {
			t.Errorf("migrate printed %s", out)
		}
		c.MustRunLoader("migrate", "--table", "repaired")
		c.MustRunLoader(args...)
		if n := c.QueryInt("SELECT count() FROM repaired"); n != 58 {
			t.Errorf("got %d rows, expected all but the two on which the constraint and the key fail", n)
		}
		verify := append([]string{"verify"}, args[1:]...)
		c.shards[1].Exec("INSERT INTO repaired_local SELECT * FROM repaired_local LIMIT 1")
		if r := c.RunLoader(verify...); r.ExitCode != 3 || !strings.Contains(r.Stdout, "`repaired_local` ON CLUSTER 'pair'") {
			t.Errorf("verify exited with %d: %s", r.ExitCode, r.Stdout)
		}
		c.shards[1].Exec("TRUNCATE TABLE repaired_local")
		c.MustRunLoader(args...)
		c.MustRunLoader(verify...)
	})

	t.Run("check applies the constraints of the shards", func(t *testing.T) {
		c.createDistributedTable("checked", columns, "pair", "n")
		c.execOnAllShards("ALTER TABLE checked_local ADD CONSTRAINT small CHECK n < 7")
		file := filepath.Join(t.TempDir(), "sample.jsonl")
		if err := os.WriteFile(file, []byte(`{"n":6}`+"\n"+`{"n":7}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if r := c.RunLoader("check", "--table", "checked", file); r.ExitCode != 3 || !strings.Contains(r.Stdout, "1 bad") {
			t.Errorf("check exited with %d: %s%s", r.ExitCode, r.Stdout, r.Stderr)
		}
	})

	t.Run("shard address alias", func(t *testing.T) {
		c.createDistributedTable("aliased", columns, "pair", "n")
		s := c.shards[1]
		alias := []string{"--shard-address", s.proxy.Addr + "=" + s.NewProxy().Addr}
		s.proxy.RefuseConnections()
		c.MustRunLoader(append([]string{"migrate", "--table", "aliased"}, alias...)...)
		c.MustRunLoader(c.produceAndBuildArgs("aliased", alias...)...)
		s.proxy.Restore()
		if n := c.QueryInt("SELECT count() FROM aliased"); n != 60 {
			t.Errorf("got %d rows, expected 60", n)
		}
	})

	t.Run("named like a built-in table", func(t *testing.T) {
		c.createDistributedTable("audit_events", columns, "pair", "n")
		c.Exec("CREATE VIEW audit_events_hourly_mv AS SELECT 1")
		c.MustRunLoader("migrate", "--table", "audit_events")
		c.MustRunLoader(c.produceAndBuildArgs("audit_events")...)
	})

	t.Run("over a ReplacingMergeTree table", func(t *testing.T) {
		c.Exec("CREATE TABLE latest_local (n Int64, v UInt64, gone UInt8) ENGINE = ReplacingMergeTree(v, gone) ORDER BY n")
		c.Exec("CREATE TABLE latest AS latest_local ENGINE = Distributed(pair, currentDatabase(), latest_local, n)")
		address, _ := clickhouse.Credentials{}.Address(c.URL)
		client := clickhouse.NewClient(address)
		defer client.Close()
		d, err := catalog.Describe(t.Context(), client, "latest")
		if err != nil || d.Version != "v" || d.Deleted != "gone" || d.ReplacingKey != "n" {
			t.Errorf("got %+v, %v", d, err)
		}
	})
}

func TestIncompatibleDistributedTables(t *testing.T) {
	c := newCluster(t)
	for name, test := range map[string]struct{ columns, cluster, key, expected string }{
		"same":     {columns, "twice", "n", "are the same table"},
		"copies":   {columns, "mirror", "n", "is not replicated"},
		"volatile": {columns + ", id UUID DEFAULT generateUUIDv4()", "pair", "cityHash64(id)", "--require id"},
	} {
		c.createDistributedTable(name, test.columns, test.cluster, test.key)
		c.MustRunLoader("migrate", "--table", name)
		assertConfigError(t, c.RunLoader(c.produceAndBuildArgs(name)...), test.expected)
	}
	c.createDistributedTable("viewed", columns, "pair", "n")
	c.Exec("CREATE MATERIALIZED VIEW reader ENGINE = MergeTree ORDER BY n AS SELECT n FROM viewed")
	assertConfigError(t, c.RunLoader("migrate", "--table", "viewed"), "would see no rows")
	c.MustRunLoader(c.produceAndBuildArgs("viewed", "--delivery", "at-least-once")...)
	if rows, seen := c.QueryInt("SELECT count() FROM viewed"), c.QueryInt("SELECT count() FROM reader"); rows != 60 || seen != 60 {
		t.Errorf("at least once, the table has %d rows and its view %d, expected 60", rows, seen)
	}
}
