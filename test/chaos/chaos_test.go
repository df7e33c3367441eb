//go:build apache

// Package chaos runs three loaders under seeded random faults, and then compares every row.
//
// It needs Apache Kafka. kfake lets a member's session expire while the member waits for a rebalance,
// and never responds to the member, so a paused loader can stall the whole group for minutes.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

var (
	duration = flag.Duration("duration", 20*time.Second, "minimum duration of fault injection; the last round of faults is completed")
	seed     = flag.Uint64("seed", 1, "seeds the order, targets and durations of the faults")
	rate     = flag.Int("rate", 500, "records per second")
	protocol = flag.String("protocol", "classic", "the loaders' --group-protocol")
)

const (
	partitionCount         = 6
	faultsPerProgressCheck = 5
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

func TestChaos(t *testing.T) {
	e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{}),
		testkit.WithDedicatedKafkaOptions(devstack.KafkaOptions{Kind: devstack.ApacheKafka}))
	h := &harness{Route: oracle.New(t, e, partitionCount), t: t, armed: map[*testkit.Fault]string{}}
	// Every key is unique, so compaction removes only tombstones, aborted records and markers.
	h.Topic = e.CreateTopic(partitionCount,
		map[string]string{"cleanup.policy": "compact", "segment.ms": "1000", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0.01"})
	h.AddTTL()
	h.AddRejectingView(uint64(10 * *rate))
	var condition string
	condition, h.setViewBroken = h.CreateViewFault("id")
	h.AddView("fragile", oracle.BuildTotalsQuery(condition+" AND "+oracle.UnexpiredPredicate))
	e.Exec("CREATE TABLE delays (seconds Float64) ENGINE = MergeTree ORDER BY () SETTINGS fsync_after_insert = 1")
	h.AddView("slow",
		oracle.BuildTotalsQuery("sleep(assumeNotNull((SELECT sum(seconds) FROM "+e.Database+".delays))) = 0 AND "+oracle.UnexpiredPredicate))
	h.clock = e.NewServerClock()
	for i := range h.members {
		h.members[i].proxy = e.NewProxy()
		h.clock.Attach(h.members[i].proxy)
		h.startMember(&h.members[i])
	}
	stop := startProducer(h.Route, rand.New(rand.NewPCG(*seed, 0)), *rate)
	defer stop()
	testkit.WaitUntil(t, "the first rows", func() bool { return h.CountRows() > 0 })

	faultCounts := h.injectFaults(rand.New(rand.NewPCG(*seed, 1)))
	aborted := stop()
	h.WaitForTransactions()
	summary := h.CheckAllowingLoggedGaps()
	h.assertRunning(nil)
	if expected := summary.RecordCount / 23; summary.TombstoneCount > expected/2 {
		t.Errorf("the topic has %d of about %d tombstones, so it was not compacted", summary.TombstoneCount, expected)
	}

	for f, name := range h.armed {
		if !f.HasTriggered() {
			faultCounts[name]--
		}
	}
	var report strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(faultCounts)) {
		total += faultCounts[name]
		fmt.Fprintf(&report, "%6d  %s\n", faultCounts[name], name)
	}
	log := h.Log()
	t.Logf("seed %d, %s: survived %d faults\n%scompared %+v; %d more records were aborted\n"+
		"in-doubt inserts resolved: %d ended, %d refilled, %d views_unsure",
		*seed, *duration, total, &report, summary, aborted,
		strings.Count(log, `"outcome":"ended"`), strings.Count(log, `"outcome":"refilled"`), strings.Count(log, `"event":"views_unsure"`))
}
