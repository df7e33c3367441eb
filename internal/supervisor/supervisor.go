// Package supervisor has the restart policy of `loader run`: when a route waits, starts again or stops.
package supervisor

import (
	"context"
	"time"

	"go.uber.org/zap"

	"loader/internal/pipeline"
	"loader/internal/wait"
)

const (
	// startupRetryDelay is the time between two runs of the startup checks.
	startupRetryDelay = time.Second
	// serverStartupGracePeriod is how long a server may be missing its topics, tables or users after an outage.
	serverStartupGracePeriod = 30 * time.Second
	// recheckDelay is the time after which a stopped route repeats its startup checks.
	recheckDelay = 5 * time.Second
)

// Options select the response to errors that are not outages. An outage is always retried.
type Options struct {
	// RetryStartupErrors also retries a missing topic or table, and denied access, at startup.
	RetryStartupErrors bool
	// KeepAliveOnFailure keeps Run from returning when the route stops.
	KeepAliveOnFailure bool
}

// Job is a route's work.
type Job interface {
	// CheckStartup loads nothing, so it can be repeated.
	CheckStartup(ctx context.Context) error
	// Consume returns nil when ctx ends, and otherwise the cause that has stopped the route.
	Consume(ctx context.Context) error
}

// Supervisor runs one route's job.
type Supervisor struct {
	Job      Job
	Options  Options
	Reporter *pipeline.Reporter
	Log      *zap.Logger
}

// Run returns nil when ctx ends, and otherwise the cause that has stopped the route.
func (s Supervisor) Run(ctx context.Context) error {
	for {
		canRecheck, err := s.runJob(ctx)
		if ctx.Err() != nil {
			err = nil
		}
		isNewCause := s.Reporter.ReportStopped(err)
		if err == nil || !s.Options.KeepAliveOnFailure {
			return err
		}
		if isNewCause {
			s.Log.Error("the route has stopped; the process stays up", zap.String("event", "route_stopped"), zap.Error(err))
		}
		if !canRecheck {
			<-ctx.Done()
		}
		if wait.Sleep(ctx, recheckDelay) != nil {
			return nil
		}
	}
}

// runJob reports whether it is safe to start again after its error. Most causes that arise after the
// startup checks need an operator, and a new start could skip over them.
func (s Supervisor) runJob(ctx context.Context) (canRecheck bool, err error) {
	if err := s.waitForStartup(ctx); err != nil {
		return true, err
	}
	s.Reporter.ReportStarted()
	err = s.Job.Consume(ctx)
	return pipeline.ClassifyError(err).NeedsTableChange, err
}

// waitForStartup repeats the startup checks until they pass or fail for a cause that is not retried.
func (s Supervisor) waitForStartup(ctx context.Context) error {
	var lastOutage time.Time
	for {
		err := s.Job.CheckStartup(ctx)
		switch class := pipeline.ClassifyError(err); {
		case err == nil || class.Action == pipeline.Stop || ctx.Err() != nil:
			return err
		case !class.IsConfigError:
			lastOutage = time.Now()
		case !s.Options.RetryStartupErrors && time.Since(lastOutage) > serverStartupGracePeriod:
			return err
		}
		s.Reporter.ReportRetry(err)
		if err := wait.Sleep(ctx, startupRetryDelay); err != nil {
			return err
		}
	}
}
