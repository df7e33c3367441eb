//go:build !race

package delivery_test

import (
	"context"
	"errors"
	"maps"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// errNothingAssigned ends the sessions of a job when none of its remaining ranges is assigned to the member.
var errNothingAssigned = errors.New("no remaining range is assigned")

// job is a backfill or a replay.
type job struct {
	role   delivery.Role
	ranges offset.Ranges
	// deadLetters is the input of a replay.
	deadLetters offset.RowSet
}

func (s *simulation) newBackfillJob() job {
	j := job{role: delivery.Backfill}
	for _, tp := range partitions {
		r := tp.Span(0, logEnd)
		if s.random.IntN(2) == 0 {
			r.From = s.random.Int64N(logEnd)
			r.To = r.From + s.random.Int64N(logEnd-r.From+1)
		}
		j.ranges = append(j.ranges, r)
	}
	return j
}

// newReplayJob returns a replay of the dead letters that exist at this step.
func (s *simulation) newReplayJob() job {
	j := job{role: delivery.Replay, deadLetters: offset.RowSet{}}
	for _, tp := range partitions {
		for at := range int64(logEnd) {
			if s.kafka.deadLetters.Has(tp.At(at), 0) {
				j.deadLetters.Add(tp.At(at), 0)
				j.ranges = j.ranges.Extend(tp.At(at).AsRange())
			}
		}
	}
	return j
}

// decodeDeadLetter returns one row for each dead letter of a replay, and nothing for the offsets between them.
func (j job) decodeDeadLetter(at offset.Position) (rows []row, isDeadLetter bool) {
	if !j.deadLetters.Has(at, 0) {
		return nil, false
	}
	return []row{{partition: findPartitionIndex(at.TopicPartition), offset: at.Offset}}, false
}

func (s *simulation) startJob(j job) {
	m := s.startMember(&s.kafka.backfill, func(m *member) {
		run := &jobRun{member: m, progress: delivery.NewBackfillProgress(j.ranges), decode: s.decodeRecord}
		if j.role == delivery.Replay {
			run.decode = j.decodeDeadLetter
		}
		run.runSessions()
		if m.isRunning() {
			s.finishedJobCount++
			s.checkFinishedJob(run)
		}
	})
	m.job = j
	s.tracef("%s starts with ranges %v (replay: %t)", m.actor.name, []offset.Range(j.ranges), j.role == delivery.Replay)
}

func (s *simulation) restartJob() {
	s.startJob(s.interruptedJobs[0])
	s.interruptedJobs = s.interruptedJobs[1:]
}

// jobRun is one process's execution of a job.
type jobRun struct {
	member   *member
	progress *delivery.BackfillProgress
	baseline delivery.Commits
	decode   decodeFunc
}

// runSessions returns when the job is done or the member is killed or stopped.
func (r *jobRun) runSessions() {
	m, s := r.member, r.member.sim
	if !s.atLeastOnce && s.disabled != backfillBaseline {
		r.baseline = maps.Clone(m.group.commits)
	}
	for ; m.isRunning() && !r.progress.IsDone(); m.actor.yield() {
		// Any other error is followed by the next session.
		if err := r.runSession(m.joinGroup()); errors.Is(err, errNothingAssigned) {
			m.leaveGroup()
			r.waitForOtherMembers()
		}
	}
}

func (r *jobRun) waitForOtherMembers() {
	m := r.member
	for m.isRunning() && !r.progress.IsDone() {
		hasMembers, err := m.newGroupReader(m.group).HasMembers(context.Background())
		_, _ = r.syncProgress() // The next iteration or session fetches the commits again.
		if err == nil && !hasMembers {
			return
		}
	}
}

// syncProgress includes what other backfills have loaded, and returns the backfill group's commits.
func (r *jobRun) syncProgress() (delivery.Commits, error) {
	commits, err := r.member.newGroupReader(r.member.group).FetchCommits(context.Background())
	if err == nil && r.member.job.role == delivery.Backfill {
		r.progress.IncludeCommits(commits, r.baseline)
	}
	return commits, err
}

func (r *jobRun) runSession(a assignment) error {
	m, s := r.member, r.member.sim
	liveGroup := m.newGroupReader(&s.kafka.live)
	liveState, err := delivery.FetchCommittedGroupState(context.Background(), liveGroup, r.progress.Ranges())
	if err != nil {
		return err
	}
	s.tracef("%s reads the live group: HasMembers is %t", m.actor.name, liveState.HasMembers)
	r.progress.ExcludeLiveGroup(liveState)
	backfill, err := r.syncProgress()
	if err != nil {
		return err
	}
	commits := delivery.NewGroupCommits(liveState.Commits, backfill)
	starts := r.progress.ListStarts(m.job.role, a.partitions, simulatedTopicID, commits.Backfill)
	if len(a.partitions) == 0 {
		return nil
	}
	if len(starts) == 0 {
		return errNothingAssigned
	}
	config := delivery.Config{
		Role: m.job.role, GroupCommits: commits, Group: delivery.BackfillFence{Group: a, LiveGroup: liveGroup, Initial: liveState},
	}
	switch s.disabled {
	case backfillFence:
		config.Group = a
	case liveIntentResolution:
		config.GroupCommits.Live = mapCommits(commits.Live, func(c *delivery.Commit) { c.Intents = nil })
	case backfillMinBatchID:
		config.GroupCommits.Live = mapCommits(commits.Live, func(c *delivery.Commit) { c.MinBatchID = 0 })
	default:
	}
	return m.deliver(config, starts, &simulatedFeed{sim: s, assignment: a, decode: r.decode, onComplete: r.progress.Advance})
}
