package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"loader/internal/clickhouse"
	"loader/internal/sink"
)

// restartDelay keeps a session that fails at once from spinning.
const restartDelay = 100 * time.Millisecond

// ErrJobFinished is the result of a SessionFunc that has no work left.
var ErrJobFinished = errors.New("the job is finished")

// SessionRunner is the part of a Member that a RetryLoop uses.
type SessionRunner interface {
	RunSession(ctx context.Context, session SessionFunc) error
	CommitRetryReason(ctx context.Context, reason string)
	// Sleep may return early.
	Sleep(ctx context.Context, d time.Duration)
}

// RetryLoop runs one session after another, and applies the class of each error. No state that matters
// for correctness outlives a session, so a failure is handled by the same code as a crash.
type RetryLoop struct {
	state    *retryState
	reporter *Reporter
	log      *zap.Logger
}

// Run returns nil when ctx ends or the job is finished, and otherwise the error that stops the route.
func (l *RetryLoop) Run(ctx context.Context, runner SessionRunner, session SessionFunc) error {
	for ctx.Err() == nil {
		err := runner.RunSession(ctx, session)
		if errors.Is(err, ErrJobFinished) {
			return nil
		}
		if err == nil {
			continue
		}
		switch class := ClassifyError(err); {
		case class.Action == Stop:
			return explainFatalError(err)
		case errors.Is(err, context.Canceled):
		case ctx.Err() != nil:
			l.log.Warn("stopped with an insert in doubt, which the next start resolves", zap.String("event", "stopped_in_doubt"), zap.Error(err))
		case class.Action == RestartSession:
			l.log.Info("restarting session", zap.String("event", "session_restarted"), zap.String("cause", err.Error()))
			runner.Sleep(ctx, restartDelay)
		default:
			l.backOff(ctx, runner, class, err)
		}
	}
	return nil
}

// backOff adapts the next session to the failure. Unless that alone may resolve it, it reports the failure and waits.
func (l *RetryLoop) backOff(ctx context.Context, runner SessionRunner, class ErrorClass, err error) {
	switch {
	case class.validation != sink.ValidateTTL:
		if l.state.validation.escalate(class.validation) {
			l.log.Info("the server rejected a batch; searching for the records that cause it",
				zap.String("event", "validation_enabled"), zap.Int("code", int(clickhouse.ErrorCode(err))))
			return
		}
		if sandboxErr := l.state.validation.sandboxErr; sandboxErr != nil {
			err = fmt.Errorf("%w; %s", err, sandboxErr.Error())
		}
	case class.missedStart:
		l.state.timeouts.raiseStartTimeout()
	case class.expiredTimeout > 0:
		l.state.timeouts.raiseInsertTimeout(class.expiredTimeout)
	}
	l.reporter.ReportRetry(err)
	runner.CommitRetryReason(ctx, l.reporter.Status().Reason)
	runner.Sleep(ctx, l.state.recordFailure())
}
