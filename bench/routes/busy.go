package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"loader/bench/harness"
	"loader/internal/devstack"
	"loader/internal/wait"
)

// busySample is the result of one load of the busy topic.
type busySample struct {
	elapsed       time.Duration
	meanBatchRows float64
	peakRSS       int64 // since the start of the process, in bytes
}

func (s busySample) wallSeconds() float64 { return s.elapsed.Seconds() }

// compareBusyRoute loads the busy topic alone and among idleRoutes, once each per round.
func (b *benchmark) compareBusyRoute(ctx context.Context, idleRoutes []route) (alone, amongIdle harness.Samples[busySample], err error) {
	configurations := []struct {
		name       string
		idleRoutes []route
		samples    *harness.Samples[busySample]
	}{{"alone", nil, &alone}, {"among_idle", idleRoutes, &amongIdle}}
	checker := harness.NewRowChecker(b.topic)
	for round := range b.options.runCount {
		for _, c := range configurations {
			runName := fmt.Sprintf("%s_%d", c.name, round)
			sample, err := b.runBusyRoute(ctx, runName, c.idleRoutes, checker)
			if err != nil {
				return nil, nil, fmt.Errorf("run %s: %w", runName, err)
			}
			fmt.Fprintf(os.Stderr, "run %d of %d: %s took %.2f s\n", round+1, b.options.runCount, c.name, sample.wallSeconds())
			*c.samples = append(*c.samples, sample)
		}
		slices.Reverse(configurations)
	}
	return alone, amongIdle, nil
}

// runBusyRoute loads the busy topic in a new process, and checks the rows. runName names the run's
// database and consumer group.
func (b *benchmark) runBusyRoute(
	ctx context.Context, runName string, idleRoutes []route, checker *harness.RowChecker,
) (sample busySample, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.options.topics.Timeout)
	defer cancel()
	sql := b.sql.WithDatabase(runName)
	if err := harness.CreateTables(ctx, b.binaries, sql, b.topic.Workload); err != nil {
		return sample, err
	}
	if err := harness.StopMerges(ctx, sql); err != nil {
		return sample, err
	}
	// The table has another name until the load starts. Unlike "loader migrate", a rename makes the table
	// and its materialized view available atomically, and takes no CPU time from the load.
	table := runName + "." + b.topic.Workload.Table
	if err := sql.Exec(ctx, "RENAME TABLE "+table+" TO "+table+"_pending"); err != nil {
		return sample, err
	}
	routes := append(slices.Clone(idleRoutes), route{Topic: b.topic.Name, Table: table, Group: runName})
	err = b.superviseLoader(ctx, routes, []string{"--wait-for-servers"}, func(ctx context.Context, process loaderProcess) (err error) {
		if err := process.waitForRunningRoutes(ctx, idleRoutes); err != nil {
			return err
		}
		if wait.Sleep(ctx, b.options.warmUp) != nil {
			return context.Cause(ctx)
		}
		sample, err = b.measureLoad(ctx, process, runName, "RENAME TABLE "+table+"_pending TO "+table)
		if err != nil {
			return err
		}
		return process.verifyRunningRoutes(ctx, routes)
	})
	if err != nil {
		return sample, err
	}
	if err := checker.CheckRows(ctx, sql, runName, false); err != nil {
		return sample, err
	}
	return sample, b.sql.Exec(ctx, "DROP DATABASE "+runName+" SYNC")
}

// measureLoad executes startStatement, which unblocks the busy route, and times the route's group from
// its assignment to its last commit. It polls only the broker during the load, because the cost of a
// request to the loader grows with the number of routes.
func (b *benchmark) measureLoad(ctx context.Context, process loaderProcess, group, startStatement string) (busySample, error) {
	target, err := devstack.NewCommitTarget(ctx, b.topic.Admin, group, b.topic.Name)
	if err != nil {
		return busySample{}, err
	}
	if err := b.sql.Exec(ctx, startStatement); err != nil {
		return busySample{}, err
	}
	start, err := harness.WaitForStart(ctx, func() (bool, error) { return hasAssignment(ctx, b.topic.Admin, group) })
	if err != nil {
		return busySample{}, err
	}
	if err := target.Wait(ctx); err != nil {
		return busySample{}, err
	}
	elapsed := time.Since(start)
	usage, err := devstack.ReadUsage(process.pid)
	if err != nil {
		return busySample{}, err
	}
	meanBatchRows, err := process.fetchMeanBatchRows(ctx, b.topic.Name)
	return busySample{elapsed: elapsed, meanBatchRows: meanBatchRows, peakRSS: usage.PeakRSS}, err
}

// hasAssignment reports whether a member of group has been assigned partitions.
func hasAssignment(ctx context.Context, admin *kadm.Client, group string) (bool, error) {
	groups, err := admin.DescribeGroups(ctx, group)
	err = errors.Join(err, groups.Error())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return false, err
	}
	return len(groups.AssignedPartitions()) > 0, nil
}
