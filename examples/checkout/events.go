package main

import (
	"strings"
	"time"
	"uuid"
)

// sagaEvent is a row of the table saga_events.
type sagaEvent struct {
	ID         string    `json:"event_id"`
	Time       time.Time `json:"event_time"`
	Tenant     int       `json:"tenant_id"`
	SagaID     string    `json:"saga_id"`
	SagaType   string    `json:"saga_type"`
	BusinessID string    `json:"business_id"`
	Type       string    `json:"event_type"`
	Step       stepName  `json:"step,omitempty"`
	Phase      phase     `json:"phase,omitempty"`
	Outcome    string    `json:"outcome,omitempty"`
	Status     status    `json:"status"`
	Attempt    int       `json:"attempt,omitempty"`
	Error      string    `json:"error,omitempty"`
	ErrorKind  errorKind `json:"error_kind,omitempty"`
	DurationMS int64     `json:"duration_ms,omitempty"`
	TraceID    string    `json:"trace_id"`
	Payload    *details  `json:"payload,omitempty"`
}

// auditEvent is a row of the table audit_events.
type auditEvent struct {
	actor
	Time         time.Time `json:"event_time"`
	Tenant       int       `json:"tenant_id"`
	Type         string    `json:"event_type"`
	ResourceType string    `json:"resource_type"`
	ResourceID   string    `json:"resource_id"`
	TraceID      string    `json:"trace_id"`
	Payload      details   `json:"payload,omitzero"`
}

// actor is the user and the request that caused an audit event.
type actor struct {
	ID        uint64 `json:"actor_id"`
	RequestID string `json:"request_id"`
}

type details struct {
	Order *order `json:"order,omitempty"`
	Note  string `json:"note,omitempty"`
}

// outboxMessage is an event that is not yet in the outbox. Exactly one field is set.
type outboxMessage struct {
	saga  *sagaEvent
	audit *auditEvent
}

// newEvent returns an event about the current attempt. Call it before the saga changes its step.
func (s *saga) newEvent(suffix string) sagaEvent {
	subject := "step."
	if s.Phase == compensate {
		subject = "compensation."
	}
	return sagaEvent{Type: subject + suffix, Step: s.Step, Phase: s.Phase, Attempt: s.Attempt}
}

// newOutcomeEvent returns the event that the current attempt has started, succeeded or failed.
func (s *saga) newOutcomeEvent(outcome string) sagaEvent {
	e := s.newEvent(outcome)
	e.Outcome = outcome
	if outcome != "started" {
		e.DurationMS = max(1, time.Since(s.StartTime).Milliseconds()) // 0 means not measured
	}
	return e
}

// emit completes an event with the resulting status and queues it for the outbox. The event ID is
// assigned here and not by the relay, so that a duplicate sent after a crash has the same ID.
func (s *saga) emit(e sagaEvent) {
	e.ID, e.Time, e.Status = newID(), s.nextEventTime(), s.Status
	e.Tenant, e.SagaID, e.SagaType, e.BusinessID, e.TraceID = s.Order.Tenant, s.ID, "checkout", s.Order.ID, s.TraceID
	s.pendingMessages = append(s.pendingMessages, outboxMessage{saga: &e})
}

func (s *saga) emitAudit(eventType string, initiator actor, payload details) {
	s.pendingMessages = append(s.pendingMessages, outboxMessage{audit: &auditEvent{
		actor: initiator, Time: s.nextEventTime(), Tenant: s.Order.Tenant, Type: eventType,
		ResourceType: "order", ResourceID: s.Order.ID, TraceID: s.TraceID, Payload: payload,
	}})
}

func (s *saga) customerActor() actor { return actor{ID: s.Order.Customer, RequestID: s.RequestID} }

// nextEventTime returns a time at least 1 ms after the previous event, even if the clock has stepped
// back. The tables store milliseconds, and the latest event determines the status.
func (s *saga) nextEventTime() time.Time {
	s.LastEventTime = time.UnixMilli(max(time.Now().UnixMilli(), s.LastEventTime.UnixMilli()+1)).UTC()
	return s.LastEventTime
}

func newID() string { return uuid.New().String() }

// newTraceID returns an ID in W3C trace ID format. A real service takes the ID from the incoming request.
func newTraceID() string { return strings.ReplaceAll(newID(), "-", "") }
