package faults

import (
	"strings"
	"syscall"
	"testing"

	"loader/internal/testkit"
	"loader/test/oracle"
)

const assignedMessage = `"event":"assigned"`

// produceUntil produces records until condition is true.
func produceUntil(t *testing.T, r *oracle.Route, description string, condition func() bool) {
	t.Helper()
	testkit.WaitUntil(t, description, func() bool {
		r.ProduceMixed(recordCount / 4)
		return condition()
	})
}

// hasWrittenBatch returns a condition that is true once the loader has written a batch. Every batch has dead letters.
func hasWrittenBatch(p *testkit.Process) func() bool {
	return func() bool { return strings.Contains(p.Log(), `"event":"dead_letters_written"`) }
}

func TestProcessPausedBeyondSessionTimeout(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, protocol string) {
		t.Parallel()
		for step, arm := range map[string]func(*testkit.Proxy) *testkit.Fault{
			"before the intent": func(p *testkit.Proxy) *testkit.Fault { return p.Delay("now64") }, // reading the server's clock
			"before the insert": func(p *testkit.Proxy) *testkit.Fault { return p.Delay(insertPattern) },
			"in the insert":     func(p *testkit.Proxy) *testkit.Fault { return p.DelayData(insertPattern) },
		} {
			t.Run(step, func(t *testing.T) {
				r := newRoute(t)
				proxy := r.NewProxy()
				paused := startAndWaitForCommit(r, protocol, "--clickhouse", proxy.URL)
				f := arm(proxy)
				r.ProduceMixed(recordCount)
				f.Wait()
				paused.Signal(syscall.SIGSTOP)

				successor := r.StartRun(protocol)
				assertRecovered(r)
				f.Release()
				paused.Signal(syscall.SIGCONT)
				produceUntil(t, r, "the resumed loader to rejoin", func() bool { return strings.Count(paused.Log(), assignedMessage) > 1 })
				successor.Stop()
				assertRecovered(r)
			})
		}
	})
}

func TestMembersJoinAndLeaveUnderLoad(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRoute(t)
		members := []*testkit.Process{startAndWaitForCommit(r, protocol)}
		for range 4 {
			p := r.StartRun(protocol)
			produceUntil(t, r, "the new member to load", hasWrittenBatch(p))
			members = append(members, p)
			if len(members) < partitionCount {
				continue
			}
			members[0].Signal(syscall.SIGTERM)
			produceUntil(t, r, "the oldest member to leave", func() bool { return !members[0].IsRunning() })
			if code := members[0].Wait().ExitCode; code != 0 {
				t.Fatalf("exit code %d after SIGTERM", code)
			}
			members = members[1:]
		}
		assertRecovered(r)
	})
}

// The session timeout exceeds the test's duration, so only the instance ID can transfer the partitions.
func TestStaticMemberRejoinsAfterKill(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRoute(t)
		proxy := r.NewProxy()
		flags := []string{protocol, "--instance-id", "a", "--session-timeout", "4m", "--clickhouse", proxy.URL}
		p := startAndWaitForCommit(r, flags...)
		f := proxy.DropResponse(insertPattern)
		r.ProduceMixed(recordCount)
		f.Wait()
		p.Kill()
		p = r.StartRun(flags...)
		assertRecovered(r)
		p.Stop()
		r.StartRun(flags...)
		assertRecovered(r)
	})
}

func TestStaticMemberIsFencedByDuplicateInstanceID(t *testing.T) {
	r := newRoute(t)
	first := startAndWaitForCommit(r, "--instance-id", "a")
	r.StartRun("--instance-id", "a")
	produceUntil(t, r, "the first member to stop", func() bool { return !first.IsRunning() })
	if result := first.Wait(); result.ExitCode != 1 || !strings.Contains(result.Stderr, "--instance-id") {
		t.Errorf("exit code %d; expected 1, and a message that names --instance-id", result.ExitCode)
	}
	assertRecovered(r)
}

func TestRecoveryQueryRunsOnlyOnAssignment(t *testing.T) {
	r := newRoute(t)
	p := startAndWaitForCommit(r, "--session-timeout", "1m")
	before := countQueries(r, "FROM `"+r.Database+"`.`events`")
	if countQueries(r, recoveryQueryPattern) != 1 || before == 0 {
		t.Fatalf("%d recovery queries among %d reads of the table on assignment, expected one", countQueries(r, recoveryQueryPattern), before)
	}
	for range 10 {
		r.ProduceMixed(recordCount)
		r.WaitForDrain()
	}
	if after := countQueries(r, "FROM `"+r.Database+"`.`events`"); after != before {
		t.Errorf("the table was read %d times in %d assignment(s), beyond the first recovery query", after-before,
			strings.Count(p.Log(), assignedMessage))
	}
	if summary := r.Check(); summary.DuplicateDeadLetterCount > 0 {
		t.Errorf("%d dead letters were written twice", summary.DuplicateDeadLetterCount)
	}
}
