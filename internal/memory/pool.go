// Package memory divides the process's memory limit among the routes that have work.
package memory

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Pool grants leases in FIFO order. It is safe for concurrent use.
//
// A goroutine that waits for a pool must hold no lease of that pool, and all goroutines must
// acquire from different pools in the same order. Otherwise they can deadlock.
type Pool struct {
	capacity  int
	used      atomic.Int64
	semaphore *semaphore.Weighted
}

// NewPool returns a pool of capacity bytes, or of as many of any other unit.
func NewPool(capacity int) *Pool {
	return &Pool{capacity: capacity, semaphore: semaphore.NewWeighted(int64(capacity))}
}

// Capacity returns the size of the pool.
func (p *Pool) Capacity() int { return p.capacity }

// Available returns the number of bytes that no lease holds. The pool must not be nil.
func (p *Pool) Available() int { return p.capacity - int(p.used.Load()) }

// Acquire blocks until size bytes are free or ctx ends. A size above the pool's capacity is granted
// when the pool has no other lease. A nil pool is unbounded, and returns a nil lease.
func (p *Pool) Acquire(ctx context.Context, size int) (*Lease, error) {
	if p == nil {
		return nil, nil
	}
	size = min(size, p.capacity)
	err := p.semaphore.Acquire(ctx, int64(size))
	if err != nil {
		return nil, err
	}
	p.used.Add(int64(size))
	return &Lease{pool: p, size: size}, nil
}

// NewLease returns an empty lease, for TryGrow.
func (p *Pool) NewLease() *Lease { return &Lease{pool: p} }

// Lease is a number of bytes acquired from a pool. Its methods are idempotent, safe for concurrent
// use, and do nothing on a nil lease.
type Lease struct {
	pool *Pool
	mu   sync.Mutex
	size int
}

// Size returns the number of bytes in the lease.
func (l *Lease) Size() int {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// TryGrow raises the lease to size bytes if that needs no wait, and reports whether it has that size.
// It fails while another goroutine waits for the pool.
func (l *Lease) TryGrow(size int) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if size > l.size && l.pool.semaphore.TryAcquire(int64(size-l.size)) {
		l.pool.used.Add(int64(size - l.size))
		l.size = size
	}
	return size <= l.size
}

// Shrink returns to the pool all but size bytes.
func (l *Lease) Shrink(size int) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if size < l.size {
		l.pool.used.Add(int64(size - l.size))
		l.pool.semaphore.Release(int64(l.size - size))
		l.size = size
	}
}

// Release returns all bytes to the pool.
func (l *Lease) Release() { l.Shrink(0) }

// ReadPools are the pools for reading a topic, in acquisition order. The zero value is unbounded.
type ReadPools struct {
	// Responses is for fetch responses of about the requested size, and OversizedResponses for larger
	// ones. A fetch holds a lease of one or the other.
	Responses, OversizedResponses *Pool
	// OversizedBatches is for decompressed record batches that exceed a reader's own buffer.
	OversizedBatches *Pool
}
