package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"go.uber.org/zap"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/metrics"
	"loader/internal/sink"
	"loader/internal/wait"
)

const configuredInsertTimeout = 30 * time.Second

// scriptedRunner fails one session with each error, and then finishes the job.
type scriptedRunner struct {
	errs    []error
	reasons []string
	// delays has the time between the starts of each two sessions.
	delays    []time.Duration
	lastStart time.Time
}

func (r *scriptedRunner) RunSession(context.Context, SessionFunc) error {
	if !r.lastStart.IsZero() {
		r.delays = append(r.delays, time.Since(r.lastStart))
	}
	r.lastStart = time.Now()
	if len(r.errs) == 0 {
		return ErrJobFinished
	}
	err := r.errs[0]
	r.errs = r.errs[1:]
	return err
}

func (r *scriptedRunner) CommitRetryReason(_ context.Context, reason string) {
	r.reasons = append(r.reasons, reason)
}

func (r *scriptedRunner) Sleep(ctx context.Context, d time.Duration) { _ = wait.Sleep(ctx, d) }

func newRetryLoop() *RetryLoop {
	reporter := NewReporter("events", "app.events", metrics.NewRoute(nil, "events", "app.events"), zap.NewNop())
	return &RetryLoop{state: newRetryState(configuredInsertTimeout), reporter: reporter, log: zap.NewNop()}
}

func runScript(t *testing.T, loop *RetryLoop, errs ...error) *scriptedRunner {
	t.Helper()
	runner := &scriptedRunner{errs: errs}
	if err := loop.Run(t.Context(), runner, nil); err != nil {
		t.Fatal(err)
	}
	return runner
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := newRetryLoop()
		runner := runScript(t, loop, slices.Repeat([]error{clickhouse.ErrConnection}, 100)...)
		expected := "[200ms 400ms 800ms 1.6s 3.2s 5s 5s]"
		if actual := fmt.Sprint(runner.delays[:7]); actual != expected || runner.delays[99] != maxBackoff {
			t.Errorf("delays are %s and finally %s, expected %s", actual, runner.delays[99], expected)
		}
		status := loop.reporter.Status()
		if status.State != Waiting || !strings.HasPrefix(status.Reason, "clickhouse_unreachable: ") || runner.reasons[0] != status.Reason {
			t.Errorf("status is %+v, and the committed reason %q", status, runner.reasons[0])
		}
	})
}

func TestOutdatedSessionRestartsWithoutBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := newRetryLoop()
		runner := runScript(t, loop, catalog.ErrSchemaChanged, consumer.ErrFenced, delivery.ErrLiveGroupAdvanced, context.Canceled)
		if actual := fmt.Sprint(runner.delays); actual != "[100ms 100ms 100ms 0s]" || loop.reporter.Status().State == Waiting {
			t.Errorf("delays are %s and the status %+v, expected no backoff", actual, loop.reporter.Status())
		}
	})
}

func TestFatalErrorEndsTheLoop(t *testing.T) {
	runner := &scriptedRunner{errs: []error{&consumer.TooLargeError{Size: 200 << 20}, clickhouse.ErrConnection}}
	err := newRetryLoop().Run(t.Context(), runner, nil)
	if err == nil || !strings.HasSuffix(err.Error(), "it needs --memory-limit 804MiB") || len(runner.errs) != 1 {
		t.Errorf("error is %v with %d sessions left, expected the required limit after the first", err, len(runner.errs))
	}
}

func TestCancellationInterruptsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := newRetryLoop().Run(ctx, &scriptedRunner{errs: slices.Repeat([]error{errors.New("unknown")}, 100)}, nil)
		if err != nil || time.Since(start) != time.Second {
			t.Errorf("returned %v after %s, expected nil after 1s", err, time.Since(start))
		}
	})
}

func TestTimeoutsAdaptToFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := newRetryLoop()
		timeouts := &loop.state.timeouts
		runScript(t, loop, sink.ErrStartDeadlineExceeded,
			&sink.TimeoutError{Timeout: 30 * time.Second}, &sink.TimeoutError{Timeout: 2 * time.Minute})
		if expected := (delivery.Timeouts{Start: 4 * time.Second, Insert: 4 * time.Minute}); timeouts.current != expected {
			t.Errorf("timeouts are %+v, expected %+v", timeouts.current, expected)
		}
		timeouts.recordInsert(time.Minute)
		if timeouts.current.Insert != 4*time.Minute {
			t.Errorf("a slow insert lowered the timeout to %s", timeouts.current.Insert)
		}
		for range 10 {
			timeouts.recordInsert(time.Millisecond)
		}
		if timeouts.current.Insert != configuredInsertTimeout {
			t.Errorf("the timeout is %s after fast inserts, expected %s", timeouts.current.Insert, configuredInsertTimeout)
		}
	})
}

func TestValueErrorRaisesValidationBeforeAnyBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, valueErr := newRetryLoop(), &clickhouse.ServerError{Code: proto.ErrIllegalDivision}
		policy := &loop.state.validation
		runner := runScript(t, loop, valueErr, valueErr, valueErr)
		if actual := fmt.Sprint(runner.delays); actual != "[0s 0s 200ms]" || policy.level != sink.ValidateInsert {
			t.Errorf("delays are %s at level %d, expected two immediate retries", actual, policy.level)
		}
		for range cleanBatchCount - 1 {
			policy.recordBatch(0)
		}
		policy.recordBatch(1)
		policy.recordBatch(0)
		if policy.level != sink.ValidateInsert {
			t.Error("validation ended directly after a rejection")
		}
		for range cleanBatchCount {
			policy.recordBatch(0)
		}
		if policy.level != sink.ValidateTTL {
			t.Errorf("the level is %d after %d clean batches", policy.level, cleanBatchCount)
		}
	})
}
