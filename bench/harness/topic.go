package harness

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"loader/internal/devstack"
	"loader/internal/workload"
)

// Topic is the records of a workload in a dedicated broker.
type Topic struct {
	Name       string // the name of the workload
	Workload   workload.Workload
	Source     workload.Source
	Counts     Counts
	ValueBytes int64 // total size of the record values
	Broker     *devstack.Kafka
	Admin      *kadm.Client
	Registry   *devstack.Registry // nil for JSON
}

// Counts describes a prefix of a topic.
type Counts struct {
	Records int
	Rows    int // the records that are not poison records
}

// ForEachTopic produces each workload at each size, and calls run with the topic. The topic and its
// servers exist only until run returns.
func (o *TopicOptions) ForEachTopic(ctx context.Context, binaries BinaryDirectory, run func(*Topic) error) error {
	for _, w := range o.Workloads {
		for _, eventCount := range o.EventCounts {
			t := &Topic{Name: w.Name, Workload: w, Source: workload.NewRecentSource(1)}
			t.Counts = t.CountPrefix(eventCount)
			if err := t.produceAndRun(ctx, binaries, o.Kafka, run); err != nil {
				return fmt.Errorf("workload %s: %w", w.Name, err)
			}
		}
	}
	return nil
}

// CountPrefix returns the counts of the prefix that costs as much as eventCount audit events.
func (t *Topic) CountPrefix(eventCount int) Counts {
	recordCount := max(1, eventCount/t.Workload.Weight)
	return Counts{Records: recordCount, Rows: t.Workload.CountValidRecords(t.Source, recordCount)}
}

func (t *Topic) produceAndRun(ctx context.Context, binaries BinaryDirectory, kind devstack.KafkaKind, run func(*Topic) error) (err error) {
	if t.Broker, err = devstack.StartKafka(ctx, binaries.Devstack(), devstack.KafkaOptions{Kind: kind}); err != nil {
		return err
	}
	defer t.Broker.Close()
	if t.Admin, err = kadm.NewOptClient(kgo.SeedBrokers(t.Broker.Addr())); err != nil {
		return err
	}
	defer t.Admin.Close()
	if t.Workload.Schema != "" {
		t.Registry = devstack.StartRegistry(nil)
		defer t.Registry.Close()
		schema := sr.Schema{Schema: t.Workload.Schema}
		if err := schema.Type.UnmarshalText([]byte(t.Workload.Format)); err != nil {
			return err
		}
		t.Registry.SeedSchema(t.Name+"-value", 1, workload.SchemaID, schema)
	}
	if err := CreateRouteTopics(ctx, t.Admin, t.Name, t.Workload.PartitionCount); err != nil {
		return err
	}
	if t.ValueBytes, err = t.Workload.Produce(ctx, []string{t.Broker.Addr()}, t.Name, t.Source, t.Counts.Records); err != nil {
		return err
	}
	return run(t)
}

// RouteFlags returns the loader flags that select the topic, its table and the consumer group.
func (t *Topic) RouteFlags(sql devstack.Client, group string) []string {
	flags := []string{
		"--brokers", t.Broker.Addr(), "--clickhouse", sql.URL(), "--topic", t.Name, "--table", t.Workload.Table, "--group", group,
	}
	if t.Registry != nil {
		flags = append(flags, "--format", t.Workload.Format, "--schema-registry", t.Registry.URL())
	}
	return flags
}

// CreateRouteTopics creates a topic and its default dead-letter topic, so that no run measures their creation.
func CreateRouteTopics(ctx context.Context, admin *kadm.Client, topic string, partitionCount int) error {
	if err := devstack.CreateTopic(ctx, admin, topic, partitionCount, nil); err != nil {
		return err
	}
	return devstack.CreateTopic(ctx, admin, topic+".dlq", 1, nil)
}
