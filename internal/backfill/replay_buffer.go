package backfill

import (
	"context"
	"io"
	"slices"

	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
	"loader/internal/record"
	"loader/internal/stream"
)

// replayBuffer is as many dead letters as a replay sorts at a time.
type replayBuffer struct {
	records map[offset.TopicID]recordsByPartition
	// missingPartition is the dead letters of partitions that the topic no longer has. Only the owner of
	// a partition may write its rows, and those have none.
	missingPartition []*dlq.Message
	size             int

	// lastRecords is the entry of records for the topic id lastIDText, which is parsed only when it changes.
	lastRecords recordsByPartition
	lastIDText  string
}

func newReplayBuffer() *replayBuffer {
	return &replayBuffer{records: map[offset.TopicID]recordsByPartition{}}
}

// bufferDeadLetters sends each buffer when it is full, and the last one at the source's end.
func bufferDeadLetters(ctx context.Context, options ReplayOptions, topic kafka.Topic, buffers chan<- *replayBuffer) error {
	buffer := newReplayBuffer()
	send := func() error {
		select {
		case buffers <- buffer:
			buffer = newReplayBuffer()
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := options.Source(ctx, func(message *dlq.Message) error {
		if err := buffer.add(message, topic); err != nil || buffer.size <= options.BufferBytes {
			return err
		}
		return send()
	})
	if err != nil {
		return err
	}
	return send()
}

// add copies a message of the topic, or of an earlier one with its name.
func (b *replayBuffer) add(message *dlq.Message, topic kafka.Topic) error {
	const recordOverheadBytes = 128
	if b.lastRecords == nil || message.TopicID != b.lastIDText {
		id, ok := offset.ParseTopicID(message.TopicID)
		if !ok {
			return pipeline.NewFatalError("the dead letter at %d:%d has the topic id %q, which is not a Kafka topic id",
				message.Partition, message.Offset, message.TopicID)
		}
		if b.records[id] == nil {
			b.records[id] = recordsByPartition{}
		}
		b.lastRecords, b.lastIDText = b.records[id], message.TopicID
	}
	b.size += message.Size() + recordOverheadBytes
	if message.Partition >= topic.PartitionCount() {
		retained := *message
		retained.Record = message.Clone()
		b.missingPartition = append(b.missingPartition, &retained)
		b.size += stream.FailureOverheadBytes
		return nil
	}
	tp := topic.Partition(message.Partition)
	sorted := b.lastRecords[tp]
	if sorted == nil {
		sorted = &record.SortedBuffer{}
		b.lastRecords[tp] = sorted
	}
	sorted.Add(&message.Record)
	return nil
}

type recordsByPartition map[offset.TopicPartition]*record.SortedBuffer

// sort puts each partition in offset order, and returns the ranges that the records span.
func (records recordsByPartition) sort() (ranges offset.Ranges, err error) {
	for _, tp := range offset.SortPartitions(records) {
		if err := records[tp].Sort(); err != nil {
			return nil, pipeline.NewFatalError("in partition %d, %w; keep one dead letter, with an array as its value if it has several rows",
				tp.Partition, err)
		}
		ranges = append(ranges, tp.Span(records[tp].Span()))
	}
	return ranges, nil
}

func (records recordsByPartition) open(ranges offset.Ranges) record.Source {
	return &bufferSource{records: records, remaining: slices.Clone(ranges)}
}

// bufferSource yields sorted records from memory.
type bufferSource struct {
	records   recordsByPartition
	remaining offset.Ranges
}

func (s *bufferSource) Next(context.Context) (record.Chunk, error) {
	if len(s.remaining) == 0 {
		return record.Chunk{}, io.EOF
	}
	current := &s.remaining[0]
	chunk := s.records[current.TopicPartition].Next(*current)
	current.From = chunk.To
	if current.IsEmpty() {
		s.remaining = s.remaining[1:]
	}
	return chunk, nil
}
