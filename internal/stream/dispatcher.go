package stream

import (
	"context"
	"runtime"
	"sync"

	"loader/internal/memory"
	"loader/internal/record"
)

// task is one step of a stream, in the source's order: a worker with a chunk, or the source's error.
type task struct {
	worker *worker
	err    error
}

// dispatcher reads a stream's source, and starts a worker for each chunk.
type dispatcher struct {
	pool           *WorkerPool
	config         Config
	maxWorkerCount int
	// tasks has room for every running worker, for one that starts as the stream is closed, and for the
	// final error, so a send never blocks.
	tasks chan task
	// workerCount includes the workers whose signal on workerDone has not been received yet.
	workerCount int
	workerDone  chan struct{}
}

func newDispatcher(pool *WorkerPool, config Config) *dispatcher {
	maxWorkerCount := runtime.GOMAXPROCS(0)
	return &dispatcher{
		pool: pool, config: config, maxWorkerCount: maxWorkerCount,
		tasks: make(chan task, maxWorkerCount+2), workerDone: make(chan struct{}, maxWorkerCount),
	}
}

// run returns after the source has ended and all workers are back in the pool.
func (d *dispatcher) run(fetchCtx, streamCtx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for {
		chunk, slot, err := d.readChunk(fetchCtx)
		if err != nil {
			d.tasks <- task{err: err}
			return
		}
		w := d.pool.takeWorker(d.config.Plan)
		d.workerCount++
		d.tasks <- task{worker: w}
		workers.Go(func() {
			isReusable := w.decodeChunk(streamCtx, &d.config, chunk)
			d.pool.returnWorker(w, isReusable)
			slot.Release()
			d.workerDone <- struct{}{}
		})
		// Nothing more is fetched while an oversized chunk is in memory, so workers never hold one each.
		if chunk.Oversized || chunk.Size() > memory.WorkerBufferBytes {
			for d.workerCount > 0 {
				d.waitForWorker()
			}
		}
	}
}

// readChunk returns the next chunk, and a lease of one worker for it.
func (d *dispatcher) readChunk(ctx context.Context) (record.Chunk, *memory.Lease, error) {
	if err := ctx.Err(); err != nil {
		return record.Chunk{}, nil, err
	}
	chunk, err := d.config.Source.Next(ctx)
	if err != nil {
		return record.Chunk{}, nil, err
	}
	budget := d.pool.budget
	// A stream that has a worker waits only for its own, and leaves the reserved ones to other streams.
	for slot := budget.Workers.NewLease(); d.workerCount > 0; d.waitForWorker() {
		if d.workerCount < d.maxWorkerCount && budget.Workers.Available() > budget.ReservedWorkerCount() && slot.TryGrow(1) {
			return chunk, slot, nil
		}
	}
	slot, err := budget.Workers.Acquire(ctx, 1)
	return chunk, slot, err
}

// waitForWorker cannot block after the stream is closed, because each worker then returns.
func (d *dispatcher) waitForWorker() {
	<-d.workerDone
	d.workerCount--
}
