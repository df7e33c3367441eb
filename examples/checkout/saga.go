package main

import (
	"errors"
	"fmt"
	"time"
)

type status string

// The reports recognize the last three statuses, which are terminal. Any other status is free text.
const (
	running      status = "RUNNING"
	compensating status = "COMPENSATING"
	completed    status = "COMPLETED"
	compensated  status = "COMPENSATED"
	failed       status = "FAILED" // with nothing to compensate, or with a parked compensation
)

type phase string

const (
	execute    phase = "execute"
	compensate phase = "compensate"
)

// stage is the progress of the current attempt.
type stage string

const (
	ready   stage = "ready"   // no call is in flight
	calling stage = "calling" // stored before each call, so that a restart detects the call
	inDoubt stage = "unsure"  // the call got no response, and may have taken effect
)

const (
	maxAttempts    = 4 // after which a step is abandoned, or a compensation is parked
	initialBackoff = 20 * time.Millisecond
	maxBackoff     = time.Minute // also the interval between retries of a parked compensation
)

// saga is one checkout. Its methods are state transitions without I/O; store.save persists the result.
type saga struct {
	ID        string `json:"id"`
	TraceID   string `json:"trace_id"`
	RequestID string `json:"request_id"`
	Order     order  `json:"order"`

	Status           status    `json:"status"`
	Step             stepName  `json:"step"`
	Phase            phase     `json:"phase"`
	Stage            stage     `json:"stage"`
	Attempt          int       `json:"attempt"`   // at this step and phase, from 1
	FailedQueryCount int       `json:"questions"` // of this attempt
	Parked           bool      `json:"parked"`
	Error            string    `json:"error"`        // the latest error
	Due              time.Time `json:"due,omitzero"` // zero once the saga has ended
	StartTime        time.Time `json:"called"`
	LastEventTime    time.Time `json:"last_event"`

	version         int             // of the stored row; 0 before the first save
	pendingMessages []outboxMessage // written to the outbox by the next save
}

func newSaga(o order) *saga {
	s := &saga{ID: newID(), TraceID: newTraceID(), RequestID: newID(), Order: o, Status: running}
	s.moveToStep(0, execute)
	s.emit(sagaEvent{Type: "saga.started", Payload: &details{Order: &o}})
	s.emitAudit("order.placed", s.customerActor(), details{Order: &o})
	return s
}

// beginAttempt starts the next attempt.
func (s *saga) beginAttempt() {
	s.Attempt++
	s.Stage, s.FailedQueryCount, s.StartTime = calling, 0, time.Now()
	s.emit(s.newOutcomeEvent("started"))
}

// finishAttempt applies the result of the in-flight call.
func (s *saga) finishAttempt(err error) {
	switch {
	case err == nil:
		s.succeedAttempt()
	case classifyError(err) == unknown:
		s.Stage = inDoubt
		s.emitInDoubt(err)
	default:
		s.failAttempt(err)
	}
}

var errNoEffect = errors.New("no response, and no effect")

// resolveInDoubtAttempt applies the result of an outcome query. Until a query succeeds, the saga neither
// continues nor compensates, because either could leave a customer charged without an order. The saga
// also does not report a compensation as failed, because an operator would then repeat it.
func (s *saga) resolveInDoubtAttempt(tookEffect bool, err error) {
	switch {
	case err != nil:
		s.FailedQueryCount++
		s.Due = time.Now().Add(computeBackoff(s.FailedQueryCount))
		if s.Phase == compensate && s.FailedQueryCount >= maxAttempts {
			s.park()
		}
		s.emitInDoubt(fmt.Errorf("cannot query the outcome: %w", err))
	case tookEffect:
		s.succeedAttempt()
	default:
		s.failAttempt(errNoEffect)
	}
}

// emitInDoubt reports why the attempt has no outcome yet. The event has no outcome field, so that the
// reports count the attempt once.
func (s *saga) emitInDoubt(err error) {
	event := s.newEvent("in_doubt")
	event.Error, event.ErrorKind, s.Error = err.Error(), unknown, err.Error()
	s.emit(event)
}

func (s *saga) failAttempt(err error) {
	event := s.newOutcomeEvent("failed")
	event.Error, event.ErrorKind, s.Error = err.Error(), classifyError(err), err.Error()
	switch {
	case s.Phase == compensate: // A compensation must succeed, so every kind of error is retried.
		s.retryOrPark()
	case event.ErrorKind == business:
		s.compensatePreviousStep()
	default:
		s.retryOrCompensate()
	}
	s.emit(event)
}

func (s *saga) succeedAttempt() {
	event, step := s.newOutcomeEvent("succeeded"), s.Step.definition()
	auditEventType := step.executedEvent
	switch next := s.Step.index() + 1; {
	case s.Phase == compensate:
		auditEventType = step.compensatedEvent
		s.compensatePreviousStep()
	case next < len(steps):
		s.moveToStep(next, execute)
	default:
		s.terminate(completed)
	}
	s.emit(event)
	s.emitAudit(auditEventType, s.customerActor(), details{})
}

func (s *saga) retryOrCompensate() {
	if s.Attempt >= maxAttempts && !s.Step.definition().retryIndefinitely {
		s.compensatePreviousStep()
		return
	}
	s.Stage, s.Due = ready, time.Now().Add(computeBackoff(s.Attempt))
}

func (s *saga) retryOrPark() {
	s.Stage, s.Due = ready, time.Now().Add(computeBackoff(s.Attempt))
	if s.Attempt >= maxAttempts {
		s.park()
	}
}

func (s *saga) park() { s.Status, s.Parked, s.Due = failed, true, time.Now().Add(maxBackoff) }

// compensatePreviousStep leaves the current step, which has no remaining effect, for the step before it.
func (s *saga) compensatePreviousStep() {
	s.Parked = false
	switch previous := s.Step.index() - 1; {
	case previous >= 0:
		s.Status = compensating
		s.moveToStep(previous, compensate)
	case s.Phase == compensate:
		s.terminate(compensated)
	default:
		s.terminate(failed)
	}
}

func (s *saga) moveToStep(step int, p phase) {
	s.Step, s.Phase, s.Stage, s.Attempt, s.Due = steps[step].name, p, ready, 0, time.Now()
}

func (s *saga) terminate(final status) { s.Status, s.Stage, s.Due = final, ready, time.Time{} }

func (s *saga) isDue() bool { return !s.Due.IsZero() && !s.Due.After(time.Now()) }

func computeBackoff(failures int) time.Duration {
	return min(initialBackoff<<min(failures-1, 20), maxBackoff)
}

type errorKind string

const (
	business  errorKind = "business"  // the service rejected the call, and would reject a retry
	technical errorKind = "technical" // the call is known to have had no effect
	unknown   errorKind = "unknown"   // the call got no response
)

func classifyError(err error) errorKind {
	switch {
	case errors.As(err, new(rejection)):
		return business
	case errors.Is(err, errRefused):
		return technical
	default:
		return unknown
	}
}
