package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
)

// generateRecords returns values of every outcome and of very different decoding costs, so that
// workers finish out of order.
func generateRecords(random *rand.Rand, count int, stored offset.RowSet) (values []string, expected map[outcome.Outcome][]int64) {
	expected = map[outcome.Outcome][]int64{}
	for i := range int64(count) {
		value, result := buildValues(1, random.IntN(40))[0], outcome.Loaded
		switch n := random.IntN(4000); {
		case n == 0:
			value = buildValues(1, 700_000)[0]
		case n < 40:
			value, result = "null", outcome.Tombstone
		case n < 80:
			value, result = "{", outcome.DeadLettered
		case n < 120:
			result = outcome.AlreadyLoaded
			stored.Add(offset.Position{Topic: "events", Offset: i}, 0)
		}
		values, expected[result] = append(values, value), append(expected[result], i)
	}
	return values, expected
}

func TestBatchesHaveEachRecordOnceAndInOrder(t *testing.T) {
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) {
			const recordCount = 20_000
			f, source, stored := newFixture(t, memory.DefaultLimit, 200), newQueueSource(), offset.RowSet{}
			values, expected := generateRecords(rand.New(rand.NewPCG(seed, 0)), recordCount, stored)
			for part := range slices.Chunk(values, 300) {
				source.produce(false, part...)
			}
			source.end(io.EOF)
			config := f.newConfig(source)
			config.MaxBatchRows = 3000
			config.FindStoredRows = func(r offset.Range) offset.Bitmap { return stored[r.TopicPartition] }
			var loaded, failed []int64
			var counters outcome.Counters
			err := f.pool.ForEachBatch(t.Context(), config, func(batch *Batch) error {
				if r := batch.Ranges[0]; r.From != counters.Records || r.To-r.From != batch.Counters.Records || batch.Block.RowCount() > 3000 {
					return fmt.Errorf("batch %s of %d rows follows offset %d", batch.Ranges, batch.Block.RowCount(), counters.Records)
				}
				for row := range batch.Block.RowCount() {
					loaded = append(loaded, batch.Block.Position(row).Offset)
				}
				for _, failure := range batch.Failures {
					failed = append(failed, failure.Record.Offset)
				}
				counters.Add(batch.Counters)
				return nil
			})
			if err != nil || !slices.Equal(loaded, expected[outcome.Loaded]) || !slices.Equal(failed, expected[outcome.DeadLettered]) {
				t.Fatalf("seed %d: %d rows, %d failures, error %v", seed, len(loaded), len(failed), err)
			}
			actual := []int{int(counters.Records), int(counters.Tombstones), int(counters.AlreadyLoaded), int(counters.DeadLettered)}
			if !slices.Equal(actual, []int{recordCount, len(expected[outcome.Tombstone]), len(expected[outcome.AlreadyLoaded]), len(failed)}) {
				t.Errorf("seed %d: counters are %+v", seed, counters)
			}
			f.expectMemoryReleased()
		})
	}
}

func TestFlushIntervalStartsAtTheFirstRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		s := f.startStream(f.newConfig(source))
		f.expectNoBatch(s, time.Minute)
		start := time.Now()
		source.produce(true, buildValues(1, 1)...)
		f.expectNoBatch(s, flushInterval/2)
		source.produce(true, buildValues(2, 1)...)
		if rowCount := f.receiveBatch(s).Block.RowCount(); rowCount != 3 || time.Since(start) != flushInterval {
			t.Errorf("%d rows after %s, expected 3 after %s", rowCount, time.Since(start), flushInterval)
		}
	})
}

func TestDueBatchGrowsUntilItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		s := f.startStream(f.newConfig(source))
		for range 5 {
			source.produce(true, buildValues(1, 1)...)
			time.Sleep(2 * flushInterval)
		}
		if rowCount := f.receiveBatch(s).Block.RowCount(); rowCount != 5 {
			t.Errorf("%d rows, expected 5", rowCount)
		}
	})
}

func TestEndOfBacklogIsFlushedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		config := f.newConfig(source)
		config.MaxBatchRows = 10
		s, start := f.startStream(config), time.Now()
		source.produce(true, buildValues(13, 1)...)
		first, second := f.receiveBatch(s), f.receiveBatch(s)
		if first.Block.RowCount() != 10 || second.Block.RowCount() != 3 || time.Since(start) != 0 {
			t.Errorf("batches %s and %s after %s, expected 10 and 3 rows at once", first.Ranges, second.Ranges, time.Since(start))
		}
	})
}

func TestSourceErrorFollowsTheRowsReadBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		brokenConnection := fmt.Errorf("fetching: %w", io.EOF)
		source.produce(false, buildValues(7, 1)...)
		source.end(brokenConnection)
		rowCount := 0
		err := f.pool.ForEachBatch(t.Context(), f.newConfig(source), func(batch *Batch) error {
			rowCount += batch.Block.RowCount()
			return nil
		})
		if rowCount != 7 || !errors.Is(err, brokenConnection) {
			t.Errorf("%d rows and error %v, expected 7 and %v", rowCount, err, brokenConnection)
		}
	})
}

func TestCanceledFetchStillYieldsTheOpenBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		fetchCtx, cancel := context.WithCancel(t.Context())
		s := f.pool.Start(fetchCtx, f.newConfig(source))
		defer s.Close()
		source.produce(false, buildValues(4, 1)...)
		synctest.Wait()
		cancel()
		batch := f.receiveBatch(s)
		if _, err := s.Next(t.Context(), nil); batch.Block.RowCount() != 4 || !errors.Is(err, context.Canceled) {
			t.Errorf("%d rows and error %v, expected 4 and a cancellation", batch.Block.RowCount(), err)
		}
	})
}

func TestOversizedRecordIsDeliveredAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 20), newQueueSource()
		s := f.startStream(f.newConfig(source))
		source.produce(false, buildValues(1, 3<<20)...)
		source.produce(false, buildValues(2, 1)...)
		oversized := f.receiveBatch(s)
		f.expectNoBatch(s, time.Minute)
		if used := f.budget.OversizedBlocks.Capacity() - f.budget.OversizedBlocks.Available(); oversized.Block.RowCount() != 1 || used < 9<<20 {
			t.Errorf("%d rows are charged %d bytes, expected 1 row and three copies", oversized.Block.RowCount(), used)
		}
		s.Recycle(oversized)
		if ranges := f.receiveBatch(s).Ranges.String(); ranges != "0:1-2" {
			t.Errorf("the next batch is %s, expected 0:1-2", ranges)
		}
		f.expectMemoryReleased()
	})
}

func TestStalledConsumerStopsTheReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newBacklogSource(1<<20)
		config := f.newConfig(source)
		config.MaxBatchRows = source.chunk.RecordCount
		s := f.pool.Start(t.Context(), config)
		for range config.MaxInflight + 1 {
			f.receiveBatch(s)
		}
		f.expectNoBatch(s, time.Hour)
		const batchCount, workerCount, readAheadCount = 3, 8, 1
		if count := source.chunkCount.Load(); count > batchCount+workerCount+readAheadCount {
			t.Errorf("%d chunks were read", count)
		}
		s.Close()
		f.expectMemoryReleased()
	})
}

func TestIdleStreamFreesItsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFixture(t, memory.DefaultLimit, 1), newQueueSource()
		observer := f.budget.NewBlockAccount()
		fullQuota := observer.Quota()
		s := f.startStream(f.newConfig(source))
		source.produce(false, buildValues(1000, 100)...)
		s.Recycle(f.receiveBatch(s))
		time.Sleep(idleTimeout / 2)
		if observer.Quota() == fullQuota {
			t.Error("the batch's buffers were freed before the idle timeout")
		}
		time.Sleep(idleTimeout + cleanupDelay)
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		if observer.Quota() != fullQuota || len(f.pool.idle) != 0 {
			t.Errorf("quota is %d of %d bytes, and %d workers remain", observer.Quota(), fullQuota, len(f.pool.idle))
		}
	})
}

