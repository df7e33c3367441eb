package main

import (
	"fmt"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"loader/internal/config"
	"loader/internal/memory"
	"loader/internal/pipeline"
	"loader/internal/status"
)

// gcPercent is low because the heap is mostly buffers without pointers, so frequent collection is cheap and keeps it small.
const gcPercent = 35

// newProcess creates the shared clients, which connect on first use, builds each route's configuration, and configures the
// garbage collector. registerer may be nil. The caller closes the process. Every error is a usage error.
func newProcess(
	settings *config.Process, routeSettings []config.Route, log *zap.Logger, registerer prometheus.Registerer,
) (*pipeline.Process, []pipeline.Config, error) {
	cluster, err := settings.Kafka.BuildCluster()
	if err != nil {
		return nil, nil, usageError{err}
	}
	address, err := settings.ClickHouse.BuildAddress()
	if err != nil {
		return nil, nil, usageError{err}
	}
	if settings.Memory.ExceedsContainer() {
		log.Warn("--memory-limit is above the container's limit, so the kernel may kill the process; omit the flag",
			zap.String("event", "memory_limit_exceeds_container"), zap.Stringer("container", settings.Memory.ContainerLimit))
	}
	budget, err := newMemoryBudget(settings.Memory, len(routeSettings))
	if err != nil {
		return nil, nil, usageError{err}
	}
	configs, err := config.BuildPipelineConfigs(routeSettings, address)
	if err != nil {
		return nil, nil, usageError{err}
	}
	debug.SetMemoryLimit(budget.HeapLimit())
	debug.SetGCPercent(gcPercent)
	process, err := pipeline.NewProcess(pipeline.ProcessConfig{
		ClickHouse: address, Kafka: cluster, Budget: budget, Log: log, Registry: registerer,
	})
	if err != nil {
		return nil, nil, usageError{err}
	}
	return process, configs, nil
}

func newMemoryBudget(settings config.Memory, routeCount int) (*memory.Budget, error) {
	budget, err := memory.NewBudget(int(settings.Limit), routeCount)
	if err != nil && settings.IsDerivedFromContainer() {
		return nil, fmt.Errorf("%w; it is derived from the container's limit of %s, so raise that", err, settings.ContainerLimit)
	}
	return budget, err
}

// runWithProcess calls run for the only route that the flags select, and closes the process afterward.
func runWithProcess(flags *routeFlags, run func(*pipeline.Process, pipeline.Config, *zap.Logger) error) error {
	settings, err := flags.loadSingleRoute()
	if err != nil {
		return err
	}
	log := newLogger(flags.config.Process.Log, flags.cmd.ErrOrStderr())
	process, configs, err := newProcess(&flags.config.Process, []config.Route{settings}, log, nil)
	if err != nil {
		return err
	}
	defer process.Close()
	return run(process, configs[0], log)
}

// runWithRoute is runWithProcess for a command that decodes records, and therefore needs the route's components.
func runWithRoute(flags *routeFlags, run func(*pipeline.Process, *pipeline.Route, *zap.Logger) error) error {
	return runWithProcess(flags, func(process *pipeline.Process, routeConfig pipeline.Config, log *zap.Logger) error {
		route := process.NewRoute(routeConfig)
		defer route.DeadLetters.Close()
		return run(process, route, log)
	})
}

// runWithStatusReader is runWithProcess for a command that only reads offsets and dead letters.
func runWithStatusReader(flags *routeFlags, run func(*status.Reader) error) error {
	return runWithProcess(flags, func(process *pipeline.Process, routeConfig pipeline.Config, _ *zap.Logger) error {
		return run(newStatusReader(process, routeConfig))
	})
}

func newStatusReader(process *pipeline.Process, route pipeline.Config) *status.Reader {
	return &status.Reader{
		Kafka:       process.Kafka,
		Backlogs:    process.NewBacklogReader(process.Budget.MaxRecordBatchBytes()),
		DeadLetters: process.NewDeadLetterReader(route),
		ClickHouse:  process.ClickHouse,
		Topic:       route.Topic,
		Table:       route.Table,
		Group:       route.Group.Name,
		AtLeastOnce: route.AtLeastOnce,
	}
}
