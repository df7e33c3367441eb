package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/offset"
	"loader/internal/record"
)

// fetchResponse is a response without a top-level error, indexed by partition.
type fetchResponse struct {
	request     fetchRequest
	partitions  map[int32]*kmsg.FetchResponseTopicPartition
	recordBytes int
	throttled   bool
}

func indexResponse(result fetchResult) fetchResponse {
	resp := fetchResponse{
		request:     result.request,
		partitions:  map[int32]*kmsg.FetchResponseTopicPartition{},
		recordBytes: countRecordBytes(result.resp),
		throttled:   result.resp.ThrottleMillis > 0,
	}
	for _, topic := range result.resp.Topics {
		for i := range topic.Partitions {
			resp.partitions[topic.Partitions[i].Partition] = &topic.Partitions[i]
		}
	}
	return resp
}

// handleResult turns a response into chunks, and retains its lease. r.ready must be empty.
func (r *Reader) handleResult(ctx context.Context, result fetchResult) error {
	req, state := result.request, r.brokers[result.request.broker]
	state.inFlight = false
	for _, c := range req.cursors {
		c.inFlight = false
	}
	if req.mode == modeWatch {
		state.cancelWatch, state.needsProbe = nil, true
		return ctx.Err()
	}
	if req.isImmediate() {
		r.immediateFetchCount--
	}
	if req.allowsOversized() {
		r.oversizedInFlight = false
	}
	r.releaseResponse = result.releaseLease
	if result.err == nil {
		result.err = kerr.ErrorForCode(result.resp.ErrorCode)
	}
	if result.err != nil {
		return r.handleFetchError(ctx, req, result.err)
	}
	resp := indexResponse(result)
	if resp.recordBytes > 0 {
		state.lastRecordBytes, state.lastRecordsAt = resp.recordBytes, time.Now()
	}
	// The expected size stays while the records alone would have fitted only without their framing,
	// and across a throttled response, which says nothing about the next batch.
	if resp.recordBytes+r.estimateFramingBytes() <= req.normalBytes && !resp.throttled {
		state.oversizedBytes = 0
	}
	err := r.handleResponse(ctx, resp)
	for i := range r.ready {
		r.ready[i].Oversized = resp.recordBytes > req.normalBytes
	}
	return err
}

func (r *Reader) handleFetchError(ctx context.Context, req fetchRequest, err error) error {
	tooLarge, isTooLarge := errors.AsType[*TooLargeError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case isTooLarge && tooLarge.Size > r.options.MaxResponseBytes:
		// Only the first partition with records can exceed the request's limits.
		return r.handleUnreadable(req.cursors[0], tooLarge)
	case isTooLarge:
		r.brokers[req.broker].oversizedBytes = tooLarge.Size
	default:
		for _, c := range req.cursors {
			r.recordFailure(c, err)
		}
	}
	return nil
}

func (r *Reader) handleUnreadable(c *cursor, err error) error {
	if !r.options.SkipUnreadable {
		return err
	}
	c.To = c.From
	return nil
}

func (r *Reader) recordFailure(c *cursor, err error) {
	c.recordFailure(err)
	r.staleLeaders = true
	r.hasNewFailure = true
}

func (r *Reader) handleResponse(ctx context.Context, resp fetchResponse) error {
	var withoutProgress []*cursor
	for _, c := range resp.request.cursors {
		if c.isFinished() {
			continue
		}
		from := c.From
		accepted, err := r.handlePartition(c, resp)
		if err != nil {
			return err
		}
		if accepted && c.From > from {
			c.err = nil
		} else if accepted {
			withoutProgress = append(withoutProgress, c)
		}
	}
	r.requeueCursors(resp)
	r.growPartitionBytes(resp)
	// A broker omits records when the client exceeds a quota, and when another partition has taken
	// the one batch that may exceed the limits. Neither says anything about the partition's log.
	if resp.throttled || len(r.ready) > 0 {
		for _, c := range withoutProgress {
			if c.emptyCount < maxEmptyResponses {
				c.err = nil
			}
		}
		return nil
	}
	r.handleNoProgress(ctx, resp, withoutProgress)
	return nil
}

