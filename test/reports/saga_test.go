package reports

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"loader/internal/testkit"
)

var seed = flag.Uint64("seed", 1, "seed of the generated events")

func listSagaQueries() []sagaQuery {
	terminalEvents := map[string]string{"shipped": "completed", "canceled": "compensated", "refundfailed": "failed"}
	return []sagaQuery{
		{since: 168, stuckAfter: 1},
		{since: 48, until: 24, stuckAfter: 48, tenant: 2},
		{since: 24, stuckAfter: 2, terminalEvents: terminalEvents, sagaType: `it's\`},
	}
}

type counts struct {
	Completed, Compensated, Failed, Stuck, Running int
	Before                                         int `json:"stuck_before_range"`
}

func (c *counts) add(state string) {
	fields := map[string]*int{
		"completed": &c.Completed, "compensated": &c.Compensated, "failed": &c.Failed,
		"stuck": &c.Stuck, "running": &c.Running, "before": &c.Before,
	}
	*fields[state]++
}

// checkSagaReports compares stats, stuck and failed with the model. events contains each event once.
func (s *fixture) checkSagaReports(q sagaQuery, events []sagaEvent, limit int) {
	t, description := s.t, fmt.Sprintf("%+v: ", q)
	t.Helper()
	total, byType, lists := counts{}, map[string]counts{}, map[string][]saga{}
	for _, item := range q.evaluateSagas(s, events) {
		if item.Last.Before(s.hoursAgo(q.since)) {
			if item.State != "stuck" {
				continue
			}
			item.State = "before"
		}
		ofType := byType[item.Type]
		ofType.add(item.State)
		total.add(item.State)
		byType[item.Type], lists[item.State] = ofType, append(lists[item.State], item)
	}
	if min(total.Completed, total.Compensated, total.Failed, total.Stuck, total.Running, total.Before) == 0 {
		t.Errorf("%sthe events do not produce every state: %+v", description, total)
	}

	stats := s.RunLoaderJSON[struct {
		counts
		Types []struct {
			Type string `json:"saga_type"`
			counts
		}
		Steps []step
	}](append([]string{"saga", "stats"}, q.buildFlags(s)...)...)
	testkit.AssertEqual(t, description+"counts", stats.counts, total)
	for _, row := range stats.Types {
		testkit.AssertEqual(t, description+"counts of "+row.Type, row.counts, byType[row.Type])
	}
	assertEqualLists(t, description+"steps", stats.Steps, q.aggregateSteps(s, events))

	type list struct {
		Sagas              []saga
		Stuck              int
		Before             int `json:"stuck_before_range"`
		CompensationFailed int `json:"compensation_failed"`
		NotCompensated     int `json:"not_compensated"`
		NoSteps            int `json:"no_steps"`
		NothingToUndo      int `json:"nothing_to_undo"`
	}
	byID := func(a, b saga) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Tenant, b.Tenant)) }
	stuck, failed := lists["stuck"], lists["failed"]
	slices.SortFunc(stuck, func(a, b saga) int { return cmp.Or(a.Progress.Compare(b.Progress), byID(a, b)) })
	slices.SortFunc(failed, func(a, b saga) int {
		return cmp.Or(cmp.Compare(a.Failure, b.Failure), b.Last.Compare(a.Last), byID(a, b))
	})
	flags := append(q.buildFlags(s), "--limit", fmt.Sprint(limit))
	got := s.RunLoaderJSON[list](append([]string{"saga", "stuck"}, flags...)...)
	testkit.AssertEqual(t, description+"stuck in and before the range", [2]int{got.Stuck, got.Before}, [2]int{total.Stuck, total.Before})
	assertEqualLists(t, description+"stuck", got.Sagas, stuck[:min(limit, len(stuck))])

	kinds := map[string]int{}
	expected := slices.DeleteFunc(slices.Clone(failed), func(item saga) bool {
		kinds[item.Failure]++
		return kinds[item.Failure] > limit
	})
	got = s.RunLoaderJSON[list](append([]string{"saga", "failed"}, flags...)...)
	testkit.AssertEqual(t, description+"kinds of failure", []int{got.CompensationFailed, got.NotCompensated, got.NoSteps, got.NothingToUndo},
		[]int{kinds["compensation_failed"], kinds["not_compensated"], kinds["no_steps"], kinds["nothing_to_undo"]})
	assertEqualLists(t, description+"failed", got.Sagas, expected)
}

func TestSagaReportsEqualTheModel(t *testing.T) {
	s, r := newMigratedFixture(t), rand.New(rand.NewPCG(*seed, 1))
	events := s.generateSagas(r, 1500)
	s.Exec("SYSTEM STOP MERGES saga_summaries")
	loadEvents(s, "saga_events", s.simulateRedelivery(r, events), 4)
	for _, q := range listSagaQueries() {
		s.checkSagaReports(q, events, 10_000)
	}

	// The views take a fast path for a saga whose summaries are merged.
	s.Exec("SYSTEM START MERGES saga_summaries")
	s.Exec("OPTIMIZE TABLE saga_summaries FINAL")
	for _, q := range listSagaQueries() {
		s.checkSagaReports(q, events, 5)
	}
}

// Sagas that started in the same millisecond tie for the head of the list. The keys of this many sagas
// exceed 1 MiB, above which the server handles an array differently.
func TestStuckListWithManyTies(t *testing.T) {
	const sagas = 140_000
	s := newMigratedFixture(t)
	s.Exec(fmt.Sprintf("INSERT INTO saga_events (event_id, event_time, saga_id) SELECT generateUUIDv4(), fromUnixTimestamp64Milli(%d), "+
		"toString(number) FROM numbers(%d)", s.hoursAgo(2).UnixMilli(), sagas))
	got := s.RunLoaderJSON[struct {
		Stuck int
		Sagas []struct {
			ID string `json:"saga_id"`
		}
	}]("saga", "stuck", "--limit", "3")
	testkit.AssertEqual(t, "the count and the list", fmt.Sprint(got), "{140000 [{0} {1} {10}]}")
}
