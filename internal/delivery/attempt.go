// Package delivery is the exactly-once protocol: what is recorded before an insert, what is committed
// after it, how an insert with an unknown outcome is resolved, and how a backfill and the live group
// exclude each other. It does no I/O and starts no goroutine. Kafka, ClickHouse and the decoded
// batches are interfaces, so that a simulation can drive every interleaving.
package delivery

import (
	"fmt"
	"time"
)

// BatchID is the value of _batch in each row of an insert: the server's time in milliseconds,
// followed by random bits. It orders inserts by time, and distinguishes the rows of one attempt from
// the same records loaded by another.
type BatchID uint64

const batchIDRandomBits = 22

// MinBatchIDAt returns the lowest batch id with the given time.
func MinBatchIDAt(t time.Time) BatchID { return BatchID(max(t.UnixMilli(), 0)) << batchIDRandomBits }

// Time returns the time in the batch id.
func (id BatchID) Time() time.Time { return time.UnixMilli(int64(id >> batchIDRandomBits)) }

// Attempt identifies one insert. A batch is attempted once: the rows that a failed attempt did not
// store go into a new batch, because the server may remember a token whose rows it does not have.
type Attempt struct {
	BatchID BatchID
	Nonce   uint64
	// StartTimeout is how long after the time in BatchID the server still lets the insert start. It is
	// negative if BatchID is ahead of the server's clock; see GroupCommits.findMinBatchID.
	StartTimeout time.Duration
	// Timeout is how long the insert may run once it has started.
	Timeout time.Duration
	// InsertedPartCount and ViewChainHash are from the TableState before the attempt.
	InsertedPartCount int64
	ViewChainHash     uint32
}

// Token is the attempt's deduplication token and query id.
func (a Attempt) Token() string {
	return fmt.Sprintf("loader-%016x-%016x", uint64(a.BatchID), a.Nonce)
}

// Deadline is the latest time, on the server's clock, at which the insert can start.
func (a Attempt) Deadline() time.Time { return a.BatchID.Time().Add(a.StartTimeout) }

// MaxStartTimeout is the upper limit of Timeouts.Start.
const MaxStartTimeout = time.Minute

// maxStartDelay is the time that the insert was given to start, or an upper bound on it.
func (a Attempt) maxStartDelay() time.Duration {
	if a.StartTimeout <= 0 {
		return MaxStartTimeout
	}
	return a.StartTimeout
}

// Began is the server's time when the attempt began, or a lower bound on it.
func (a Attempt) Began() time.Time { return a.Deadline().Add(-a.maxStartDelay()) }

// EarliestStart is the earliest time at which the insert can start. It lets a recovery continue
// after the server's clock has stepped back, without waiting for the clock to reach the deadline.
func (a Attempt) EarliestStart() time.Time { return a.Began().Add(-a.maxStartDelay()) }

// CanStartAt reports whether a server whose clock reads now would start the insert.
func (a Attempt) CanStartAt(now time.Time) bool {
	return !now.Before(a.EarliestStart()) && !now.After(a.Deadline())
}

// Intent is the offsets [From, To) of one partition in an attempt that may be running.
type Intent struct {
	Attempt
	From, To int64
}

// Timeouts are the values of Attempt.StartTimeout and Attempt.Timeout for the next attempt.
type Timeouts struct{ Start, Insert time.Duration }
