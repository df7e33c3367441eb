package workload

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Produce writes the first count records to an existing topic, and returns the total
// size of their values in bytes. Record i goes to partition i modulo the partition count.
func (w Workload) Produce(ctx context.Context, brokers []string, topic string, source Source, count int) (int64, error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(w.Codec),
		kgo.ManualFlushing(), // one flush per round gives batches of the configured size
		kgo.MaxBufferedRecords(max(count, 1)),
	)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(ctx, topic)
	if err == nil {
		err = topics.Error()
	}
	if err != nil {
		return 0, fmt.Errorf("topic %s: %w", topic, err)
	}
	partitionCount := len(topics[topic].Partitions)

	var valueBytes int64
	var values []byte // referenced by the records of a round until the flush
	for index := 0; index < count; {
		result := kgo.AbortingFirstErrPromise(client)
		values = values[:0]
		for end := min(count, index+partitionCount*w.MaxBatchRecords); index < end; index++ {
			start := len(values)
			values = w.AppendRecord(values, source, index)
			client.Produce(ctx, &kgo.Record{Partition: int32(index % partitionCount), Value: values[start:]}, result.Promise())
		}
		if err := client.Flush(ctx); err != nil {
			return valueBytes, err
		}
		if err := result.Err(); err != nil {
			return valueBytes, fmt.Errorf("produce to %s: %w", topic, err)
		}
		valueBytes += int64(len(values))
	}
	return valueBytes, nil
}
