//go:build !race

package delivery_test

import (
	"fmt"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// The invariant that exactly-once delivery stores no row twice is in writePart.

// failf records the first violation of an invariant.
func (s *simulation) failf(format string, args ...any) {
	if s.violation == nil {
		s.violation = fmt.Errorf(format, args...)
	}
}

// checkCommit checks that the offsets that a commit claims have been delivered.
func (s *simulation) checkCommit(group *groupModel, tp offset.TopicPartition, commit delivery.Commit) {
	if s.atLeastOnce && len(commit.Intents) > 0 {
		s.failf("an intent was committed with at-least-once delivery")
	}
	from := commit.Offset - commit.BackfilledOffsetCount
	if group == &s.kafka.live {
		from = s.kafka.liveFrom[findPartitionIndex(tp)]
	}
	s.checkDelivered(tp.Span(from, commit.Offset), s.decodeRecord, "a commit")
}

// checkFinishedJob checks that a job has loaded its ranges, except for what it has left to the live group.
func (s *simulation) checkFinishedJob(run *jobRun) {
	ranges, counts := run.progress.Ranges(), run.progress.Counts()
	for i, requested := range run.member.job.ranges {
		s.checkDelivered(ranges[i], run.decode, "a finished job")
		// The live group's own commits are checked from liveFrom on, and reach logEnd.
		if ranges[i].To < requested.To && ranges[i].To < s.kafka.liveFrom[findPartitionIndex(requested.TopicPartition)] {
			s.failf("a job for %v ended at offset %d, which is before the live group's first offset", requested, ranges[i].To)
		}
	}
	if counts.Done != ranges.OffsetCount() || counts.Done+counts.LeftToLiveGroup != run.member.job.ranges.OffsetCount() {
		s.failf("a finished job for %v has the counts %+v", run.member.job.ranges, counts)
	}
}

func (s *simulation) checkDelivered(r offset.Range, decode decodeFunc, claimant string) {
	for at := r.From; at < r.To; at++ {
		rows, isDeadLetter := decode(r.At(at))
		if isDeadLetter && !s.kafka.deadLetters.Has(r.At(at), 0) {
			s.failf("%s includes %v, which has no dead letter", claimant, r.At(at))
		}
		for _, expected := range rows {
			if !s.server.table.contains(expected) {
				s.failf("%s includes row %v, which is not in the table", claimant, expected)
			}
			// At-least-once delivery advances only after an acknowledged insert, which has also written the view.
			if s.atLeastOnce && !s.server.view.contains(expected) {
				s.failf("%s includes row %v, which is not in the view", claimant, expected)
			}
		}
	}
}

func (s *simulation) listRowsMissingFromView() []row {
	return s.server.table.listRows(func(r row) bool { return !s.server.view.contains(r) })
}

// checkView checks that the view has the table's rows, except for those of batches reported as ViewsUnverified.
func (s *simulation) checkView() {
	for _, r := range s.server.view.listRows(func(r row) bool { return !s.server.table.contains(r) }) {
		s.failf("row %v is in the view and not in the table", r)
	}
	if s.atLeastOnce {
		return
	}
	for _, r := range s.listRowsMissingFromView() {
		if !s.unverified[s.server.table.findBatchID(r)] {
			s.failf("row %v is missing from the view, and its batch was not reported", r)
		}
	}
}
