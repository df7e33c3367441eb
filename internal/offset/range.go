package offset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// NoEnd, as Range.To, includes every record that is produced later.
const NoEnd = math.MaxInt64

// Range is the offsets [From, To) of one partition.
type Range struct {
	TopicPartition
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// IsEmpty reports whether the range has no offset.
func (r Range) IsEmpty() bool { return r.From >= r.To }

// Contains reports whether the range includes the position.
func (r Range) Contains(p Position) bool {
	return r.From <= p.Offset && p.Offset < r.To && r.TopicPartition == p.TopicPartition
}

// Ranges is a list of ranges. Those of a batch or an assignment have one entry per partition.
type Ranges []Range

// FindPartition returns a partition's last entry, or nil.
func (rs Ranges) FindPartition(tp TopicPartition) *Range {
	for i := len(rs) - 1; i >= 0; i-- {
		if rs[i].TopicPartition == tp {
			return &rs[i]
		}
	}
	return nil
}

// Extend adds a range that continues its partition's entry, if there is one.
func (rs Ranges) Extend(r Range) Ranges {
	if entry := rs.FindPartition(r.TopicPartition); entry != nil {
		entry.To = r.To
		return rs
	}
	return append(rs, r)
}

// Contains reports whether any of the ranges includes the position.
func (rs Ranges) Contains(p Position) bool {
	return slices.ContainsFunc(rs, func(r Range) bool { return r.Contains(p) })
}

// Union returns the same offsets as sorted, disjoint ranges.
func (rs Ranges) Union() Ranges {
	sorted := slices.SortedFunc(slices.Values(rs), func(a, b Range) int {
		return cmp.Or(a.Compare(b.TopicPartition), cmp.Compare(a.From, b.From))
	})
	var union Ranges
	for _, r := range sorted {
		last := len(union) - 1
		if last >= 0 && union[last].TopicPartition == r.TopicPartition && r.From <= union[last].To {
			union[last].To = max(union[last].To, r.To)
		} else {
			union = append(union, r)
		}
	}
	return union
}

// Subtract returns the offsets that are in none of the removed ranges.
func (rs Ranges) Subtract(removed Ranges) Ranges {
	byPartition := map[TopicPartition]Ranges{}
	for _, r := range removed.Union() {
		byPartition[r.TopicPartition] = append(byPartition[r.TopicPartition], r)
	}
	var rest Ranges
	for _, r := range rs {
		for _, gap := range byPartition[r.TopicPartition] {
			if end := min(gap.From, r.To); r.From < end {
				rest = append(rest, r.Span(r.From, end))
			}
			r.From = max(r.From, gap.To)
		}
		if !r.IsEmpty() {
			rest = append(rest, r)
		}
	}
	return rest
}

// OffsetCount is the number of offsets in all the ranges.
func (rs Ranges) OffsetCount() (count int64) {
	for _, r := range rs {
		count += max(r.To-r.From, 0)
	}
	return count
}

// String formats each range as partition:first-last, with both ends included. It omits the topic.
func (rs Ranges) String() string {
	parts := make([]string, len(rs))
	for i, r := range rs {
		parts[i] = fmt.Sprintf("%d:%d-%d", r.Partition, r.From, r.To-1)
	}
	return strings.Join(parts, ",")
}
