package reports

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"loader/internal/testkit"
)

// buildSaga sets the common fields of one saga's events, and spaces their times by interval.
func buildSaga(r *rand.Rand, id string, start time.Time, interval time.Duration, events ...sagaEvent) []sagaEvent {
	for i := range events {
		e := &events[i]
		e.ID, e.Time = generateUUID(r), start.Add(time.Duration(i)*interval)
		e.Saga, e.Business, e.Tenant, e.SagaType, e.Trace = id, "ORD-"+id, 1, "order", "trace-"+id
	}
	return events
}

func buildFailedCompensation() []sagaEvent {
	return []sagaEvent{
		{Step: "reserve", Outcome: "started", Attempt: 1, Status: "RUNNING"},
		{Step: "reserve", Outcome: "succeeded", Attempt: 1, MS: 12},
		{Step: "charge", Outcome: "started", Attempt: 1},
		{Step: "charge", Outcome: "failed", Attempt: 1, Kind: "technical", Error: "timeout"},
		{Step: "charge", Outcome: "started", Attempt: 2},
		{Step: "charge", Outcome: "failed", Attempt: 2, Kind: "business", Error: "declined\x1b[2J"},
		{Step: "reserve", Phase: "compensate", Outcome: "started", Attempt: 1, Status: "COMPENSATING"},
		{Step: "reserve", Phase: "compensate", Outcome: "failed", Attempt: 1, Kind: "technical", Error: "stock is down", Status: "FAILED"},
	}
}

type timelines struct {
	Sagas []struct {
		saga
		Events []sagaEvent
		Audit  []auditEvent `json:"audit_events"`
	}
}

func TestSagaReportsTextOutput(t *testing.T) {
	s, r := newMigratedFixture(t), rand.New(rand.NewPCG(*seed, 3))
	start := s.hoursAgo(2)
	events := buildSaga(r, "parked", start, time.Second, buildFailedCompensation()...)
	events = append(events, buildSaga(r, "refused", start, time.Second,
		sagaEvent{Step: "reserve", Outcome: "failed", Kind: "business", Error: "sold out", Status: "failed"})...)
	// It has been retrying until a moment ago, which does not count as progress.
	events = append(events, buildSaga(r, "retrying", start, 37*time.Minute, buildFailedCompensation()[:5]...)...)
	loadEvents(s, "saga_events", duplicateAndShuffle(r, events), 2)
	traced := auditEvent{Tenant: 1, Time: start.Add(1500 * time.Millisecond), Type: "stock.reserved", Actor: 7,
		Request: generateUUID(r), Trace: "trace-parked"}
	foreign := traced
	foreign.Tenant = 2
	loadEvents(s, "audit_events", []auditEvent{traced, foreign, traced}, 1)

	formatOffsetTime := func(ms int) string {
		return start.Add(time.Duration(ms) * time.Millisecond).Format("2006-01-02 15:04:05.000")
	}
	assertContainsWords(t, s.MustRunLoader("saga", "show", "ORD-parked").Stdout,
		"Saga parked, type order, business id ORD-parked, tenant 1 Failed. A compensation failed",
		formatOffsetTime(1000)+" -> step reserve succeeded 12ms - - "+formatOffsetTime(1500)+
			" audit stock.reserved - - - actor 7 "+formatOffsetTime(2000)+" -> step charge started",
		`-> step charge failed (attempt 2) - - business: declined\x1b[2J `+formatOffsetTime(6000)+" <- undo reserve started",
		"<- undo reserve failed - FAILED technical: stock is down")
	assertContainsWords(t, s.MustRunLoader("saga", "failed").Stdout, "A compensation failed, and needs manual intervention: 1",
		"undo reserve 1 technical: stock is down Failed with nothing to undo: 1", "reserve 1 business: sold out")
	assertContainsWords(t, s.MustRunLoader("saga", "stuck").Stdout, "retrying 1 order ORD-retrying 1h",
		"charge started 2 technical: timeout", "The newest event is ", "see `loader status`")
	assertContainsWords(t, s.MustRunLoader("saga", "stats").Stdout, "order 0 0 2 1 0",
		"order charge execute 3 0ms 0ms 100.0% 33.3% 66.7% 0.0%", "order reserve execute 3 8ms 12ms 33.3% 33.3% 0.0% 0.0%")
	assertFailure(t, s.RunLoader("saga", "show", "parked", "--tenant", "2"), 1, `no saga has "parked"`, "newest event")
}

func TestTimelinesAreOrderedForAnySagaID(t *testing.T) {
	s, r := newMigratedFixture(t), rand.New(rand.NewPCG(*seed, 4))
	var all []sagaEvent
	byID := map[string][]sagaEvent{}
	for i, id := range listSpecialStrings() {
		// Half of them have all their events in one instant.
		byID[id] = buildSaga(r, id, s.hoursAgo(i), time.Duration(i%2)*time.Millisecond, buildFailedCompensation()...)
		all = append(all, byID[id]...)
	}
	loadEvents(s, "saga_events", duplicateAndShuffle(r, all), 2)
	listIDs := func(events []sagaEvent) (ids []string) {
		for _, e := range events {
			ids = append(ids, e.ID)
		}
		return ids
	}
	for i, id := range listSpecialStrings() {
		got := s.RunLoaderJSON[timelines]("saga", "show", []string{"", "", "ORD-"}[i%3]+id).Sagas
		if len(got) != 1 {
			t.Fatalf("%q matches %d sagas", id, len(got))
		}
		testkit.AssertEqual(t, fmt.Sprintf("saga %q", id), []string{got[0].ID, got[0].State, got[0].Failure},
			[]string{id, "failed", "compensation_failed"})
		assertEqualLists(t, fmt.Sprintf("events of %q", id), listIDs(got[0].Events), listIDs(byID[id]))
	}
}
