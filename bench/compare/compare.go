package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"loader/bench/harness"
)

// comparison is the results of all runs on one topic.
type comparison struct {
	topic           *harness.Topic
	implementations []implementation
	samples         map[string]harness.Samples[sample] // by implementation name
}

// compareImplementations runs each implementation that supports the workload of topic.
func compareImplementations(
	ctx context.Context, o *options, binaries harness.BinaryDirectory, topic *harness.Topic, implementations []implementation,
) (comparison, error) {
	supported := slices.DeleteFunc(slices.Clone(implementations), func(i implementation) bool {
		return i.supports != nil && !i.supports(topic.Workload)
	})
	c := comparison{topic: topic, implementations: supported, samples: map[string]harness.Samples[sample]{}}
	checker := harness.NewRowChecker(topic)
	for round := range o.runCount {
		for _, i := range orderForRound(supported, round) {
			r := &run{options: o, binaries: binaries, topic: topic, group: fmt.Sprintf("%s-%d", i.name, round)}
			s, err := r.execute(ctx, i, checker)
			if err != nil {
				return comparison{}, fmt.Errorf("%s: %w", i.name, err)
			}
			fmt.Fprintf(os.Stderr, "%s, run %d of %d: %s took %.2f s\n", topic.Name, round+1, o.runCount, i.name, s.wallSeconds())
			c.samples[i.name] = append(c.samples[i.name], s)
		}
	}
	return c, nil
}

// orderForRound swaps the loader and the reference in odd rounds, so that neither always runs first.
func orderForRound(implementations []implementation, round int) []implementation {
	loaderIndex, referenceIndex := indexByName(implementations, loaderName), indexByName(implementations, referenceName)
	if referenceIndex < 0 || round%2 == 0 {
		return implementations
	}
	swapped := slices.Clone(implementations)
	swapped[loaderIndex], swapped[referenceIndex] = swapped[referenceIndex], swapped[loaderIndex]
	return swapped
}
