package record

import (
	"context"
	"io"
)

// Source yields chunks, contiguous within each partition.
type Source interface {
	// Next returns io.EOF itself after the last chunk. The caller must be done with an oversized chunk
	// before the next call. ctx must be the same in each call, and must end if the source is abandoned.
	Next(ctx context.Context) (Chunk, error)
}

// IsEndOfSource reports whether a Source has ended without a failure. A network error may wrap io.EOF,
// so errors.Is would take a broken connection for the end of the data.
func IsEndOfSource(err error) bool {
	return err == io.EOF //nolint:errorlint // See above.
}

// ForEachChunk calls fn with each chunk of a source, which cannot be used afterwards.
func ForEachChunk(ctx context.Context, source Source, fn func(Chunk) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		chunk, err := source.Next(ctx)
		if IsEndOfSource(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := fn(chunk); err != nil {
			return err
		}
	}
}

// ReadSource calls fn with each record of a source, which cannot be used afterwards.
func (r *Reader) ReadSource(ctx context.Context, source Source, fn func(*Record) error) error {
	return ForEachChunk(ctx, source, func(chunk Chunk) error { return r.Each(chunk, fn) })
}
