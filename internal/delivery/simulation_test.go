//go:build !race

package delivery_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"loader/internal/delivery"
)

// The simulation runs the protocol's own code against models of Kafka and ClickHouse, under seeded
// faults. Only one coroutine runs at a time, so the race detector has nothing to find and would make
// the schedules take minutes. `make test` runs them in a separate pass.
//
// A failure prints its seed. To print that schedule's events:
//
//	go test ./internal/delivery -run TestSimulationPreservesInvariants -simulation.seed SEED

var (
	scheduleCount = flag.Uint64("simulation.schedules", 40_000, "number of simulated schedules")
	tracedSeed    = flag.Int64("simulation.seed", -1, "run only the schedule with this seed, and print its events")
)

// safeguard is a part of the protocol that the models can disable.
type safeguard string

const (
	deadLetterAcknowledgment safeguard = "dead letter acknowledgment"
	intentCommit             safeguard = "intent"
	generationFence          safeguard = "generation fence"
	startDeadline            safeguard = "start deadline"
	earliestStart            safeguard = "earliest start"
	deduplicationToken       safeguard = "deduplication token"
	deduplicationWindowCheck safeguard = "deduplication window check"
	insertAcknowledgment     safeguard = "insert acknowledgment"
	inOrderCompletion        safeguard = "in-order completion"
	runningInsertCheck       safeguard = "running insert check"
	recoveryQuery            safeguard = "recovery query"
	truncationLimit          safeguard = "truncation limit"
	viewReinsert             safeguard = "view re-insert"
	minBatchIDDecrease       safeguard = "minimum batch id decrease"
	backfillFence            safeguard = "backfill fence"
	backfillIntentResolution safeguard = "live member resolves backfill intents"
	liveIntentResolution     safeguard = "backfill resolves live intents"
	backfillMinBatchID       safeguard = "minimum batch id of a backfill"
	backfillBaseline         safeguard = "backfill baseline"
)

var safeguards = []safeguard{
	deadLetterAcknowledgment, intentCommit, generationFence, startDeadline, earliestStart, deduplicationToken,
	deduplicationWindowCheck, insertAcknowledgment, inOrderCompletion, runningInsertCheck, recoveryQuery, truncationLimit,
	viewReinsert, minBatchIDDecrease, backfillFence, backfillIntentResolution, liveIntentResolution,
	backfillMinBatchID, backfillBaseline,
}

const (
	// maxSteps is the step by which the members must have finished.
	maxSteps     = 50_000
	stepDuration = 5 * time.Millisecond
)

// simulation is the state of one schedule.
type simulation struct {
	random *rand.Rand
	// disabled is the safeguard that has been removed, if any.
	disabled    safeguard
	atLeastOnce bool
	// logf receives the events. It is nil unless the schedule is traced.
	logf      func(format string, args ...any)
	violation error

	scheduler scheduler
	faults    faultPlan
	kafka     kafkaModel
	server    clickHouseModel

	// members are the running processes, whether or not they are in their group.
	members      []*member
	processCount uint64
	// interruptedJobs are the jobs whose process has exited early. Each is run again.
	interruptedJobs  []job
	finishedJobCount int
	// unverified is the batches that a member has reported as ViewsUnverified.
	unverified map[delivery.BatchID]bool
}

func newSimulation(seed uint64, disabled safeguard) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		random: random, disabled: disabled, atLeastOnce: random.IntN(8) == 0,
		faults: newFaultPlan(random), kafka: newKafkaModel(random),
		server:     clickHouseModel{now: time.UnixMilli(1_800_000_000_000)},
		unverified: map[delivery.BatchID]bool{},
	}
	if !s.atLeastOnce && random.IntN(4) == 0 {
		s.kafka.addObsoleteBackfillCommits()
	}
	return s
}

// run executes the schedule, and returns the first violation of an invariant.
func (s *simulation) run() error {
	for range s.random.IntN(maxLiveMembers + 1) {
		s.startLiveMember()
	}
	for s.violation == nil && s.isInFaultPhase() {
		s.injectFault()
		s.runStep()
	}
	if len(s.listMembers(&s.kafka.live)) == 0 {
		s.startLiveMember()
	}
	for s.violation == nil && !s.isFinished() {
		if len(s.interruptedJobs) > 0 {
			s.restartJob()
		}
		if s.scheduler.stepCount > maxSteps {
			s.failf("the members have not finished after %d steps", maxSteps)
		}
		s.runStep()
	}
	for _, m := range s.members {
		m.isKilled = true
	}
	for len(s.scheduler.actors) > 0 { // Inserts of killed members can still write.
		s.runStep()
	}
	s.checkView()
	return s.violation
}

func (s *simulation) runStep() {
	s.scheduler.runStep(s.random)
	s.server.now = s.server.now.Add(stepDuration)
}

func (s *simulation) isFinished() bool {
	hasJobs := len(s.interruptedJobs) > 0 || len(s.listMembers(&s.kafka.backfill)) > 0
	return !hasJobs && s.kafka.isCaughtUp(partitions)
}

func (s *simulation) tracef(format string, args ...any) {
	if s.logf != nil && s.violation == nil {
		s.logf("%4d %s", s.scheduler.stepCount, fmt.Sprintf(format, args...))
	}
}

func TestSimulationPreservesInvariants(t *testing.T) {
	t.Parallel()
	if *tracedSeed >= 0 {
		s := newSimulation(uint64(*tracedSeed), "")
		s.logf = t.Logf
		if err := s.run(); err != nil {
			t.Fatal(err)
		}
		return
	}
	var incompleteViewCount, finishedJobCount uint64
	for seed := range *scheduleCount {
		s := newSimulation(seed, "")
		if err := s.run(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		if !s.atLeastOnce && len(s.listRowsMissingFromView()) > 0 {
			incompleteViewCount++
		}
		finishedJobCount += uint64(s.finishedJobCount)
	}
	t.Logf("%d schedules, %d finished backfills and replays; in %d schedules the view was missing rows of a reported batch",
		*scheduleCount, finishedJobCount, incompleteViewCount)
	// Reporting every in-doubt insert as ViewsUnverified would also preserve the invariants.
	if incompleteViewCount > *scheduleCount/3 {
		t.Errorf("the view was missing rows in %d schedules, expected at most a third of %d", incompleteViewCount, *scheduleCount)
	}
}

func TestSimulationDetectsEachDisabledSafeguard(t *testing.T) {
	t.Parallel()
	for _, disabled := range safeguards {
		t.Run(string(disabled), func(t *testing.T) {
			for seed := range *scheduleCount {
				err := newSimulation(seed, disabled).run()
				if err != nil && newSimulation(seed, "").run() == nil {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("none of %d schedules violates an invariant without the safeguard", *scheduleCount)
		})
	}
}
