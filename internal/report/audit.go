package report

import (
	"context"
	"time"

	"loader/internal/clickhouse"
)

// AuditEvent is a row of audit_events, without its Kafka position.
type AuditEvent struct {
	Tenant       uint64    `json:"tenant_id"`
	Time         time.Time `json:"event_time"`
	Type         string    `json:"event_type"`
	Actor        uint64    `json:"actor_id"`
	ResourceType string    `json:"resource_type"`
	ResourceID   string    `json:"resource_id"`
	RequestID    string    `json:"request_id"`
	TraceID      string    `json:"trace_id"`
	IP           string    `json:"ip"`
	UserAgent    string    `json:"user_agent"`
	Payload      string    `json:"payload_json"`
	Extra        string    `json:"_extra"`
}

// Search selects the audit events that match one value of each non-empty list.
type Search struct {
	Scope
	Actors                                                 []uint64
	EventTypes, ResourceTypes, Resources, Requests, Traces []string
}

func (s Search) startQuery(q queryGroup, events *[]AuditEvent) {
	params := s.appendRangeParams(
		s.limitParam(), clickhouse.ArrayParam("actors", s.Actors), clickhouse.ArrayParam("event_types", s.EventTypes),
		clickhouse.ArrayParam("resource_types", s.ResourceTypes), clickhouse.ArrayParam("resources", s.Resources),
		clickhouse.ArrayParam("requests", s.Requests), clickhouse.ArrayParam("traces", s.Traces))
	const order = "ORDER BY event_time DESC, tenant_id, event_type, actor_id, request_id, resource_id, payload_json"
	q.startSelect(events, "audit_search", order, params)
}

// SearchResult is the result of `audit search`.
type SearchResult struct {
	Events []AuditEvent `json:"events"`
	// More is set if older events match too, beyond the limit.
	More bool `json:"more"`
	Coverage
}

// AuditSearch returns the latest matching events, newest first.
func AuditSearch(ctx context.Context, client *clickhouse.Client, s Search) (*SearchResult, error) {
	r, q := &SearchResult{}, newQueryGroup(ctx, client)
	limit := int(s.Limit)
	s.Limit++ // The additional row shows whether more events match.
	s.startQuery(q, &r.Events)
	q.startCoverage(&r.Coverage, "audit_freshness", s.Scope)
	err := q.wait()
	r.More = len(r.Events) > limit
	if r.More {
		r.Events = r.Events[:limit]
	}
	return r, err
}

// TypeCount counts the events of one type.
type TypeCount struct {
	Type   string  `json:"event_type"`
	Events int64   `json:"events"`
	Share  float64 `json:"share"` // of all events in the scope
}

// Top is the result of `audit top`.
type Top struct {
	Types []TypeCount `json:"event_types"`
	Coverage
}

// AuditTop returns the most frequent event types.
func AuditTop(ctx context.Context, client *clickhouse.Client, s Scope) (*Top, error) {
	r, q := &Top{}, newQueryGroup(ctx, client)
	q.startSelect(&r.Types, "audit_top", "ORDER BY events DESC, event_type LIMIT {max_rows:UInt32}", s.appendRangeParams(s.limitParam()))
	q.startCoverage(&r.Coverage, "audit_freshness", s)
	return r, q.wait()
}

// Hour counts the events of one hour.
type Hour struct {
	Hour   time.Time `json:"hour"`
	Events int64     `json:"events"`
}

// Hourly is the result of `audit hourly`.
type Hourly struct {
	Hours []Hour `json:"hours"`
	Coverage
}

// AuditHourly counts the events of each whole hour that the range overlaps, starting at the first hour with events.
func AuditHourly(ctx context.Context, client *clickhouse.Client, s Scope, eventTypes []string) (*Hourly, error) {
	var nonEmptyHours []Hour
	r, q := &Hourly{Hours: []Hour{}}, newQueryGroup(ctx, client)
	q.startSelect(&nonEmptyHours, "audit_hourly", "ORDER BY hour", s.appendRangeParams(clickhouse.ArrayParam("event_types", eventTypes)))
	q.startCoverage(&r.Coverage, "audit_freshness", s)
	if err := q.wait(); err != nil || len(nonEmptyHours) == 0 {
		return r, err
	}
	isInRange := func(start time.Time) bool { return start.Before(s.Until) && start.Before(time.Now()) }
	for start := nonEmptyHours[0].Hour; len(nonEmptyHours) > 0 || isInRange(start); start = start.Add(time.Hour) {
		hour := Hour{Hour: start}
		if len(nonEmptyHours) > 0 && nonEmptyHours[0].Hour.Equal(start) {
			hour, nonEmptyHours = nonEmptyHours[0], nonEmptyHours[1:]
		}
		r.Hours = append(r.Hours, hour)
	}
	return r, nil
}
