package shards

import (
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestShardKilledDuringInsert(t *testing.T) {
	c := newCluster(t)
	r := c.newRoute(t, "cityHash64(id)")
	r.ProduceMixed(recordCount)
	r.StartRun()
	r.WaitForDrain()

	// One shard has its rows of the batch, and the other is killed while waiting for its data.
	before := c.shards[0].QueryInt("SELECT count() FROM events_local")
	f := c.shards[1].proxy.DelayData(insertPattern)
	r.ProduceMixed(recordCount)
	f.Wait()
	testkit.WaitUntil(t, "the first shard's rows", func() bool { return c.shards[0].QueryInt("SELECT count() FROM events_local") > before })
	testkit.Must(t, c.shards[1].Server.Restart(t.Context()))
	f.Release()
	r.WaitForDrain()

	// A shard is killed with its rows in the table and not yet in the view.
	slowQuery := strings.Replace(oracle.BuildTotalsQuery("sleepEachRow(0.02) = 0"), "events", c.Database+".events_local", 1)
	c.shards[1].Exec("ALTER TABLE totals_mv MODIFY QUERY " + slowQuery)
	before = c.shards[1].QueryInt("SELECT count() FROM events_local")
	r.ProduceMixed(recordCount)
	testkit.WaitUntil(t, "the second shard's rows", func() bool { return c.shards[1].QueryInt("SELECT count() FROM events_local") > before })
	testkit.Must(t, c.shards[1].Server.Restart(t.Context()))
	r.Check()

	if n := c.shards[1].QueryInt("SELECT count() FROM events_local WHERE cityHash64(id) % 3 != 2"); n > 0 {
		t.Errorf("%d rows are on the wrong shard", n)
	}
	if out := r.MustRunLoader(r.BuildArgs("verify", "--output", "json")...).Stdout; !strings.Contains(out, `"matching":522,`) {
		t.Errorf("verify printed %s", out)
	}
}

// The successor must wait for an insert that only one of the shards is running.
func TestZombieOnOneShard(t *testing.T) {
	c := newCluster(t)
	r := c.newRoute(t, "id")
	zombie := c.shards[1].proxy.DelayData(insertPattern)
	r.ProduceMixed(recordCount)
	p := r.StartRun("--instance-id", "a")
	zombie.Wait()
	p.Kill()
	// The first probe is the successor's initial check of the shard, and the others find the insert running.
	for range 2 {
		c.shards[1].proxy.RunCallback("serverUUID()", func() {})
	}
	thirdProbe := c.shards[1].proxy.RunCallback("serverUUID()", func() {})
	r.StartRun("--instance-id", "a")
	thirdProbe.Wait()
	zombie.Release()
	r.ProduceMixed(recordCount)
	r.Check()
}

// Rows missing after a failed insert may go to another shard in the retry.
func TestRandomShardingWithLostResponses(t *testing.T) {
	c := newCluster(t)
	r := c.newRoute(t, "rand()")
	for _, s := range c.shards {
		s.proxy.DropResponse(insertPattern)
	}
	r.StartRun("--batch-rows", "5")
	r.ProduceMixed(recordCount)
	r.Check()
	for i, s := range c.shards {
		if s.QueryInt("SELECT count() FROM events_local") == 0 {
			t.Errorf("shard %d received no rows", i+1)
		}
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	r := oracle.New(t, testkit.New(t), 3)
	first, second := r.NewProxy(), r.NewProxy()
	r.ProduceMixed(recordCount)
	r.StartRun("--clickhouse", r.SQL.WithAddress(first.Addr+","+second.Addr).URL())
	r.WaitForDrain()
	lost, used := first.DropResponse(insertPattern), second.RunCallback(insertPattern, func() {})
	r.ProduceMixed(recordCount)
	lost.Wait()
	first.RefuseConnections()
	r.ProduceMixed(recordCount)
	used.Wait()
	r.Check()
}

func TestFailoverHostsWithUnreplicatedTableAreRejected(t *testing.T) {
	t.Parallel()
	r := oracle.New(t, testkit.New(t), 1)
	other := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}))
	other.Exec("CREATE DATABASE " + r.Database)
	assertConfigError(t, r.RunLoader(r.BuildArgs("run", "--clickhouse", r.SQL.WithAddress(r.SQL.Addr()+","+other.SQL.Addr()).URL())...),
		"is not replicated")
}
