package dlq

import (
	"context"
	"errors"
	"fmt"

	"loader/internal/consumer"
	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
)

const (
	// fetchBytes is the size of a fetch from the dead-letter topic.
	fetchBytes = 1 << 20
	// bufferBytes is the largest decompressed batch that is not charged to Reader.Pools.
	bufferBytes = defaultBatchBytes + 2*headerOverheadBytes
)

// Source calls fn with each of some dead letters. A message is valid only during the call.
type Source func(ctx context.Context, fn func(*Message) error) error

// Reader reads the dead letters that one route has written.
type Reader struct {
	Client  *kafka.Client
	Fetcher *consumer.Fetcher
	// Topic is the dead-letter topic, which other routes may share.
	Topic string
	// Source and Table select the route's messages. An empty Table matches all tables.
	Source, Table string
	// Pools is the budget for responses and oversized batches.
	Pools memory.ReadPools
}

// Each calls fn with each message now in the topic, once per position. The message is valid only
// during the call. A missing topic has no messages. If the source topic is missing too, the result is
// an error, since the name is probably mistyped.
func (r Reader) Each(ctx context.Context, fn func(*Message) error) error {
	return r.readMessages(ctx, false, fn)
}

// readMessages implements Each. See assembler for discardValues.
func (r Reader) readMessages(ctx context.Context, discardValues bool, fn func(*Message) error) error {
	topic, err := r.Client.FetchTopicMetadata(ctx, r.Topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		_, err = r.Client.FetchTopicMetadata(ctx, r.Source)
		return err
	}
	if err != nil {
		return err
	}
	ranges, err := r.Client.ResolveRanges(ctx, topic, kafka.OffsetSpec{}, kafka.OffsetSpec{})
	if err != nil {
		return err
	}
	records := record.NewReader(ctx, bufferBytes, r.Pools.OversizedBatches, r.checkBatchSize)
	reader := r.Fetcher.NewReader(topic, ranges, consumer.ReadOptions{FetchBytes: fetchBytes, Pools: r.Pools})
	fragments := assembler{discardValues: discardValues, pending: map[fragmentSet]map[int][]byte{}}
	seen := map[origin]offset.RowSet{}
	// These are declared outside the callback, so that they are not allocated for each record.
	var (
		f       fragment
		message Message
	)
	return records.ReadSource(ctx, reader, func(rec *record.Record) error {
		if !f.parse(rec) || !r.matchesRoute(&f.message) {
			return nil
		}
		key := origin{f.message.TopicID, f.message.Table}
		if seen[key].Has(f.message.Position, 0) {
			return nil
		}
		var isComplete bool
		message, isComplete = fragments.addFragment(&f)
		if !isComplete {
			return nil
		}
		if seen[key] == nil {
			seen[key] = offset.RowSet{}
		}
		seen[key].Add(message.Position, 0)
		return fn(&message)
	})
}

func (r Reader) matchesRoute(m *Message) bool {
	return m.Topic == r.Source && (r.Table == "" || m.Table == r.Table)
}

func (r Reader) checkBatchSize(partition int32, offset int64, size int) error {
	if size <= 2*maxBatchBytes {
		return nil
	}
	return fmt.Errorf("%q partition %d, offset %d: a batch of %d bytes is larger than any that the loader writes",
		r.Topic, partition, offset, size)
}

// ReadPositions returns the positions of the messages from one incarnation of the source topic.
func (r Reader) ReadPositions(ctx context.Context, id offset.TopicID) (offset.RowSet, error) {
	positions, idText := offset.RowSet{}, id.String()
	err := r.readMessages(ctx, true, func(m *Message) error {
		if m.TopicID == idText {
			positions.Add(m.Position, 0)
		}
		return nil
	})
	return positions, err
}
