package consumer

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/kafka"
	"loader/internal/memory"
)

const (
	// maxWait is how long a broker delays the response to a fetch that finds no records.
	maxWait = 500 * time.Millisecond
	// longPollPeriod is how long a reader may long-poll a broker after that broker's last records.
	longPollPeriod = 5 * time.Second
	// initialBytesPerOffset lets one response cover a thousand ranges of a few offsets.
	initialBytesPerOffset = 256
	// poolShareDivisor limits a reader's fetches to this fraction of the pool's available bytes.
	poolShareDivisor = 4
)

// fetchMode is how a reader waits for the next records of one broker.
type fetchMode int

const (
	// modeBacklog is for records that are known to exist, so the broker is not expected to wait.
	modeBacklog fetchMode = iota
	// modeProbe is for partitions whose state is unknown. The broker must not wait, since the fetch
	// occupies a slot that readers with a backlog need.
	modeProbe
	// modeLongPoll is for caught-up partitions that have recently had records.
	modeLongPoll
	// modeWatch waits in the offsetWatcher, with no fetch, lease or connection.
	modeWatch
)

// brokerState is a reader's state for one broker, which has at most one request in flight.
type brokerState struct {
	inFlight bool
	// sequence is the value of Reader.requestCount at the latest request.
	sequence int64
	// cancelWatch is set while the request in flight is a watch.
	cancelWatch context.CancelFunc
	// needsProbe is set from the end of a watch until the next fetch.
	needsProbe bool
	// oversizedBytes is the expected size of the next response if that is oversized, or else 0.
	oversizedBytes int
	// lastRecordBytes and lastRecordsAt describe the latest response that had records.
	lastRecordBytes int
	lastRecordsAt   time.Time
}

// fetchRequest is a request with the state that is needed to interpret its response.
type fetchRequest struct {
	mode   fetchMode
	broker int32
	// cursors is in the order of the message's partitions.
	cursors []*cursor
	// message is nil in modeWatch.
	message *kmsg.FetchRequest
	// requestedBytes is the size that the broker is asked for, normalBytes the size beyond which the
	// response is oversized, and limitBytes the size beyond which it is not read.
	requestedBytes, normalBytes, limitBytes int
	// pool is charged limitBytes until the response arrives.
	pool *memory.Pool
}

func (f fetchRequest) allowsOversized() bool { return f.limitBytes > f.normalBytes }

// isImmediate reports whether the response is expected without a wait for new records.
func (f fetchRequest) isImmediate() bool { return f.mode == modeBacklog || f.mode == modeProbe }

type fetchResult struct {
	request fetchRequest
	resp    *kmsg.FetchResponse
	err     error
	// releaseLease ends the response's lease, as does the end of the reader's context.
	releaseLease func()
}

// fetchBudget is the memory for the requests of one call to startFetches.
type fetchBudget struct {
	// bytesPerBroker is the size to request. minBytesPerBroker is the smallest response limit: a broker
	// returns at least one whole batch, which by default has up to 1 MiB.
	bytesPerBroker, minBytesPerBroker int
	// availableBytes excludes the requests of this call, whose leases are acquired asynchronously.
	availableBytes int
}

// hasSurplus reports whether the pool has room for a request that the reader can do without.
func (b *fetchBudget) hasSurplus(req fetchRequest) bool {
	return req.limitBytes <= b.availableBytes/poolShareDivisor
}

func (r *Reader) computeBudget(brokerCount int) fetchBudget {
	budget := fetchBudget{minBytesPerBroker: min(mebibyte, r.options.BufferBytes/brokerCount), availableBytes: math.MaxInt}
	if r.options.Pools.Responses != nil {
		budget.availableBytes = r.options.Pools.Responses.Available()
	}
	poolShare := max(budget.availableBytes/poolShareDivisor/brokerCount, budget.minBytesPerBroker)
	budget.bytesPerBroker = min(r.options.FetchBytes/brokerCount, poolShare)
	return budget
}

// startFetches starts a request for each broker that has none in flight. It reports whether any range is
// unfinished, and whether any is in its retry backoff.
func (r *Reader) startFetches(ctx context.Context) (unfinished, backingOff bool) {
	var brokers []int32
	byBroker := map[int32][]*cursor{}
	now := time.Now()
	for _, c := range r.cursors {
		if c.isFinished() {
			continue
		}
		broker := c.selectBroker(r.topic, now)
		cursors, seen := byBroker[broker]
		if !seen {
			brokers = append(brokers, broker)
		}
		state := r.getBrokerState(broker)
		switch {
		case now.Before(c.retryAt):
			backingOff = true
		case c.inFlight:
		case state.cancelWatch != nil: // The watch does not include this cursor.
			state.cancelWatch()
		case !state.inFlight:
			cursors = append(cursors, c)
		}
		byBroker[broker] = cursors
	}
	if len(brokers) == 0 {
		return false, false
	}
	// A request may be deferred for lack of memory, so the broker that has waited longest goes first.
	slices.SortStableFunc(brokers, func(a, b int32) int { return cmp.Compare(r.brokers[a].sequence, r.brokers[b].sequence) })
	budget := r.computeBudget(len(brokers))
	for _, broker := range brokers {
		if len(byBroker[broker]) > 0 {
			r.startRequest(ctx, broker, byBroker[broker], &budget)
		}
	}
	return true, backingOff
}

