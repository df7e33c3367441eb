package consumer

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"loader/internal/kafka"
	"loader/internal/offset"
)

const maxWakeLatency = watchInterval + 5*fakeRoundTrip

func TestIdleReadersShareOneRequestPerBroker(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const topicCount, brokerCount, duration = 100, 2, 10 * time.Second
		for i := range topicCount {
			topic := f.cluster.createTopic(fmt.Sprint("idle", i), 0, 1)
			f.follow(topic)
			f.follow(topic)
		}
		time.Sleep(time.Second)
		f.cluster.withLock(func() { f.cluster.fetchTimes, f.cluster.listOffsetsCount = nil, 0 })
		time.Sleep(duration)
		f.assertNothingHeld()
		f.cluster.withLock(func() {
			assertEqual(f.t, "fetch count", len(f.cluster.fetchTimes), 0)
			assertBetween(f.t, "ListOffsets count", f.cluster.listOffsetsCount, 1, brokerCount*int(duration/watchInterval+1))
		})
	})
}

func TestReaderLongPollsOnlyAfterRecentRecords(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		results := f.follow(f.cluster.createTopic("events", 0))
		for range 2 {
			time.Sleep(longPollPeriod + time.Second + 30*time.Millisecond)
			f.assertNothingHeld()
			assertBetween(f.t, "latency after idleness", f.measureLatency("events", results), 0, maxWakeLatency)
			for range 10 {
				time.Sleep(730 * time.Millisecond)
				assertBetween(f.t, "steady latency", f.measureLatency("events", results), 0, 2*fakeRoundTrip)
			}
		}
	})
}

func TestLongPollsAreBoundedAndDelayNoBacklog(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		const batchCount = 50
		var followers []<-chan error
		for i := range 5 * maxLongPollsPerBroker {
			topic := f.cluster.createTopic(fmt.Sprint("active", i), 0)
			f.cluster.appendBatch(topic.Name, 0, smallBatchBytes)
			followers = append(followers, f.follow(topic))
			assertEqual(f.t, "error", <-followers[i], nil)
		}
		time.Sleep(10 * fakeRoundTrip)
		f.cluster.withLock(func() { assertEqual(f.t, "fetches in flight", f.cluster.inFlightCount, maxLongPollsPerBroker) })

		topic := f.cluster.createTopic("backlog", 0)
		for range batchCount {
			f.cluster.appendBatch("backlog", 0, smallBatchBytes)
		}
		start, reader := time.Now(), f.newReader(topic, offset.NoEnd)
		for range batchCount {
			f.readChunk(reader)
		}
		assertEqual(f.t, "time to read the backlog", time.Since(start), batchCount*fakeRoundTrip)
		for i, results := range followers {
			assertBetween(f.t, "latency", f.measureLatency(fmt.Sprint("active", i), results), 0, maxWakeLatency)
		}
	})
}

func TestIdleReaderFollowsALeaderToAWatchedBroker(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		results := f.follow(f.cluster.createTopic("events", 0, 1))
		time.Sleep(time.Second)
		f.cluster.withLock(func() { f.cluster.topics["events"].partitions[0].leader = kafka.Leader{Broker: 1, Epoch: 1} })
		assertBetween(f.t, "latency", f.measureLatency("events", results), 0, maxWakeLatency+2*retryBackoff)
	})
}

func TestIdleReaderDetectsTruncation(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		results := f.follow(f.cluster.createTopic("events", 0))
		f.measureLatency("events", results)
		time.Sleep(2 * longPollPeriod)
		start := time.Now()
		f.cluster.withLock(func() { f.cluster.topics["events"].partitions[0] = &fakePartition{} })
		_, isOutOfRange := errors.AsType[*OutOfRangeError](<-results)
		assertEqual(f.t, "error is an OutOfRangeError", isOutOfRange, true)
		assertBetween(f.t, "time until the error", time.Since(start), 0, maxWakeLatency)
	})
}

func TestIdleReaderDetectsAReplacedTopicWithEqualOffsets(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		results := f.follow(f.cluster.createTopic("events", 0))
		time.Sleep(time.Second)
		start := time.Now()
		f.cluster.withLock(func() { f.cluster.topics["events"].id = offset.TopicID{2} })
		assertEqual(f.t, "error", <-results, ErrTopicReplaced)
		assertBetween(f.t, "time until the error", time.Since(start), 0, 10*time.Second)
	})
}
