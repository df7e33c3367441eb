package delivery

import (
	"slices"

	"loader/internal/offset"
)

// Role is the kind of job that a member does.
type Role uint8

const (
	// Live follows the topic, in the route's own group.
	Live Role = iota
	// Backfill loads finite ranges of the topic, in the backfill group.
	Backfill
	// Replay loads dead letters at their original positions, in the backfill group.
	Replay
)

// GroupCommits is the commits of every group that loads one topic into one table. A member must read
// them after it has joined its group; see BackfillFence.
type GroupCommits struct {
	Live, Backfill Commits
	// Peers are groups with other names that have loaded the table, and have no members.
	Peers []PeerCommits
}

// PeerCommits is the commits of a group other than the route's own two.
type PeerCommits struct {
	Commits    Commits
	IsBackfill bool
}

// NewGroupCommits returns copies of the commits of a route's two groups, with any missing history inferred.
func NewGroupCommits(live, backfill Commits) GroupCommits {
	return GroupCommits{Live: live.WithInferredHistory(true), Backfill: backfill.WithInferredHistory(false)}
}

// List returns the commits of each group.
func (g GroupCommits) List() []Commits { return g.appendPeers(g.Live, g.Backfill) }

func (g GroupCommits) appendPeers(groups ...Commits) []Commits {
	for _, peer := range g.Peers {
		groups = append(groups, peer.Commits)
	}
	return groups
}

// MergeHistories returns the segments of all groups.
func (g GroupCommits) MergeHistories() Histories {
	histories := Histories{}
	for _, commits := range g.List() {
		for tp, commit := range commits {
			histories[tp] = slices.Concat(histories[tp], commit.History)
		}
	}
	return histories
}

// FindIntentRanges returns an attempt's range in each partition that still has its intent.
func (g GroupCommits) FindIntentRanges(a Attempt) (ranges offset.Ranges) {
	for _, commits := range g.List() {
		ranges = append(ranges, commits.FindIntentRanges(a)...)
	}
	return ranges
}

// listInDoubtInserts returns what must be resolved before the starts are loaded: every intent that
// committing them would erase, and the intents of other groups that overlap their ranges.
func (g GroupCommits) listInDoubtInserts(starts []Start, role Role) []InDoubtInsert {
	ranges := map[offset.TopicPartition]offset.Range{}
	for _, start := range starts {
		ranges[start.TopicPartition] = start.Range
	}
	own, other := g.Backfill, g.Live
	if role == Live {
		own, other = g.Live, g.Backfill
	}
	inserts := own.ListInDoubtInserts(func(tp offset.TopicPartition, _ Intent) bool {
		_, isStarted := ranges[tp]
		return isStarted
	})
	for _, commits := range g.appendPeers(other) {
		inserts = append(inserts, commits.ListInDoubtInserts(func(tp offset.TopicPartition, intent Intent) bool {
			return intent.From < ranges[tp].To && ranges[tp].From < intent.To
		})...)
	}
	return inserts
}

// findMinBatchID returns the highest MinBatchID in the commits of any live group but the member's
// own. That group's recovery query would miss rows with a lower batch id, which the server's clock
// yields only after it has stepped back.
func (g GroupCommits) findMinBatchID(role Role) (id BatchID) {
	include := func(commits Commits) {
		for _, commit := range commits {
			id = max(id, commit.MinBatchID)
		}
	}
	if role != Live {
		include(g.Live)
	}
	for _, peer := range g.Peers {
		if !peer.IsBackfill {
			include(peer.Commits)
		}
	}
	return id
}

// NewLiveStart returns where a member of the live group resumes a partition. commit is the group's,
// with the offset to resume at, and logEnd the partition's end offset, past which no row can be stored.
func (g GroupCommits) NewLiveStart(tp offset.TopicPartition, topicID offset.TopicID, commit Commit, logEnd int64) Start {
	start := Start{Range: tp.Span(commit.Offset, logEnd), MinBatchID: commit.MinBatchID, TopicID: topicID, History: commit.History}
	// Kafka deletes the commits of the backfill group a week after its last job, so the live group copies its history.
	for _, segment := range g.Backfill[tp].History {
		start.History = start.History.Add(segment)
	}
	return start
}
