package delivery

import (
	"cmp"
	"math"
	"slices"

	"loader/internal/offset"
)

// Segment is the offsets [From, To) of one partition that a group has delivered. The table cannot
// provide this information: it keeps neither expired rows nor the settings that decoded its rows.
type Segment struct {
	From, To int64
	// Settings is the fingerprint of the decoding settings of the rows that the group inserted in
	// the range. It is 0 if the group inserted no rows, or if the settings are unknown.
	Settings uint32
	// Partial is set if the table may also have rows in the range from another source.
	Partial bool
	// Replay is set if only the range's dead letters were delivered.
	Replay bool
}

const (
	// maxSegments keeps the commit metadata small.
	maxSegments = 8
	// mixedSettings is the fingerprint of merged segments whose settings differ.
	mixedSettings = math.MaxUint32
)

// History is one partition's segments, sorted by From. They may overlap. A History is immutable.
type History []Segment

// Add returns the history with one more segment. If that exceeds maxSegments, the two closest segments
// are merged, so a history can include offsets that were not delivered but never omits one that was.
func (h History) Add(added Segment) History {
	if added.From >= added.To || slices.ContainsFunc(h, func(s Segment) bool { return s.implies(added) }) {
		return h
	}
	result := make(History, 0, len(h)+1)
	for _, s := range h {
		isSameKind := s.Settings == added.Settings && s.Partial == added.Partial && s.Replay == added.Replay
		switch {
		case isSameKind && s.From <= added.To && added.From <= s.To:
			added.From, added.To = min(added.From, s.From), max(added.To, s.To)
		case !added.implies(s):
			result = append(result, s)
		}
	}
	result = append(result, added)
	slices.SortStableFunc(result, func(a, b Segment) int { return cmp.Compare(a.From, b.From) })
	if len(result) > maxSegments {
		return result.mergeClosest()
	}
	return result
}

// implies reports whether other adds no information to s.
func (s Segment) implies(other Segment) bool {
	return s.Replay == other.Replay && s.From <= other.From && other.To <= s.To &&
		(other.Settings == 0 || other.Settings == s.Settings) && (other.Partial || !s.Partial)
}

// mergeClosest modifies h, which must not be shared.
func (h History) mergeClosest() History {
	first, second, smallestGap := 0, 0, int64(math.MaxInt64)
	for i := range h {
		for j := i + 1; j < len(h); j++ {
			gap := max(h[j].From-h[i].To, 0)
			if h[i].Replay == h[j].Replay && gap < smallestGap {
				first, second, smallestGap = i, j, gap
			}
		}
	}
	a, b := h[first], h[second]
	merged := Segment{From: a.From, To: max(a.To, b.To), Settings: cmp.Or(a.Settings, b.Settings), Partial: true, Replay: a.Replay}
	if b.Settings != 0 && b.Settings != merged.Settings {
		merged.Settings = mixedSettings
	}
	h[first] = merged
	return slices.Delete(h, second, second+1)
}

// Contains reports whether the offset is in a segment whose Replay field equals replay.
func (h History) Contains(offset int64, replay bool) bool {
	for _, s := range h {
		if s.Replay == replay && s.From <= offset && offset < s.To {
			return true
		}
	}
	return false
}

// Histories maps each partition to the segments of any number of groups.
type Histories map[offset.TopicPartition]History

// FindRangesWithSettings returns the sorted, disjoint ranges in which every row was decoded with
// the given settings.
func (hs Histories) FindRangesWithSettings(settings uint32) offset.Ranges {
	var matching, conflicting offset.Ranges
	for tp, history := range hs {
		for _, s := range history {
			r := tp.Span(s.From, s.To)
			switch {
			case s.Settings == settings && !s.Partial:
				matching = append(matching, r)
			case s.Settings != settings && s.Settings != 0:
				conflicting = append(conflicting, r)
			}
		}
	}
	return matching.Union().Subtract(conflicting)
}

// findUnrecordedEnds returns, by partition, the end of the stored rows that no segment accounts for.
// Such rows show that a group's history has expired or has been reset.
func (hs Histories) findUnrecordedEnds(stored StoredRows) map[offset.TopicPartition]int64 {
	ends := map[offset.TopicPartition]int64{}
	include := func(at offset.Position) {
		if at.Offset >= ends[at.TopicPartition] && !hs[at.TopicPartition].Contains(at.Offset, false) {
			ends[at.TopicPartition] = at.Offset + 1
		}
	}
	for tp, end := range stored.End {
		include(tp.At(end - 1))
	}
	for at := range stored.Rows.WordBounds() {
		include(at)
	}
	return ends
}

// WithInferredHistory returns a copy that fills in the history of commits without an extension, which
// another program or an earlier release wrote. A live group is assumed to have delivered every earlier offset.
func (cs Commits) WithInferredHistory(isLiveGroup bool) Commits {
	result := make(Commits, len(cs))
	for tp, commit := range cs {
		if commit.Destination == (Destination{}) {
			inferred := Segment{From: commit.Offset - commit.BackfilledOffsetCount, To: commit.Offset, Partial: true}
			if isLiveGroup {
				inferred.From = 0
			}
			commit.History = History{}.Add(inferred)
		}
		result[tp] = commit
	}
	return result
}
