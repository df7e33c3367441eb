package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.uber.org/zap"

	"loader/internal/lag"
	"loader/internal/live"
	"loader/internal/pipeline"
)

// RunRoutes runs each route until it stops, and returns when all have. It returns nil if ctx has ended,
// and otherwise the causes on one line. lagMonitor may be nil.
func RunRoutes(ctx context.Context, routes []*pipeline.Route, options Options, lagMonitor *lag.Monitor, log *zap.Logger) error {
	causes := make([]string, len(routes))
	var running sync.WaitGroup
	for i, route := range routes {
		running.Go(func() {
			err := runRoute(ctx, route, options, lagMonitor)
			if err == nil {
				return
			}
			if len(routes) > 1 {
				err = fmt.Errorf("%s into %s: %w", route.Config.Topic, route.Config.Table, err)
				route.Log.Error("a route has stopped; the other routes continue", zap.String("event", "route_stopped"), zap.Error(err))
			}
			causes[i] = err.Error()
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		log.Info("stopped", zap.String("event", "process_stopped"))
		return nil
	}
	return errors.New(strings.Join(causes, " | "))
}

func runRoute(ctx context.Context, route *pipeline.Route, options Options, lagMonitor *lag.Monitor) error {
	defer route.DeadLetters.Close()
	if lagMonitor != nil {
		var watcher sync.WaitGroup
		defer watcher.Wait()
		lagCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		watcher.Go(func() { lagMonitor.Watch(lagCtx, newLagRoute(route)) })
	}
	return Supervisor{Job: live.NewJob(route), Options: options, Reporter: route.Reporter, Log: route.Log}.Run(ctx)
}

func newLagRoute(route *pipeline.Route) lag.Route {
	return lag.Route{
		Topic: route.Config.Topic, Group: route.Config.Group.Name, From: route.Config.From, Publish: route.Reporter.ReportLag,
		GetOwnership: func() ([]int32, bool) {
			status := route.Reporter.Status()
			return status.Partitions, status.State == pipeline.Running
		},
	}
}
