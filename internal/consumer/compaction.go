package consumer

import (
	"context"
	"errors"
	"fmt"

	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/record"
)

const (
	// minEmptyResponses outlasts the interval in which a broker knows its high watermark but not that
	// offset's position in the log, and returns no records.
	minEmptyResponses = 3
	// maxEmptyResponses is the count from which empty responses are failures. A broker also returns
	// none, with no throttle time, while its quota for tiered storage is exceeded.
	maxEmptyResponses = 20
)

// handleEmptyRanges takes finite ranges for which the broker was obliged to return the next batch,
// and returned none: the response lists the partition, and has no error, throttle time, redirect or
// records of any partition. A broker skips gaps by itself, so Apache Kafka responds like this only if
// no batch is left below the last stable offset. Such a range is finished if checkCompactedTail
// agrees, and is otherwise fetched again.
func (r *Reader) handleEmptyRanges(ctx context.Context, cursors []*cursor) {
	var evidence *compactionEvidence
	for _, c := range cursors {
		c.emptyCount++
		if c.emptyCount < minEmptyResponses {
			c.err = nil
			continue
		}
		if evidence == nil {
			evidence = fetchCompactionEvidence(ctx, r.fetcher.metadata, r.topic)
		}
		err := evidence.checkCompactedTail(c)
		switch {
		case err == nil:
			r.ready = append(r.ready, record.Chunk{Range: c.Range})
			c.From = c.To
		case c.emptyCount >= maxEmptyResponses:
			r.recordFailure(c, fmt.Errorf("the broker returns no records for offsets %d-%d of partition %d: %w", c.From, c.To-1, c.Partition, err))
		default:
			c.err = nil
			c.delayRetry()
		}
	}
}

// compactionEvidence is what requests other than Fetch say about a topic's log.
type compactionEvidence struct {
	// err is why compaction cannot explain any missing offsets of the topic.
	err error
	// newestRecords has the record with the greatest timestamp in each partition. It is nil if the broker
	// does not support that query.
	newestRecords []kafka.TimestampedOffset
}

func fetchCompactionEvidence(ctx context.Context, metadata metadataClient, topic kafka.Topic) *compactionEvidence {
	config, err := metadata.FetchTopicConfig(ctx, topic.Name)
	if err != nil {
		// The cause is not wrapped: a missing DescribeConfigs ACL is not a failure of the fetch's own access.
		return &compactionEvidence{err: errors.New("reading cleanup.policy, which needs the DescribeConfigs ACL, failed: " + err.Error())}
	}
	if !kafka.IsCompacted(config) {
		return &compactionEvidence{err: errors.New("the topic's cleanup.policy does not include compact")}
	}
	newestRecords, err := metadata.FetchNewestRecords(ctx, topic)
	return &compactionEvidence{err: err, newestRecords: newestRecords}
}

// checkCompactedTail returns why the cursor's remaining offsets may still have records, or nil.
func (e *compactionEvidence) checkCompactedTail(c *cursor) error {
	switch {
	case c.lastStableOffset == offset.NoEnd:
		return errors.New("the broker reports no last stable offset")
	case c.lastStableOffset < c.To:
		return fmt.Errorf("the last stable offset is %d", c.lastStableOffset)
	case e.err != nil || e.newestRecords == nil:
		return e.err
	}
	newest := e.newestRecords[c.Partition]
	if newest.Timestamp >= 0 && c.From <= newest.Offset && newest.Offset < c.lastStableOffset {
		return fmt.Errorf("the broker lists a record at offset %d", newest.Offset)
	}
	return nil
}
