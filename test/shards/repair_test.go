package shards

import (
	"fmt"
	"testing"
	"time"

	"loader/internal/testkit"
)

func (c *cluster) sumOverShards(sql string) int {
	return c.shards[0].QueryInt(sql) + c.shards[1].QueryInt(sql)
}

// One batch has expired rows and a record that a view rejects, and a column is renamed during its insert.
func TestRepairsOnEveryShard(t *testing.T) {
	c := newCluster(t)
	c.createDistributedTable("t", "id UInt64, at DateTime, note String", "pair", "id")
	c.execOnAllShards("ALTER TABLE t_local MODIFY TTL at + INTERVAL 1 DAY")
	c.execOnAllShards("CREATE MATERIALIZED VIEW copy ENGINE = MergeTree ORDER BY id AS SELECT id FROM t_local WHERE throwIf(id = 8) = 0")
	c.execOnAllShards("SYSTEM STOP TTL MERGES t_local")
	c.MustRunLoader("migrate", "--table", "t")
	topic := c.CreateTopic(1, nil)
	var records []string
	for id := range 60 {
		age := time.Duration(id/50) * 72 * time.Hour
		records = append(records, fmt.Sprintf(`{"id":%d,"at":%d,"note":"%[1]d"}`, id, time.Now().Add(-age).Unix()))
	}
	c.Produce(topic, 0, records...)
	delayed := []*testkit.Fault{c.shards[0].proxy.DelayData(insertPattern), c.shards[1].proxy.DelayData(insertPattern)}
	p := c.StartLoader("backfill", "--topic", topic, "--table", "t")
	for _, rows := range delayed {
		rows.Wait()
	}
	c.execOnAllShards("ALTER TABLE t_local RENAME COLUMN note TO remark")
	c.Exec("ALTER TABLE t RENAME COLUMN note TO remark")
	for _, rows := range delayed {
		rows.Release()
	}
	testkit.AssertEqual(t, "exit code", p.Wait().ExitCode, 0)
	testkit.AssertEqual(t, "rows with their value", c.QueryInt("SELECT countIf(remark = toString(id)) FROM t WHERE id < 50"), 50)
	testkit.AssertEqual(t, "rows in the view", c.sumOverShards("SELECT count() FROM copy"), 59)
	testkit.AssertEqual(t, "ids in the view", c.sumOverShards("SELECT uniqExact(id) FROM copy"), 59)
	testkit.AssertEqual(t, "dead letters", len(c.Consume(topic+".dlq")), 1)
}

func TestShardEngineRejectsOneRecordAtLeastOnce(t *testing.T) {
	c := newCluster(t)
	const createLocal = "CREATE TABLE t_local (id UInt64, sign Int8) ENGINE = CollapsingMergeTree(sign) ORDER BY id"
	c.execOnAllShards(createLocal)
	c.Exec(createLocal) // The loader reads the engine from its own server.
	c.Exec("CREATE TABLE t (id UInt64, sign Int8) ENGINE = Distributed(pair, currentDatabase(), t_local, id)")
	topic := c.CreateTopic(1, nil)
	c.Produce(topic, 0, `{"id":1,"sign":1}`, `{"id":2,"sign":5}`, `{"id":3,"sign":1}`)
	c.MustRunLoader("backfill", "--topic", topic, "--table", "t", "--delivery", "at-least-once")
	testkit.AssertEqual(t, "ids", c.QueryRows("SELECT DISTINCT id FROM t ORDER BY id"), [][]string{{"1"}, {"3"}})
	testkit.AssertEqual(t, "dead letters", len(c.Consume(topic+".dlq")), 1)
}
