package delivery_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"loader/internal/delivery"
)

// fixedLiveGroup implements delivery.LiveGroup, and records the order of the reads.
type fixedLiveGroup struct {
	log   *eventLog
	state delivery.LiveGroupState
}

func (g fixedLiveGroup) Name() string { return "live" }

func (g fixedLiveGroup) HasMembers(context.Context) (bool, error) {
	g.log.addf("read live members")
	return g.state.HasMembers, nil
}

func (g fixedLiveGroup) FetchCommits(context.Context) (delivery.Commits, error) {
	g.log.addf("read live commits")
	return g.state.Commits, nil
}

func newLiveGroupState(hasMembers bool, committedOffset int64, processID uint64) delivery.LiveGroupState {
	commits := delivery.Commits{partition0: {Offset: committedOffset, ProcessID: processID}}
	return delivery.LiveGroupState{HasMembers: hasMembers, Commits: commits}
}

func TestBackfillFence(t *testing.T) {
	const running, stopped = true, false
	state, fenced := newLiveGroupState, delivery.ErrLiveGroupAdvanced
	for name, c := range map[string]struct {
		initial, current delivery.LiveGroupState
		expected         error
	}{
		"group stays stopped":           {initial: state(stopped, 0, 1), current: state(stopped, 0, 1)},
		"intent is behind the group":    {initial: state(running, 20, 1), current: state(running, 90, 1)},
		"member has joined":             {initial: state(stopped, 0, 1), current: state(running, 0, 1), expected: fenced},
		"member has joined and left":    {initial: state(stopped, 0, 1), current: state(stopped, 0, 2), expected: fenced},
		"group has passed the intent":   {initial: state(stopped, 19, 1), current: state(stopped, 90, 1), expected: fenced},
		"group is rewound and is back":  {initial: state(running, 20, 1), current: state(running, 20, 2), expected: fenced},
		"group is rewound to the range": {initial: state(running, 20, 1), current: state(running, 19, 1), expected: fenced},
	} {
		t.Run(name, func(t *testing.T) {
			log := &eventLog{}
			fence := delivery.BackfillFence{Group: log, LiveGroup: fixedLiveGroup{log: log, state: c.current}, Initial: c.initial}
			err := fence.Commit(t.Context(), delivery.Commits{partition0: {Offset: 10, Intents: []delivery.Intent{{From: 10, To: 20}}}})
			if !errors.Is(err, c.expected) {
				t.Errorf("Commit returned %v, expected %v", err, c.expected)
			}
			expectedEvents := []string{"commit offset 10, intent [10,20)", "read live members", "read live commits"}
			if !slices.Equal(log.events, expectedEvents) {
				t.Errorf("events %q, expected %q", log.events, expectedEvents)
			}
		})
	}
}
