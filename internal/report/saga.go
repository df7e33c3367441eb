package report

import (
	"context"
	"time"

	"loader/internal/clickhouse"
)

// SagaScope selects sagas, and has the rules that determine their state.
type SagaScope struct {
	Scope
	Types      []string // empty for all
	StuckAfter time.Duration
	// The event types that end a saga whose events have no status.
	CompletedOn, CompensatedOn, FailedOn []string
}

func (s SagaScope) appendEndingParams(params ...clickhouse.Param) []clickhouse.Param {
	return append(params, clickhouse.ArrayParam("completed_on", s.CompletedOn),
		clickhouse.ArrayParam("compensated_on", s.CompensatedOn), clickhouse.ArrayParam("failed_on", s.FailedOn))
}

func (s SagaScope) appendStateParams(params ...clickhouse.Param) []clickhouse.Param {
	return s.appendEndingParams(append(params, clickhouse.UintParam("stuck_after", uint64(s.StuckAfter/time.Second)))...)
}

func (s SagaScope) appendFilterParams(params ...clickhouse.Param) []clickhouse.Param {
	return s.appendRangeParams(append(params, clickhouse.ArrayParam("types", s.Types))...)
}

// Counts counts each saga of the range in exactly one of its first five fields.
type Counts struct {
	Completed   int64 `json:"completed"`
	Compensated int64 `json:"compensated"`
	Failed      int64 `json:"failed"`
	Stuck       int64 `json:"stuck"`
	Running     int64 `json:"running"`
	// StuckBeforeRange counts the stuck sagas whose last event was in the 30 days before the range.
	StuckBeforeRange int64 `json:"stuck_before_range"`
}

func (c *Counts) add(other Counts) {
	c.Completed += other.Completed
	c.Compensated += other.Compensated
	c.Failed += other.Failed
	c.Stuck += other.Stuck
	c.Running += other.Running
	c.StuckBeforeRange += other.StuckBeforeRange
}

// TypeCounts counts the sagas of one type.
type TypeCounts struct {
	Type string `json:"saga_type"`
	Counts
}

// Step summarizes the finished attempts of one step.
type Step struct {
	Type        string  `json:"saga_type"`
	Step        string  `json:"step"`
	Phase       string  `json:"phase"`
	Attempts    int64   `json:"attempts"`
	Failed      int64   `json:"failed"`
	FailureRate float64 `json:"failure_rate"`
	// The failed attempts, by kind of error.
	Business  int64   `json:"business"`
	Technical int64   `json:"technical"`
	Unknown   int64   `json:"unknown"`
	MeanMS    float64 `json:"mean_ms"`
	P95MS     uint64  `json:"p95_ms"`
}

// Stats is the result of `saga stats`.
type Stats struct {
	Counts
	Types []TypeCounts `json:"types"`
	Steps []Step       `json:"steps"`
	Coverage
}

// SagaStats counts the sagas by state, and summarizes their steps.
func SagaStats(ctx context.Context, client *clickhouse.Client, s SagaScope) (*Stats, error) {
	r, q := &Stats{}, newQueryGroup(ctx, client)
	q.startSelect(&r.Types, "saga_stats", "ORDER BY saga_type", s.appendFilterParams(s.appendStateParams()...))
	q.startSelect(&r.Steps, "saga_steps", "ORDER BY saga_type, phase DESC, step", s.appendFilterParams())
	q.startCoverage(&r.Coverage, "saga_freshness", s.Scope)
	err := q.wait()
	for _, t := range r.Types {
		r.add(t.Counts)
	}
	return r, err
}

// Failure classifies a failed saga by the state of its compensation.
type Failure string

// The kinds of Failure.
const (
	CompensationFailed Failure = "compensation_failed"
	NotCompensated     Failure = "not_compensated"
	NothingToUndo      Failure = "nothing_to_undo"
	NoSteps            Failure = "no_steps" // no event names a step, so the state is unknown
)

