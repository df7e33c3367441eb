package main

import (
	"context"
	"fmt"
	"time"

	"loader/bench/harness"
	"loader/internal/devstack"
	"loader/internal/wait"
	"loader/internal/workload"
)

// idleResult is the cost of a process whose routes have no records to load.
type idleResult struct {
	startupTime        time.Duration // from the start of the process until every route is running
	cpuShare           float64       // 1 is one core
	maxRSS             int64         // in the window, in bytes
	peakRSS            int64         // since the start of the process, in bytes
	maxFileDescriptors int           // in the window
}

// createIdleRoutes creates an empty topic and an empty copy of audit_events for each idle route.
func (b *benchmark) createIdleRoutes(ctx context.Context) ([]route, error) {
	if err := harness.Migrate(ctx, b.binaries, b.sql); err != nil {
		return nil, err
	}
	routes := make([]route, b.options.idleRouteCount)
	for i := range routes {
		name := fmt.Sprintf("idle_%d", i)
		routes[i] = route{Topic: name, Table: name, Group: name}
		if err := harness.CreateRouteTopics(ctx, b.topic.Admin, name, b.options.idlePartitionCount); err != nil {
			return nil, err
		}
		if err := b.sql.Exec(ctx, "CREATE TABLE "+name+" AS "+workload.AuditTable); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

func (b *benchmark) measureIdleProcess(ctx context.Context, routes []route) (result idleResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.options.topics.Timeout)
	defer cancel()
	err = b.superviseLoader(ctx, routes, nil, func(ctx context.Context, process loaderProcess) (err error) {
		if err := process.waitForRunningRoutes(ctx, routes); err != nil {
			return err
		}
		startupTime := time.Since(process.startTime)
		if wait.Sleep(ctx, b.options.warmUp) != nil {
			return context.Cause(ctx)
		}
		if result, err = sampleUsage(ctx, process.pid, b.options.idleWindow); err != nil {
			return err
		}
		result.startupTime = startupTime
		return process.verifyRunningRoutes(ctx, routes)
	})
	return result, err
}

// sampleUsage observes a process for the duration of window. It reads only /proc, because a request
// to /metrics would add to the CPU time and memory that it measures.
func sampleUsage(ctx context.Context, pid int, window time.Duration) (result idleResult, err error) {
	const sampleInterval = 250 * time.Millisecond
	start := time.Now()
	initialUsage, err := devstack.ReadUsage(pid)
	if err != nil {
		return result, err
	}
	for {
		if wait.Sleep(ctx, sampleInterval) != nil {
			return result, context.Cause(ctx)
		}
		usage, err := devstack.ReadUsage(pid)
		if err != nil {
			return result, err
		}
		elapsed := time.Since(start)
		fileDescriptorCount, err := devstack.CountFileDescriptors(pid)
		if err != nil {
			return result, err
		}
		result.cpuShare = (usage.CPU - initialUsage.CPU).Seconds() / elapsed.Seconds()
		result.maxRSS = max(result.maxRSS, usage.RSS)
		result.peakRSS = usage.PeakRSS
		result.maxFileDescriptors = max(result.maxFileDescriptors, fileDescriptorCount)
		if elapsed >= window {
			return result, nil
		}
	}
}
