package main

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"loader/internal/config"
	"loader/internal/lag"
	"loader/internal/metrics"
	"loader/internal/pipeline"
	"loader/internal/supervisor"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Load a topic into a table until stopped",
		Long:  "Load a topic into a table until stopped. It retries during an outage of Kafka or ClickHouse, also at startup.",
		Example: "  loader run --brokers localhost:9092 --clickhouse clickhouse://localhost:9000/app \\\n" +
			"    --topic audit --table audit_events --listen :9090\n  loader run --config routes.yaml\n" +
			"  loader run --config routes.yaml --wait-for-servers --stay-up   # as a sidecar, which must not exit",
		Args: cobra.NoArgs,
	}
	flags := addRouteFlags(cmd, config.New())
	var settings config.Run
	flags.addSettings(settings.Settings()...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		routes, err := flags.loadRoutes()
		if err != nil {
			return err
		}
		if err := settings.Validate(); err != nil {
			return usageError{err}
		}
		log := newLogger(flags.config.Process.Log, cmd.ErrOrStderr())
		return runProcess(cmd.Context(), &flags.config.Process, routes, settings, log)
	}
	return cmd
}

func runProcess(ctx context.Context, shared *config.Process, routeSettings []config.Route, settings config.Run, log *zap.Logger) error {
	registry := prometheus.NewRegistry()
	var registerer prometheus.Registerer
	if settings.ListenAddress != "" {
		registerer = registry
	}
	process, configs, err := newProcess(shared, routeSettings, log, registerer)
	if err != nil {
		return err
	}
	defer process.Close()
	routes := make([]*pipeline.Route, len(configs))
	for i := range configs {
		routes[i] = process.NewRoute(configs[i])
	}
	var lagMonitor *lag.Monitor // Without a server, nothing could read the lag.
	if settings.ListenAddress != "" {
		lagMonitor = process.NewLagMonitor()
		metrics.RegisterProcess(registry, int(shared.Memory.Limit))
		handler := newHTTPHandler(ctx, registry, func() []pipeline.Status { return listStatuses(routes) }, settings.EnablePprof)
		server, err := startHTTPServer(settings.ListenAddress, handler)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	options := supervisor.Options{RetryStartupErrors: settings.RetryStartupErrors, KeepAliveOnFailure: settings.KeepAliveOnFailure}
	return supervisor.RunRoutes(ctx, routes, options, lagMonitor, log)
}

func listStatuses(routes []*pipeline.Route) []pipeline.Status {
	statuses := make([]pipeline.Status, len(routes))
	for i, route := range routes {
		statuses[i] = route.Reporter.Status()
	}
	return statuses
}
