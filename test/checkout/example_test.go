package checkout

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"loader/internal/testkit"
)

// checkoutExample is the checkout example, with a loader on each of its topics.
type checkoutExample struct {
	*testkit.Env
	t           *testing.T
	binary, dir string
	topics      map[string]string // by table
}

func startCheckoutExample(t *testing.T) checkoutExample {
	t.Helper()
	s := checkoutExample{Env: newMigratedEnv(t), t: t, dir: t.TempDir(), topics: map[string]string{}}
	s.binary = filepath.Join(s.dir, "checkout")
	build := exec.CommandContext(t.Context(), "go", "build", "-C", "../../examples/checkout", "-buildvcs=false", "-o", s.binary, ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, table := range []string{"saga_events", "audit_events"} {
		s.topics[table] = s.CreateTopic(3, nil)
		s.StartLoader("run", "--topic", s.topics[table], "--table", table, "--flush-interval", "50ms")
	}
	return s
}

// runCommand runs a command of the example, which must succeed or, with --crash-after, be killed.
func (s checkoutExample) runCommand(command string) []byte {
	s.t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), s.binary, append(strings.Fields(command), "--dir", s.dir)...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	expected := "exit status 0"
	if strings.Contains(command, "--crash-after") {
		expected = "signal: killed"
	}
	if got := cmd.ProcessState.String(); got != expected {
		s.t.Fatalf("checkout %s: %s (%v), expected %s\n%s", command, got, err, expected, &log)
	}
	return out
}

// deliverOutbox delivers the outbox to the tables, through a relay that crashes once between publishing and marking.
func (s checkoutExample) deliverOutbox() {
	s.t.Helper()
	relay := "relay --brokers " + strings.Join(s.Brokers, ",") + " --saga-topic " + s.topics["saga_events"] +
		" --audit-topic " + s.topics["audit_events"]
	s.runCommand(relay + " --crash-after 1")
	s.runCommand(relay)
	for table, topic := range s.topics {
		s.WaitUntilDrained("loader."+s.Database+"."+table, topic)
	}
}

// saga is the orchestrator's state of one saga.
type saga struct {
	ID      string
	TraceID string `json:"trace_id"`
	Order   struct {
		ID     string
		Tenant int
	}
	Status, Step, Phase string
	Attempt             int
	Parked              bool
	Events              struct {
		Saga  []sagaEvent
		Audit []auditEvent
	}
}

// The outbox and the reports use the same names for the fields of events.
type (
	sagaEvent struct {
		ID                                  string    `json:"event_id"`
		Time                                time.Time `json:"event_time"`
		Type                                string    `json:"event_type"`
		Step, Phase, Outcome, Status, Error string
		ErrorKind                           string `json:"error_kind"`
		Attempt                             int
		DurationMS                          int `json:"duration_ms"`
	}
	auditEvent struct {
		Time     time.Time `json:"event_time"`
		Type     string    `json:"event_type"`
		Actor    int       `json:"actor_id"`
		Resource string    `json:"resource_id"`
		Request  string    `json:"request_id"`
	}
)

func (s checkoutExample) readSagas() (all []saga) {
	s.t.Helper()
	for line := range bytes.Lines(s.runCommand("state")) {
		var item saga
		testkit.Must(s.t, json.Unmarshal(line, &item))
		all = append(all, item)
	}
	return all
}
