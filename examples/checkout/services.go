package main

import (
	"context"
	"database/sql"
	"errors"
)

// Each service records the state of a step in the transaction that executes or compensates the step.
const effectsSchema = `
CREATE TABLE IF NOT EXISTS effects (
	saga_id     TEXT NOT NULL,
	step        TEXT NOT NULL,
	state       TEXT NOT NULL,
	voided_do   INTEGER NOT NULL,
	voided_undo INTEGER NOT NULL,
	PRIMARY KEY (saga_id, step)
);`

type effect struct {
	state effectState
	// Attempts up to these numbers were reported as having no effect, so they must be rejected.
	fencedExecuteAttempt, fencedCompensateAttempt int
}

// phaseTarget returns the state that p produces, and the number of the last fenced attempt of p.
func (e *effect) phaseTarget(p phase) (targetState effectState, fencedAttempt *int) {
	if p == compensate {
		return undone, &e.fencedCompensateAttempt
	}
	return applied, &e.fencedExecuteAttempt
}

type effectState string

const (
	absent  effectState = "absent"
	applied effectState = "applied"
	undone  effectState = "undone"
)

// request is what the orchestrator sends to a service.
type request struct {
	sagaID  string
	order   order
	step    stepName
	phase   phase
	attempt int
}

// services simulates three remote services. Each service commits to its own database, so a crash can
// occur between an effect and the orchestrator's record of the effect.
type services map[serviceName]database

func openServices(ctx context.Context, dir string, onCommit func()) (services, error) {
	s := services{}
	for name, schema := range serviceSchemas {
		db, err := openDatabase(ctx, dir, string(name), schema+effectsSchema, onCommit)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s[name] = db
	}
	return s, nil
}

func (s services) Close() (err error) {
	for _, db := range s {
		err = errors.Join(err, db.Close())
	}
	return err
}

var errStaleRequest = errors.New("the request is stale")

// handleRequest executes or compensates a step. It is idempotent.
func (s services) handleRequest(ctx context.Context, r request) error {
	return s.updateEffect(ctx, r, func(tx *sql.Tx, e *effect) error {
		before := e.state
		targetState, fencedAttempt := e.phaseTarget(r.phase)
		e.state = targetState
		switch {
		case before == targetState:
			return nil
		case before == undone || r.attempt <= *fencedAttempt:
			return errStaleRequest
		case targetState == applied:
			return r.step.definition().execute(tx, r.order)
		case before == applied:
			return r.step.definition().compensate(tx, r.order)
		default: // The compensation arrived before the request that it compensates, which will be rejected as stale.
			return nil
		}
	})
}

// tookEffect reports whether the step has been executed, or compensated. It also fences the attempt,
// which may still be in flight: without the fence, a false result could become stale immediately.
func (s services) tookEffect(ctx context.Context, r request) (hasEffect bool, err error) {
	err = s.updateEffect(ctx, r, func(_ *sql.Tx, e *effect) error {
		targetState, fencedAttempt := e.phaseTarget(r.phase)
		hasEffect = e.state == targetState
		*fencedAttempt = max(*fencedAttempt, r.attempt)
		return nil
	})
	return hasEffect, err
}

func (s services) updateEffect(ctx context.Context, r request, change func(*sql.Tx, *effect) error) error {
	return s[r.step.definition().service].runTransaction(ctx, func(tx *sql.Tx) error {
		e := effect{state: absent}
		err := tx.QueryRow(`SELECT state, voided_do, voided_undo FROM effects WHERE saga_id = ? AND step = ?`, r.sagaID, r.step).
			Scan(&e.state, &e.fencedExecuteAttempt, &e.fencedCompensateAttempt)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if err := change(tx, &e); err != nil {
			return err
		}
		_, err = tx.Exec(`REPLACE INTO effects VALUES (?, ?, ?, ?, ?)`,
			r.sagaID, r.step, e.state, e.fencedExecuteAttempt, e.fencedCompensateAttempt)
		return err
	})
}
