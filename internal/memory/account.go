package memory

import "context"

// Account is one stream's part of a pool. It grows on demand up to seven eighths of what the other
// accounts leave free, so one busy stream gets most of the pool, n busy streams converge to equal
// parts, and a stalled stream never holds all of it. It is not safe for concurrent use.
type Account struct {
	pool *Pool
	// reservedBytes of the pool are available only through Acquire, and so to streams that hold nothing.
	reservedBytes int
	lease         *Lease
}

// Quota returns the size to which the account may grow now.
func (a *Account) Quota() int {
	return max(a.pool.Available()+a.lease.Size()-a.reservedBytes, 0) / 8 * 7
}

// TryGrow adds size bytes if they are within the quota and need no wait, and reports whether it did.
func (a *Account) TryGrow(size int) bool {
	total := a.lease.Size() + size
	return total <= a.Quota() && a.lease.TryGrow(total)
}

// Acquire releases the account's bytes, and then blocks until it has size bytes, regardless of the quota.
func (a *Account) Acquire(ctx context.Context, size int) error {
	a.lease.Release()
	lease, err := a.pool.Acquire(ctx, size)
	if err == nil {
		a.lease = lease
	}
	return err
}

// Shrink returns to the pool all but size bytes.
func (a *Account) Shrink(size int) { a.lease.Shrink(size) }
