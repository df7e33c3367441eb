package consumer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
)

const (
	poolBytes       = 128 * mebibyte
	smallBatchBytes = 100
)

// fixture is a fetcher on a fakeCluster, with its pools.
type fixture struct {
	t       *testing.T
	ctx     context.Context
	cluster *fakeCluster
	fetcher *Fetcher
	options ReadOptions
}

// runWithFixture also checks that no lease, slot or fetch outlives the readers' context.
func runWithFixture(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cluster := newFakeCluster()
		pools := memory.ReadPools{Responses: memory.NewPool(poolBytes), OversizedResponses: memory.NewPool(poolBytes)}
		f := &fixture{t: t, ctx: ctx, cluster: cluster, fetcher: newFetcher(cluster, cluster)}
		f.options = ReadOptions{FetchBytes: 4 * mebibyte, Pools: pools}
		test(f)
		cancel()
		f.assertNothingHeld()
		for broker, count := range f.fetcher.longPollCounts {
			assertEqual(t, fmt.Sprint("long poll count of broker ", broker), count, 0)
		}
	})
}

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %v, expected %v", name, actual, expected)
	}
}

func assertBetween[T int | time.Duration](t *testing.T, name string, actual, minimum, maximum T) {
	t.Helper()
	if actual < minimum || actual > maximum {
		t.Errorf("%s is %v, expected between %v and %v", name, actual, minimum, maximum)
	}
}

func (f *fixture) assertNothingHeld() {
	f.t.Helper()
	synctest.Wait()
	assertEqual(f.t, "available bytes of Responses", f.options.Pools.Responses.Available(), poolBytes)
	assertEqual(f.t, "available bytes of OversizedResponses", f.options.Pools.OversizedResponses.Available(), poolBytes)
	f.cluster.withLock(func() { assertEqual(f.t, "fetches in flight", f.cluster.inFlightCount, 0) })
}

// newReader reads offsets [0, end) of each partition.
func (f *fixture) newReader(topic kafka.Topic, end int64) *Reader {
	var ranges offset.Ranges
	for _, tp := range topic.ListPartitions() {
		ranges = append(ranges, tp.Span(0, end))
	}
	return f.fetcher.NewReader(topic, ranges, f.options)
}

func (f *fixture) readChunk(reader *Reader) record.Chunk {
	f.t.Helper()
	chunk, err := reader.Next(f.ctx)
	if err != nil {
		f.t.Fatalf("Next: %v", err)
	}
	return chunk
}

// follow reads a topic in the background. The channel receives nil for each chunk, and the final error.
func (f *fixture) follow(topic kafka.Topic) <-chan error {
	reader, results := f.newReader(topic, offset.NoEnd), make(chan error, 1000)
	go func() {
		results <- record.ForEachChunk(f.ctx, reader, func(record.Chunk) error {
			results <- nil
			return nil
		})
	}()
	return results
}

// measureLatency returns the time from an append until results receives its chunk.
func (f *fixture) measureLatency(topic string, results <-chan error) time.Duration {
	f.t.Helper()
	start := time.Now()
	f.cluster.appendBatch(topic, 0, smallBatchBytes)
	assertEqual(f.t, "error", <-results, nil)
	return time.Since(start)
}

func TestFailedFetchesBackOffAndEndTheRead(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		topic := f.cluster.createTopic("events", 0)
		f.cluster.fetchErr = io.ErrUnexpectedEOF
		start := time.Now()
		_, err := f.newReader(topic, 1).Next(f.ctx)
		assertEqual(f.t, "error wraps the cause", errors.Is(err, io.ErrUnexpectedEOF), true)
		assertBetween(f.t, "time until the error", time.Since(start), errorReportDelay, errorReportDelay+2*retryBackoff)
		for i, fetchTime := range f.cluster.fetchTimes[1:] {
			assertEqual(f.t, "retry interval", fetchTime.Sub(f.cluster.fetchTimes[i]), retryBackoff+fakeRoundTrip)
		}
		f.assertNothingHeld()
	})
}

func TestIdleReaderReportsOnlyPersistentFailures(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		reports := make(chan error, 100)
		f.options.OnError = func(err error) { reports <- err }
		f.follow(f.cluster.createTopic("events", 0))
		failFor := func(duration time.Duration) {
			time.Sleep(10 * time.Second)
			f.cluster.withLock(func() { f.cluster.fetchErr = io.ErrUnexpectedEOF })
			time.Sleep(duration)
			f.cluster.withLock(func() { f.cluster.fetchErr = nil })
			time.Sleep(time.Second)
		}
		failFor(errorReportDelay - time.Second)
		assertEqual(f.t, "report count after a short failure", len(reports), 0)
		failFor(errorReportDelay + time.Second)
		assertEqual(f.t, "first report wraps the cause", errors.Is(<-reports, io.ErrUnexpectedEOF), true)
		for len(reports) > 1 {
			assertEqual(f.t, "intermediate report wraps the cause", errors.Is(<-reports, io.ErrUnexpectedEOF), true)
		}
		assertEqual(f.t, "last report", <-reports, nil)
	})
}

