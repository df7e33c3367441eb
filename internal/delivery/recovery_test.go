package delivery_test

import (
	"testing"
	"time"

	"loader/internal/delivery"
)

func TestChooseRecoveryAction(t *testing.T) {
	began := time.Unix(1_800_000_000, 0)
	attempt := delivery.Attempt{BatchID: delivery.MinBatchIDAt(began), InsertedPartCount: 100, ViewChainHash: 7}
	for name, c := range map[string]struct {
		viewChainHash       uint32
		partCount, rowCount int64
		windowAge           time.Duration
		expected            delivery.RecoveryOutcome
	}{
		"no rows stored":      {viewChainHash: 7, partCount: 9999, expected: delivery.NoRepairNeeded},
		"token in the window": {viewChainHash: 7, partCount: 150, rowCount: 1, expected: delivery.ViewsRepaired},
		"too many parts":      {viewChainHash: 7, partCount: 151, rowCount: 1, expected: delivery.ViewsUnverified},
		"parts were dropped":  {viewChainHash: 7, partCount: 99, rowCount: 1, expected: delivery.ViewsUnverified},
		"view chain changed":  {viewChainHash: 9, partCount: 101, rowCount: 1, expected: delivery.ViewsUnverified},
		"token too old":       {viewChainHash: 7, partCount: 101, rowCount: 1, windowAge: time.Hour, expected: delivery.ViewsUnverified},
	} {
		state := delivery.TableState{
			Now: began.Add(time.Hour), ViewChainHash: c.viewChainHash, InsertedPartCount: c.partCount,
			DeduplicationWindow: 100, DeduplicationWindowAge: c.windowAge,
		}
		if actual := delivery.ChooseRecoveryAction(attempt, state, c.rowCount); actual != c.expected {
			t.Errorf("%s: %s, expected %s", name, actual, c.expected)
		}
	}
}
