package report

import (
	"context"
	"slices"
	"strings"
	"time"

	"loader/internal/clickhouse"
)

const (
	// traceMargin is how long before a saga's first event, and after its last, its traces are searched.
	traceMargin = time.Hour
	// MaxTraced is the maximum number of audit events that are shown with a saga.
	MaxTraced = 1000
)

// SagaEvent is one entry of a timeline.
type SagaEvent struct {
	ID         string    `json:"event_id"`
	Time       time.Time `json:"event_time"`
	Type       string    `json:"event_type"`
	Step       string    `json:"step"`
	Phase      string    `json:"phase"`
	Outcome    string    `json:"outcome"`
	Status     string    `json:"status"`
	Attempt    uint32    `json:"attempt"`
	Error      string    `json:"error"`
	ErrorKind  string    `json:"error_kind"`
	DurationMS uint64    `json:"duration_ms"`
	TraceID    string    `json:"trace_id"`
}

// Timeline is a saga with its events and the audit events of its traces, each oldest first.
type Timeline struct {
	Saga
	Events []SagaEvent  `json:"events"`
	Audit  []AuditEvent `json:"audit_events"`
}

// Timelines is the result of `saga show`.
type Timelines struct {
	Sagas []Timeline `json:"sagas"`
	// More is set if further sagas match, beyond the limit.
	More bool `json:"more"`
	Coverage
}

// SagaTimelines returns the sagas that have id as their saga ID or business ID, the latest first.
func SagaTimelines(ctx context.Context, client *clickhouse.Client, s SagaScope, id string) (*Timelines, error) {
	var found []Saga
	r, q := &Timelines{Sagas: []Timeline{}}, newQueryGroup(ctx, client)
	q.startSelect(&found, "saga_ids", "ORDER BY saga_id = {id:String} DESC, last_event_at DESC, saga_id LIMIT {max_rows:UInt32} + 1",
		s.appendRangeParams(clickhouse.StringParam("id", id), s.limitParam()))
	q.startCoverage(&r.Coverage, "saga_freshness", s.Scope)
	if err := q.wait(); err != nil || len(found) == 0 {
		return r, err
	}
	var ids []string
	for _, saga := range found {
		ids = append(ids, saga.ID)
	}
	var sagas []Saga
	type sagaKey struct {
		Saga   string `json:"saga_id"`
		Tenant uint64 `json:"tenant_id"`
	}
	var events []struct {
		SagaEvent
		sagaKey
	}
	q = newQueryGroup(ctx, client)
	q.startSelect(&sagas, "saga_details", "ORDER BY indexOf({ids:Array(String)}, saga_id), tenant_id",
		s.appendStateParams(clickhouse.ArrayParam("ids", ids)))
	q.startSelect(&events, "saga_timeline", "ORDER BY position", s.appendEndingParams(clickhouse.ArrayParam("ids", ids)))
	if err := q.wait(); err != nil {
		return nil, err
	}
	sagas = slices.DeleteFunc(sagas, func(saga Saga) bool { return len(s.Tenants) > 0 && !slices.Contains(s.Tenants, saga.Tenant) })
	r.More = len(sagas) > int(s.Limit)
	if r.More {
		sagas = sagas[:s.Limit]
	}
	eventsBySaga := map[sagaKey][]SagaEvent{}
	for _, e := range events {
		eventsBySaga[e.sagaKey] = append(eventsBySaga[e.sagaKey], e.SagaEvent)
	}
	for _, saga := range sagas {
		t := Timeline{Saga: saga, Events: eventsBySaga[sagaKey{saga.ID, saga.Tenant}], Audit: []AuditEvent{}}
		if err := t.fetchAuditEvents(ctx, client); err != nil {
			return nil, err
		}
		r.Sagas = append(r.Sagas, t)
	}
	return r, nil
}

// fetchAuditEvents reads the audit events of the saga's traces, within its tenant if it has one.
func (t *Timeline) fetchAuditEvents(ctx context.Context, client *clickhouse.Client) error {
	search := Search{Scope: Scope{Since: t.StartedAt.Add(-traceMargin), Until: t.LastEventAt.Add(traceMargin), Limit: MaxTraced}}
	if t.Tenant != 0 {
		search.Tenants = []uint64{t.Tenant}
	}
	for _, e := range t.Events {
		// Tracing libraries write "no trace" as zeros.
		if strings.Trim(e.TraceID, "0- ") != "" && !slices.Contains(search.Traces, e.TraceID) {
			search.Traces = append(search.Traces, e.TraceID)
		}
	}
	if len(search.Traces) == 0 {
		return nil
	}
	q := newQueryGroup(ctx, client)
	search.startQuery(q, &t.Audit)
	err := q.wait()
	slices.Reverse(t.Audit)
	return err
}
