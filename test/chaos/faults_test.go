//go:build apache

package chaos

import (
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"loader/internal/testkit"
)

// fault is one kind of failure. Faults overlap, but never on the same target.
type fault struct {
	name string
	// weight is how often the fault occurs in each round.
	weight int
	// server names the target. It is empty if the target is a member.
	server string
	// minDuration is the fault's duration before a random amount is added.
	minDuration time.Duration
	inject      func(h *harness, m *member) (revert func())
}

func listFaults() []fault {
	newInsertFault := func(name string, arm func(*testkit.Proxy) *testkit.Fault) fault {
		return fault{name: name, weight: 2, inject: func(h *harness, m *member) func() {
			f := arm(m.proxy)
			h.armed[f] = name
			return f.Release
		}}
	}
	newClockFault := func(name string, offset time.Duration) fault {
		return fault{name: name, weight: 1, server: "clickhouse", minDuration: 3 * time.Second, inject: func(h *harness, _ *member) func() {
			h.clock.SetOffset(offset)
			return func() { h.clock.SetOffset(0) }
		}}
	}
	return []fault{
		{name: "kill -9", weight: 2, inject: func(h *harness, m *member) func() {
			m.process.Kill()
			return func() { h.startMember(m) }
		}},
		{name: "kill -9 with a delayed insert", weight: 2, minDuration: time.Second, inject: func(h *harness, m *member) func() {
			f, p := m.proxy.DelayData(insertPattern), m.process
			select {
			case <-f.Triggered():
			case <-time.After(time.Second): // The member has no work, and a later insert is delayed until the fault is reverted.
			}
			p.Kill()
			return func() {
				f.Release()
				h.startMember(m)
			}
		}},
		{name: "SIGTERM", weight: 2, inject: func(h *harness, m *member) func() {
			m.process.WaitForSignalHandler()
			m.process.Signal(syscall.SIGTERM)
			return func() {
				if result := m.process.Wait(); result.ExitCode != 0 {
					h.t.Fatalf("exit code %d after SIGTERM", result.ExitCode)
				}
				h.startMember(m)
			}
		}},
		{name: "SIGSTOP beyond the session timeout", weight: 2, minDuration: sessionTimeout + time.Second,
			inject: func(_ *harness, m *member) func() {
				m.process.Signal(syscall.SIGSTOP)
				return func() { m.process.Signal(syscall.SIGCONT) }
			}},
		{name: "connections refused", weight: 1, inject: func(_ *harness, m *member) func() {
			m.proxy.RefuseConnections()
			return m.proxy.Restore
		}},
		{name: "connections blackholed", weight: 1, inject: func(_ *harness, m *member) func() {
			m.proxy.Blackhole()
			return m.proxy.Restore
		}},
		newInsertFault("disconnect before an insert", func(p *testkit.Proxy) *testkit.Fault { return p.Disconnect(insertPattern) }),
		newInsertFault("disconnect during an insert", func(p *testkit.Proxy) *testkit.Fault { return p.DisconnectAfter("FORMAT Native", 300) }),
		newInsertFault("response lost", func(p *testkit.Proxy) *testkit.Fault { return p.DropResponse(insertPattern) }),
		{name: "ClickHouse killed", weight: 2, server: "clickhouse", inject: func(h *harness, _ *member) func() {
			h.Server.Kill()
			return func() { testkit.Must(h.t, h.Server.Restart(h.t.Context())) }
		}},
		{name: "view throws", weight: 1, server: "clickhouse", minDuration: time.Second, inject: func(h *harness, _ *member) func() {
			h.setViewBroken(true)
			return func() { h.setViewBroken(false) }
		}},
		{name: "view slower than the insert timeout", weight: 1, server: "clickhouse", minDuration: insertTimeout,
			inject: func(h *harness, _ *member) func() {
				h.Exec("INSERT INTO delays VALUES (2.5)")
				return func() { h.Exec("INSERT INTO delays VALUES (-2.5)") }
			}},
		{name: "column renamed during an insert", weight: 2, server: "clickhouse", inject: func(h *harness, m *member) func() {
			h.runDuringInsert(m, func() { h.renameColumn("note", "remark") })
			return func() { h.renameColumn("remark", "note") }
		}},
		{name: "column added, and dropped during an insert", weight: 1, server: "clickhouse", inject: func(h *harness, m *member) func() {
			h.Exec("ALTER TABLE events ADD COLUMN IF NOT EXISTS extra UInt8")
			return func() {
				h.runDuringInsert(m, func() { h.Exec("ALTER TABLE events DROP COLUMN extra SETTINGS alter_sync = 0") })
			}
		}},
		{name: "view created and dropped", weight: 1, server: "clickhouse", minDuration: time.Second, inject: func(h *harness, _ *member) func() {
			h.Exec("CREATE MATERIALIZED VIEW transient ENGINE = MergeTree ORDER BY id AS SELECT id FROM events")
			return func() {
				testkit.AssertEqual(h.t, "repeated rows in the new view", h.QueryInt("SELECT toInt64(count() - uniqExact(id)) FROM transient"), 0)
				h.Exec("DROP VIEW transient")
			}
		}},
		newClockFault("clock steps back", -time.Hour),
		newClockFault("clock steps forward", time.Hour),
		{name: "broker quota", weight: 1, server: "kafka", minDuration: 4 * time.Second, inject: func(h *harness, _ *member) func() {
			h.setQuota(kadm.AlterClientQuotaOp{Key: "consumer_byte_rate", Value: 10_000})
			return func() { h.setQuota(kadm.AlterClientQuotaOp{Key: "consumer_byte_rate", Remove: true}) }
		}},
		{name: "Kafka killed", weight: 1, server: "kafka", inject: func(h *harness, _ *member) func() {
			h.Kafka.Kill()
			return func() { testkit.Must(h.t, h.Kafka.Restart(h.t.Context())) }
		}},
	}
}

// shuffleFaults returns one round: each fault repeated by its weight, in random order. Runs of any length
// therefore have the same proportions.
func shuffleFaults(random *rand.Rand) (faultQueue []fault) {
	for _, f := range listFaults() {
		for range f.weight {
			faultQueue = append(faultQueue, f)
		}
	}
	random.Shuffle(len(faultQueue), func(i, j int) { faultQueue[i], faultQueue[j] = faultQueue[j], faultQueue[i] })
	return faultQueue
}
