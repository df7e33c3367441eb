// Command commands times the loader's commands on each workload at each size, checks the result of each
// command, and prints one Markdown table. Wall and CPU times go to standard error as they are measured.
//
// Every load goes into an empty database of one server, with merges stopped. A command is timed from the
// start of its process to its exit. "run" is timed to its last commit, which follows the flush interval
// if the topic is smaller than one batch. For "dlq replay", a prefix of the topic is first dead-lettered
// with a --max-record-size that every record exceeds.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"loader/bench/harness"
	"loader/internal/devstack"
)

type options struct {
	topics           *harness.TopicOptions
	sampleEventCount int
	memoryLimit      string
}

func main() {
	o := &options{topics: harness.RegisterTopicFlags(), sampleEventCount: 1_000_000}
	o.topics.RegisterWorkloadFlag()
	harness.RegisterCountFlag(&o.sampleEventCount, "sample", "maximum `number` of events for check and dlq replay, which each copy the events")
	flag.StringVar(&o.memoryLimit, "memory-limit", "512MiB", "the loader's --memory-limit")
	os.Exit(harness.Main(o.run))
}

func (o *options) run(ctx context.Context, binaries harness.BinaryDirectory) error {
	server, err := devstack.StartClickHouse(ctx, binaries.Devstack(), devstack.ClickHouseOptions{})
	if err != nil {
		return err
	}
	defer server.Close()
	var results []workloadResult
	err = o.topics.ForEachTopic(ctx, binaries, func(topic *harness.Topic) error {
		b := &benchmark{options: o, binaries: binaries, topic: topic, server: server}
		if err := b.runStages(ctx); err != nil {
			return err
		}
		results = append(results, workloadResult{workloadName: topic.Name, timings: b.timings})
		return nil
	})
	if len(results) > 0 { // Results from before a failure are still valid.
		fmt.Printf("Thousands of records per second (peak MiB), with the %s broker and --memory-limit %s.\n\n%s",
			o.topics.Kafka, o.memoryLimit, formatTable(results))
	}
	return err
}
