package checkout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"loader/internal/testkit"
)

func TestReportsMatchOrchestratorState(t *testing.T) {
	s := startCheckoutExample(t)
	const run, operatorID = "run --orders 96 --failures 0.25 --seed 3 --idle 200ms", 9001
	checkReports := func(when string) []saga {
		t.Helper()
		s.deliverOutbox()
		all := s.readSagas()
		s.checkStats(all)
		s.checkLists(all)
		s.checkAudit(all)
		if t.Failed() {
			t.Fatal("the reports differ " + when)
		}
		return all
	}

	for _, commits := range []string{"150", "90", "210"} {
		s.runCommand(run + " --crash-after " + commits)
	}
	checkReports("after a crash")

	s.runCommand(run)
	all := checkReports("after resuming")
	var parked []saga
	sagaByState := map[string]saga{}
	for _, item := range all {
		sagaByState[fmt.Sprint(item.Status, " ", item.Parked)] = item
		if item.Parked {
			parked = append(parked, item)
		}
	}
	for _, state := range []string{"COMPLETED false", "COMPENSATED false", "FAILED false", "FAILED true", "RUNNING false"} {
		item, found := sagaByState[state]
		if !found {
			t.Fatalf("no saga has the status and parked flag %s", state)
		}
		s.checkTimeline(item, item.ID)
	}
	for table, key := range map[string]string{"saga_events": "event_id", "audit_events": "trace_id, event_time"} {
		if s.QueryInt("SELECT count() - uniqExact("+key+") FROM "+table) == 0 {
			t.Errorf("the relay's crashes duplicated no row in %s", table)
		}
	}

	s.runCommand(fmt.Sprintf("parked close %s --actor %d --note by-hand", parked[0].Order.ID, operatorID))
	for _, item := range parked[1:] {
		s.runCommand(fmt.Sprintf("parked retry %s --actor %d", item.ID, operatorID))
	}
	s.runCommand(run)
	statusCounts := map[string]int{}
	for _, item := range checkReports("after an operator's decisions") {
		if i := slices.IndexFunc(parked, func(p saga) bool { return p.ID == item.ID }); i >= 0 {
			// Check the closed saga, and a retried saga for each result.
			statusCounts[item.Status]++
			if i == 0 || statusCounts[item.Status] <= 2 {
				s.checkTimeline(item, item.Order.ID)
			}
		}
	}
	if statusCounts["COMPENSATED"] < 2 || statusCounts["FAILED"] == 0 {
		t.Errorf("expected both compensated and failed sagas among the parked ones, got %v", statusCounts)
	}
	decisions := s.RunLoaderJSON[struct{ Events []auditEvent }]("audit", "search", "--tenant", "1,2", "--actor", strconv.Itoa(operatorID))
	testkit.AssertEqual(t, "audit events of the operator", len(decisions.Events), len(parked))
}

func (s checkoutExample) checkStats(all []saga) {
	type step struct {
		Step, Phase                                    string
		Attempts, Failed, Business, Technical, Unknown int
	}
	toCount := map[bool]int{true: 1}
	statuses, steps := map[string]int{}, map[string]step{}
	for _, item := range all {
		statuses[item.Status]++
		for _, e := range item.Events.Saga {
			if e.Outcome != "succeeded" && e.Outcome != "failed" {
				continue
			}
			sum := steps[e.Step+e.Phase]
			sum.Step, sum.Phase = e.Step, e.Phase
			sum.Attempts++
			sum.Failed += toCount[e.Outcome == "failed"]
			sum.Business += toCount[e.ErrorKind == "business"]
			sum.Technical += toCount[e.ErrorKind == "technical"]
			sum.Unknown += toCount[e.ErrorKind == "unknown"]
			steps[e.Step+e.Phase] = sum
		}
	}
	expected := counts{
		Completed: statuses["COMPLETED"], Compensated: statuses["COMPENSATED"], Failed: statuses["FAILED"],
		Running: statuses["RUNNING"] + statuses["COMPENSATING"],
	}
	stats := s.RunLoaderJSON[struct {
		counts
		Steps []step
	}]("saga", "stats")
	testkit.AssertEqual(s.t, "counts", stats.counts, expected)
	got := map[string]step{}
	for _, sum := range stats.Steps {
		got[sum.Step+sum.Phase] = sum
	}
	testkit.AssertEqual(s.t, "steps", got, steps)

	expected.Stuck, expected.Running = expected.Running, 0
	testkit.AssertEqual(s.t, "counts with --stuck-after 0s", s.RunLoaderJSON[counts]("saga", "stats", "--stuck-after", "0s"), expected)
}

