package verify

import (
	"loader/internal/offset"
)

// findingRecorder fills the counts and the ranges of a report. It takes records and rows in order of position.
type findingRecorder struct {
	report   *Report
	previous Finding
	// lastUnrecoverableRow is the position of the last row that exists only in the table. A range of
	// duplicated or different records must not grow across it.
	lastUnrecoverableRow offset.Position
	hasUnrecoverableRow  bool
}

// addRecord counts a record. It returns false if Report.Ranges omits the record because its list is full.
func (r *findingRecorder) addRecord(finding Finding, position offset.Position) (isListed bool) {
	r.report.countRecord(finding)
	continuesRun := r.previous == finding
	r.previous = finding
	if finding == Matching {
		return true
	}
	if finding == Resolved {
		r.lastUnrecoverableRow, r.hasUnrecoverableRow = position, true
	}
	ranges := r.report.Ranges[finding]
	if count := len(ranges); count > 0 && ranges[count-1].TopicPartition == position.TopicPartition {
		last, isFull := &ranges[count-1], count >= maxRangeCount
		isBlocked := finding.requiresDeletion() && r.hasUnrecoverableRowAfter(*last)
		if !isBlocked && (continuesRun || isFull) {
			last.To = position.Offset + 1
			return true
		}
		if isFull {
			return false
		}
	}
	r.report.Ranges[finding] = append(ranges, position.AsRange())
	return true
}

func (r *findingRecorder) hasUnrecoverableRowAfter(span offset.Range) bool {
	return r.hasUnrecoverableRow && r.lastUnrecoverableRow.TopicPartition == span.TopicPartition && r.lastUnrecoverableRow.Offset >= span.To
}

// addOrphanRow counts a stored row whose record is not in the topic.
func (r *findingRecorder) addOrphanRow(position offset.Position) {
	r.report.OrphanRows++
	r.lastUnrecoverableRow, r.hasUnrecoverableRow = position, true
}

func (r *findingRecorder) addUnlistedRecord() { r.report.Unlisted++ }

func (r *findingRecorder) addTombstones(count int64) { r.report.Tombstones += count }
