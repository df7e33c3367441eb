package dlq

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"loader/internal/consumer"
	"loader/internal/kafka"
	"loader/internal/record"
)

func TestIdleProducerIsClosedAndReopened(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "events"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kafka.NewClient(kafka.Cluster{Brokers: cluster.ListenAddrs()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	writer := NewWriter(client, "events.dlq", "events")
	writer.idleTimeout = 10 * time.Millisecond
	defer writer.Close()
	hasProducer := func() bool {
		writer.mu.Lock()
		defer writer.mu.Unlock()
		return writer.producer != nil
	}
	values := [][]byte{[]byte("small"), bytes.Repeat([]byte("fragmented"), defaultBatchBytes/4)}
	for i, value := range values {
		message := &Message{TopicID: "id", Record: record.Record{Topic: "events", Offset: int64(i), Value: value}}
		if err := writer.Write(t.Context(), []*Message{message}, func(*Message) {}); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); hasProducer(); time.Sleep(writer.idleTimeout) {
			if time.Now().After(deadline) {
				t.Fatal("the idle producer is still open")
			}
		}
	}

	fetcher := consumer.NewFetcher(client)
	defer fetcher.Close()
	matchCount := 0
	err = Reader{Client: client, Fetcher: fetcher, Topic: "events.dlq", Source: "events"}.Each(t.Context(), func(m *Message) error {
		if bytes.Equal(m.Value, values[m.Offset]) {
			matchCount++
		}
		return nil
	})
	if err != nil || matchCount != len(values) {
		t.Errorf("read %d matching messages, error %v; expected %d", matchCount, err, len(values))
	}
}
