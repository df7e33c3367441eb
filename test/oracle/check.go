package oracle

import (
	"encoding/base64"

	"loader/internal/offset"
	"loader/internal/testkit"
)

// position identifies a record.
type position struct {
	topicID           string
	partition, offset int64
}

func (p position) offsetPosition() offset.Position {
	return offset.Position{Partition: int32(p.partition), Offset: p.offset}
}

type producedRecord struct{ key, value []byte }

// Summary counts the records and rows that a check compared.
type Summary struct {
	RecordCount, RowCount, TombstoneCount, DeadLetterCount int
	// DuplicateDeadLetterCount counts repeated dead letters, which a crash may cause.
	DuplicateDeadLetterCount int
	// IncompleteBatchCount counts the batches with rows missing from a view. The log reports all of them.
	IncompleteBatchCount int
	// ViewRejectionCount counts the records that make the view of AddRejectingView throw.
	ViewRejectionCount int
}

// SnapshotTopic adds the topic's committed records to the expected set. A test must call it before
// Kafka removes records that the loader is expected to load.
func (r *Route) SnapshotTopic() {
	r.t.Helper()
	topics, err := r.Admin().ListTopics(r.t.Context(), r.Topic)
	testkit.Must(r.t, err)
	id := topics[r.Topic].ID
	topicID := base64.RawURLEncoding.EncodeToString(id[:])
	for _, record := range r.Consume(r.Topic) {
		r.produced[position{topicID, int64(record.Partition), record.Offset}] = producedRecord{record.Key, record.Value}
	}
}

// Check drains the topic and compares it with the table and the dead letters. The views must be exact.
func (r *Route) Check() Summary {
	r.t.Helper()
	summary := r.CheckAllowingLoggedGaps()
	if summary.IncompleteBatchCount > 0 {
		r.t.Fatalf("views are missing rows of %d batches that could have been reinserted", summary.IncompleteBatchCount)
	}
	return summary
}

// CheckAllowingLoggedGaps is Check, but a view may be missing rows whose offsets a loader has logged.
func (r *Route) CheckAllowingLoggedGaps() Summary {
	r.t.Helper()
	r.WaitForDrain()
	r.SnapshotTopic()
	c := &checker{route: r, t: r.t}
	c.compareRecords()
	if c.summary.RecordCount == 0 {
		c.reportMismatch("the topic has no records")
	}
	for _, target := range r.targets {
		c.compareTotalsView(target)
	}
	for _, view := range r.rowViews {
		c.compareRowView(view)
	}
	if c.mismatchCount > 0 {
		r.t.Fatalf("%d mismatches in %+v", c.mismatchCount, c.summary)
	}
	return c.summary
}
