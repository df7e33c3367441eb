//go:build !race

package delivery_test

import (
	"context"
	"slices"
	"strconv"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// member is a process. It calls the protocol in the same order as the pipeline does.
type member struct {
	sim       *simulation
	actor     *actor
	group     *groupModel
	processID uint64
	// job is the work of a member of the backfill group.
	job job
	// A killed member's requests fail without effect. A stopping member completes its batches in flight.
	isKilled, isStopping bool
}

// listMembers returns the running processes of a group that are not stopping.
func (s *simulation) listMembers(group *groupModel) (members []*member) {
	for _, m := range s.members {
		if m.group == group && !m.isStopping {
			members = append(members, m)
		}
	}
	return members
}

func (s *simulation) startMember(group *groupModel, run func(*member)) *member {
	s.processCount++
	m := &member{sim: s, group: group, processID: s.processCount}
	m.actor = s.scheduler.spawn(group.name+"-"+strconv.FormatUint(m.processID, 10), func(*actor) {
		run(m)
		s.removeProcess(m)
	})
	s.members = append(s.members, m)
	return m
}

func (s *simulation) startLiveMember() { s.startMember(&s.kafka.live, (*member).runLive) }

func (s *simulation) removeProcess(m *member) {
	m.leaveGroup()
	s.members = slices.DeleteFunc(s.members, func(other *member) bool { return other == m })
}

func (m *member) isRunning() bool { return !m.isKilled && !m.isStopping }

// sendRequest lets other actors run, and then may fail before the request has had any effect.
func (m *member) sendRequest() error {
	m.actor.yield()
	if m.isKilled || m.sim.shouldFail() {
		return errInjected
	}
	return nil
}

// joinGroup returns the member's current assignment, and first joins if the member is not in its group.
func (m *member) joinGroup() assignment {
	if !slices.Contains(m.group.members, m) {
		m.sim.tracef("%s joins", m.actor.name)
		m.group.addMember(m, m.sim.random)
	}
	a := assignment{sim: m.sim, member: m, generation: m.group.generation}
	for p, owner := range m.group.owners {
		if owner == m {
			a.partitions = append(a.partitions, partitions[p])
		}
	}
	return a
}

func (m *member) leaveGroup() {
	if slices.Contains(m.group.members, m) {
		m.sim.tracef("%s is out of the group", m.actor.name)
		m.group.removeMember(m, m.sim.random)
	}
}

func (m *member) newGroupReader(group *groupModel) groupReader {
	return groupReader{member: m, group: group}
}

// runLive runs a session for each assignment, and another after each failure or truncated result.
func (m *member) runLive() {
	finishedGeneration := 0
	for ; m.isRunning(); m.actor.yield() {
		if m.group.generation == finishedGeneration && slices.Contains(m.group.members, m) {
			continue
		}
		a := m.joinGroup()
		if len(a.partitions) == 0 || m.runLiveSession(a) == nil && m.sim.kafka.isCaughtUp(a.partitions) {
			finishedGeneration = a.generation
		}
	}
}

func (m *member) runLiveSession(a assignment) error {
	s, ctx := m.sim, context.Background()
	if err := m.commitInitialOffsets(a); err != nil {
		return err
	}
	live, err := m.newGroupReader(&s.kafka.live).FetchCommits(ctx)
	if err != nil {
		return err
	}
	backfill, err := m.newGroupReader(&s.kafka.backfill).FetchCommits(ctx)
	if err != nil {
		return err
	}
	if s.disabled == backfillIntentResolution {
		backfill = mapCommits(backfill, func(c *delivery.Commit) { c.Intents = nil })
	}
	commits := delivery.NewGroupCommits(live, backfill)
	var starts []delivery.Start
	for _, tp := range a.partitions {
		starts = append(starts, commits.NewLiveStart(tp, simulatedTopicID, commits.Live[tp], logEnd))
	}
	feed := &simulatedFeed{sim: s, assignment: a, decode: s.decodeRecord, onComplete: func(offset.Ranges) {}}
	return m.deliver(delivery.Config{Role: delivery.Live, Group: a, GroupCommits: commits}, starts, feed)
}

// commitInitialOffsets gives a new live group its offsets in every partition. That is not a part of
// this package, so the model does it in one step.
func (m *member) commitInitialOffsets(a assignment) error {
	if len(m.group.commits) > 0 {
		return nil
	}
	if err := m.sendRequest(); err != nil {
		return err
	}
	if a.isRevoked() {
		return errStaleGeneration
	}
	if len(m.group.commits) > 0 {
		return nil
	}
	m.sim.tracef("%s commits the initial offsets %v", m.actor.name, m.sim.kafka.liveFrom)
	for p, tp := range partitions {
		m.group.commits[tp] = delivery.Commit{Offset: m.sim.kafka.liveFrom[p], TopicID: simulatedTopicID, Destination: simulatedDestination}
	}
	return nil
}

func (s *simulation) decodeRecord(at offset.Position) (rows []row, isDeadLetter bool) {
	rows = s.kafka.listRows(at)
	return rows, len(rows) == 0
}

// deliver resumes at the starts and delivers their ranges. It sets the fields of config and feed that all roles share.
func (m *member) deliver(config delivery.Config, starts []delivery.Start, feed *simulatedFeed) error {
	s, ctx := m.sim, context.Background()
	config.Table, config.AtLeastOnce = tableClient{sim: s, member: m}, s.atLeastOnce
	config.Timeouts, config.Random = &delivery.Timeouts{Start: startTimeout}, s.random.Uint64
	config.ProcessID, config.Destination, config.Settings = m.processID, simulatedDestination, 1
	config.OnResolved = func(insert delivery.InDoubtInsert, outcome delivery.RecoveryOutcome) {
		if s.logf != nil {
			s.tracef("%s resolves %s: %s", m.actor.name, formatAttempt(insert.Attempt), outcome)
		}
		if outcome == delivery.ViewsUnverified {
			s.unverified[insert.BatchID] = true
		}
	}
	committer, err := delivery.Resume(ctx, config, starts)
	if err != nil {
		return err
	}
	feed.stored, feed.maxInflight = committer.StoredRows(), 1+s.random.IntN(3)
	for _, start := range starts {
		r := start.Range
		if s.disabled != truncationLimit {
			r = feed.stored.LimitRange(r)
		}
		feed.remaining = append(feed.remaining, r)
	}
	err = committer.Deliver(ctx, feed, feed.maxInflight)
	if len(feed.inflight) > 0 {
		s.failf("Deliver returned with %d batches neither completed nor abandoned", len(feed.inflight))
	}
	return err
}

// mapCommits returns a copy of the commits with modify applied to each.
func mapCommits(commits delivery.Commits, modify func(*delivery.Commit)) delivery.Commits {
	result := delivery.Commits{}
	for tp, commit := range commits {
		modify(&commit)
		result[tp] = commit
	}
	return result
}
