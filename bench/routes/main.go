// Command routes measures one "loader run" process with many routes, at the default memory limit, and
// prints two Markdown tables. Each route has its own topic, table and consumer group.
//
// The first table is for a process whose routes are all idle: the time until every route is running,
// and the resident memory, CPU time and file descriptors in a window after a warm-up.
//
// The second table compares one busy audit route among the idle routes with the same route alone. The
// two configurations swap their order in every round. The records are produced beforehand, and the busy
// route waits for its missing table until the idle routes are running and warmed up. The load is timed
// from the group's partition assignment to its last commit, so it includes neither producing nor startup.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"loader/bench/harness"
	"loader/internal/devstack"
)

type options struct {
	topics             *harness.TopicOptions
	idleRouteCount     int
	idlePartitionCount int
	runCount           int
	warmUp             time.Duration
	idleWindow         time.Duration
}

func main() {
	o := &options{topics: harness.RegisterTopicFlags(), idleRouteCount: 200, idlePartitionCount: 1, runCount: 3}
	harness.RegisterCountFlag(&o.idleRouteCount, "routes", "`number` of idle routes")
	harness.RegisterCountFlag(&o.idlePartitionCount, "partitions", "`number` of partitions in the topic of each idle route")
	harness.RegisterCountFlag(&o.runCount, "runs", "`number` of runs of the busy route in each configuration; the report shows medians")
	flag.DurationVar(&o.warmUp, "warm-up", 15*time.Second, "delay between the start of the last idle route and each measurement")
	flag.DurationVar(&o.idleWindow, "window", 30*time.Second, "duration of the idle measurement")
	os.Exit(harness.Main(o.run))
}

func (o *options) run(ctx context.Context, binaries harness.BinaryDirectory) error {
	return o.topics.ForEachTopic(ctx, binaries, func(topic *harness.Topic) error {
		server, err := devstack.StartClickHouse(ctx, binaries.Devstack(), devstack.ClickHouseOptions{})
		if err != nil {
			return err
		}
		defer server.Close()
		b := &benchmark{options: o, binaries: binaries, topic: topic, sql: server.Client()}
		idleRoutes, err := b.createIdleRoutes(ctx)
		if err != nil {
			return fmt.Errorf("create idle routes: %w", err)
		}
		idle, err := b.measureIdleProcess(ctx, idleRoutes)
		if err != nil {
			return fmt.Errorf("idle routes: %w", err)
		}
		fmt.Println(formatIdleResult(o, idle))
		alone, amongIdle, err := b.compareBusyRoute(ctx, idleRoutes)
		if err != nil {
			return err
		}
		fmt.Println(formatBusyResults(o, topic.Counts.Rows, alone, amongIdle))
		return nil
	})
}

// benchmark contains the servers and the busy topic that all measurements share.
type benchmark struct {
	options  *options
	binaries harness.BinaryDirectory
	topic    *harness.Topic
	sql      devstack.Client
}
