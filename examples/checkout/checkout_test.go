package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, label string, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("%s:\n     got %v\nexpected %v", label, got, expected)
	}
}

// openOrchestrator starts an orchestrator on the files in dir, and returns it with the function that closes them.
func openOrchestrator(t *testing.T, dir string, failureRate float64, onCommit func()) (orchestrator, func()) {
	t.Helper()
	db, err := openStore(t.Context(), dir, onCommit)
	must(t, err)
	all, err := openServices(t.Context(), dir, onCommit)
	must(t, err)
	o := orchestrator{store: db, network: &network{services: all, seed: 1, failureRate: failureRate}}
	return o, func() { must(t, errors.Join(db.Close(), all.Close())) }
}

// runWithFakeClock runs test on a new orchestrator in a synctest bubble.
func runWithFakeClock(t *testing.T, failureRate float64, test func(t *testing.T, dir string, o orchestrator)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		o, closeAll := openOrchestrator(t, dir, failureRate, func() {})
		defer closeAll()
		test(t, dir, o)
	})
}

func mustQuerySagas(t *testing.T, o orchestrator, clauses string) []*saga {
	t.Helper()
	all, err := o.store.querySagas(t.Context(), clauses)
	must(t, err)
	return all
}

func queryEvents(t *testing.T, o orchestrator, s *saga) []sagaEvent {
	t.Helper()
	rows, err := o.store.queryOutbox(t.Context(), `WHERE saga_id = ? AND stream = 'saga' ORDER BY seq`, s.ID)
	must(t, err)
	events := make([]sagaEvent, len(rows))
	for i, row := range rows {
		must(t, json.Unmarshal(row.event, &events[i]))
	}
	return events
}

// queryBalances returns every account balance, stock level and order count.
func queryBalances(t *testing.T, o orchestrator) map[string]int {
	t.Helper()
	all := map[string]int{}
	for name, query := range map[serviceName]string{
		payments: `SELECT 'account ' || id, cents FROM accounts`,
		stock:    `SELECT 'available ' || item, available FROM stock UNION SELECT 'reserved ' || item, reserved FROM stock`,
		orders:   `SELECT state || ' orders', count(*) FROM orders GROUP BY state`,
	} {
		_, err := queryRows(t.Context(), o.network.services[name], func(rows *sql.Rows) (key string, err error) {
			var n int
			err = rows.Scan(&key, &n)
			all[key] = n
			return key, err
		}, query)
		must(t, err)
	}
	return all
}

func TestMoneyAndStockAreConservedThroughCrashes(t *testing.T) {
	const orderCount, failureRate = 80, 0.25
	runWithFakeClock(t, 0, func(t *testing.T, dir string, o orchestrator) {
		expected := queryBalances(t, o)
		crashCount := 0
		for random := rand.New(rand.NewPCG(1, 1)); ; crashCount++ {
			// No transaction commits after ctx is canceled, so for the databases this is equivalent to SIGKILL.
			ctx, crash := context.WithCancel(t.Context())
			crashing, closeAll := openOrchestrator(t, dir, failureRate, newCountdown(1+random.Int64N(120), crash))
			err := crashing.run(ctx, orderCount, time.Second)
			crashed := ctx.Err() != nil
			crash()
			closeAll()
			if !crashed {
				must(t, err)
				break
			}
		}
		must(t, o.run(t.Context(), orderCount, 2*maxBackoff)) // The outages are over.

		all, seen := mustQuerySagas(t, o, ""), map[string]int{}
		assertEqual(t, "sagas", len(all), orderCount)
		for _, s := range all {
			switch s.Status {
			case completed:
				expected["confirmed orders"]++
				expected["account 0"] += s.Order.Cents
				expected[fmt.Sprint("account ", s.Order.Customer)] -= s.Order.Cents
				expected["reserved "+s.Order.Item] += s.Order.Quantity
				expected["available "+s.Order.Item] -= s.Order.Quantity
			case compensated:
				expected["cancelled orders"]++
			}
			checkEvents(t, s, queryEvents(t, o, s), seen)
		}
		assertEqual(t, "balances", queryBalances(t, o), expected)
		for _, label := range []string{
			"COMPLETED", "COMPENSATED", "FAILED", "step.in_doubt" + errInterrupted.Error(), "step.in_doubt" + errTimeout.Error(),
			"step.failed" + errNoEffect.Error(), "compensation.failed" + errRefused.Error(),
		} {
			if seen[label] == 0 {
				t.Errorf("no %q in %d crashes: %v", label, crashCount, slices.Sorted(maps.Keys(seen)))
			}
		}
	})
}

