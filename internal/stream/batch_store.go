package stream

import (
	"context"

	"loader/internal/decode"
	"loader/internal/memory"
)

// batchStore owns a stream's batches and their memory account. It belongs to the batcher's goroutine.
type batchStore struct {
	plan     *decode.Plan
	account  *memory.Account
	recycled <-chan *Batch
	capacity int
	// batchLimitBytes bounds a batch regardless of the quota.
	batchLimitBytes int

	free []*Batch
	// takenCount is the number of batches that are being filled, or that have not been received from recycled.
	takenCount int
	// chargedBytes is the sum of the batches' chargedBytes.
	chargedBytes int
}

func newBatchStore(budget *memory.Budget, config Config, recycled <-chan *Batch) *batchStore {
	return &batchStore{
		plan: config.Plan, account: budget.NewBlockAccount(), recycled: recycled,
		capacity: config.MaxInflight + 1, batchLimitBytes: budget.MaxBatchBytes(config.MaxInflight),
	}
}

// maxBatchBytes is at most the size at which all of the stream's batches together use its quota.
func (s *batchStore) maxBatchBytes() int {
	return min(s.account.Quota()/s.capacity/memory.BlockCopyCount, s.batchLimitBytes)
}

// tryCharge extends a batch's charge to cover size bytes of data, if the quota allows.
func (s *batchStore) tryCharge(batch *Batch, size int) bool {
	missingBytes := size*memory.BlockCopyCount - batch.chargedBytes
	if missingBytes <= 0 {
		return true
	}
	if !s.account.TryGrow(missingBytes) {
		return false
	}
	batch.chargedBytes += missingBytes
	s.chargedBytes += missingBytes
	return true
}

// take returns an empty batch that is charged for size bytes. While the stream has batches in flight
// it waits only for those, so a stalled stream takes nothing that other streams wait for.
func (s *batchStore) take(ctx context.Context, size int) (*Batch, error) {
	for s.takenCount > 0 {
		if s.takenCount < s.capacity && s.tryCharge(s.peekFree(), size) {
			return s.popFree(), nil
		}
		if err := s.waitForRecycled(ctx); err != nil {
			return nil, err
		}
	}
	if s.tryCharge(s.peekFree(), size) {
		return s.popFree(), nil
	}
	s.dropFree()
	if err := s.account.Acquire(ctx, size*memory.BlockCopyCount); err != nil {
		return nil, err
	}
	s.chargedBytes = size * memory.BlockCopyCount
	s.peekFree().chargedBytes = s.chargedBytes
	return s.popFree(), nil
}

// peekFree returns the free batch that was used last, or a new one.
func (s *batchStore) peekFree() *Batch {
	if len(s.free) == 0 {
		s.free = append(s.free, &Batch{Block: s.plan.NewBlock()})
	}
	return s.free[len(s.free)-1]
}

func (s *batchStore) popFree() *Batch {
	last := len(s.free) - 1
	batch := s.free[last]
	s.free[last] = nil
	s.free = s.free[:last]
	s.takenCount++
	return batch
}

func (s *batchStore) waitForRecycled(ctx context.Context) error {
	select {
	case batch := <-s.recycled:
		s.put(batch)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waitForAllRecycled must not be called while a batch is being filled.
func (s *batchStore) waitForAllRecycled(ctx context.Context) error {
	for s.takenCount > 0 {
		if err := s.waitForRecycled(ctx); err != nil {
			return err
		}
	}
	return nil
}

// put takes back a recycled batch. Its buffers are freed if batches have become much smaller.
func (s *batchStore) put(batch *Batch) {
	s.chargedBytes -= batch.chargedBytes
	batch.reset(min(max(8*batch.size(), memory.WorkerBlockBytes), 2*s.maxBatchBytes()))
	s.chargedBytes += batch.chargedBytes
	s.account.Shrink(s.chargedBytes)
	s.free = append(s.free, batch)
	s.takenCount--
}

// dropFree frees the batches that are not in use.
func (s *batchStore) dropFree() {
	for _, batch := range s.free {
		s.chargedBytes -= batch.chargedBytes
		batch.reset(0) // The consumer may still have a pointer to the batch.
	}
	s.free = nil
	s.account.Shrink(s.chargedBytes)
}

func (s *batchStore) close() {
	s.free = nil
	s.account.Shrink(0)
}
