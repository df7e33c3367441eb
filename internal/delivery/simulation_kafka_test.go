//go:build !race

package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"loader/internal/delivery"
	"loader/internal/offset"
)

const (
	partitionCount = 3
	// logEnd is the end offset of every partition.
	logEnd           = 5
	maxRowsPerRecord = 2
)

// partitions has a partition 0 in each of two topics.
var partitions = []offset.TopicPartition{{Topic: "a", Partition: 0}, {Topic: "a", Partition: 1}, {Topic: "b", Partition: 0}}

var (
	simulatedTopicID     = offset.TopicID{1}
	simulatedDestination = delivery.Destination{Table: 1}
	errStaleGeneration   = errors.New("stale generation")
)

func findPartitionIndex(tp offset.TopicPartition) int { return slices.Index(partitions, tp) }

// kafkaModel is the topics, the dead-letter topic and the two consumer groups.
type kafkaModel struct {
	// rowCounts is the number of rows of each record. It is 0 for a poison record.
	rowCounts   [partitionCount][logEnd]int
	deadLetters offset.RowSet
	// liveFrom is the lowest offset from which the live group has been told to load each partition.
	liveFrom       [partitionCount]int64
	live, backfill groupModel
}

func newKafkaModel(random *rand.Rand) kafkaModel {
	k := kafkaModel{
		deadLetters: offset.RowSet{},
		live:        groupModel{name: "live", commits: delivery.Commits{}},
		backfill:    groupModel{name: "backfill", commits: delivery.Commits{}},
	}
	for p := range partitionCount {
		for at := range logEnd {
			k.rowCounts[p][at] = []int{0, 1, 1, 1, maxRowsPerRecord}[random.IntN(5)]
		}
		if random.IntN(3) == 0 {
			k.liveFrom[p] = random.Int64N(logEnd)
		}
	}
	return k
}

// addObsoleteBackfillCommits adds the commits of a finished backfill whose rows have since been deleted.
func (k *kafkaModel) addObsoleteBackfillCommits() {
	for _, tp := range partitions {
		k.backfill.commits[tp] = delivery.Commit{Offset: logEnd, BackfilledOffsetCount: logEnd, TopicID: simulatedTopicID}
	}
}

// listRows returns the rows of a record. A poison record has none.
func (k *kafkaModel) listRows(at offset.Position) []row {
	partition := findPartitionIndex(at.TopicPartition)
	rows := make([]row, k.rowCounts[partition][at.Offset])
	for i := range rows {
		rows[i] = row{partition: partition, offset: at.Offset, number: uint32(i)}
	}
	return rows
}

// isCaughtUp reports whether the live group has nothing to load or to resolve in the partitions.
func (k *kafkaModel) isCaughtUp(owned []offset.TopicPartition) bool {
	return !slices.ContainsFunc(owned, func(tp offset.TopicPartition) bool {
		commit := k.live.commits[tp]
		return commit.Offset < logEnd || len(commit.Intents) > 0
	})
}

// groupModel is one consumer group.
type groupModel struct {
	name       string
	members    []*member
	generation int
	// owners is the member to which each partition is assigned in this generation.
	owners  [partitionCount]*member
	commits delivery.Commits
}

// rebalance assigns the partitions at random, without waiting for their owners to release them.
func (g *groupModel) rebalance(random *rand.Rand) {
	g.generation++
	g.owners = [partitionCount]*member{}
	if len(g.members) == 0 {
		return
	}
	for p := range g.owners {
		g.owners[p] = g.members[random.IntN(len(g.members))]
	}
}

func (g *groupModel) addMember(m *member, random *rand.Rand) {
	if !slices.Contains(g.members, m) {
		g.members = append(g.members, m)
		g.rebalance(random)
	}
}

func (g *groupModel) removeMember(m *member, random *rand.Rand) {
	if index := slices.Index(g.members, m); index >= 0 {
		g.members = slices.Delete(g.members, index, index+1)
		g.rebalance(random)
	}
}

// assignment is a member's partitions in one generation. It implements delivery.Group.
type assignment struct {
	sim        *simulation
	member     *member
	generation int
	partitions []offset.TopicPartition
}

func (a assignment) isRevoked() bool { return a.generation != a.member.group.generation }

func (a assignment) Commit(_ context.Context, commits delivery.Commits) error {
	s, group := a.sim, a.member.group
	if err := a.member.sendRequest(); err != nil {
		return err
	}
	if a.isRevoked() && s.disabled != generationFence {
		return errStaleGeneration
	}
	var err error
	for _, tp := range partitions {
		commit, isIncluded := commits[tp]
		if !isIncluded {
			continue
		}
		if s.shouldFail() { // Kafka can reject one partition of a request.
			err = errInjected
			continue
		}
		commit.Intents = slices.Clone(commit.Intents)
		if s.disabled == intentCommit {
			commit.Intents = nil
		}
		if s.disabled == minBatchIDDecrease {
			commit.MinBatchID = max(commit.MinBatchID, group.commits[tp].MinBatchID)
		}
		group.commits[tp] = commit
		if s.logf != nil {
			s.tracef("%s commits %s", a.member.actor.name, formatCommit(tp, commit))
		}
		s.checkCommit(group, tp, commit)
	}
	if s.shouldFail() { // The commit is applied and the response is lost.
		return errInjected
	}
	return err
}

func formatCommit(tp offset.TopicPartition, commit delivery.Commit) string {
	text := fmt.Sprintf("%s/%d at %d", tp.Topic, tp.Partition, commit.Offset)
	for _, intent := range commit.Intents {
		text += fmt.Sprintf(", intent [%d,%d) of %s", intent.From, intent.To, formatAttempt(intent.Attempt))
	}
	return text
}

// groupReader reads a group on behalf of a member. It implements delivery.LiveGroup.
type groupReader struct {
	member *member
	group  *groupModel
}

func (r groupReader) Name() string { return r.group.name }

func (r groupReader) HasMembers(context.Context) (bool, error) {
	err := r.member.sendRequest()
	return len(r.group.members) > 0, err
}

func (r groupReader) FetchCommits(context.Context) (delivery.Commits, error) {
	if err := r.member.sendRequest(); err != nil {
		return nil, err
	}
	return maps.Clone(r.group.commits), nil
}
