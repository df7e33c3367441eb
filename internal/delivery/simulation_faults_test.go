//go:build !race

package delivery_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"loader/internal/delivery"
)

const (
	maxLiveMembers = 2
	maxJobs        = 2
)

// faultKinds is the faults and operator actions that can occur between two steps. Repeated entries are more frequent.
var faultKinds = []func(*simulation){
	(*simulation).killMember,
	(*simulation).stopMember,
	(*simulation).freezeActor,
	(*simulation).freezeActor,
	(*simulation).freezeAndEvictMember,
	(*simulation).rebalanceGroup,
	(*simulation).addLiveMember,
	(*simulation).addJob,
	(*simulation).addJob,
	(*simulation).rewindLiveGroup,
	(*simulation).stepClockForward,
	(*simulation).stepClockBack,
	(*simulation).restartServer,
	(*simulation).overflowDeduplicationWindow,
}

// faultPlan is the faults of one schedule. Each schedule omits some kinds and has its own rates,
// because a race that needs a long run of successes does not occur when every kind is frequent.
type faultPlan struct {
	kinds []func(*simulation)
	// phaseSteps is the number of steps in which faults occur.
	phaseSteps int
	// faultInterval is the mean number of steps for each fault, and failureInterval of requests for each failure.
	faultInterval, failureInterval int
}

func newFaultPlan(random *rand.Rand) faultPlan {
	plan := faultPlan{
		phaseSteps:      []int{150, 300, 500}[random.IntN(3)],
		faultInterval:   []int{5, 10, 20}[random.IntN(3)],
		failureInterval: []int{20, 40, 200}[random.IntN(3)],
	}
	for _, kind := range faultKinds {
		if random.IntN(4) != 0 {
			plan.kinds = append(plan.kinds, kind)
		}
	}
	return plan
}

func (s *simulation) isInFaultPhase() bool { return s.scheduler.stepCount < s.faults.phaseSteps }

// shouldFail decides whether one operation of Kafka or ClickHouse fails.
func (s *simulation) shouldFail() bool {
	return s.isInFaultPhase() && s.random.IntN(s.faults.failureInterval) == 0
}

func (s *simulation) injectFault() {
	if s.random.IntN(s.faults.faultInterval) != 0 {
		return
	}
	if inject, found := pickRandom(s.random, s.faults.kinds); found {
		inject(s)
	}
}

func pickRandom[T any](random *rand.Rand, items []T) (item T, found bool) {
	if len(items) == 0 {
		return item, false
	}
	return items[random.IntN(len(items))], true
}

// interruptMember schedules the member's job, if it has one, to be run again.
func (s *simulation) interruptMember(m *member) {
	if m.group == &s.kafka.backfill && m.isRunning() {
		s.interruptedJobs = append(s.interruptedJobs, m.job)
	}
}

func (s *simulation) killProcess(m *member) {
	s.tracef("%s is killed", m.actor.name)
	s.interruptMember(m)
	m.isKilled = true
	s.removeProcess(m)
}

func (s *simulation) killMember() {
	if m, found := pickRandom(s.random, s.members); found {
		s.killProcess(m)
	}
}

func (s *simulation) stopMember() {
	if m, found := pickRandom(s.random, s.members); found {
		s.tracef("%s is stopping", m.actor.name)
		s.interruptMember(m)
		m.isStopping = true
	}
}

func (s *simulation) freeze(a *actor) {
	a.frozenUntil = s.scheduler.stepCount + s.random.IntN(150)
	s.tracef("%s is frozen until step %d", a.name, a.frozenUntil)
}

// freezeActor delays an insert, or a member that continues to send heartbeats.
func (s *simulation) freezeActor() {
	if a, found := pickRandom(s.random, s.scheduler.actors); found {
		s.freeze(a)
	}
}

// freezeAndEvictMember delays a member past its session timeout, which makes it a zombie.
func (s *simulation) freezeAndEvictMember() {
	if m, found := pickRandom(s.random, s.members); found {
		s.freeze(m.actor)
		m.leaveGroup()
	}
}

func (s *simulation) rebalanceGroup() {
	group, _ := pickRandom(s.random, []*groupModel{&s.kafka.live, &s.kafka.backfill})
	s.tracef("the %s group rebalances", group.name)
	group.rebalance(s.random)
}

func (s *simulation) addLiveMember() {
	if len(s.listMembers(&s.kafka.live)) < maxLiveMembers {
		s.startLiveMember()
	}
}

func (s *simulation) addJob() {
	switch {
	case len(s.listMembers(&s.kafka.backfill)) >= maxJobs:
	case len(s.interruptedJobs) > 0:
		s.restartJob()
	case s.random.IntN(4) == 0:
		s.startJob(s.newReplayJob())
	default:
		s.startJob(s.newBackfillJob())
	}
}

// rewindLiveGroup lowers one offset with a tool that keeps the metadata. Kafka accepts that only from a
// group without members, so the operator restarts them.
func (s *simulation) rewindLiveGroup() {
	live, p := &s.kafka.live, s.random.IntN(partitionCount)
	commit, isCommitted := live.commits[partitions[p]]
	if !isCommitted {
		return
	}
	for len(live.members) > 0 {
		s.killProcess(live.members[0])
		s.startLiveMember()
	}
	commit, err := delivery.ParseCommit(s.random.Int64N(commit.Offset+1), commit.Metadata())
	if err != nil {
		s.failf("%v", err)
	}
	s.tracef("the operator rewinds %v to %d", partitions[p], commit.Offset)
	live.commits[partitions[p]] = commit
	s.kafka.liveFrom[p] = min(s.kafka.liveFrom[p], commit.Offset)
}

func (s *simulation) stepClockForward() {
	step, _ := pickRandom(s.random, []time.Duration{startTimeout, time.Hour})
	s.tracef("the clock steps forward by %v", step)
	s.server.now = s.server.now.Add(step)
}

// stepClockBack steps by more than the schedule can advance the clock, so no time occurs twice.
func (s *simulation) stepClockBack() {
	const maxClockSteps = 30 // More would set the clock before 1970, which a batch id cannot represent.
	if s.server.clockStepCount == maxClockSteps {
		return
	}
	s.tracef("the clock steps back")
	s.server.clockStepCount++
	s.server.now = s.server.now.Add(-time.Duration(s.server.clockStepCount) * 1000 * time.Hour)
}

func (s *simulation) restartServer() {
	s.tracef("the server restarts")
	for _, q := range s.server.running {
		q.isKilled = true
	}
}

// overflowDeduplicationWindow has other clients insert a full window of parts, which takes longer than a re-insert may.
func (s *simulation) overflowDeduplicationWindow() {
	server := &s.server
	if slices.ContainsFunc(server.running, func(q *insertQuery) bool { return q.isReinsert }) {
		return
	}
	s.tracef("a deduplication window overflows")
	target, _ := pickRandom(s.random, []*storageTable{&server.table, &server.view})
	target.tokens = nil
	target.insertedPartCount += deduplicationWindow
	server.now = server.now.Add(2 * startTimeout)
}
