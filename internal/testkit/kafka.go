package testkit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
)

func (e *Env) connectKafka() {
	e.t.Helper()
	var err error
	isDedicated := e.Brokers != nil
	if !isDedicated {
		e.Brokers, err = shared.brokers()
		e.requireNoError(err, "shared Kafka")
	}
	e.client = e.NewKafkaClient()
	if !isDedicated {
		e.t.Cleanup(e.deleteTopics)
	}
}

// deleteTopics selects topics by prefix, to include the dead-letter topics that loaders created.
func (e *Env) deleteTopics() {
	ctx, cancel := newTimeoutContext()
	defer cancel()
	e.Reconnect() // Cleanups may have closed the current client.
	all, err := e.Admin().ListTopics(ctx)
	e.requireNoError(err, "list topics")
	topics := slices.DeleteFunc(all.Names(), func(topic string) bool { return !strings.HasPrefix(topic, e.Database) })
	_, err = e.Admin().DeleteTopics(ctx, topics...)
	e.requireNoError(err, "delete topics")
}

// NewKafkaClient returns a new Kafka client, such as a transactional producer. The client uses
// each record's Partition field, and leaves size limits to the broker.
func (e *Env) NewKafkaClient(options ...kgo.Opt) *kgo.Client {
	e.t.Helper()
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(e.Brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(64 << 20),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, e.kafkaOptions, options)...)
	e.requireNoError(err, "Kafka client")
	e.t.Cleanup(client.Close)
	return client
}

// Reconnect replaces the Env's Kafka client, to discard its cached topic IDs and partition counts.
func (e *Env) Reconnect() {
	e.t.Helper()
	e.client = e.NewKafkaClient()
}

// Admin returns an admin client for the test's brokers.
func (e *Env) Admin() *kadm.Client { return kadm.NewClient(e.client) }

// CreateTopic creates a topic with a unique name. configs may be nil.
func (e *Env) CreateTopic(partitions int, configs map[string]string) string {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	topic := fmt.Sprintf("%s-%d", e.Database, e.topicCount.Add(1))
	e.requireNoError(devstack.CreateTopic(ctx, e.Admin(), topic, partitions, configs), "new topic")
	return topic
}

// Produce appends one record for each value, and waits for the acknowledgements.
func (e *Env) Produce(topic string, partition int, values ...string) {
	e.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte(value)}
	}
	e.ProduceRecords(records...)
}

// ProduceRecords appends records to the partitions in their Partition fields, and sets their offsets.
func (e *Env) ProduceRecords(records ...*kgo.Record) {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	// Sending in groups keeps batches under the broker's default limit of 1 MB,
	// while a single record may be as large as its topic allows.
	const groupBytes, recordOverhead = 512 << 10, 32
	for len(records) > 0 {
		n, size := 0, 0
		for ; n < len(records); n++ {
			size += recordOverhead + len(records[n].Key) + len(records[n].Value)
			if n > 0 && size > groupBytes {
				break
			}
		}
		e.requireNoError(e.client.ProduceSync(ctx, records[:n]...).FirstErr(), "produce")
		records = records[n:]
	}
}

// Consume returns the committed records currently in a topic, ordered by partition and offset.
// It returns no records if the topic does not exist.
func (e *Env) Consume(topic string) []*kgo.Record {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	records, err := devstack.ReadTopic(ctx, e.Brokers, topic, e.kafkaOptions...)
	e.requireNoError(err, "consume "+topic)
	return records
}

// FetchCommits returns a group's commits by partition.
func (e *Env) FetchCommits(group, topic string) devstack.Offsets {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	offsets, err := devstack.FetchCommittedOffsets(ctx, e.Admin(), group, topic)
	e.requireNoError(err, "commits of "+group)
	return offsets
}

// WaitUntilDrained waits until a group's commits reach the topic's current end offsets.
func (e *Env) WaitUntilDrained(group, topic string) {
	e.t.Helper()
	ctx, cancel := newTimeoutContext()
	defer cancel()
	end, err := devstack.FetchEndOffsets(ctx, e.Admin(), topic)
	e.requireNoError(err, "end of "+topic)
	var committed devstack.Offsets
	if !pollUntil(func() bool {
		committed = e.FetchCommits(group, topic)
		return committed.HasReached(end)
	}) {
		e.t.Fatalf("after %s group %s is at %v, but topic %s ends at %v", Timeout, group, committed, topic, end)
	}
}

// Header returns the value of a record's last header with that key, or "".
func Header(record *kgo.Record, key string) string {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == key {
			return string(header.Value)
		}
	}
	return ""
}
