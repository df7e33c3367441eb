package harness

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"loader/internal/devstack"
	"loader/internal/workload"
)

// TopicOptions selects the topics that a benchmark loads.
type TopicOptions struct {
	Workloads   []workload.Workload
	EventCounts []int // topic sizes, in audit events
	Kafka       devstack.KafkaKind
	Timeout     time.Duration // for one run, including its checks
}

// RegisterTopicFlags defines -events, -kafka and -timeout. The returned options select the audit workload.
func RegisterTopicFlags() *TopicOptions {
	o := &TopicOptions{Workloads: []workload.Workload{workload.Audit()}, EventCounts: []int{3_000_000}}
	flag.Func("events", "comma-separated `counts` of audit events in the topic; "+
		"a workload of more expensive records gets proportionally fewer (default 3000000)", o.parseEventCounts)
	flag.StringVar((*string)(&o.Kafka), "kafka", string(devstack.FakeKafka), "the broker: fake or apache")
	flag.DurationVar(&o.Timeout, "timeout", time.Hour, "timeout for one run and its checks")
	return o
}

// RegisterWorkloadFlag defines -workload.
func (o *TopicOptions) RegisterWorkloadFlag() {
	flag.Func("workload", "comma-separated `workloads`, or all (default audit)", o.parseWorkloads)
}

func (o *TopicOptions) parseWorkloads(names string) (err error) {
	if names == "all" {
		o.Workloads = workload.All()
		return nil
	}
	o.Workloads, err = ParseList(names, workload.FindByName)
	return err
}

func (o *TopicOptions) parseEventCounts(counts string) (err error) {
	o.EventCounts, err = ParseList(counts, parseCount)
	return err
}

// RegisterCountFlag defines a flag that accepts a positive integer. The current value of count is the default.
func RegisterCountFlag(count *int, name, usage string) {
	flag.Func(name, fmt.Sprintf("%s (default %d)", usage, *count), func(text string) (err error) {
		*count, err = parseCount(text)
		return err
	})
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, errors.New("expected a positive integer")
	}
	return count, nil
}

// ParseList applies parse to each element of a comma-separated list.
func ParseList[T any](list string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for element := range strings.SplitSeq(list, ",") {
		value, err := parse(element)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}
