package verify

import (
	"loader/internal/offset"
)

// rangeList collects records, in order of position, into about maxRangeCount ranges.
type rangeList struct {
	ranges offset.Ranges
	// spansWhenFull lets the last range of a full list cover records that were not added.
	spansWhenFull bool
	// isLastRangeClosed prevents the last range from growing.
	isLastRangeClosed bool
	// lastOrdinal is the ordinal of the last added record among all compared records.
	lastOrdinal int64
	recordCount int64
}

// canSpan reports whether the last range may still grow across a record of the partition.
func (l *rangeList) canSpan(tp offset.TopicPartition) bool {
	return len(l.ranges) >= maxRangeCount && l.spansWhenFull && !l.isLastRangeClosed && l.ranges[len(l.ranges)-1].TopicPartition == tp
}

func (l *rangeList) closeLastRange() { l.isLastRangeClosed = true }

// addRecord returns false if it omits the record because the list is full. It never omits the first record of a partition.
func (l *rangeList) addRecord(position offset.Position, ordinal int64) bool {
	l.recordCount++
	last := len(l.ranges) - 1
	isSamePartition := last >= 0 && l.ranges[last].TopicPartition == position.TopicPartition
	continuesLastRange := isSamePartition && !l.isLastRangeClosed && ordinal == l.lastOrdinal+1
	switch {
	case continuesLastRange, l.canSpan(position.TopicPartition):
		l.ranges[last].To = position.Offset + 1
	case isSamePartition && len(l.ranges) >= maxRangeCount:
		return false
	default:
		l.ranges = append(l.ranges, position.AsRange())
	}
	l.isLastRangeClosed, l.lastOrdinal = false, ordinal
	return true
}
