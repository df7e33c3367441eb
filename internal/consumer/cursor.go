package consumer

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/record"
)

const (
	// retryBackoff is the delay before a partition whose fetch failed is fetched again.
	retryBackoff = 250 * time.Millisecond
	// errorReportDelay is how long fetches may fail before that is reported. A leader change takes less.
	errorReportDelay = 3 * time.Second
	// replicaTimeout is how long a preferred read replica is used before the leader is asked again.
	replicaTimeout = 5 * time.Minute
)

// OutOfRangeError reports an offset that the partition does not have.
type OutOfRangeError struct {
	Partition int32
	Offset    int64
}

func (e *OutOfRangeError) Error() string {
	return fmt.Sprintf("partition %d no longer has offset %d", e.Partition, e.Offset)
}

// DivergedError reports that records that were read have been replaced by others, as after an
// unclean leader election.
type DivergedError struct {
	Partition int32
	From, To  int64
}

func (e *DivergedError) Error() string {
	return fmt.Sprintf("Kafka truncated partition %d: offsets %d-%d were read and now name other records; "+
		"delete those rows, then rewind the group to %d",
		e.Partition, e.From, e.To-1, e.From)
}

// cursor is a reader's state for one partition.
type cursor struct {
	offset.Range // From is the next offset to fetch
	// epochs has an entry for each leader epoch of the batches read, in offset order.
	epochs []epochStart
	// lastStableOffset is from the latest response, or offset.NoEnd if that had none.
	lastStableOffset int64
	inFlight         bool
	// minFetchBytes is the size of the next batch, if the broker has returned only a prefix of it.
	minFetchBytes int
	// emptyCount is the number of responses since the last progress in which the broker was obliged
	// to return the next batch if there is one, and returned none.
	emptyCount int

	// replica is the broker to fetch from until replicaDeadline, in place of the leader.
	replica         int32
	replicaDeadline time.Time

	// err is the cause of the consecutive failures that began at failingSince, or nil.
	err          error
	failingSince time.Time
	retryAt      time.Time
}

// epochStart is the first offset that was read in a leader epoch.
type epochStart struct {
	epoch  int32
	offset int64
}

func (c *cursor) isFinished() bool { return c.From >= c.To }

// hasBacklog is also true while the last stable offset is unknown.
func (c *cursor) hasBacklog() bool { return c.From < min(c.lastStableOffset, c.To) }

// expectsRecords reports whether the range is finite, or starts before a known last stable offset.
func (c *cursor) expectsRecords() bool {
	return c.To != offset.NoEnd || c.lastStableOffset != offset.NoEnd && c.hasBacklog()
}

// hasUnknownState reports whether the latest fetch, if any, failed or gave no last stable offset.
func (c *cursor) hasUnknownState() bool { return c.err != nil || c.lastStableOffset == offset.NoEnd }

func (c *cursor) selectBroker(topic kafka.Topic, now time.Time) int32 {
	if now.Before(c.replicaDeadline) {
		return c.replica
	}
	return topic.Leaders[c.Partition].Broker
}

func (c *cursor) lastEpoch() int32 {
	if len(c.epochs) == 0 {
		return -1
	}
	return c.epochs[len(c.epochs)-1].epoch
}

func (c *cursor) delayRetry() { c.retryAt = time.Now().Add(retryBackoff) }

// recordFailure delays the next fetch, and directs it to the leader.
func (c *cursor) recordFailure(err error) {
	if c.err == nil {
		c.failingSince = time.Now()
	}
	c.err = err
	c.replicaDeadline = time.Time{}
	c.delayRetry()
}

// checkDivergence fails if the broker's log lacks batches that were read. The broker then returns
// no records, and the last epoch that both logs can share with that epoch's end offset in its own
// log. That offset is at or past the cursor if the broker's log has more records in the epoch.
func (c *cursor) checkDivergence(diverging kmsg.FetchResponseTopicPartitionDivergingEpoch) error {
	if diverging.EndOffset < 0 {
		return nil
	}
	from := diverging.EndOffset
	for _, start := range c.epochs {
		if start.epoch > diverging.Epoch {
			from = min(from, start.offset)
		}
	}
	return &DivergedError{c.Partition, from, c.From}
}

// advance moves the cursor past the complete batches of a response, and returns them as chunks.
func (c *cursor) advance(p *kmsg.FetchResponseTopicPartition) ([]record.Chunk, error) {
	switch {
	case p.LastStableOffset >= 0:
		c.lastStableOffset = p.LastStableOffset
	case p.HighWatermark >= 0: // A broker without transactions reports only this.
		c.lastStableOffset = p.HighWatermark
	default:
		c.lastStableOffset = offset.NoEnd
	}
	chunks, lastEpoch, err := record.Split(p, c.Range)
	if len(chunks) == 0 {
		return nil, err
	}
	if lastEpoch != c.lastEpoch() {
		for _, chunk := range chunks {
			for epoch, offset := range chunk.LeaderEpochs() {
				if epoch != c.lastEpoch() {
					c.epochs = append(c.epochs, epochStart{epoch, offset})
				}
			}
		}
	}
	c.From = chunks[len(chunks)-1].To
	c.minFetchBytes = 0
	c.emptyCount = 0
	return chunks, nil
}