// Saga is the current state of one saga.
type Saga struct {
	ID         string  `json:"saga_id"`
	Tenant     uint64  `json:"tenant_id"`
	Type       string  `json:"saga_type"`
	BusinessID string  `json:"business_id"`
	State      string  `json:"state"`
	Status     string  `json:"status"`
	Failure    Failure `json:"failure,omitempty"`
	EventType  string  `json:"event_type"` // of its latest event
	// The current step, and the result of its last attempt.
	Step      string `json:"step"`
	Phase     string `json:"phase"`
	Outcome   string `json:"outcome"`
	Attempts  int64  `json:"attempts"`
	Error     string `json:"error"`
	ErrorKind string `json:"error_kind"`

	StartedAt   time.Time `json:"started_at"`
	ProgressAt  time.Time `json:"progress_at"`
	LastEventAt time.Time `json:"last_event_at"`
}

// StuckSaga is a saga that has made no progress for Seconds.
type StuckSaga struct {
	Saga
	Seconds int64 `json:"stuck_seconds"`
}

// Stuck is the result of `saga stuck`. The counts include the sagas beyond Scope.Limit.
type Stuck struct {
	Stuck            int64       `json:"stuck"`
	StuckBeforeRange int64       `json:"stuck_before_range"`
	Sagas            []StuckSaga `json:"sagas"`
	Coverage
}

// StuckSagas lists the stuck sagas, the longest stuck first.
func StuckSagas(ctx context.Context, client *clickhouse.Client, s SagaScope) (*Stuck, error) {
	var rows []struct {
		StuckSaga
		InRange uint8 `json:"in_range"`
		Total   int64 `json:"total"`
		Before  int64 `json:"stuck_before_range"`
	}
	r, q := &Stuck{Sagas: []StuckSaga{}}, newQueryGroup(ctx, client)
	q.startSelect(&rows, "saga_stuck", "ORDER BY progress_at, saga_id, tenant_id",
		s.appendFilterParams(s.appendStateParams(s.limitParam())...))
	q.startCoverage(&r.Coverage, "saga_freshness", s.Scope)
	err := q.wait()
	for _, row := range rows {
		r.Stuck, r.StuckBeforeRange = row.Total, row.Before
		if row.InRange == 1 {
			r.Sagas = append(r.Sagas, row.StuckSaga)
		}
	}
	return r, err
}

// Failed is the result of `saga failed`. The counts include the sagas beyond Scope.Limit.
type Failed struct {
	CompensationFailed int64  `json:"compensation_failed"`
	NotCompensated     int64  `json:"not_compensated"`
	NothingToUndo      int64  `json:"nothing_to_undo"`
	NoSteps            int64  `json:"no_steps"`
	Sagas              []Saga `json:"sagas"`
	Coverage
}

// FailedSagas lists the latest failed sagas of each kind of Failure.
func FailedSagas(ctx context.Context, client *clickhouse.Client, s SagaScope) (*Failed, error) {
	var rows []struct {
		Saga
		Total int64 `json:"total"`
	}
	r, q := &Failed{Sagas: []Saga{}}, newQueryGroup(ctx, client)
	q.startSelect(&rows, "saga_failed", "ORDER BY failure, last_event_at DESC, saga_id, tenant_id",
		s.appendFilterParams(s.appendStateParams(s.limitParam())...))
	q.startCoverage(&r.Coverage, "saga_freshness", s.Scope)
	err := q.wait()
	totals := map[Failure]int64{}
	for _, row := range rows {
		r.Sagas = append(r.Sagas, row.Saga)
		totals[row.Failure] = row.Total
	}
	r.CompensationFailed = totals[CompensationFailed]
	r.NotCompensated = totals[NotCompensated]
	r.NothingToUndo = totals[NothingToUndo]
	r.NoSteps = totals[NoSteps]
	return r, err
}
