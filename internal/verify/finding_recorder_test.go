package verify

import (
	"testing"

	"loader/internal/offset"
)

// The rows of an edited dead letter exist only in the table, so no range of records to delete may cover them.
func TestFullRangeListDoesNotGrowAcrossUnrecoverableRows(t *testing.T) {
	report := newReport(0, nil)
	recorder := findingRecorder{report: report}
	nextOffset, unlistedCount := int64(0), 0
	addRecords := func(findings ...Finding) {
		for _, finding := range findings {
			if !recorder.addRecord(finding, offset.Position{Offset: nextOffset}) {
				unlistedCount++
			}
			nextOffset++
		}
	}
	for range maxRangeCount + 10 {
		addRecords(Matching, Different)
	}
	expectedEnd := nextOffset
	addRecords(Resolved, Different, Different)
	ranges := report.Ranges[Different]
	if end := ranges[len(ranges)-1].To; len(ranges) != maxRangeCount || end != expectedEnd {
		t.Errorf("%d ranges that end at %d, expected %d that end at %d", len(ranges), end, maxRangeCount, expectedEnd)
	}
	if unlistedCount != 2 || report.Different != maxRangeCount+12 {
		t.Errorf("%d of %d different records are unlisted, expected 2 of %d", unlistedCount, report.Different, maxRangeCount+12)
	}
}