func TestThrottleDelaysAllReadersWithoutLeases(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const throttleTime = 12 * time.Second
		topic := f.cluster.createTopic("events", 0)
		f.cluster.appendBatch("events", 0, smallBatchBytes)
		f.cluster.throttleMillis = int32(throttleTime.Milliseconds())
		start := time.Now()
		first := f.follow(topic)
		time.Sleep(time.Second)
		second := f.follow(topic)
		f.assertNothingHeld()
		assertEqual(f.t, "error of the second reader", <-second, nil)
		assertBetween(f.t, "time until the first chunk", time.Since(start), throttleTime, throttleTime+10*fakeRoundTrip)
		assertEqual(f.t, "error of the first reader", <-first, nil)
	})
}

func TestMissingTailIsSkippedOnlyInACompactedTopic(t *testing.T) {
	for _, policy := range []string{"compact", "delete"} {
		runWithFixture(t, func(f *fixture) {
			const end = 5
			topic := f.cluster.createTopic("events", 0)
			f.cluster.appendBatch("events", 0, smallBatchBytes)
			f.cluster.topics["events"].cleanupPolicy = policy
			f.cluster.topics["events"].partitions[0].lastStableOffset = end
			reader := f.newReader(topic, end)
			f.readChunk(reader)
			chunk, err := reader.Next(f.ctx)
			if policy == "delete" {
				assertEqual(f.t, "error names the offsets", strings.Contains(fmt.Sprint(err), "no records for offsets 1-4"), true)
				return
			}
			assertEqual(f.t, "range", chunk.Range, topic.Partition(0).Span(1, end))
			assertEqual(f.t, "fetch count", len(f.cluster.fetchTimes), 1+minEmptyResponses)
		})
	}
}

func TestOversizedResponseIsRetriedInItsOwnPool(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const batchBytes = 6 * mebibyte
		f.options.MaxResponseBytes = 2 * batchBytes
		topic := f.cluster.createTopic("events", 0)
		for _, size := range []int{batchBytes, batchBytes, 3 * batchBytes} {
			f.cluster.appendBatch("events", 0, size)
		}
		reader := f.newReader(topic, 3)
		for range 2 {
			assertEqual(f.t, "Oversized", f.readChunk(reader).Oversized, true)
			synctest.Wait()
			assertEqual(f.t, "leased oversized bytes", poolBytes-f.options.Pools.OversizedResponses.Available(), batchBytes)
			assertEqual(f.t, "available bytes of Responses", f.options.Pools.Responses.Available(), poolBytes)
		}
		assertEqual(f.t, "rejected response count", f.cluster.tooLargeCount, 1)
		_, err := reader.Next(f.ctx)
		_, isTooLarge := errors.AsType[*TooLargeError](err)
		assertEqual(f.t, "error is a TooLargeError", isTooLarge, true)
		f.assertNothingHeld()
	})
}

func TestResponseLeasesShrinkOnArrivalAndEndAtEOF(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		topic := f.cluster.createTopic("events", 0)
		f.cluster.appendBatch("events", 0, smallBatchBytes)
		f.cluster.appendBatch("events", 0, smallBatchBytes)
		reader := f.newReader(topic, 2)
		f.readChunk(reader)
		time.Sleep(time.Second)
		assertEqual(f.t, "leased bytes with a prefetched response", poolBytes-f.options.Pools.Responses.Available(), 2*smallBatchBytes)
		f.readChunk(reader)
		assertEqual(f.t, "leased bytes", poolBytes-f.options.Pools.Responses.Available(), smallBatchBytes)
		_, err := reader.Next(f.ctx)
		assertEqual(f.t, "error", err, io.EOF)
		f.assertNothingHeld()
	})
}

func TestNearlyExhaustedPoolServesBrokersInTurn(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const batchCount = 10
		lease, _ := f.options.Pools.Responses.Acquire(f.ctx, poolBytes-2*mebibyte)
		defer lease.Release()
		// Partition 0 is empty, so it stays at the front of the reader's queue.
		topic := f.cluster.createTopic("events", 0, 0, 1)
		for range batchCount {
			f.cluster.appendBatch("events", 1, smallBatchBytes)
			f.cluster.appendBatch("events", 2, smallBatchBytes)
		}
		reader := f.newReader(topic, offset.NoEnd)
		for i := range 2 * batchCount {
			assertEqual(f.t, "partition", f.readChunk(reader).Partition, int32(1+i%2))
			synctest.Wait()
			assertBetween(f.t, "leased bytes", 2*mebibyte-f.options.Pools.Responses.Available(), smallBatchBytes, smallBatchBytes)
		}
	})
}

func TestUnresponsiveBrokerLeavesMemoryForOtherBrokers(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.cluster.unresponsiveBrokers[1] = true
		for i := range 200 {
			f.follow(f.cluster.createTopic(fmt.Sprint("blocked", i), 1))
		}
		time.Sleep(10 * fakeRoundTrip)
		results := f.follow(f.cluster.createTopic("events", 0))
		assertBetween(f.t, "latency", f.measureLatency("events", results), 0, 2*fakeRoundTrip)
	})
}
