package reports

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// sagaQuery is the flags of a saga report. Times are in hours before now, and an until of 0 means no upper bound.
type sagaQuery struct {
	since, until, stuckAfter int
	tenant                   uint64
	sagaType                 string
	terminalEvents           map[string]string // event type, in lower case, to state
}

func (q sagaQuery) buildFlags(s *fixture) []string {
	flags := []string{"--since", formatTime(s.hoursAgo(q.since)), "--stuck-after", fmt.Sprint(q.stuckAfter, "h")}
	if q.until > 0 {
		flags = append(flags, "--until", formatTime(s.hoursAgo(q.until)))
	}
	if q.tenant > 0 {
		flags = append(flags, "--tenant", fmt.Sprint(q.tenant))
	}
	if q.sagaType != "" {
		flags = append(flags, "--saga-type", q.sagaType)
	}
	for event, state := range q.terminalEvents {
		flags = append(flags, "--"+state+"-on", event)
	}
	return flags
}

func (q sagaQuery) matchesFilters(s *fixture, tenant uint64, sagaType string, startTime time.Time) bool {
	return cmp.Or(q.tenant, tenant) == tenant && cmp.Or(q.sagaType, sagaType) == sagaType &&
		(q.until == 0 || startTime.Before(s.hoursAgo(q.until)))
}

type saga struct {
	ID       string    `json:"saga_id"`
	Tenant   uint64    `json:"tenant_id"`
	Type     string    `json:"saga_type"`
	Business string    `json:"business_id"`
	State    string    `json:"state"`
	Failure  string    `json:"failure"`
	Started  time.Time `json:"started_at"`
	Progress time.Time `json:"progress_at"`
	Last     time.Time `json:"last_event_at"`
}