// listBatchRowCounts reads a finite source to its end.
func (f *fixture) listBatchRowCounts(source record.Source) (rowCounts []int) {
	f.t.Helper()
	s := f.pool.Start(f.t.Context(), f.newConfig(source))
	defer s.Close()
	for {
		batch, err := s.Next(f.t.Context(), nil)
		if record.IsEndOfSource(err) {
			return rowCounts
		}
		if err != nil {
			f.t.Fatal(err)
		}
		rowCounts = append(rowCounts, batch.Block.RowCount())
		s.Recycle(batch)
	}
}

func TestBusyStreamAmongIdleOnesGetsFullBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const routeCount = 200
		f := newFixture(t, memory.DefaultLimit, routeCount)
		for range routeCount - 1 {
			source := newQueueSource()
			source.produce(true, buildValues(3, 100)...)
			f.startStream(f.newConfig(source))
		}
		synctest.Wait()
		source := newBacklogSource(400)
		rowCounts := f.listBatchRowCounts(source)
		if smallest := slices.Min(rowCounts[:len(rowCounts)-1]); smallest <= maxBatchRows-source.chunk.RecordCount {
			t.Errorf("batches have %v rows, expected about %d", rowCounts, maxBatchRows)
		}
	})
}

func TestStalledStreamsDoNotBlockOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stalledCount, chunkCount = 10, 50
		f := newFixture(t, memory.DefaultLimit, 29)
		fullQuota := f.budget.NewBlockAccount().Quota()
		var stalled []*Stream
		// Each stream takes all that it can before the next starts, which is the worst order.
		for range stalledCount {
			config := f.newConfig(newBacklogSource(1 << 20))
			config.MaxBatchRows = 1 << 20
			s := f.pool.Start(t.Context(), config)
			f.receiveBatch(s)
			stalled = append(stalled, s)
			synctest.Wait()
		}
		source, rowCount := newBacklogSource(chunkCount), 0
		for _, count := range f.listBatchRowCounts(source) {
			rowCount += count
		}
		if rowCount != chunkCount*source.chunk.RecordCount {
			t.Errorf("%d rows, expected %d", rowCount, chunkCount*source.chunk.RecordCount)
		}
		for _, s := range stalled {
			s.Close()
		}
		f.expectMemoryReleased()
		if quota := f.budget.NewBlockAccount().Quota(); quota != fullQuota {
			t.Errorf("quota is %d bytes after Close, expected %d", quota, fullQuota)
		}
	})
}

func TestStreamsShareTheOnlyWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const streamCount, chunkCount = 12, 20
		f := newFixture(t, 70<<20, streamCount)
		results := make(chan int)
		for range streamCount {
			source := newBacklogSource(chunkCount)
			config := f.newConfig(source)
			go func() {
				missingRowCount := chunkCount * source.chunk.RecordCount
				err := f.pool.ForEachBatch(t.Context(), config, func(batch *Batch) error {
					time.Sleep(10 * time.Millisecond)
					missingRowCount -= batch.Block.RowCount()
					return nil
				})
				if err != nil {
					t.Error(err)
				}
				results <- missingRowCount
			}()
		}
		for range streamCount {
			if missingRowCount := <-results; missingRowCount != 0 {
				t.Errorf("a stream is missing %d rows", missingRowCount)
			}
		}
		if workerCount := len(f.pool.idle); workerCount > f.budget.Workers.Capacity() {
			t.Errorf("%d workers exist, expected at most %d", workerCount, f.budget.Workers.Capacity())
		}
	})
}
