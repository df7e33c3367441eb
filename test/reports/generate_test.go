package reports

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

type sagaEvent struct {
	ID       string    `json:"event_id"`
	Time     time.Time `json:"event_time"`
	Tenant   uint64    `json:"tenant_id"`
	Saga     string    `json:"saga_id"`
	SagaType string    `json:"saga_type"`
	Business string    `json:"business_id"`
	Type     string    `json:"event_type"`
	Step     string    `json:"step"`
	Phase    string    `json:"phase"`
	Outcome  string    `json:"outcome"`
	Status   string    `json:"status"`
	Attempt  int       `json:"attempt"`
	Error    string    `json:"error"`
	Kind     string    `json:"error_kind"`
	MS       int       `json:"duration_ms"`
	Trace    string    `json:"trace_id"`
}

// sagaGenerator generates the events of one saga, oldest first.
type sagaGenerator struct {
	*fixture
	r      *rand.Rand
	common sagaEvent
	hours  int // before now
	ms     int
	events []sagaEvent
}

// generateSagas returns the events of n sagas of every kind, each event once.
func (s *fixture) generateSagas(r *rand.Rand, n int) (events []sagaEvent) {
	for i := range n {
		// Many start near the ends of the ranges that are queried, and some before the views' 31 days.
		g := sagaGenerator{fixture: s, r: r,
			hours: pickRandom(r, r.IntN(4), 22+r.IntN(6), 46+r.IntN(6), 166+r.IntN(6), r.IntN(600), 1100+r.IntN(600))}
		g.common = sagaEvent{Saga: fmt.Sprint("saga-", i), Tenant: pickRandom[uint64](r, 1, 2, 1<<63+5),
			SagaType: pickRandom(r, "order", "trip", `it's\`), Business: fmt.Sprint("ORD-", i)}
		pickRandom(r, g.generateOrchestration, g.generateOrchestration, g.generateChoreography, g.generateRandom)()
		events = append(events, g.events...)
	}
	return events
}

// addEvent usually advances the time by milliseconds, but sometimes by zero, hours or weeks.
func (g *sagaGenerator) addEvent(e sagaEvent) {
	g.ms += pickRandom(g.r, 0, 1, 1, 7)
	pause := pickRandom(g.r, 1, 1, 2, 30, 900)
	if g.r.IntN(12) == 0 {
		g.hours = max(g.hours-pause, 0)
	}
	if g.hours > 700 && g.hours < 1000 {
		g.hours = 600 // A saga inactive since about 30 days before a range may be counted by a duplicate's later time.
	}
	e.ID, e.Time = generateUUID(g.r), g.hoursAgo(g.hours).Add(time.Duration(g.ms)*time.Millisecond)
	e.Saga, e.SagaType, e.Business, e.Tenant = g.common.Saga, g.common.SagaType, g.common.Business, g.common.Tenant
	for _, word := range []*string{&e.Phase, &e.Outcome, &e.Status, &e.Kind} {
		*word = pickRandom(g.r, *word, *word, strings.ToUpper(*word), " "+strings.ToLower(*word)+"\r\n")
	}
	g.events = append(g.events, e)
}

// attemptStep generates up to three attempts at a step, and reports whether one succeeded.
func (g *sagaGenerator) attemptStep(step, phase, status string) bool {
	for attempt := 1; attempt <= 3; attempt++ {
		e := sagaEvent{Type: "step", Step: step, Phase: phase, Outcome: "started", Attempt: attempt, Status: pickRandom(g.r, status, "")}
		g.addEvent(e)
		e.Outcome, e.MS = "succeeded", g.r.IntN(pickRandom(g.r, 8, 3000))
		if g.r.IntN(3) == 0 {
			e.Outcome, e.Error = "failed", fmt.Sprint("error ", attempt)
			e.Kind = pickRandom(g.r, "business", "business", "technical", "unknown", "")
		}
		g.addEvent(e)
		if e.Outcome == "succeeded" || e.Kind == "business" {
			return e.Outcome == "succeeded"
		}
	}
	return false
}

func (g *sagaGenerator) generateOrchestration() {
	steps, done, end := []string{"reserve", "charge", "ship"}, 0, "COMPLETED"
	for done < len(steps) && g.attemptStep(steps[done], "execute", "RUNNING") {
		done++
	}
	if done < len(steps) {
		end = "FAILED"
		if done > 0 && g.r.IntN(5) > 0 {
			for done > 0 && g.attemptStep(steps[done-1], "compensate", "COMPENSATING") {
				done--
			}
			if done == 0 {
				end = "COMPENSATED"
			}
		}
	}
	g.addEvent(sagaEvent{Type: "ended", Status: end})
	switch g.r.IntN(8) {
	case 0, 1:
		g.events = g.events[:1+g.r.IntN(len(g.events))]
	case 2:
		g.addEvent(sagaEvent{Type: "repaired", Status: pickRandom(g.r, "COMPENSATED", "RETRYING", "")})
	}
}

func (g *sagaGenerator) generateChoreography() {
	for range 1 + g.r.IntN(4) {
		g.addEvent(sagaEvent{Type: pickRandom(g.r, "Placed", "Paid", "Paid", "Shipped", "SHIPPED", "Canceled", "RefundFailed")})
	}
}

// generateRandom generates arbitrary events in any order, some without a tenant or from two tenants with one saga ID.
func (g *sagaGenerator) generateRandom() {
	r := g.r
	tenants := pickRandom(r, []uint64{1}, []uint64{0}, []uint64{0, 2}, []uint64{1, 2}, []uint64{0, 1, 2})
	for range 1 + r.IntN(10) {
		g.common.Tenant = pickRandom(r, tenants...)
		g.addEvent(sagaEvent{Type: pickRandom(r, "Paid", "noted", "noted", "Shipped"),
			Step: pickRandom(r, "", "reserve", "charge", " charge"), Phase: pickRandom(r, "", "execute", "compensate"),
			Outcome: pickRandom(r, "", "started", "succeeded", "failed"),
			Status:  pickRandom(r, "", "", "", "WAITING", "WAITING", "FAILED", "COMPLETED", "COMPENSATED"),
			Attempt: r.IntN(3), Kind: pickRandom(r, "", "business", "odd"), MS: r.IntN(9)})
	}
}

// simulateRedelivery duplicates and shuffles events. A few duplicates have a later time, as if the relay had set it.
func (s *fixture) simulateRedelivery(r *rand.Rand, events []sagaEvent) []sagaEvent {
	var retimed []sagaEvent
	for _, e := range events {
		e.Time = e.Time.Add(pickRandom(r, time.Millisecond, time.Hour, 3*time.Hour))
		if r.IntN(30) == 0 && e.Time.Before(s.now) {
			retimed = append(retimed, e)
		}
	}
	return duplicateAndShuffle(r, append(retimed, events...))
}
