package rollup

import (
	"slices"
	"testing"
)

func TestHourWithInsertsIsIncorrectOnlyIfItsTotalIsOutOfBounds(t *testing.T) {
	const idleCorrect, idleIncorrect, busyInBounds, busyTooLow, busyTooHigh, busyThenCorrect = 0, 1, 2, 3, 4, 5
	// Each pair is an event count and a total.
	countsByHour := map[int64][3][2]int64{
		idleCorrect:     {{5, 5}, {5, 5}, {5, 5}},
		idleIncorrect:   {{5, 4}, {5, 4}, {5, 4}},
		busyInBounds:    {{5, 4}, {7, 6}, {9, 8}},
		busyTooLow:      {{5, 1}, {7, 3}, {9, 5}},
		busyTooHigh:     {{5, 9}, {7, 11}, {9, 13}},
		busyThenCorrect: {{5, 1}, {7, 3}, {9, 9}},
	}
	samples := [3]sample{{}, {}, {}}
	for hour, pairs := range countsByHour {
		for i, pair := range pairs {
			samples[i][hour] = hourCounts{eventCount: pair[0], total: pair[1], matches: pair[0] == pair[1]}
		}
	}
	incorrectHours, idleHours := findIncorrectHours(samples)
	if expected := []int64{idleIncorrect, busyTooLow, busyTooHigh}; !slices.Equal(incorrectHours, expected) {
		t.Errorf("incorrect hours are %v, expected %v", incorrectHours, expected)
	}
	if expected := []int64{idleIncorrect}; !slices.Equal(idleHours, expected) {
		t.Errorf("idle hours are %v, expected %v", idleHours, expected)
	}
}
