package consumer

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/wait"
)

// fakeRoundTrip is the duration of each request to a fakeCluster.
const fakeRoundTrip = time.Millisecond

// fakeCluster implements transport and metadataClient in memory. Each batch has one offset.
type fakeCluster struct {
	mu     sync.Mutex
	topics map[string]*fakeTopic
	// fetchErr fails all requests to brokers.
	fetchErr error
	// throttleMillis applies to the next fetch response, which has no records.
	throttleMillis int32
	// unresponsiveBrokers never respond.
	unresponsiveBrokers map[int32]bool

	fetchTimes                                     []time.Time
	listOffsetsCount, inFlightCount, tooLargeCount int
}

type fakeTopic struct {
	id            offset.TopicID
	cleanupPolicy string
	partitions    []*fakePartition
}

type fakePartition struct {
	leader kafka.Leader
	// batches is indexed by offset. It is shorter than lastStableOffset after a compacted tail.
	batches          [][]byte
	lastStableOffset int64
}

func newFakeCluster() *fakeCluster {
	return &fakeCluster{topics: map[string]*fakeTopic{}, unresponsiveBrokers: map[int32]bool{}}
}

// withLock runs fn while no request reads or writes the cluster's fields.
func (c *fakeCluster) withLock(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

// createTopic makes one partition on each of the brokers.
func (c *fakeCluster) createTopic(name string, brokers ...int32) kafka.Topic {
	topic := &fakeTopic{id: offset.TopicID{1}, cleanupPolicy: "delete"}
	for _, broker := range brokers {
		topic.partitions = append(topic.partitions, &fakePartition{leader: kafka.Leader{Broker: broker}})
	}
	c.withLock(func() { c.topics[name] = topic })
	metadata, _ := c.FetchTopicMetadata(context.Background(), name)
	return metadata
}

func (c *fakeCluster) appendBatch(topic string, partition, size int) {
	const lengthEnd, crcStart, crcEnd = 12, 17, 21
	c.withLock(func() {
		p := c.topics[topic].partitions[partition]
		header := kmsg.RecordBatch{FirstOffset: p.lastStableOffset, Length: int32(size - lengthEnd), Magic: 2, NumRecords: 1}
		batch := make([]byte, size)
		header.AppendTo(batch[:0])
		binary.BigEndian.PutUint32(batch[crcStart:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
		p.batches = append(p.batches, batch)
		p.lastStableOffset++
	})
}

func (c *fakeCluster) fetch(ctx context.Context, broker int32, req *kmsg.FetchRequest, maxBytes int) (resp *kmsg.FetchResponse, err error) {
	c.withLock(func() {
		c.fetchTimes = append(c.fetchTimes, time.Now())
		c.inFlightCount++
	})
	defer c.withLock(func() { c.inFlightCount-- })
	deadline := time.Now().Add(time.Duration(req.MaxWaitMillis) * time.Millisecond)
	for isReady := false; !isReady; {
		if err := wait.Sleep(ctx, fakeRoundTrip); err != nil {
			return nil, err
		}
		c.withLock(func() {
			resp, err = c.buildFetchResponse(broker, req), c.fetchErr
			size := countRecordBytes(resp)
			if size > maxBytes {
				err = &TooLargeError{Size: size}
				c.tooLargeCount++
			}
			isEmpty := err == nil && size == 0 && resp.ThrottleMillis == 0 && resp.Topics[0].Partitions[0].ErrorCode == 0
			isReady = !c.unresponsiveBrokers[broker] && (!isEmpty || !time.Now().Before(deadline))
		})
	}
	return resp, err
}

// buildFetchResponse returns one batch at most.
func (c *fakeCluster) buildFetchResponse(broker int32, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	resp := &kmsg.FetchResponse{Version: lastFetchVersionByName, ThrottleMillis: c.throttleMillis}
	if c.throttleMillis > 0 {
		c.throttleMillis = 0
		return resp
	}
	resp.Topics = make([]kmsg.FetchResponseTopic, 1)
	topic := c.topics[req.Topics[0].Topic]
	for _, requested := range req.Topics[0].Partitions {
		log, p := topic.partitions[requested.Partition], kmsg.NewFetchResponseTopicPartition()
		p.Partition, p.LastStableOffset = requested.Partition, log.lastStableOffset
		switch {
		case topic.id != req.Topics[0].TopicID:
			p.ErrorCode = kerr.UnknownTopicID.Code
		case log.leader != kafka.Leader{Broker: broker, Epoch: requested.CurrentLeaderEpoch}:
			p.ErrorCode = kerr.NotLeaderForPartition.Code
		case requested.FetchOffset > log.lastStableOffset:
			p.ErrorCode = kerr.OffsetOutOfRange.Code
		case requested.FetchOffset < int64(len(log.batches)) && countRecordBytes(resp) == 0:
			p.RecordBatches = log.batches[requested.FetchOffset]
		}
		resp.Topics[0].Partitions = append(resp.Topics[0].Partitions, p)
	}
	return resp
}

func (c *fakeCluster) listOffsets(_ context.Context, broker int32, req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error) {

	c.mu.Lock()
	defer c.mu.Unlock()
	c.listOffsetsCount++
	resp, seen := &kmsg.ListOffsetsResponse{}, map[*fakePartition]bool{}
	for _, requestedTopic := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: requestedTopic.Topic}
		for _, requested := range requestedTopic.Partitions {
			log := c.topics[topic.Topic].partitions[requested.Partition]
			p := kmsg.ListOffsetsResponseTopicPartition{Partition: requested.Partition, Offset: log.lastStableOffset}
			switch {
			case seen[log] || req.IsolationLevel != kafka.ReadCommitted:
				p.ErrorCode = kerr.InvalidRequest.Code
			case log.leader != kafka.Leader{Broker: broker, Epoch: requested.CurrentLeaderEpoch}:
				p.ErrorCode = kerr.NotLeaderForPartition.Code
			}
			seen[log] = true
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, c.fetchErr
}

func (c *fakeCluster) close() {}

func (c *fakeCluster) FetchTopicMetadata(_ context.Context, name string) (kafka.Topic, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	topic := kafka.Topic{Name: name, ID: c.topics[name].id}
	for _, p := range c.topics[name].partitions {
		topic.Leaders = append(topic.Leaders, p.leader)
	}
	return topic, nil
}

func (c *fakeCluster) FetchTopicConfig(_ context.Context, name string) (map[string]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return map[string]string{"cleanup.policy": c.topics[name].cleanupPolicy}, nil
}

func (c *fakeCluster) FetchNewestRecords(context.Context, kafka.Topic) ([]kafka.TimestampedOffset, error) {
	return nil, nil
}

func (c *fakeCluster) WaitForTopicDeletion(ctx context.Context, topic kafka.Topic) error {
	for wait.Sleep(ctx, 5*time.Second) == nil {
		current, _ := c.FetchTopicMetadata(ctx, topic.Name)
		if current.ID != topic.ID {
			return nil
		}
	}
	return ctx.Err()
}

func (c *fakeCluster) AnnotateError(err error) error { return err }
