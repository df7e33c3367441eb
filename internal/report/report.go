// Package report queries the audit and saga reports. The logic is in the parameterized views of package
// schema; this package supplies their parameters and decodes their rows.
package report

import (
	"time"

	"loader/internal/clickhouse"
)

// Lookback is how long before a range the saga views read, so that they see all events of its sagas.
const Lookback = 30 * 24 * time.Hour

// Scope selects the events of a report.
type Scope struct {
	Since, Until time.Time // Until is exclusive
	// OpenEnded is set if Until is the current time. The range then includes events from clocks that are ahead.
	OpenEnded bool
	Tenants   []uint64 // empty for all
	Limit     uint32   // maximum number of rows in a list
}

func (s Scope) appendRangeParams(params ...clickhouse.Param) []clickhouse.Param {
	until := s.Until
	if s.OpenEnded {
		until = until.Add(24 * time.Hour)
	}
	return append(params,
		clickhouse.TimeParam("since", s.Since), clickhouse.TimeParam("until", until), clickhouse.ArrayParam("tenants", s.Tenants))
}

func (s Scope) limitParam() clickhouse.Param {
	return clickhouse.UintParam("max_rows", uint64(s.Limit))
}

// Coverage is the range of a report, and the time of the newest loaded event.
type Coverage struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// NewestEvent covers the whole table. It is nil if the table has no recent events.
	NewestEvent *time.Time `json:"newest_event"`
}
