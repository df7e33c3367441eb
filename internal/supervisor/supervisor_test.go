package supervisor

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/metrics"
	"loader/internal/pipeline"
)

// scriptedJob returns each error once. After those, its startup checks pass and it consumes until it is stopped.
type scriptedJob struct {
	startupErrs, consumeErrs []error
}

func popError(errs *[]error) error {
	if len(*errs) == 0 {
		return nil
	}
	err := (*errs)[0]
	*errs = (*errs)[1:]
	return err
}

func (j *scriptedJob) CheckStartup(context.Context) error { return popError(&j.startupErrs) }

func (j *scriptedJob) Consume(ctx context.Context) error {
	if err := popError(&j.consumeErrs); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func TestRestartPolicy(t *testing.T) {
	const timeLimit = time.Hour
	outage, noTable := []error{clickhouse.ErrConnection}, slices.Repeat([]error{catalog.ErrNoTable}, 100)
	fatal, incompatible := pipeline.NewFatalError("offsets are lost"), &catalog.IncompatibleTableError{Text: "not prepared"}
	for name, c := range map[string]struct {
		job     scriptedJob
		options Options
		// expectedErr is returned after expectedTime. If it is nil, the route is in expectedState until timeLimit.
		expectedErr   error
		expectedTime  time.Duration
		expectedState pipeline.State
	}{
		"an outage is retried": {job: scriptedJob{startupErrs: slices.Repeat(outage, 100)}, expectedState: pipeline.Starting},
		"a missing table ends": {job: scriptedJob{startupErrs: noTable}, expectedErr: catalog.ErrNoTable},
		"a missing table is retried after an outage": {
			job: scriptedJob{startupErrs: slices.Concat(outage, noTable)}, expectedErr: catalog.ErrNoTable, expectedTime: 31 * time.Second,
		},
		"a missing table is retried on request": {
			job: scriptedJob{startupErrs: noTable}, options: Options{RetryStartupErrors: true}, expectedState: pipeline.Starting,
		},
		"a fatal error ends": {job: scriptedJob{consumeErrs: []error{fatal}}, options: Options{RetryStartupErrors: true}, expectedErr: fatal},
		"a fatal error is not rechecked": {
			job: scriptedJob{consumeErrs: []error{fatal}}, options: Options{KeepAliveOnFailure: true}, expectedState: pipeline.Stopped,
		},
		"startup checks and the table are rechecked": {
			job:     scriptedJob{startupErrs: []error{fatal}, consumeErrs: []error{incompatible}},
			options: Options{KeepAliveOnFailure: true}, expectedState: pipeline.Starting,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reporter := pipeline.NewReporter("events", "app.events", metrics.NewRoute(nil, "events", "app.events"), zap.NewNop())
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				states := make(chan pipeline.State, 1)
				time.AfterFunc(timeLimit, func() {
					states <- reporter.Status().State
					cancel()
				})
				start := time.Now()
				err := Supervisor{Job: &c.job, Options: c.options, Reporter: reporter, Log: zap.NewNop()}.Run(ctx)
				if !errors.Is(err, c.expectedErr) || err != nil && time.Since(start) != c.expectedTime {
					t.Fatalf("returned %v after %s, expected %v after %s", err, time.Since(start), c.expectedErr, c.expectedTime)
				}
				if err != nil {
					return
				}
				if state := <-states; state != c.expectedState || len(c.job.startupErrs)+len(c.job.consumeErrs) > 0 {
					t.Errorf("state is %s with %+v left, expected %s", state, c.job, c.expectedState)
				}
			})
		})
	}
}
