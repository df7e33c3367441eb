// Package lag measures how far consumer groups are behind their topics. It needs only Kafka and no group
// membership, so it also works while ClickHouse is down and while a route is stopped.
package lag

import (
	"context"
	"errors"
	"time"

	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/record"
)

// Backlog is the uncommitted records of one partition. Its range starts at a record, past any transaction
// markers and aborted records, and ends at the last stable offset.
type Backlog struct {
	offset.Range
	// Since is the first record's timestamp, or zero if that is not known.
	Since time.Time
}

// Records returns the number of offsets in the backlog.
func (b Backlog) Records() int64 { return max(b.To-b.From, 0) }

// Seconds returns the age of the first record.
func (b Backlog) Seconds() float64 {
	if b.Records() == 0 || b.Since.IsZero() {
		return 0
	}
	return max(time.Since(b.Since).Round(time.Millisecond).Seconds(), 0)
}

// ListUncommittedRanges returns the readable offsets after the commits, indexed by partition.
// initialOffsets, which may be nil, is where a group without commits would start.
func ListUncommittedRanges(
	topic kafka.Topic, bounds []kafka.PartitionOffsets, commits delivery.Commits, initialOffsets map[int32]int64,
) offset.Ranges {
	ranges := make(offset.Ranges, len(bounds))
	for i, b := range bounds {
		tp := topic.Partition(int32(i))
		ranges[i] = tp.Span(max(commits[tp].Offset, initialOffsets[tp.Partition], b.Start), b.LastStable)
	}
	return ranges
}

// BacklogReader finds the first record of ranges. It is safe for concurrent use.
type BacklogReader struct {
	Fetcher *consumer.Fetcher
	// Options must set MaxResponseBytes, which also limits the size of a decompressed batch.
	Options consumer.ReadOptions
}

// errEndSearch ends the search for a partition's first record.
var errEndSearch = errors.New("the search for the first record has ended")

// FetchBacklogs takes one range per partition, and returns their backlogs in the same order. It searches
// all partitions together. It leaves Since zero if the first record's batch is too large or malformed, or
// retention has just removed it.
func (r BacklogReader) FetchBacklogs(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) ([]Backlog, error) {
	const bufferBytes, windowGrowth, maxWindowOffsets = 256 << 10, 16, 1 << 40
	options := r.Options
	options.SkipUnreadable = true
	records := record.NewReader(ctx, bufferBytes, options.Pools.OversizedBatches, func(_ int32, _ int64, size int) error {
		if size > options.MaxResponseBytes {
			return errEndSearch
		}
		return nil
	})
	backlogs, pending := make([]Backlog, len(ranges)), map[offset.TopicPartition]*Backlog{}
	for i, span := range ranges {
		backlogs[i].Range = span
		pending[span.TopicPartition] = &backlogs[i]
	}
	// The first offset is nearly always a record. A short window keeps each partition's part of a
	// response small.
	for windowOffsets := int64(1); len(pending) > 0; windowOffsets = min(windowGrowth*windowOffsets, maxWindowOffsets) {
		var windows offset.Ranges
		for _, b := range backlogs {
			if pending[b.TopicPartition] != nil {
				windows = append(windows, b.Span(b.From, min(b.From+windowOffsets, b.To)))
			}
		}
		err := findFirstRecords(ctx, r.Fetcher.NewReader(topic, windows, options), records, pending)
		if err != nil {
			return nil, err
		}
		for _, window := range windows {
			b := pending[window.TopicPartition]
			// A window that was not read to its end is unreadable.
			if b != nil && (b.From < window.To || b.From >= b.To) {
				delete(pending, window.TopicPartition)
			}
		}
	}
	return backlogs, nil
}

// findFirstRecords advances each pending backlog through the reader's chunks, and removes it from
// pending at its first record.
func findFirstRecords(
	ctx context.Context, reader *consumer.Reader, records *record.Reader, pending map[offset.TopicPartition]*Backlog,
) error {
	return record.ForEachChunk(ctx, reader, func(c record.Chunk) error {
		b := pending[c.TopicPartition]
		if b == nil {
			return nil
		}
		err := records.Each(c, func(rec *record.Record) error {
			b.From = rec.Offset
			if rec.Timestamp >= 0 {
				b.Since = time.UnixMilli(rec.Timestamp)
			}
			return errEndSearch
		})
		_, isMalformed := errors.AsType[*record.FormatError](err)
		switch {
		case err == nil:
			b.From = c.To
		case errors.Is(err, errEndSearch), isMalformed:
			delete(pending, c.TopicPartition)
			reader.Skip(c.TopicPartition)
		default:
			return err
		}
		return nil
	})
}
