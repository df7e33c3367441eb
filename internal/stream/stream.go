// Package stream decodes a source of records on every core, and cuts the result into batches in the
// source's order. It has no network client.
//
// A stream has two goroutines. The dispatcher reads chunks and gives each to a worker from the
// process's pool. The batcher takes the workers' rows in the order of their chunks.
package stream

import (
	"context"
	"sync"
	"time"

	"loader/internal/decode"
	"loader/internal/offset"
	"loader/internal/record"
)

// Config describes one stream.
type Config struct {
	Source record.Source
	Plan   *decode.Plan
	// FindStoredRows returns the rows of a range that the table contains, which are left out. It may be nil.
	FindStoredRows func(offset.Range) offset.Bitmap
	// Counts receives the decoders' counts, on the batcher's goroutine.
	Counts decode.Counts

	// A batch is flushed at MaxBatchRows, at its share of the memory budget, or FlushInterval after its first record.
	MaxBatchRows  int
	FlushInterval time.Duration
	// MaxInflight is the number of batches that the consumer may hold while the next is filled.
	MaxInflight int
}

// Stream yields batches. Their number is bounded, so a consumer that does not recycle them stops the
// reading. Its methods are for one goroutine.
type Stream struct {
	// batches is closed after the last batch, and err is set before that.
	batches  chan *Batch
	err      error
	recycled chan *Batch
	close    func()
}

// Start starts decoding. When fetchCtx ends, the records that have been read are still yielded,
// followed by the context's error. The caller must close the stream.
func (p *WorkerPool) Start(fetchCtx context.Context, config Config) *Stream {
	s := &Stream{batches: make(chan *Batch), recycled: make(chan *Batch, config.MaxInflight+1)}
	streamCtx, cancelStream := context.WithCancel(context.Background())
	fetchCtx, cancelFetch := context.WithCancel(fetchCtx)
	d := newDispatcher(p, config)
	store := newBatchStore(p.budget, config, s.recycled)
	b := &batcher{config: config, store: store, tasks: d.tasks, output: s.batches, onIdle: p.scheduleCleanup}

	var running sync.WaitGroup
	running.Go(func() { d.run(fetchCtx, streamCtx) })
	running.Go(func() {
		defer close(s.batches)
		s.err = b.run(streamCtx)
	})
	s.close = func() {
		cancelFetch()
		cancelStream()
		running.Wait()
		store.close()
		p.scheduleCleanup()
	}
	return s
}

// Next blocks until a batch is ready. After the last one it returns the cause of the stream's end,
// for which record.IsEndOfSource is true if the source was read completely. If no batch is ready when
// interrupt is closed, it returns nil and no error. interrupt may be nil.
func (s *Stream) Next(ctx context.Context, interrupt <-chan struct{}) (*Batch, error) {
	var batch *Batch
	select {
	case batch = <-s.batches:
	default:
		select {
		case batch = <-s.batches:
		case <-interrupt:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if batch == nil {
		return nil, s.err
	}
	return batch, nil
}

// Recycle returns a batch that the consumer no longer uses. A consumer must not wait for the next
// batch while it holds one that it could recycle: after an oversized batch, the stream yields nothing
// until all are recycled.
func (s *Stream) Recycle(batch *Batch) { s.recycled <- batch }

// Close stops the stream and releases its memory. No batch may be in use.
func (s *Stream) Close() { s.close() }

// ForEachBatch calls fn with each batch of a stream, in order. A batch is valid only during the call.
func (p *WorkerPool) ForEachBatch(ctx context.Context, config Config, fn func(*Batch) error) error {
	s := p.Start(ctx, config)
	defer s.Close()
	for {
		batch, err := s.Next(ctx, nil)
		if record.IsEndOfSource(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := fn(batch); err != nil {
			return err
		}
		s.Recycle(batch)
	}
}
