package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"loader/internal/offset"
)

const (
	// ReinsertStartWindow is how long before its deadline a re-insert may start. One that a frozen
	// loader sends after the server's clock has stepped back could find its token forgotten.
	ReinsertStartWindow = 2 * MaxStartTimeout
	// pollInterval is the time between two checks of whether an attempt is still running.
	pollInterval = 200 * time.Millisecond
	// maxClockWait is the longest that a recovery waits for a clock that has stepped back.
	maxClockWait = 30 * time.Second
)

// InDoubtInsert is an attempt whose outcome is unknown, with its ranges in the selected partitions.
type InDoubtInsert struct {
	Attempt
	Ranges offset.Ranges
}

// ListInDoubtInserts groups by attempt the intents for which include is true, oldest first.
func (cs Commits) ListInDoubtInserts(include func(offset.TopicPartition, Intent) bool) []InDoubtInsert {
	byAttempt := map[Attempt]offset.Ranges{}
	for _, tp := range offset.SortPartitions(cs) {
		for _, intent := range cs[tp].Intents {
			if include(tp, intent) {
				byAttempt[intent.Attempt] = append(byAttempt[intent.Attempt], tp.Span(intent.From, intent.To))
			}
		}
	}
	var inserts []InDoubtInsert
	for attempt, ranges := range byAttempt {
		inserts = append(inserts, InDoubtInsert{Attempt: attempt, Ranges: ranges})
	}
	slices.SortFunc(inserts, func(a, b InDoubtInsert) int {
		return cmp.Or(cmp.Compare(a.BatchID, b.BatchID), cmp.Compare(a.Nonce, b.Nonce))
	})
	return inserts
}

// FindIntentRanges returns an attempt's range in each partition that still has its intent.
func (cs Commits) FindIntentRanges(a Attempt) (ranges offset.Ranges) {
	for _, tp := range offset.SortPartitions(cs) {
		for _, intent := range cs[tp].Intents {
			if intent.BatchID == a.BatchID && intent.Nonce == a.Nonce {
				ranges = append(ranges, tp.Span(intent.From, intent.To))
			}
		}
	}
	return ranges
}

// RecoveryOutcome is how an in-doubt insert was resolved. Its values are metric labels.
type RecoveryOutcome string

// After each outcome, the stored rows are queried and the missing ones are loaded.
const (
	// NoRepairNeeded means that the attempt has ended and no view can be missing its rows.
	NoRepairNeeded RecoveryOutcome = "ended"
	// ViewsRepaired means that every view has the rows that the attempt stored in the table.
	ViewsRepaired RecoveryOutcome = "refilled"
	// ViewsUnverified means that views may be missing those rows, and that a re-insert is unsafe or
	// does not prove otherwise.
	ViewsUnverified RecoveryOutcome = "views_unsure"
)

// ChooseRecoveryAction decides what an ended attempt needs, given the number of rows that it stored.
// Views are written after the table, so they can be missing rows of the table but never have others.
func ChooseRecoveryAction(a Attempt, state TableState, rowCount int64) RecoveryOutcome {
	if rowCount == 0 || a.ViewChainHash == 0 {
		return NoRepairNeeded
	}
	// Half of each window is reserved for what other clients insert while the re-insert runs.
	laterPartCount := state.InsertedPartCount - a.InsertedPartCount
	isWithinCount := laterPartCount >= 0 && laterPartCount <= state.DeduplicationWindow/2
	isWithinAge := state.DeduplicationWindowAge == 0 || state.Now.Sub(a.Began()) < state.DeduplicationWindowAge/2
	if isWithinCount && isWithinAge && state.ViewChainHash == a.ViewChainHash {
		return ViewsRepaired
	}
	return ViewsUnverified
}

// DuplicateInsertError reports that the server stored a re-insert that it should have deduplicated.
type DuplicateInsertError struct{ InDoubtInsert }

func (e *DuplicateInsertError) Error() string {
	return fmt.Sprintf("ClickHouse lost its deduplication log and stored batch %d twice (offsets %s); "+
		"run `loader verify` for the commands that repair it", e.BatchID, e.Ranges)
}

// waitForInsertEnd returns once the attempt can no longer write. The clock is read first: an insert
// that is not running once the server refuses to start it never will be.
func waitForInsertEnd(ctx context.Context, table Table, a Attempt) error {
	hasSleptStartDelay := false
	for {
		state, err := table.FetchTableState(ctx, false)
		if err != nil {
			return err
		}
		remaining := a.Deadline().Sub(state.Now)
		if a.EarliestStart().Sub(state.Now) > maxClockWait {
			// The clock may step forward again, so the start timeout must also elapse on the loader's clock.
			remaining = -1
			if !hasSleptStartDelay {
				remaining, hasSleptStartDelay = a.maxStartDelay(), true
			}
		}
		if remaining < 0 {
			isRunning, err := table.IsInsertRunning(ctx, a)
			if err != nil || !isRunning {
				return err
			}
		}
		if err := table.Sleep(ctx, max(remaining+time.Millisecond, pollInterval)); err != nil {
			return err
		}
	}
}

// resolveInDoubtInsert returns once the attempt can no longer write and the views have what it wrote.
// Any number of members may resolve the same insert concurrently.
func resolveInDoubtInsert(ctx context.Context, table Table, insert InDoubtInsert, timeouts Timeouts) (RecoveryOutcome, error) {
	if err := waitForInsertEnd(ctx, table, insert.Attempt); err != nil {
		return "", err
	}
	// The re-insert copies the stored rows, so they are repaired first.
	if err := table.RepairRows(ctx, insert.Attempt); err != nil {
		return "", err
	}
	if insert.ViewChainHash == 0 {
		return NoRepairNeeded, nil
	}
	rowCount, err := table.CountBatchRows(ctx, insert.Attempt)
	if err != nil {
		return "", err
	}
	state, err := table.FetchTableState(ctx, true)
	if err != nil {
		return "", err
	}
	action, err := table.ReviewRecoveryAction(ctx, insert.Attempt, state, ChooseRecoveryAction(insert.Attempt, state, rowCount))
	if err != nil || action != ViewsRepaired {
		return action, err
	}
	// A re-insert does at least the work of the attempt, which may have failed by its timeout.
	reinsert := insert.Attempt
	reinsert.Timeout = max(2*insert.Timeout, timeouts.Insert)
	reinsertErr := table.ReinsertForViews(ctx, reinsert, state.Now.Add(timeouts.Start))
	newRowCount, err := table.CountBatchRows(ctx, insert.Attempt)
	if err == nil && newRowCount > rowCount {
		return "", &DuplicateInsertError{insert}
	}
	// A server that crashes while it adds a part to a view's target keeps the token without the rows.
	if state.ServerStart.After(insert.Began()) {
		action = ViewsUnverified
	}
	return action, cmp.Or(reinsertErr, err)
}
