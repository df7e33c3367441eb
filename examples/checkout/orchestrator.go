package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	maxConcurrentSagas = 32
	pollInterval       = 100 * time.Millisecond // bounds the delay until another process's change is detected
)

var errInterrupted = errors.New("the orchestrator stopped during the call")

// orchestrator keeps all of its state in the store, so starting and resuming are the same operation.
type orchestrator struct {
	store   store
	network *network
}

// run places orders until there are orderCount orders, and advances every saga. Unless idleTimeout is 0,
// run returns once no saga is due within idleTimeout.
func (o orchestrator) run(ctx context.Context, orderCount int, idleTimeout time.Duration) error {
	defer o.network.delayedRequests.Wait()
	var placedCount int
	if err := o.store.QueryRowContext(ctx, `SELECT count(*) FROM sagas`).Scan(&placedCount); err != nil {
		return err
	}
	for {
		for last := min(orderCount, placedCount+maxConcurrentSagas/2); placedCount < last; placedCount++ {
			// An order has one saga: saving a second saga fails with errVersionConflict.
			err := o.store.save(ctx, newSaga(generateOrder(o.network.seed, placedCount+1)))
			if err != nil && !errors.Is(err, errVersionConflict) {
				return err
			}
		}
		next, err := o.store.querySagas(ctx, `WHERE due IS NOT NULL ORDER BY due LIMIT ?`, maxConcurrentSagas)
		if err != nil {
			return err
		}
		wait := maxBackoff
		if len(next) > 0 {
			wait = time.Until(next[0].Due)
		}
		if idleTimeout > 0 && placedCount >= orderCount && (len(next) == 0 || wait > idleTimeout) {
			return nil
		}
		if err := sleep(ctx, min(wait, pollInterval)); err != nil {
			return err
		}
		if err := o.advanceSagas(ctx, next); err != nil {
			return err
		}
	}
}

// advanceSagas advances the sagas concurrently. It ignores version conflicts, because the caller reloads the sagas.
func (o orchestrator) advanceSagas(ctx context.Context, sagas []*saga) error {
	var group errgroup.Group
	for _, s := range sagas {
		group.Go(func() error {
			if err := o.advanceSaga(ctx, s); !errors.Is(err, errVersionConflict) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// advanceSaga runs attempts until the saga ends or has to wait.
func (o orchestrator) advanceSaga(ctx context.Context, s *saga) error {
	for s.isDue() {
		switch s.Stage {
		case ready:
			s.beginAttempt()
			if err := o.store.save(ctx, s); err != nil {
				return err
			}
			s.finishAttempt(o.network.call(ctx, s.newRequest()))
		case calling: // A process crashed during the call, which is equivalent to a timeout.
			s.finishAttempt(errInterrupted)
		case inDoubt:
			s.resolveInDoubtAttempt(o.network.queryOutcome(ctx, s.newRequest()))
		}
		if err := o.store.save(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (s *saga) newRequest() request {
	return request{sagaID: s.ID, order: s.Order, step: s.Step, phase: s.Phase, attempt: s.Attempt}
}