func (r *Reader) getBrokerState(broker int32) *brokerState {
	if r.brokers[broker] == nil {
		r.brokers[broker] = &brokerState{}
	}
	return r.brokers[broker]
}

func (r *Reader) startRequest(ctx context.Context, broker int32, cursors []*cursor, budget *fetchBudget) {
	state := r.brokers[broker]
	req := r.planRequest(broker, cursors, budget)
	switch {
	case req.mode == modeLongPoll:
		if !budget.hasSurplus(req) || !r.fetcher.tryAcquireLongPollSlot(broker) {
			req.mode = modeWatch
		}
	case req.mode == modeWatch:
	case req.allowsOversized():
		if r.oversizedInFlight || len(r.ready) > 0 {
			return
		}
		r.oversizedInFlight = true
	case !budget.hasSurplus(req) && (r.immediateFetchCount > 0 || len(r.ready) > 0):
		// With one lease at a time, a reader whose caller is blocked leaves the pool to the others.
		return
	}
	r.requestCount++
	state.inFlight, state.needsProbe, state.sequence = true, false, r.requestCount
	for _, c := range cursors {
		c.inFlight = true
	}
	if req.mode == modeWatch {
		r.startWatch(ctx, req)
		return
	}
	if req.isImmediate() {
		r.immediateFetchCount++
	}
	if !req.allowsOversized() {
		budget.availableBytes -= req.limitBytes
	}
	req.message = r.buildMessage(req)
	go func() { r.results <- r.fetcher.executeFetch(ctx, req) }()
}

func (r *Reader) planRequest(broker int32, cursors []*cursor, budget *fetchBudget) fetchRequest {
	state := r.brokers[broker]
	req := fetchRequest{
		mode: selectMode(state, cursors), broker: broker, cursors: cursors,
		requestedBytes: budget.bytesPerBroker, pool: r.options.Pools.Responses,
	}
	if req.mode == modeLongPoll {
		// A long poll holds its lease while it waits, and usually returns few records.
		req.requestedBytes = min(req.requestedBytes, max(2*state.lastRecordBytes, budget.minBytesPerBroker))
	}
	recordBytes := max(req.requestedBytes, budget.minBytesPerBroker)
	req.normalBytes = min(recordBytes+recordBytes/8+r.estimateFramingBytes(), maxReadableBytes)
	req.limitBytes = req.normalBytes
	if state.oversizedBytes > req.normalBytes {
		req.limitBytes, req.pool = roundUpSize(state.oversizedBytes), r.options.Pools.OversizedResponses
	}
	return req
}

func selectMode(state *brokerState, cursors []*cursor) fetchMode {
	switch {
	case slices.ContainsFunc(cursors, (*cursor).expectsRecords):
		return modeBacklog
	case state.needsProbe || state.oversizedBytes > 0 || slices.ContainsFunc(cursors, (*cursor).hasUnknownState):
		return modeProbe
	case time.Since(state.lastRecordsAt) < longPollPeriod:
		return modeLongPoll
	}
	return modeWatch
}

// roundUpSize adds at most a quarter, so that a series of batches of similar sizes needs few retries.
func roundUpSize(size int) int {
	step := 1 << max(bits.Len(uint(size))-3, 0)
	return min((size+step-1)/step*step, maxReadableBytes)
}

func (r *Reader) startWatch(ctx context.Context, req fetchRequest) {
	ctx, cancel := context.WithCancel(ctx)
	r.brokers[req.broker].cancelWatch = cancel
	topic, lastStableOffsets := r.topic, make(map[int32]int64, len(req.cursors))
	for _, c := range req.cursors {
		lastStableOffsets[c.Partition] = c.lastStableOffset
	}
	go func() {
		defer cancel()
		r.fetcher.watcher.waitForChange(ctx, topic, lastStableOffsets)
		r.results <- fetchResult{request: req}
	}()
}

// estimateFramingBytes allows for the headers of a response and of its partitions.
func (r *Reader) estimateFramingBytes() int { return 32<<10 + 64*len(r.cursors) }

func (r *Reader) buildMessage(req fetchRequest) *kmsg.FetchRequest {
	message, topic := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopic()
	message.ReplicaID, message.IsolationLevel = -1, kafka.ReadCommitted
	message.MinBytes, message.MaxBytes = 1, int32(req.requestedBytes)
	if req.mode != modeProbe {
		message.MaxWaitMillis = int32(maxWait.Milliseconds())
	}
	topic.Topic, topic.TopicID = r.topic.Name, r.topic.ID
	for _, c := range req.cursors {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset = c.Partition, c.From
		p.CurrentLeaderEpoch, p.LastFetchedEpoch = r.topic.Leaders[c.Partition].Epoch, c.lastEpoch()
		p.PartitionMaxBytes = int32(max(r.computePartitionBytes(c, req.requestedBytes), c.minFetchBytes))
		message.MaxBytes = max(message.MaxBytes, p.PartitionMaxBytes)
		topic.Partitions = append(topic.Partitions, p)
	}
	message.Topics = append(message.Topics, topic)
	return message
}

// computePartitionBytes limits a short range, whose partition would otherwise fill the response with
// records past the range's end, at the cost of one round trip per partition.
func (r *Reader) computePartitionBytes(c *cursor, maxBytes int) int {
	const extraOffsets = 15 // A batch may extend past both ends of the range.
	offsetCount := min(c.To-c.From, int64(maxBytes)) + extraOffsets
	return int(min(offsetCount*int64(r.bytesPerOffset), int64(maxBytes)))
}
