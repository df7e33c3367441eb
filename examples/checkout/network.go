package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

var (
	errRefused = errors.New("connection refused")
	errTimeout = errors.New("response timed out")
)

const callTimeout = 200 * time.Millisecond

// network delivers requests to the services, and injects failures.
type network struct {
	services        services
	seed            uint64
	failureRate     float64        // the fraction of calls that fail transiently; outage rates are proportional
	delayedRequests sync.WaitGroup // requests that are still in flight
}

type fault int

const (
	noFault             fault = iota
	connectionRefused         // the request does not arrive, and the caller gets an error
	responseLost              // the request is handled, and the caller times out
	requestDelayed            // the request arrives after the caller has timed out
	serviceUnresponsive       // like responseLost, and outcome queries fail too
)

// selectFault depends only on the seed and the request, so the failures are the same after a restart.
func (n *network) selectFault(r request) fault {
	newRandom := func(attempt int) *rand.Rand {
		return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, n.seed, r.order.ID, r.step, r.phase, attempt))))
	}
	outage, attemptRandom := newRandom(0).Float64(), newRandom(r.attempt)
	switch {
	case r.phase == execute && outage < n.failureRate/20:
		return serviceUnresponsive
	case r.phase == execute && outage < n.failureRate/6,
		r.phase == compensate && outage < n.failureRate/2,
		r.phase == compensate && outage < n.failureRate*1.5 && r.attempt <= maxAttempts: // ends once the compensation is parked
		return connectionRefused
	case attemptRandom.Float64() < n.failureRate:
		return []fault{connectionRefused, connectionRefused, responseLost, requestDelayed}[attemptRandom.IntN(4)]
	default:
		return noFault
	}
}

// call sends a request to execute or compensate a step.
func (n *network) call(ctx context.Context, r request) error {
	switch n.selectFault(r) {
	case connectionRefused:
		return errRefused
	case responseLost, serviceUnresponsive:
		_ = n.services.handleRequest(ctx, r) // The response is lost.
		return waitForTimeout(ctx)
	case requestDelayed:
		n.delayedRequests.Go(func() {
			if sleep(ctx, callTimeout+initialBackoff/2) == nil {
				_ = n.services.handleRequest(ctx, r) // The caller has timed out.
			}
		})
		return waitForTimeout(ctx)
	default:
		return n.services.handleRequest(ctx, r)
	}
}

// queryOutcome reports whether a call that got no response took effect.
func (n *network) queryOutcome(ctx context.Context, r request) (tookEffect bool, err error) {
	if n.selectFault(r) == serviceUnresponsive {
		return false, errRefused
	}
	return n.services.tookEffect(ctx, r)
}

func waitForTimeout(ctx context.Context) error {
	return errors.Join(errTimeout, sleep(ctx, callTimeout))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
