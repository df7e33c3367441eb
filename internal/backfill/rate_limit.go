package backfill

import (
	"context"

	"golang.org/x/time/rate"

	"loader/internal/record"
)

// slicesPerSecond bounds the burst of a rate-limited source.
const slicesPerSecond = 10

// rateLimiter limits the records per second of all sources of a job. The zero value has no limit.
type rateLimiter struct{ tokens *rate.Limiter }

func newRateLimiter(recordsPerSecond int) rateLimiter {
	if recordsPerSecond == 0 {
		return rateLimiter{}
	}
	return rateLimiter{rate.NewLimiter(rate.Limit(recordsPerSecond), max(recordsPerSecond/slicesPerSecond, 1))}
}

func (l rateLimiter) wrap(source record.Source) record.Source {
	if l.tokens == nil {
		return source
	}
	return &rateLimitedSource{source: source, tokens: l.tokens}
}

// rateLimitedSource yields chunks in slices, because at a low rate one producer batch may take minutes.
type rateLimitedSource struct {
	source record.Source
	tokens *rate.Limiter
	// rest is the part of the current chunk that has not been yielded.
	rest record.Chunk
}

func (s *rateLimitedSource) Next(ctx context.Context) (_ record.Chunk, err error) {
	if s.rest.IsEmpty() {
		if s.rest, err = s.source.Next(ctx); err != nil {
			return record.Chunk{}, err
		}
	}
	slice, offsetCount := s.rest, s.rest.To-s.rest.From
	recordCount := min(int64(slice.RecordCount), offsetCount)
	if maxCount := int64(s.tokens.Burst()); recordCount > maxCount {
		// Compaction leaves fewer records than offsets. They are assumed to be evenly spread.
		slice.To, slice.CaughtUp = slice.From+offsetCount/recordCount*maxCount, false
		s.rest.RecordCount = int(recordCount - maxCount)
		recordCount = maxCount
	}
	s.rest.From = slice.To
	return slice, s.tokens.WaitN(ctx, int(recordCount))
}
