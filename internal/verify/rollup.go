package verify

import (
	"context"
	"time"

	"loader/internal/catalog"
)

// Rollup is the hourly totals that a materialized view derives from the verified table.
type Rollup interface {
	// Check compares the totals with the table, in the hours spanned by the rows that satisfy rangePredicate.
	Check(ctx context.Context, rangePredicate string) (*RollupResult, error)
	// IsStoredIn reports whether a view target of the shard contains the totals.
	IsStoredIn(shard catalog.Shard, target catalog.StorageTable) bool
}

// RollupResult is the result of Rollup.Check.
type RollupResult struct {
	HourCount      int         `json:"hours"`
	IncorrectHours []time.Time `json:"wrong"`
	RebuiltCount   int         `json:"rebuilt"`
	// UnverifiedCount counts the hours whose totals exceed the table's rows, possibly because rows have expired.
	UnverifiedCount int `json:"unverified"`
}
