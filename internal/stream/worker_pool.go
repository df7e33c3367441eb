package stream

import (
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"loader/internal/decode"
	"loader/internal/memory"
)

const (
	// idleTimeout is how long a stream or a worker keeps its buffers without records.
	idleTimeout = 5 * time.Second
	// cleanupDelay lets streams that become idle together share one garbage collection.
	cleanupDelay = time.Second
)

// WorkerPool has the decode workers of all streams of a process. memory.Budget.Workers bounds their
// number. It is safe for concurrent use.
type WorkerPool struct {
	budget *memory.Budget

	mu sync.Mutex
	// idle is in the order in which the workers were returned.
	idle               []*worker
	busyCount          int
	isCleanupScheduled bool
}

// NewWorkerPool returns a pool that creates workers on demand.
func NewWorkerPool(budget *memory.Budget) *WorkerPool { return &WorkerPool{budget: budget} }

// takeWorker prefers a worker that has decoded with the plan, whose decoder has warm caches. The
// caller holds a lease of budget.Workers.
func (p *WorkerPool) takeWorker(plan *decode.Plan) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busyCount++
	for i, w := range slices.Backward(p.idle) {
		if w.plan == plan {
			p.idle = slices.Delete(p.idle, i, i+1)
			return w
		}
	}
	if p.busyCount+len(p.idle) <= p.budget.Workers.Capacity() {
		return newWorker(p.budget)
	}
	leastRecent := p.idle[0]
	p.idle = slices.Delete(p.idle, 0, 1)
	return leastRecent
}

func (p *WorkerPool) returnWorker(w *worker, isReusable bool) {
	w.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busyCount--
	if isReusable {
		p.idle = append(p.idle, w)
	}
}

// scheduleCleanup is called when a stream has freed its batches.
func (p *WorkerPool) scheduleCleanup() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isCleanupScheduled {
		p.isCleanupScheduled = true
		time.AfterFunc(cleanupDelay, p.cleanUp)
	}
}

// cleanUp frees the idle workers. If no stream is decoding, it returns free memory to the operating system.
func (p *WorkerPool) cleanUp() {
	p.mu.Lock()
	p.isCleanupScheduled = false
	p.idle = slices.DeleteFunc(p.idle, func(w *worker) bool { return time.Since(w.idleSince) >= idleTimeout })
	isProcessIdle := p.busyCount+len(p.idle) == 0
	p.mu.Unlock()
	if isProcessIdle {
		debug.FreeOSMemory()
	}
}
