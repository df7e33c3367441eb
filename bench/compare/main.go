// Command compare loads one topic with the loader, with ClickHouse's Kafka engine (in three
// configurations for JSON), and with a plain encoding/json consumer. It checks that all implementations
// store the same rows, and prints their times and resource usage as a Markdown table.
//
// Each run gets a new server with the tables of "loader migrate", and a new consumer group. Each round
// runs every implementation once. A run ends when the group has committed the end of the topic. The
// loader and the baseline are timed from the start of their process, and the engine from its first message.
//
// With -reference, a second loader binary is one of the implementations. The two loaders swap their
// order in every round, and a final table gives the ratios of their medians for each workload.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"loader/bench/harness"
)

type options struct {
	topics          *harness.TopicOptions
	implementations []implementation // nil selects the default
	runCount        int
	enableMerges    bool
	referencePath   string
	loaderFlags     string
	engineSettings  string
}

func main() {
	o := &options{topics: harness.RegisterTopicFlags(), runCount: 3}
	o.topics.RegisterWorkloadFlag()
	flag.Func("contenders", "comma-separated `implementations` (default "+implementationNames+"; with -reference, only loader)",
		func(names string) (err error) {
			o.implementations, err = harness.ParseList(names, findImplementation)
			return err
		})
	flag.Func("reference", "`path` of a second loader binary to compare the loader with", func(path string) (err error) {
		o.referencePath, err = exec.LookPath(path)
		return err
	})
	harness.RegisterCountFlag(&o.runCount, "runs", "`number` of runs of each implementation; the report shows medians")
	flag.BoolVar(&o.enableMerges, "merges", false, "keep merges enabled, and time each run until its merges finish")
	flag.StringVar(&o.loaderFlags, "loader-flags", "", "additional space-separated flags for loader run")
	flag.StringVar(&o.engineSettings, "engine-settings", "", "comma-separated name=value pairs that override the Kafka table's settings")
	os.Exit(harness.Main(o.run))
}

func (o *options) run(ctx context.Context, binaries harness.BinaryDirectory) error {
	implementations, err := o.selectImplementations()
	if err != nil {
		return err
	}
	var comparisons []comparison
	err = o.topics.ForEachTopic(ctx, binaries, func(topic *harness.Topic) error {
		c, err := compareImplementations(ctx, o, binaries, topic, implementations)
		if err != nil {
			return err
		}
		fmt.Println(formatComparison(o, c))
		comparisons = append(comparisons, c)
		return nil
	})
	if o.referencePath != "" && len(comparisons) > 0 { // Results from before a failure are still valid.
		fmt.Println(formatReferenceRatios(o.referencePath, comparisons))
	}
	return err
}

// selectImplementations returns the implementations in report order. The reference follows the loader.
func (o *options) selectImplementations() ([]implementation, error) {
	selected := slices.Clone(o.implementations)
	if o.referencePath == "" {
		if selected == nil {
			return allImplementations, nil
		}
		return selected, nil
	}
	if selected == nil {
		selected = []implementation{loaderImplementation}
	}
	loaderIndex := indexByName(selected, loaderName)
	if loaderIndex < 0 {
		return nil, errors.New("-reference requires loader in -contenders")
	}
	return slices.Insert(selected, loaderIndex+1, referenceImplementation), nil
}
