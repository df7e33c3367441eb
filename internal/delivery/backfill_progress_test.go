package delivery_test

import (
	"reflect"
	"slices"
	"testing"

	"loader/internal/delivery"
	"loader/internal/offset"
)

func assertProgress(t *testing.T, p *delivery.BackfillProgress, expectedRemaining offset.Ranges, expectedCounts delivery.OffsetCounts) {
	t.Helper()
	if remaining := p.ListRemaining(); !slices.Equal(remaining, expectedRemaining) {
		t.Errorf("remaining ranges %v, expected %v", remaining, expectedRemaining)
	}
	if counts := p.Counts(); counts != expectedCounts {
		t.Errorf("counts %+v, expected %+v", counts, expectedCounts)
	}
	if p.IsDone() != (len(expectedRemaining) == 0) {
		t.Errorf("IsDone is %t with the remaining ranges %v", p.IsDone(), expectedRemaining)
	}
}

func TestAdvanceCountsEachOffsetOnce(t *testing.T) {
	p := delivery.NewBackfillProgress(offset.Ranges{partition0.Span(10, 50), partition1.Span(0, 5)})
	p.Advance(offset.Ranges{partition0.Span(10, 30), partition1.Span(0, 5)})
	p.Advance(offset.Ranges{partition0.Span(10, 20)})
	assertProgress(t, p, offset.Ranges{partition0.Span(30, 50)}, delivery.OffsetCounts{Total: 45, Done: 25})
	p.Advance(offset.Ranges{partition0.Span(30, 99)})
	assertProgress(t, p, nil, delivery.OffsetCounts{Total: 45, Done: 45})
}

func TestIncludeCommits(t *testing.T) {
	covering := delivery.Commit{Offset: 30, BackfilledOffsetCount: 20, ProcessID: 1}
	blocked, rewritten := covering, covering
	blocked.RetryReason, rewritten.ProcessID = "too_many_parts", 2
	for name, c := range map[string]struct {
		commit, baseline delivery.Commit
		expectedDone     int64
	}{
		"new commit":                   {commit: covering, expectedDone: 20},
		"same offsets, new process":    {commit: rewritten, baseline: covering, expectedDone: 20},
		"commit from before the job":   {commit: covering, baseline: covering},
		"only the retry reason is new": {commit: blocked, baseline: covering},
		"gap before the commit":        {commit: delivery.Commit{Offset: 30, BackfilledOffsetCount: 19}},
	} {
		t.Run(name, func(t *testing.T) {
			p := delivery.NewBackfillProgress(offset.Ranges{partition0.Span(10, 50)})
			p.IncludeCommits(delivery.Commits{partition0: c.commit}, delivery.Commits{partition0: c.baseline})
			expectedCounts := delivery.OffsetCounts{Total: 40, Done: c.expectedDone, DoneElsewhere: c.expectedDone}
			assertProgress(t, p, offset.Ranges{partition0.Span(10+c.expectedDone, 50)}, expectedCounts)
		})
	}
}

func TestExcludeLiveGroupRemovesOnlyUnfinishedOffsetsOfAGroupWithMembers(t *testing.T) {
	ranges := offset.Ranges{partition0.Span(0, 50), partition1.Span(0, 50)}
	commits := delivery.Commits{partition0: {Offset: 40}, partition1: {Offset: 10}}
	p := delivery.NewBackfillProgress(ranges)
	p.ExcludeLiveGroup(delivery.LiveGroupState{Commits: commits})
	assertProgress(t, p, ranges, delivery.OffsetCounts{Total: 100})

	p.Advance(offset.Ranges{partition1.Span(0, 20)})
	p.ExcludeLiveGroup(delivery.LiveGroupState{HasMembers: true, Commits: commits})
	assertProgress(t, p, offset.Ranges{partition0.Span(0, 40)}, delivery.OffsetCounts{Total: 60, Done: 20, LeftToLiveGroup: 40})
	if expected := (offset.Ranges{partition0.Span(0, 40), partition1.Span(0, 20)}); !slices.Equal(p.Ranges(), expected) {
		t.Errorf("ranges %v, expected %v", p.Ranges(), expected)
	}
}

func TestListStartsCountsBackfilledOffsetsOnlyForABackfill(t *testing.T) {
	p := delivery.NewBackfillProgress(offset.Ranges{partition0.Span(10, 50), partition1.Span(0, 50)})
	p.Advance(offset.Ranges{partition0.Span(10, 30)})
	topicID, history := offset.TopicID{1}, delivery.History{{From: 10, To: 30}}
	for role, expectedCount := range map[delivery.Role]int64{delivery.Backfill: 20, delivery.Replay: 0} {
		actual := p.ListStarts(role, []offset.TopicPartition{partition0}, topicID, delivery.Commits{partition0: {History: history}})
		expected := []delivery.Start{{Range: partition0.Span(30, 50), TopicID: topicID, BackfilledOffsetCount: expectedCount, History: history}}
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("role %d: starts %+v, expected %+v", role, actual, expected)
		}
	}
}
