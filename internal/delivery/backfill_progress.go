package delivery

import (
	"slices"

	"loader/internal/offset"
)

// OffsetCounts is the progress of a backfill, in offsets.
type OffsetCounts struct {
	// Total is the size of the job, and Done the part of it that any process has finished.
	Total int64 `json:"offsets"`
	Done  int64 `json:"offsets_done"`
	// DoneElsewhere is the part of Done that this process did not read. Other backfills loaded it or,
	// with at-least-once delivery, an earlier run.
	DoneElsewhere int64 `json:"offsets_done_elsewhere"`
	// LeftToLiveGroup was removed from Total because the live group is yet to load it.
	LeftToLiveGroup int64 `json:"left_to_live_group"`
}

// BackfillProgress tracks which offsets of a backfill or a replay remain, across sessions.
type BackfillProgress struct {
	counts OffsetCounts
	// ranges is the whole job, and remaining has the unfinished suffix of each range, in the same order.
	ranges, remaining offset.Ranges
	indexes           map[offset.TopicPartition]int
}

// NewBackfillProgress starts a job with one range per partition.
func NewBackfillProgress(ranges offset.Ranges) *BackfillProgress {
	p := &BackfillProgress{
		counts: OffsetCounts{Total: ranges.OffsetCount()},
		ranges: slices.Clone(ranges), remaining: slices.Clone(ranges), indexes: map[offset.TopicPartition]int{},
	}
	for i, r := range ranges {
		p.indexes[r.TopicPartition] = i
	}
	return p
}

// Counts returns the progress so far.
func (p *BackfillProgress) Counts() OffsetCounts { return p.counts }

// Ranges returns the job's ranges, without what was left to the live group. The caller must not modify them.
func (p *BackfillProgress) Ranges() offset.Ranges { return p.ranges }

// ListRemaining returns the ranges that are not done.
func (p *BackfillProgress) ListRemaining() offset.Ranges {
	return slices.DeleteFunc(slices.Clone(p.remaining), offset.Range.IsEmpty)
}

// IsDone reports whether no offset remains.
func (p *BackfillProgress) IsDone() bool { return p.counts.Done == p.counts.Total }

// Advance records that the partitions of the ranges are done up to the end of each range.
func (p *BackfillProgress) Advance(ranges offset.Ranges) {
	for _, r := range ranges {
		p.advancePartition(r.TopicPartition, r.To)
	}
}

func (p *BackfillProgress) advancePartition(tp offset.TopicPartition, end int64) (addedCount int64) {
	remaining := &p.remaining[p.indexes[tp]]
	addedCount = max(min(end, remaining.To)-remaining.From, 0)
	remaining.From += addedCount
	p.counts.Done += addedCount
	return addedCount
}

// IncludeCommits records what other backfills have loaded, from the backfill group's commits.
//
// baseline is that group's commits from before the job began. They prove nothing, because rows may
// have been deleted since. With at-least-once delivery commits are the only evidence, so it is nil.
func (p *BackfillProgress) IncludeCommits(commits, baseline Commits) {
	for _, r := range p.ListRemaining() {
		commit, old := commits[r.TopicPartition], baseline[r.TopicPartition]
		// A blocked member adds its retry reason to an old commit, which says nothing about the table.
		commit.RetryReason, old.RetryReason = "", ""
		if !commit.Equal(old) && commit.Offset-commit.BackfilledOffsetCount <= r.From {
			p.counts.DoneElsewhere += p.advancePartition(r.TopicPartition, commit.Offset)
		}
	}
}

// ExcludeLiveGroup removes from the job what the members of the live group are yet to load.
func (p *BackfillProgress) ExcludeLiveGroup(state LiveGroupState) {
	removedCount := state.TruncateToCommitted(p.remaining)
	for i, r := range p.remaining {
		p.ranges[i].To = r.To
	}
	p.counts.LeftToLiveGroup += removedCount
	p.counts.Total -= removedCount
}

// ListStarts returns where the remaining ranges of the owned partitions resume. commits is the backfill group's.
func (p *BackfillProgress) ListStarts(role Role, owned []offset.TopicPartition, topicID offset.TopicID, commits Commits) (starts []Start) {
	for i, r := range p.remaining {
		if r.IsEmpty() || !slices.Contains(owned, r.TopicPartition) {
			continue
		}
		start := Start{Range: r, TopicID: topicID, History: commits[r.TopicPartition].History}
		if role == Backfill { // A replay loads only some records of its range.
			start.BackfilledOffsetCount = r.From - p.ranges[i].From
		}
		starts = append(starts, start)
	}
	return starts
}
