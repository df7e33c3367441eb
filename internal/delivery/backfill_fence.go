package delivery

import (
	"context"
	"errors"
	"fmt"

	"loader/internal/offset"
)

// LiveGroup is the route's own consumer group, as another process reads it.
type LiveGroup interface {
	Name() string
	// HasMembers reports whether any member reads the topic, or may once a rebalance ends.
	HasMembers(ctx context.Context) (bool, error)
	FetchCommits(ctx context.Context) (Commits, error)
}

// LiveGroupState is the state of the route's own consumer group at one time.
type LiveGroupState struct {
	HasMembers bool
	Commits    Commits
}

// FetchLiveGroupState reads the members before the commits: a member that joins and leaves between
// the two reads has changed the commits.
func FetchLiveGroupState(ctx context.Context, group LiveGroup) (LiveGroupState, error) {
	hasMembers, err := group.HasMembers(ctx)
	if err != nil {
		return LiveGroupState{}, err
	}
	commits, err := group.FetchCommits(ctx)
	return LiveGroupState{HasMembers: hasMembers, Commits: commits}, err
}

// FetchCommittedGroupState is FetchLiveGroupState, but fails while a group that is starting has not
// committed its initial offsets in the partitions of the ranges.
func FetchCommittedGroupState(ctx context.Context, group LiveGroup, ranges offset.Ranges) (LiveGroupState, error) {
	state, err := FetchLiveGroupState(ctx, group)
	if err != nil || !state.HasMembers {
		return state, err
	}
	for _, r := range ranges {
		if _, isCommitted := state.Commits[r.TopicPartition]; !isCommitted && !r.IsEmpty() {
			return state, fmt.Errorf("group %q has members, but no offset yet for partition %d", group.Name(), r.Partition)
		}
	}
	return state, nil
}

// TruncateToCommitted removes from the ranges the offsets that the group's members are yet to load,
// and returns their number.
func (s LiveGroupState) TruncateToCommitted(ranges offset.Ranges) (removedCount int64) {
	if !s.HasMembers {
		return 0
	}
	for i, r := range ranges {
		ranges[i].To = max(r.From, min(r.To, s.Commits[r.TopicPartition].Offset))
		removedCount += r.To - ranges[i].To
	}
	return removedCount
}

// ErrLiveGroupAdvanced reports that the live group may have loaded what a backfill was about to insert.
var ErrLiveGroupAdvanced = errors.New("the live group has advanced")

// BackfillFence is the Group of a backfill or a replay. It fails the commit of an intent if the live
// group may have loaded that range since the stored rows were queried, or may be about to.
//
// The fence reads the live group after the intent is stored, and a live member reads the backfill
// group's intents after it has joined. At least one of the two therefore sees the other.
type BackfillFence struct {
	Group     Group
	LiveGroup LiveGroup
	// Initial was read before Resume.
	Initial LiveGroupState
}

// Commit implements Group.
func (f BackfillFence) Commit(ctx context.Context, commits Commits) error {
	if err := f.Group.Commit(ctx, commits); err != nil {
		return err
	}
	current, err := FetchLiveGroupState(ctx, f.LiveGroup)
	if err != nil {
		return err
	}
	for tp, commit := range commits {
		if len(commit.Intents) == 0 {
			continue
		}
		before, after := f.Initial.Commits[tp], current.Commits[tp]
		// If the partition has a new owner, the group may have been rewound and have loaded the range since.
		hasSameOwner := before.ProcessID == after.ProcessID
		isBehindLiveGroup := hasSameOwner && commit.Intents[len(commit.Intents)-1].To <= min(before.Offset, after.Offset)
		if !isBehindLiveGroup && (current.HasMembers || !before.Equal(after)) {
			return ErrLiveGroupAdvanced
		}
	}
	return nil
}
