package memory

import (
	"context"
	"testing"
	"testing/synctest"
)

// startAcquire returns a function that reports whether the acquisition has succeeded.
func startAcquire(ctx context.Context, pool *Pool, size int) (isGranted func() bool) {
	granted := make(chan struct{}, 1)
	go func() {
		_, err := pool.Acquire(ctx, size)
		if err == nil {
			granted <- struct{}{}
		}
	}()
	return func() bool {
		synctest.Wait()
		return len(granted) > 0
	}
}

func TestLeaseAboveCapacityIsExclusive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(10)
		lease, err := pool.Acquire(t.Context(), 100)
		if err != nil {
			t.Fatal(err)
		}
		isGranted := startAcquire(t.Context(), pool, 4)
		if isGranted() {
			t.Error("4 bytes were granted while a lease had the whole pool")
		}
		lease.Shrink(6)
		if !isGranted() {
			t.Error("4 bytes were not granted after the other lease shrank to 6 of 10")
		}
		lease.Release()
		lease.Release()
		if startAcquire(t.Context(), pool, 7)() {
			t.Error("7 bytes were granted while 4 of 10 were leased")
		}
	})
}
