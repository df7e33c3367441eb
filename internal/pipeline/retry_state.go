package pipeline

import (
	"time"

	"loader/internal/delivery"
	"loader/internal/sink"
)

const (
	// initialStartTimeout covers a commit and the start of a query. The member that takes over after a
	// crash waits for it to elapse, so it is short, and doubles whenever an insert misses it.
	initialStartTimeout = 2 * time.Second
	maxInsertTimeout    = time.Hour

	initialBackoff = 200 * time.Millisecond
	maxBackoff     = 5 * time.Second

	// cleanBatchCount is the number of consecutive batches without a rejection that turns validation off.
	cleanBatchCount = 32
)

// retryState is what a route learns from failures. It outlives the sessions.
type retryState struct {
	// failureCount is the number of sessions that have failed since the last completed batch.
	failureCount int
	timeouts     timeoutPolicy
	validation   validationPolicy
}

func newRetryState(insertTimeout time.Duration) *retryState {
	return &retryState{timeouts: timeoutPolicy{
		current:          delivery.Timeouts{Start: initialStartTimeout, Insert: insertTimeout},
		configuredInsert: insertTimeout,
	}}
}

// recordFailure returns the delay before the next session.
func (s *retryState) recordFailure() time.Duration {
	const maxDoublingCount = 10 // prevents an overflow
	s.failureCount++
	return min(initialBackoff<<min(s.failureCount-1, maxDoublingCount), maxBackoff)
}

// timeoutPolicy raises the timeouts after they expire, and lowers the insert timeout again.
type timeoutPolicy struct {
	current          delivery.Timeouts
	configuredInsert time.Duration
}

func (p *timeoutPolicy) raiseStartTimeout() {
	p.current.Start = min(2*p.current.Start, delivery.MaxStartTimeout)
}

// raiseInsertTimeout takes the timeout that has expired, which for a re-insert is not the current one.
func (p *timeoutPolicy) raiseInsertTimeout(expired time.Duration) {
	p.current.Insert = max(min(2*expired, maxInsertTimeout), p.current.Insert)
}

// recordInsert halves a raised timeout after an insert that needed far less.
func (p *timeoutPolicy) recordInsert(duration time.Duration) {
	if duration < p.current.Insert/16 {
		p.current.Insert = max(p.current.Insert/2, p.configuredInsert)
	}
}

// validationPolicy raises the validation level when inserts fail, and lowers it when they no longer would.
type validationPolicy struct {
	level               sink.ValidationLevel
	remainingBatchCount int
	// sandboxErr is the reason why sink.ValidateInsert is not available, or nil.
	sandboxErr error
}

// escalate takes the level that may find the cause of a failure, and reports whether the level rose.
// A failure that recurs at any level needs the highest.
func (p *validationPolicy) escalate(level sink.ValidationLevel) bool {
	if p.level != sink.ValidateTTL {
		level = sink.ValidateInsert
	}
	hasRisen := level > p.level
	p.level, p.remainingBatchCount = level, cleanBatchCount
	return hasRisen
}

func (p *validationPolicy) recordBatch(rejectedCount int) {
	p.remainingBatchCount--
	if rejectedCount > 0 {
		p.remainingBatchCount = cleanBatchCount
	}
	if p.remainingBatchCount <= 0 {
		p.level = sink.ValidateTTL
	}
}
