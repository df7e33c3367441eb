package delivery_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// A history may include offsets that were not delivered, and omit offsets that were loaded with given settings.
func TestHistoryApproximatesConservatively(t *testing.T) {
	const offsetCount = 200
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var history delivery.History
		var added []delivery.Segment
		for range 1 + random.IntN(20) {
			from := random.Int64N(offsetCount)
			s := delivery.Segment{From: from, To: from + random.Int64N(20), Settings: random.Uint32N(3), Replay: random.IntN(5) == 0}
			s.Partial = s.Replay || s.Settings == 0 || random.IntN(4) == 0
			history, added = history.Add(s), append(added, s)
		}
		claimed := delivery.Histories{{}: history}.FindRangesWithSettings(1)
		exact := delivery.Histories{{}: added}.FindRangesWithSettings(1)
		for at := range int64(offsetCount) {
			for _, replay := range []bool{false, true} {
				if delivery.History(added).Contains(at, replay) && !history.Contains(at, replay) {
					t.Fatalf("seed %d: offset %d is missing from %v", seed, at, history)
				}
			}
			if claimed.Contains(offset.Position{Offset: at}) && !exact.Contains(offset.Position{Offset: at}) {
				t.Fatalf("seed %d: %v claims offset %d, and %v does not", seed, history, at, added)
			}
		}
		if len(history) > 8 {
			t.Fatalf("seed %d: %d segments, expected at most 8", seed, len(history))
		}
	}
}

func TestFindRangesWithSettings(t *testing.T) {
	history := delivery.History{}.
		Add(delivery.Segment{From: 0, To: 50, Settings: 1}).
		Add(delivery.Segment{From: 50, To: 100, Settings: 1}).
		Add(delivery.Segment{From: 0, To: 200, Partial: true}).
		Add(delivery.Segment{From: 20, To: 30, Settings: 3, Partial: true})
	actual := delivery.Histories{{Partition: 4}: history}.FindRangesWithSettings(1)
	expected := offset.Ranges{{Partition: 4, From: 0, To: 20}, {Partition: 4, From: 30, To: 100}}
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("ranges %v, expected %v", actual, expected)
	}
}

func TestHistoryIsInferredWithoutAnExtension(t *testing.T) {
	for isLiveGroup, expectedFrom := range map[bool]int64{true: 0, false: 960} {
		history := delivery.Commits{{}: newSampleCommit()}.WithInferredHistory(isLiveGroup)[offset.TopicPartition{}].History
		if expected := (delivery.History{{From: expectedFrom, To: 1000, Partial: true}}); !reflect.DeepEqual(history, expected) {
			t.Errorf("live group %t: history %v, expected %v", isLiveGroup, history, expected)
		}
	}
}