func normalizeWord(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (e sagaEvent) normalizePhase() string {
	if normalizeWord(e.Phase) == "compensate" {
		return "compensate"
	}
	return "execute"
}

// getTerminalState returns the state in which an event ends its saga, or "".
func (q sagaQuery) getTerminalState(e sagaEvent) string {
	if status := normalizeWord(e.Status); status == "failed" || status == "completed" || status == "compensated" {
		return status
	}
	return q.terminalEvents[normalizeWord(e.Type)]
}

// evaluateSagas returns every saga that matches the query's filters, in or before its range.
func (q sagaQuery) evaluateSagas(s *fixture, events []sagaEvent) (sagas []saga) {
	byID := map[string]map[uint64][]sagaEvent{}
	for _, e := range events {
		if e.Time.Before(s.hoursAgo(q.since + 31*24)) {
			continue
		}
		if byID[e.Saga] == nil {
			byID[e.Saga] = map[uint64][]sagaEvent{}
		}
		byID[e.Saga][e.Tenant] = append(byID[e.Saga][e.Tenant], e)
	}
	for _, byTenant := range byID {
		if tenants := slices.Sorted(maps.Keys(byTenant)); len(tenants) == 2 && tenants[0] == 0 {
			byTenant = map[uint64][]sagaEvent{tenants[1]: slices.Concat(byTenant[0], byTenant[tenants[1]])}
		}
		for tenant, matching := range byTenant {
			if item := q.evaluateSaga(s, tenant, matching); q.matchesFilters(s, tenant, item.Type, item.Started) {
				sagas = append(sagas, item)
			}
		}
	}
	return sagas
}

// evaluateSaga replays a saga's events in order.
func (q sagaQuery) evaluateSaga(s *fixture, tenant uint64, events []sagaEvent) saga {
	slices.SortFunc(events, func(a, b sagaEvent) int { return a.Time.Compare(b.Time) })
	outcomes, first := map[stage][]string{}, events[0]
	item := saga{ID: first.Saga, Tenant: tenant, Type: first.SagaType, Business: first.Business, Started: first.Time,
		Last: events[len(events)-1].Time}
	var stateTime time.Time
	for _, e := range events {
		stageKey, terminalState := stage{phase: e.normalizePhase(), step: strings.TrimSpace(e.Step)}, q.getTerminalState(e)
		if stageKey.step == "" {
			stageKey.event = e.Type
		}
		_, seen := outcomes[stageKey]
		outcomes[stageKey] = append(outcomes[stageKey], normalizeWord(e.Outcome))
		isStepSuccess := stageKey.step != "" && normalizeWord(e.Outcome) == "succeeded"
		if !seen || terminalState != "" || isStepSuccess {
			item.Progress = e.Time
		}
		rank := []string{"", "failed", "completed", "compensated"}
		setsState := terminalState != "" || normalizeWord(e.Status) != ""
		if setsState && (e.Time.After(stateTime) || slices.Index(rank, terminalState) > slices.Index(rank, item.State)) {
			item.State, stateTime = terminalState, e.Time
		}
	}
	if item.State == "" {
		item.State = "running"
		if s.now.Sub(item.Progress) > time.Duration(q.stuckAfter)*time.Hour {
			item.State = "stuck"
		}
	}
	if item.State == "failed" {
		item.Failure = classifyFailure(outcomes)
	}
	return item
}

// stage identifies a step's phase or, for an event without a step, the event type.
type stage struct{ phase, step, event string }

func classifyFailure(outcomes map[stage][]string) string {
	var hasUnfinishedCompensation, hasCompensation, hasSucceededStep, hasStep bool
	for stageKey, all := range outcomes {
		isCompensation, isStep, succeeded := stageKey.phase == "compensate", stageKey.step != "", slices.Contains(all, "succeeded")
		isAttempted := slices.Contains(all, "failed") || slices.Contains(all, "started") && isStep
		hasUnfinishedCompensation = hasUnfinishedCompensation || isCompensation && !succeeded && isAttempted
		hasCompensation = hasCompensation || isCompensation
		hasSucceededStep = hasSucceededStep || isStep && succeeded
		hasStep = hasStep || isStep
	}
	switch {
	case hasUnfinishedCompensation:
		return "compensation_failed"
	case hasSucceededStep && !hasCompensation:
		return "not_compensated"
	case !hasStep:
		return "no_steps"
	default:
		return "nothing_to_undo"
	}
}

type step struct {
	Type                                           string `json:"saga_type"`
	Step, Phase                                    string
	Attempts, Failed, Business, Technical, Unknown int
	Rate                                           millionths `json:"failure_rate"`
	Mean                                           millionths `json:"mean_ms"`
	P95                                            int        `json:"p95_ms"`
}

// millionths is a fraction in units of 1e-6, so that results compare exactly.
type millionths int64

func toMillionths(f float64) millionths { return millionths(math.Round(f * 1e6)) }

func (r *millionths) UnmarshalJSON(text []byte) error {
	var f float64
	_, err := fmt.Sscan(string(text), &f)
	*r = toMillionths(f)
	return err
}

// aggregateSteps aggregates the attempts that finished in the range.
func (q sagaQuery) aggregateSteps(s *fixture, events []sagaEvent) (steps []step) {
	attempts := map[step][]sagaEvent{}
	for _, e := range events {
		key, outcome := step{Type: e.SagaType, Step: strings.TrimSpace(e.Step), Phase: e.normalizePhase()}, normalizeWord(e.Outcome)
		isFinished := key.Step != "" && (outcome == "succeeded" || outcome == "failed")
		if isFinished && !e.Time.Before(s.hoursAgo(q.since)) && q.matchesFilters(s, e.Tenant, e.SagaType, e.Time) {
			attempts[key] = append(attempts[key], e)
		}
	}
	for item, all := range attempts {
		sum, failures := 0, map[string]int{}
		for _, e := range all {
			sum += e.MS
			if normalizeWord(e.Outcome) == "failed" {
				item.Failed++
				failures[normalizeWord(e.Kind)]++
			}
		}
		slices.SortFunc(all, func(a, b sagaEvent) int { return a.MS - b.MS })
		item.Attempts, item.Business, item.Technical = len(all), failures["business"], failures["technical"]
		item.Unknown, item.P95 = item.Failed-item.Business-item.Technical, all[(95*len(all)+99)/100-1].MS
		item.Rate, item.Mean = toMillionths(float64(item.Failed)/float64(len(all))), toMillionths(float64(sum)/float64(len(all)))
		steps = append(steps, item)
	}
	slices.SortFunc(steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(b.Phase, a.Phase), cmp.Compare(a.Step, b.Step))
	})
	return steps
}