// checkEvents verifies that the events of an ended saga are consistent with its state, and counts them in seen.
func checkEvents(t *testing.T, s *saga, events []sagaEvent, seen map[string]int) {
	t.Helper()
	var inEffect []stepName
	var last sagaEvent
	outcomes := map[string]int{}
	for _, e := range events {
		if !e.Time.Truncate(time.Millisecond).After(last.Time) || e.TraceID != s.TraceID {
			t.Fatalf("%+v follows %+v", e, last)
		}
		if e.Outcome == "succeeded" && e.Phase == execute {
			assertEqual(t, "executed step", e.Step, steps[len(inEffect)].name)
			inEffect = append(inEffect, e.Step)
		} else if e.Outcome == "succeeded" {
			assertEqual(t, "compensated step", e.Step, inEffect[len(inEffect)-1])
			inEffect = inEffect[:len(inEffect)-1]
		}
		last = e
		outcomes[e.Outcome]++
		seen[e.Type+e.Error]++
	}
	seen[string(s.Status)]++
	assertEqual(t, "attempts with an outcome", outcomes["succeeded"]+outcomes["failed"], outcomes["started"])
	assertEqual(t, "status of the last event", last.Status, s.Status)
	assertEqual(t, "steps in effect when "+string(s.Status), len(inEffect), map[status]int{completed: len(steps)}[s.Status])
	assertEqual(t, "ended", s.Due.IsZero(), true)
}

func TestServicesHandleDuplicateAndStaleRequests(t *testing.T) {
	runWithFakeClock(t, 0, func(t *testing.T, _ string, o orchestrator) {
		all, ctx := o.network.services, t.Context()
		newChargeRequest := func(sagaID string, p phase, attempt int) request {
			return request{sagaID: sagaID, order: order{Customer: 1, Cents: 100}, step: "charge", phase: p, attempt: attempt}
		}
		assertRequest := func(r request, expectedErr error, expectedCents int) {
			t.Helper()
			assertEqual(t, "error", all.handleRequest(ctx, r), expectedErr)
			assertEqual(t, "the shop's balance", queryBalances(t, o)["account 0"], expectedCents)
		}
		assertOutcome := func(r request, expected bool) {
			t.Helper()
			got, err := all.tookEffect(ctx, r)
			must(t, err)
			assertEqual(t, "took effect", got, expected)
		}

		assertOutcome(newChargeRequest("a", execute, 1), false)
		assertRequest(newChargeRequest("a", execute, 1), errStaleRequest, 0)
		assertRequest(newChargeRequest("a", execute, 2), nil, 100)
		assertRequest(newChargeRequest("a", execute, 3), nil, 100)
		assertOutcome(newChargeRequest("a", execute, 3), true)
		assertRequest(newChargeRequest("b", compensate, 1), nil, 100) // arrives before the charge that it compensates
		assertRequest(newChargeRequest("b", execute, 1), errStaleRequest, 100)
		assertOutcome(newChargeRequest("a", compensate, 1), false)
		assertRequest(newChargeRequest("a", compensate, 1), errStaleRequest, 100) // An operator may have refunded the charge already.
		assertRequest(newChargeRequest("a", compensate, 2), nil, 0)
		assertRequest(newChargeRequest("a", compensate, 3), nil, 0)
		assertOutcome(newChargeRequest("a", compensate, 3), true)
		assertRequest(newChargeRequest("a", execute, 4), errStaleRequest, 0)
	})
}

func TestFailedOutcomeQueryKeepsAttemptInDoubt(t *testing.T) {
	s := newSaga(order{})
	s.beginAttempt()
	s.finishAttempt(errTimeout)
	for range 100 {
		s.resolveInDoubtAttempt(false, errRefused)
	}
	assertEqual(t, "state", fmt.Sprintln(s.Status, s.Step, s.Stage, s.Attempt), "RUNNING create_order unsure 1\n")
	s.resolveInDoubtAttempt(true, nil)
	assertEqual(t, "state", fmt.Sprintln(s.Status, s.Step, s.Stage, s.Attempt), "RUNNING reserve_stock ready 0\n")
}

