package verify

import (
	"loader/internal/offset"
)

// Finding is the result of comparing one record with the table and the dead-letter topic.
type Finding string

// Each record that is not a tombstone has exactly one finding.
const (
	Matching     Finding = "matching"
	Missing      Finding = "missing"
	Duplicated   Finding = "duplicated"
	Different    Finding = "different"
	DeadLettered Finding = "dead_lettered"
	Expired      Finding = "expired"
	// Resolved is a record that has a dead letter and is also in the table.
	Resolved Finding = "resolved"
)

// requiresDeletion reports whether the repair of such a record begins with deleting its rows.
func (f Finding) requiresDeletion() bool { return f == Duplicated || f == Different }

// maxRangeCount limits each list of ranges, and therefore the size of a repair plan's SQL. In a full list,
// the last range grows across the records in between.
const maxRangeCount = 500

// Report is the result of a verification.
type Report struct {
	OK bool `json:"ok"`
	// Records excludes tombstones, and is the sum of the seven counts after it.
	Records      int64 `json:"records"`
	Matching     int64 `json:"matching"`
	Missing      int64 `json:"missing"`
	Duplicated   int64 `json:"duplicated"`
	Different    int64 `json:"different"`
	DeadLettered int64 `json:"dead_lettered"`
	Expired      int64 `json:"expired"`
	Resolved     int64 `json:"resolved"`
	Tombstones   int64 `json:"tombstones"`
	// OrphanRows counts the stored rows in the range whose record is not in the topic.
	OrphanRows int64 `json:"rows_not_in_topic"`
	// LeftToLiveGroup counts the offsets that were skipped because a running group has not committed them.
	LeftToLiveGroup int64                     `json:"left_to_live_group"`
	Ranges          map[Finding]offset.Ranges `json:"ranges"`
	// Unlisted counts the records that Ranges, Withheld or a repair plan omits because of maxRangeCount.
	Unlisted int64 `json:"unlisted"`
	// HasRowsWithoutPositions is determined only if records are missing.
	HasRowsWithoutPositions bool          `json:"rows_without_positions"`
	Rollup                  *RollupResult `json:"hourly,omitempty"`
	RepairPlans             []RepairPlan  `json:"remedies"`
	// DifferingColumns names every compared column that differs in some record, in the table's order.
	DifferingColumns []string          `json:"differing_columns"`
	Samples          []Sample          `json:"samples"`
	Withheld         []WithheldRecords `json:"withheld"`
	// SecretVariables are the environment variables that the commands of the repair plans need.
	SecretVariables []string `json:"variables"`
}

func newReport(leftToLiveGroup int64, secretVariables []string) *Report {
	return &Report{
		Ranges:          map[Finding]offset.Ranges{},
		LeftToLiveGroup: leftToLiveGroup,
		SecretVariables: append([]string{}, secretVariables...), // never null in JSON
	}
}

func (r *Report) hasRecordsToRepair() bool { return r.Missing+r.Duplicated+r.Different > 0 }

func (r *Report) countRecord(finding Finding) {
	r.Records++
	switch finding {
	case Matching:
		r.Matching++
	case Missing:
		r.Missing++
	case Duplicated:
		r.Duplicated++
	case Different:
		r.Different++
	case DeadLettered:
		r.DeadLettered++
	case Expired:
		r.Expired++
	case Resolved:
		r.Resolved++
	}
}