// handlePartition reports false if the broker has responded for the partition with an error or a
// redirect. An error result ends the read.
func (r *Reader) handlePartition(c *cursor, resp fetchResponse) (accepted bool, err error) {
	p := resp.partitions[c.Partition]
	if p == nil {
		return true, nil
	}
	fromReplica := resp.request.broker == c.replica && !c.replicaDeadline.IsZero()
	err = kerr.ErrorForCode(p.ErrorCode)
	if err == nil {
		err = c.checkDivergence(p.DivergingEpoch)
	}
	_, diverged := errors.AsType[*DivergedError](err)
	switch {
	case diverged && !fromReplica: // A follower may only be lagging, so the leader decides.
		return false, err
	case errors.Is(err, kerr.OffsetOutOfRange) && !fromReplica:
		return false, r.handleUnreadable(c, &OutOfRangeError{c.Partition, c.From})
	case diverged:
		r.recordFailure(c, fmt.Errorf("the log of partition %d on replica %d diverges before offset %d", c.Partition, c.replica, c.From))
		return false, nil
	case err != nil:
		r.recordFailure(c, err)
		return false, nil
	case p.PreferredReadReplica >= 0 && p.PreferredReadReplica != resp.request.broker && len(p.RecordBatches) == 0:
		if fromReplica {
			c.delayRetry() // Brokers may redirect to each other.
		}
		c.replica = p.PreferredReadReplica
		c.replicaDeadline = time.Now().Add(replicaTimeout)
		return false, nil
	}
	chunks, err := c.advance(p)
	_, malformed := errors.AsType[*record.FormatError](err)
	if malformed {
		return false, r.handleUnreadable(c, err)
	}
	r.ready = append(r.ready, chunks...)
	return true, err
}

// requeueCursors moves two partitions to the back of the queue. A broker fills a response in request
// order, and only the first partition with records is sure to get a batch. Moving that one brings
// every partition to the front in turn. Moving the one with the most bytes keeps a backlog from
// filling every response while partitions with little traffic are ahead of it.
func (r *Reader) requeueCursors(resp fetchResponse) {
	var first, largest *cursor
	largestBytes := 0
	for _, c := range resp.request.cursors {
		p := resp.partitions[c.Partition]
		if p == nil || len(p.RecordBatches) <= largestBytes {
			continue
		}
		if first == nil {
			first = c
		}
		largest, largestBytes = c, len(p.RecordBatches)
	}
	for _, c := range [...]*cursor{first, largest} {
		index := slices.Index(r.cursors, c)
		if index >= 0 {
			r.cursors = append(slices.Delete(r.cursors, index, index+1), c)
		}
	}
}

// growPartitionBytes raises the limit of short ranges if it has left the response less than half full.
func (r *Reader) growPartitionBytes(resp fetchResponse) {
	const factor = 4
	if resp.recordBytes == 0 || resp.recordBytes >= int(resp.request.message.MaxBytes)/2 {
		return
	}
	for i, c := range resp.request.cursors {
		if c.hasBacklog() && resp.request.message.Topics[0].Partitions[i].PartitionMaxBytes < resp.request.message.MaxBytes {
			r.bytesPerOffset = min(factor*r.bytesPerOffset, r.options.FetchBytes)
			return
		}
	}
}

// handleNoProgress classifies the partitions of a response that was not throttled and has advanced none.
func (r *Reader) handleNoProgress(ctx context.Context, resp fetchResponse, cursors []*cursor) {
	var emptyCursors []*cursor
	for _, c := range cursors {
		p := resp.partitions[c.Partition]
		switch {
		case p == nil:
			r.recordFailure(c, fmt.Errorf("the response of broker %d omits partition %d", resp.request.broker, c.Partition))
		case len(p.RecordBatches) > 0:
			r.handleIncompleteBatch(c, p.RecordBatches)
		case resp.recordBytes == 0 && c.To != offset.NoEnd:
			emptyCursors = append(emptyCursors, c)
		default:
			c.err = nil
			if c.hasBacklog() {
				c.delayRetry() // The broker need not have waited before it responded.
			}
		}
	}
	r.handleEmptyRanges(ctx, emptyCursors)
}

// handleIncompleteBatch enlarges the next request for a broker that truncates even the first batch.
func (r *Reader) handleIncompleteBatch(c *cursor, data []byte) {
	size := record.FirstBatchSize(data)
	if size > max(len(data), c.minFetchBytes) && size <= maxReadableBytes {
		c.minFetchBytes = size
		return
	}
	r.recordFailure(c, fmt.Errorf("the response for partition %d has no complete batch at or after offset %d", c.Partition, c.From))
}
