package backfill

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"loader/internal/offset"
	"loader/internal/record"
)

type sliceSource []record.Chunk

func (s *sliceSource) Next(context.Context) (record.Chunk, error) {
	if len(*s) == 0 {
		return record.Chunk{}, io.EOF
	}
	chunk := (*s)[0]
	*s = (*s)[1:]
	return chunk, nil
}

func TestRateLimitSlicesChunksAndCountsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const recordsPerSecond, burst = 100, 10
		tp := offset.TopicPartition{Topic: "events"}
		// The second chunk is compacted, and the third has only offsets.
		source := &sliceSource{
			{Range: tp.Span(0, 500), RecordCount: 500}, {Range: tp.Span(500, 50_500), RecordCount: 500}, {Range: tp.Span(50_500, 60_000)},
		}
		start, nextOffset, sliceCount := time.Now(), int64(0), 0
		err := record.ForEachChunk(t.Context(), newRateLimiter(recordsPerSecond).wrap(source), func(slice record.Chunk) error {
			if slice.From != nextOffset || slice.IsEmpty() {
				t.Fatalf("slice %+v follows offset %d", slice.Range, nextOffset)
			}
			nextOffset = slice.To
			sliceCount++
			return nil
		})
		expectedTime := (1000 - burst) * time.Second / recordsPerSecond
		elapsed := time.Since(start).Round(time.Millisecond)
		if err != nil || nextOffset != 60_000 || sliceCount != 101 || elapsed != expectedTime {
			t.Errorf("%d slices up to offset %d in %s with error %v, expected 101 up to 60000 in %s",
				sliceCount, nextOffset, elapsed, err, expectedTime)
		}
	})
}