func (s checkoutExample) checkLists(all []saga) {
	type entry struct {
		ID                   string `json:"saga_id"`
		Order                string `json:"business_id"`
		Step, Phase, Failure string
		Attempts             int
	}
	expected := map[string]map[string]entry{"stuck": {}, "failed": {}}
	for _, item := range all {
		e := entry{ID: item.ID, Order: item.Order.ID, Step: item.Step, Phase: item.Phase, Attempts: item.Attempt}
		switch item.Status {
		case "FAILED":
			e.Failure = map[bool]string{true: "compensation_failed", false: "nothing_to_undo"}[item.Parked]
			expected["failed"][e.ID] = e
		case "RUNNING", "COMPENSATING":
			if item.Attempt == 0 { // Killed between two steps, so its events do not include the next step yet.
				last := item.Events.Saga[len(item.Events.Saga)-1]
				e.Step, e.Phase, e.Attempts = last.Step, cmp.Or(last.Phase, "execute"), last.Attempt
			}
			expected["stuck"][e.ID] = e
		}
	}
	for list, entries := range expected {
		got := s.RunLoaderJSON[struct{ Sagas []entry }]("saga", list, "--stuck-after", "0s", "--limit", "1000").Sagas
		testkit.AssertEqual(s.t, "number of "+list+" sagas", len(got), len(entries))
		for _, e := range got {
			testkit.AssertEqual(s.t, list+" saga", e, entries[e.ID])
		}
	}
}

func (s checkoutExample) checkTimeline(expected saga, id string) {
	type timeline struct {
		Status string
		Events []sagaEvent
		Audit  []auditEvent `json:"audit_events"`
	}
	for i := range expected.Events.Saga { // The reports treat an absent phase as "execute".
		expected.Events.Saga[i].Phase = cmp.Or(expected.Events.Saga[i].Phase, "execute")
	}
	got := s.RunLoaderJSON[struct{ Sagas []timeline }]("saga", "show", id).Sagas
	testkit.AssertEqual(s.t, "timeline of "+id, got, []timeline{{expected.Status, expected.Events.Saga, expected.Events.Audit}})
}

func (s checkoutExample) checkAudit(all []saga) {
	const tenant = 1
	types := map[string]int{}
	for _, item := range all {
		for _, e := range item.Events.Audit {
			if item.Order.Tenant == tenant {
				types[e.Type]++
			}
		}
	}
	// The rollup sums rows as they are inserted, so only the rollup counts the relay's duplicates.
	hours := map[string]string{}
	for _, row := range s.QueryRows(fmt.Sprint("SELECT toUnixTimestamp(toStartOfHour(event_time)), count() FROM audit_events "+
		"WHERE tenant_id = ", tenant, " GROUP BY ALL")) {
		hours[row[0]] = row[1]
	}
	type count struct {
		Type   string `json:"event_type"`
		Hour   time.Time
		Events int
	}
	scope := []string{"--tenant", strconv.Itoa(tenant), "--since", "2h"}
	top, hourly, found := map[string]int{}, map[string]string{}, map[string]int{}
	for _, c := range s.RunLoaderJSON[struct {
		Types []count `json:"event_types"`
	}](slices.Concat([]string{"audit", "top", "--limit", "100"}, scope)...).Types {
		top[c.Type] = c.Events
	}
	for _, c := range s.RunLoaderJSON[struct{ Hours []count }](slices.Concat([]string{"audit", "hourly"}, scope)...).Hours {
		if c.Events > 0 {
			hourly[fmt.Sprint(c.Hour.Unix())] = fmt.Sprint(c.Events)
		}
	}
	for _, e := range s.RunLoaderJSON[struct{ Events []auditEvent }](slices.Concat([]string{"audit", "search", "--limit", "1000"},
		scope)...).Events {
		found[e.Type]++
	}
	testkit.AssertEqual(s.t, "audit top", top, types)
	testkit.AssertEqual(s.t, "audit hourly", hourly, hours)
	testkit.AssertEqual(s.t, "audit search", found, types)
}
