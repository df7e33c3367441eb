package check

import (
	"cmp"
	"maps"
	"slices"

	"loader/internal/decode"
	"loader/internal/decode/rejection"
	"loader/internal/outcome"
	"loader/internal/record"
	"loader/internal/sink"
)

// maxErrorCount limits the report's memory. Further errors are only counted.
const maxErrorCount = 100_000

// Report describes what loading the file would do.
type Report struct {
	Records int64 `json:"records"`
	Rows    int64 `json:"rows"`
	// Expired counts the rows that are past the table's TTL, which Rows excludes.
	Expired       int64         `json:"expired"`
	DeadLettered  int64         `json:"bad"`
	Errors        []RecordError `json:"faults"`
	UnknownFields []Count       `json:"unknown_fields"`
	ZeroedColumns []Count       `json:"zeroed_columns"`
	// Note describes what could not be checked.
	Note string `json:"note,omitempty"`
}

// RecordError describes a record that would be dead-lettered.
type RecordError struct {
	// Line is set for JSON text, and Record for any other input. Both start at 1.
	Line    int64  `json:"line,omitempty"`
	Record  int64  `json:"record,omitempty"`
	Column  string `json:"column"`
	Path    string `json:"path,omitempty"`
	Value   string `json:"value"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Count is the number of occurrences of a field or a column.
type Count struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// reportBuilder collects the outcomes of records.
type reportBuilder struct {
	// isText is set if records are identified by line.
	isText   bool
	counters outcome.Counters
	errors   []RecordError
	fields   fieldCounts
	note     string
}

func newReportBuilder(isText bool) *reportBuilder {
	return &reportBuilder{
		isText: isText, errors: []RecordError{}, fields: fieldCounts{unknown: map[string]int64{}, zeroed: map[string]int64{}},
	}
}

func (b *reportBuilder) addRecord(r *record.Record, result decode.Result) {
	b.counters.CountRecord(result.Outcome, r.Size())
	if result.Outcome != outcome.DeadLettered {
		return
	}
	err, recordNumber := result.Err, r.Offset
	if b.isText {
		recordNumber += countNewlines(r.Value[:min(err.At, len(r.Value))])
	}
	b.addError(recordNumber, RecordError{Column: err.Column, Path: err.Path, Value: err.Value, Reason: err.Reason, Message: err.Error()})
}

func (b *reportBuilder) addOversizedRecord(oversized oversizedRecord, maxRecordBytes int) {
	reason := rejection.FormatTooLargeReason(maxRecordBytes)
	if oversized.endsInput {
		reason += "; the rest of the file was not read"
	}
	b.counters.CountRecord(outcome.DeadLettered, 0)
	b.addError(oversized.recordNumber, RecordError{Reason: reason, Message: reason})
}

// addValidation takes the server's result for records that addRecord has counted.
func (b *reportBuilder) addValidation(validation sink.Validation) {
	b.counters.Reclassify(outcome.Loaded, outcome.DeadLettered, len(validation.Rejected))
	for position, rejected := range validation.Rejected {
		b.addError(position.Offset, RecordError{Column: rejected.Column, Reason: rejected.Reason, Message: rejected.Message()})
	}
	expiredCount := int64(validation.Expired.Count())
	b.counters.Expired += expiredCount
	b.counters.Rows += int64(validation.Accepted.RowCount()) - expiredCount
	if validation.SandboxErr != nil {
		b.note = "Only constraints, defaults and keys were checked: " + validation.SandboxErr.Error()
	}
}

func (b *reportBuilder) addError(recordNumber int64, recordError RecordError) {
	if len(b.errors) == maxErrorCount {
		return
	}
	if b.isText {
		recordError.Line = recordNumber
	} else {
		recordError.Record = recordNumber
	}
	b.errors = append(b.errors, recordError)
}

func (b *reportBuilder) build() *Report {
	slices.SortStableFunc(b.errors, func(x, y RecordError) int { return cmp.Compare(x.Line+x.Record, y.Line+y.Record) })
	return &Report{
		Records: b.counters.Records, Rows: b.counters.Rows, Expired: b.counters.Expired, DeadLettered: b.counters.DeadLettered,
		Errors: b.errors, UnknownFields: sortCounts(b.fields.unknown), ZeroedColumns: sortCounts(b.fields.zeroed), Note: b.note,
	}
}

// fieldCounts implements decode.Counts.
type fieldCounts struct{ unknown, zeroed map[string]int64 }

func (c fieldCounts) Zeroed(column string, count int) { c.zeroed[column] += int64(count) }

func (c fieldCounts) Defaulted(string, int) {}

func (c fieldCounts) Unknown(field string, count int) {
	c.unknown[cmp.Or(field, "(others)")] += int64(count)
}

func sortCounts(countByName map[string]int64) []Count {
	counts := []Count{}
	for _, name := range slices.Sorted(maps.Keys(countByName)) {
		counts = append(counts, Count{Name: name, Count: countByName[name]})
	}
	return counts
}
