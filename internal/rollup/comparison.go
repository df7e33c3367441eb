package rollup

import (
	"context"
	"slices"
)

// hourCounts is the counts of one hour in the table and in the totals.
type hourCounts struct {
	eventCount, total int64
	// matches is set if the counts are equal for every tenant and event type, or if isUnverified is set.
	matches bool
	// isUnverified is set if expired rows may explain a total that exceeds eventCount.
	isUnverified bool
}

// sample is the result of one query, by the start of each hour in Unix seconds.
type sample map[int64]hourCounts

// shardState is the result of comparing one shard's totals with its events.
type shardState struct {
	hourCount, unverifiedCount int
	// idleHours are those of incorrectHours that no insert changed during the comparison. Only they can be rebuilt.
	incorrectHours, idleHours []int64
}

// compareTotals takes up to three samples, because the two tables cannot be read atomically.
func compareTotals(ctx context.Context, totals shardTotals, hours hourRange) (shardState, error) {
	var samples [3]sample
	for i := range samples {
		var err error
		samples[i], err = totals.querySample(ctx, hours)
		if err != nil {
			return shardState{}, err
		}
		if !hasCommonMismatch(samples[0], samples[i]) {
			return countHours(samples[i]), nil
		}
		if i == 0 {
			if err := totals.waitForRunningInserts(ctx); err != nil {
				return shardState{}, err
			}
		}
	}
	state := countHours(samples[2])
	state.incorrectHours, state.idleHours = findIncorrectHours(samples)
	return state, nil
}

func hasCommonMismatch(first, later sample) bool {
	for hour, counts := range first {
		if !counts.matches && !later[hour].matches {
			return true
		}
	}
	return false
}

func countHours(s sample) shardState {
	state := shardState{hourCount: len(s)}
	for _, counts := range s {
		if counts.isUnverified {
			state.unverifiedCount++
		}
	}
	return state
}

// findIncorrectHours returns sorted hours. An hour that receives inserts is incorrect only if its total in
// the middle sample is outside the event counts of the first and the last sample.
func findIncorrectHours(samples [3]sample) (incorrectHours, idleHours []int64) {
	for hour, first := range samples[0] {
		middle, last := samples[1][hour], samples[2][hour]
		isIdle := first == middle && middle == last
		isOutOfBounds := middle.total < first.eventCount || middle.total > last.eventCount
		if last.matches || !isIdle && !isOutOfBounds {
			continue
		}
		incorrectHours = append(incorrectHours, hour)
		if isIdle {
			idleHours = append(idleHours, hour)
		}
	}
	slices.Sort(incorrectHours)
	slices.Sort(idleHours)
	return incorrectHours, idleHours
}
