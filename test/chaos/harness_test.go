//go:build apache

package chaos

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"loader/internal/testkit"
	"loader/test/oracle"
)

const (
	insertPattern  = "INSERT INTO"
	sessionTimeout = 3 * time.Second
	insertTimeout  = 2 * time.Second
)

// member is one of the loaders, with its own proxy to ClickHouse.
type member struct {
	proxy   *testkit.Proxy
	process *testkit.Process
}

// harness contains the servers and loaders that faults act on.
type harness struct {
	*oracle.Route
	t             *testing.T
	members       [3]member
	setViewBroken func(bool)
	clock         *testkit.ServerClock
	// armed contains the faults that an insert triggers. Each counts only if it was triggered.
	armed map[*testkit.Fault]string
}

func (h *harness) startMember(m *member) {
	m.process = h.StartRun("--clickhouse", m.proxy.URL, "--wait-for-servers", "--flush-interval", "200ms", "--insert-timeout",
		insertTimeout.String(),
		"--session-timeout", sessionTimeout.String(), "--group-protocol", *protocol)
}

// runDuringInsert runs action while the member's next insert waits for its data, or after one second without an insert.
func (h *harness) runDuringInsert(m *member, action func()) {
	rows := m.proxy.DelayData("FORMAT Native")
	defer rows.Release()
	select {
	case <-rows.Triggered():
	case <-time.After(time.Second):
	}
	action()
}

// renameColumn retries, since the server rejects a rename while a loader's repair of that column runs.
// Merges are paused: on this server version, one that races a rename empties the column in old rows.
func (h *harness) renameColumn(from, to string) {
	h.Exec("SYSTEM STOP TTL MERGES events")
	h.Exec("ALTER TABLE events MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1")
	defer func() {
		// A stale part blocks the mutation until a loader is running to repair it, and cannot be merged until then.
		const unfinished = "SELECT count() FROM system.mutations WHERE table = 'events' AND NOT is_done"
		for end := time.Now().Add(10 * time.Second); h.QueryInt(unfinished) > 0 && time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
		}
		h.Exec("ALTER TABLE events RESET SETTING max_bytes_to_merge_at_max_space_in_pool")
		h.Exec("SYSTEM START TTL MERGES events")
	}()
	testkit.WaitUntil(h.t, "the rename of "+from, func() bool {
		err := h.SQL.Exec(h.t.Context(), "ALTER TABLE events RENAME COLUMN IF EXISTS "+from+" TO "+to+" SETTINGS alter_sync = 0")
		if err != nil {
			h.t.Log(err)
		}
		return err == nil
	})
}

func (h *harness) setQuota(op kadm.AlterClientQuotaOp) {
	entity := kadm.ClientQuotaEntity{{Type: "client-id", Name: new("loader")}}
	altered, err := h.Admin().AlterClientQuotas(h.t.Context(),
		[]kadm.AlterClientQuotaEntry{{Entity: entity, Ops: []kadm.AlterClientQuotaOp{op}}})
	testkit.Must(h.t, err)
	testkit.Must(h.t, altered[0].Err)
}
