//go:build apache

package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"
)

// activeFault is an injected fault that has not been reverted yet.
type activeFault struct {
	deadline time.Time
	revert   func()
}

// injectFaults injects faults until -duration has elapsed, reverts the remaining ones, and returns the counts by name.
func (h *harness) injectFaults(random *rand.Rand) map[string]int {
	counts, active := map[string]int{}, map[string]activeFault{}
	revert := func(target string) {
		if fault, found := active[target]; found {
			time.Sleep(time.Until(fault.deadline))
			fault.revert()
			delete(active, target)
		}
	}
	revertExpired := func() {
		for target, fault := range active {
			if time.Now().After(fault.deadline) {
				revert(target)
			}
		}
	}
	// Every partition must catch up, while records still arrive, once the faults so far are reverted.
	assertProgress := func() {
		for target := range active {
			revert(target)
		}
		h.WaitForDrain()
	}
	var faultQueue []fault
	for end := time.Now().Add(*duration); time.Now().Before(end) || len(faultQueue) > 0; faultQueue = faultQueue[1:] {
		if len(faultQueue) == 0 {
			faultQueue = shuffleFaults(random)
		} else if len(faultQueue)%faultsPerProgressCheck == 0 {
			assertProgress()
		}
		f, i := faultQueue[0], random.IntN(len(h.members))
		faultDuration := f.minDuration + time.Duration(random.Int64N(int64(2*time.Second)))
		faultInterval := time.Duration(random.Int64N(int64(3 * time.Second)))
		target := cmp.Or(f.server, formatMemberName(i))
		revert(target)
		h.assertRunning(active)
		h.t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), target, f.name)
		active[target] = activeFault{time.Now().Add(faultDuration), f.inject(h, &h.members[i])}
		counts[f.name]++
		for next := time.Now().Add(faultInterval); time.Now().Before(next); time.Sleep(20 * time.Millisecond) {
			revertExpired()
		}
	}
	assertProgress()
	return counts
}

func formatMemberName(i int) string { return fmt.Sprint("loader ", i) }

// assertRunning fails if a loader without an active fault has exited: no fault is a reason to stop.
func (h *harness) assertRunning(active map[string]activeFault) {
	for i, m := range h.members {
		if _, hasFault := active[formatMemberName(i)]; !hasFault && !m.process.IsRunning() {
			h.t.Fatalf("%s exited unexpectedly:\n%s", formatMemberName(i), m.process.Log())
		}
	}
}