func TestInDoubtCompensationIsParkedUntilResolved(t *testing.T) {
	s := newSaga(order{})
	state := func() string { return fmt.Sprint(s.Status, " ", s.Stage, " ", s.Parked) }
	for _, err := range []error{nil, rejection("out of stock"), errRefused, errRefused, errRefused, errTimeout} {
		s.beginAttempt()
		s.finishAttempt(err)
	}
	assertEqual(t, "state after the last attempt timed out", state(), "COMPENSATING unsure false")
	for range maxAttempts {
		s.resolveInDoubtAttempt(false, errRefused)
	}
	assertEqual(t, "state while the service is unresponsive", state(), "FAILED unsure true")
	s.resolveInDoubtAttempt(true, nil)
	assertEqual(t, "state once the service responds", state(), "COMPENSATED ready false")
}

func TestOperatorRetriesAndClosesParkedCompensations(t *testing.T) {
	runWithFakeClock(t, 0.4, func(t *testing.T, _ string, o orchestrator) {
		ctx, operator := t.Context(), actor{ID: 7, RequestID: newID()}
		must(t, o.run(ctx, 40, time.Second))
		parked := mustQuerySagas(t, o, `WHERE parked ORDER BY order_id`)
		if len(parked) < 3 {
			t.Fatalf("only %d are parked", len(parked))
		}
		retried, closed, left := parked[0], parked[1], parked[2]
		retry := func(s *saga) { s.retryNow(operator, "") }
		must(t, applyDecision(ctx, o.store, strings.ToLower(retried.Order.ID), retry))
		must(t, applyDecision(ctx, o.store, closed.ID, func(s *saga) { s.closeManually(operator, "refunded at the bank") }))
		assertEqual(t, "saving an outdated copy", o.store.save(ctx, closed), errVersionConflict)

		o.network.failureRate = 0
		queryStatus := func(s *saga) status { return mustQuerySagas(t, o, `WHERE id = '`+s.ID+`'`)[0].Status }
		must(t, o.run(ctx, 40, time.Second))
		assertEqual(t, "statuses", []status{queryStatus(retried), queryStatus(closed), queryStatus(left)},
			[]status{compensated, compensated, failed})
		for _, e := range queryEvents(t, o, closed) {
			if e.Type == "compensation.succeeded" && e.Step == closed.Step {
				t.Errorf("%s was compensated again after it was closed", e.Step)
			}
		}
		err := applyDecision(ctx, o.store, retried.ID, retry)
		if err == nil || !strings.Contains(err.Error(), "no parked compensation") {
			t.Errorf("retrying a saga that has ended: %v", err)
		}
		must(t, o.run(ctx, 40, 2*maxBackoff))
		assertEqual(t, "status after the scheduled retry", queryStatus(left), compensated)
	})
}

func TestRelayRepublishesUnacknowledgedEvents(t *testing.T) {
	runWithFakeClock(t, 0, func(t *testing.T, _ string, o orchestrator) {
		must(t, o.run(t.Context(), 12, time.Second))
		rows, err := o.store.queryOutbox(t.Context(), `ORDER BY seq`)
		must(t, err)
		var got, expected []string
		for _, row := range slices.Concat(rows[:relayBatchSize], rows) {
			expected = append(expected, fmt.Sprintf("%s-topic %s %s", row.stream, row.sagaID, row.event))
		}

		failure := errTimeout
		publish := func(_ context.Context, records []*kgo.Record) error {
			for _, record := range records {
				got = append(got, fmt.Sprintf("%s %s %s", record.Topic, record.Key, record.Value))
			}
			return failure
		}
		r := relay{store: o.store, topics: map[stream]string{sagaStream: "saga-topic", auditStream: "audit-topic"}, publish: publish}
		_, err = r.run(t.Context(), time.Second)
		assertEqual(t, "failed", errors.Is(err, errTimeout), true)
		failure = nil
		for _, expectedCount := range []int{len(rows), 0} {
			publishedCount, err := r.run(t.Context(), time.Second)
			must(t, err)
			assertEqual(t, "events sent", publishedCount, expectedCount)
		}
		assertEqual(t, "records", got, expected)
	})
}
