package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
)

// ErrTopicReplaced reports that the topic was deleted and created again.
var ErrTopicReplaced = errors.New("the topic was deleted and created again")

// ReadOptions is the settings of a Reader.
type ReadOptions struct {
	// FetchBytes is the total size that the fetches in flight request. They request less while that is
	// over a quarter of the available bytes of Pools.Responses.
	FetchBytes int
	// BufferBytes bounds the total size of the responses in flight that are not oversized, although each
	// broker may return a whole batch. The default is no bound.
	BufferBytes int
	// MaxResponseBytes is the size of a response beyond which the read ends with a TooLargeError. The
	// default is 1 GiB.
	MaxResponseBytes int
	// Pools is charged for each response, from before its request until the call to Next after its last chunk.
	Pools memory.ReadPools
	// OnError, if set, is called with a persistent failure, and with nil when that has ended. Otherwise
	// such a failure ends the read.
	OnError func(error)
	// SkipUnreadable ends only the affected range, without a chunk for its remaining offsets, on a
	// TooLargeError, an OutOfRangeError or a record.FormatError.
	SkipUnreadable bool
}

// Reader fetches the committed records of ranges. It keeps at most one fetch per broker in flight, and
// starts no more until those have been taken, so a slow caller applies backpressure. It holds at most
// one oversized response, which is much larger than was requested. It is not safe for concurrent use.
type Reader struct {
	fetcher *Fetcher
	options ReadOptions
	topic   kafka.Topic
	// bytesPerOffset scales the partition limit of a short range. It only grows.
	bytesPerOffset int
	// cursors is a queue: requests list partitions in this order.
	cursors []*cursor
	brokers map[int32]*brokerState

	// requestCtx governs the requests and leases. It ends with the caller's context, or with the read.
	requestCtx     context.Context
	cancelRequests context.CancelFunc
	results        chan fetchResult
	requestCount   int64
	// immediateFetchCount is the number of requests in flight for which isImmediate is true.
	immediateFetchCount int
	// oversizedInFlight is set while a fetch that may read an oversized response is in flight.
	oversizedInFlight bool

	ready []record.Chunk
	// releaseResponse ends the lease of the response that the chunks in ready, or the last chunk
	// returned, refer to. It is nil if there is none.
	releaseResponse func()
	// err has ended the read.
	err error

	hadBacklog    bool
	staleLeaders  bool
	hasNewFailure bool
	errorReported bool
}

// NewReader returns a reader of at most one range per partition of the topic.
func (f *Fetcher) NewReader(topic kafka.Topic, ranges offset.Ranges, options ReadOptions) *Reader {
	options.BufferBytes = cmp.Or(options.BufferBytes, maxReadableBytes)
	options.MaxResponseBytes = cmp.Or(options.MaxResponseBytes, maxReadableBytes)
	r := &Reader{
		fetcher: f, options: options, topic: topic, bytesPerOffset: initialBytesPerOffset, brokers: map[int32]*brokerState{},
		// Requests that are abandoned must be able to deliver their result.
		results: make(chan fetchResult, len(ranges)),
	}
	for _, span := range ranges {
		r.cursors = append(r.cursors, &cursor{Range: span, lastStableOffset: offset.NoEnd})
	}
	return r
}

// Next returns the next chunk, or io.EOF after the last. Each partition's chunks are contiguous. The
// caller must be done with an oversized chunk before it calls Next again. An error ends the read and
// releases all leases, and later calls return the same error.
//
// The context also governs the fetches and leases that outlive the call. It must be the same each
// time, and be canceled if the reader is abandoned before an error or io.EOF.
func (r *Reader) Next(ctx context.Context) (record.Chunk, error) {
	if r.requestCtx == nil {
		r.requestCtx, r.cancelRequests = context.WithCancel(ctx)
	}
	for len(r.ready) == 0 && r.err == nil {
		r.err = r.receiveResponse(r.requestCtx)
		if r.err == nil && r.staleLeaders {
			r.err = r.refreshLeaders(r.requestCtx)
		}
	}
	if r.err != nil {
		r.ready = nil
		r.cancelRequests()
		return record.Chunk{}, r.err
	}
	c := r.ready[0]
	r.ready[0] = record.Chunk{}
	r.ready = r.ready[1:]
	return c, nil
}

// receiveResponse handles one result, or returns when a retry is due. r.ready must be empty.
func (r *Reader) receiveResponse(ctx context.Context) error {
	if r.releaseResponse != nil {
		r.releaseResponse()
		r.releaseResponse = nil
	}
	unfinished, backingOff := r.startFetches(ctx)
	if !unfinished {
		return io.EOF
	}
	var retry <-chan time.Time
	if backingOff {
		retry = time.After(retryBackoff)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-retry:
		return nil
	case result := <-r.results:
		err := r.handleResult(ctx, result)
		if err == nil {
			err = r.updateFetchState()
		}
		if err == nil && len(r.ready) > 0 {
			r.startFetches(ctx) // overlaps the next fetch with decoding
		}
		return err
	}
}

func (r *Reader) refreshLeaders(ctx context.Context) error {
	t, err := r.fetcher.metadata.FetchTopicMetadata(ctx, r.topic.Name)
	switch {
	case errors.Is(err, kafka.ErrNoTopic):
		return err
	case err != nil:
		return nil // The fetches fail too, and report it.
	case t.ID != r.topic.ID:
		return ErrTopicReplaced
	case t.PartitionCount() >= r.topic.PartitionCount():
		r.topic, r.staleLeaders = t, false
	}
	return nil
}

// updateFetchState marks the end of a backlog, and reports the start or end of a persistent failure.
func (r *Reader) updateFetchState() error {
	var hasBacklog, failing bool
	var persistentErr error
	for _, c := range r.cursors {
		hasBacklog = hasBacklog || c.hasBacklog()
		if c.err == nil || c.isFinished() {
			continue
		}
		failing = true
		// retryAt follows the latest failure, so time in which the caller did not read is not counted.
		if c.retryAt.Sub(c.failingSince) > errorReportDelay+retryBackoff {
			persistentErr = c.err
		}
	}
	if len(r.ready) > 0 {
		r.ready[len(r.ready)-1].CaughtUp = r.hadBacklog && !hasBacklog
		r.hadBacklog = hasBacklog
	}
	if persistentErr != nil {
		persistentErr = fmt.Errorf("fetching %q: %w", r.topic.Name, r.fetcher.metadata.AnnotateError(persistentErr))
	}
	switch {
	case persistentErr != nil && r.options.OnError == nil:
		return persistentErr
	case persistentErr != nil && r.hasNewFailure, r.errorReported && !failing:
		r.errorReported = persistentErr != nil
		r.options.OnError(persistentErr)
	}
	r.hasNewFailure = false
	return nil
}

// Skip stops fetching a partition. Chunks that are already fetched are still returned.
func (r *Reader) Skip(tp offset.TopicPartition) {
	for _, c := range r.cursors {
		if c.TopicPartition == tp {
			c.To = c.From
		}
	}
}
