package sink

import (
	"slices"
	"sync"

	"loader/internal/delivery"
)

// maxFinishedInserts bounds FinishedInserts. The only cost of an evicted entry is a query during recovery.
const maxFinishedInserts = 256

// FinishedInserts has the most recent inserts that are known to have ended. A route keeps one across
// its sessions. The zero value is ready for use, and it is safe for concurrent use.
type FinishedInserts struct {
	mu      sync.Mutex
	inserts []shardInsert
}

type shardInsert struct {
	attempt    delivery.Attempt
	shardIndex int
}

func (f *FinishedInserts) add(attempt delivery.Attempt, shardIndex int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inserts = append(f.inserts[max(len(f.inserts)-maxFinishedInserts, 0):], shardInsert{attempt, shardIndex})
}

func (f *FinishedInserts) contains(attempt delivery.Attempt, shardIndex int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.inserts, shardInsert{attempt, shardIndex})
}
