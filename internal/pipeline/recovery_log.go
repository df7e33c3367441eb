package pipeline

import (
	"loader/internal/clickhouse"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/sink"
	"loader/internal/stream"
)

// recoveryLog is what a process knows about in-doubt inserts, across sessions. It only saves work and
// false alarms: a new process starts without it.
type recoveryLog struct {
	// attempts is keyed by token.
	attempts map[string]*attemptRecovery
	// viewFailures is the records that the table contains and a view has rejected, until they are counted.
	viewFailures map[offset.Position]bool
}

// attemptRecovery is the progress of resolving one in-doubt insert.
type attemptRecovery struct {
	areColumnsRepaired bool
	viewFailures       sink.ViewFailures
	// isUnverified is set if a re-insert does not prove that the views are correct.
	isUnverified bool
	// own is nil unless this process sent the insert.
	own *ownInsert
}

// ownInsert is the circumstances of an insert that this process sent and could not commit.
type ownInsert struct {
	viewIdentities viewIdentities
	viewParts      map[string]int64
	// err is nil if the server acknowledged the insert.
	err error
}

func newRecoveryLog() *recoveryLog {
	return &recoveryLog{attempts: map[string]*attemptRecovery{}, viewFailures: map[offset.Position]bool{}}
}

// findAttempt creates the attempt's entry if there is none.
func (l *recoveryLog) findAttempt(a delivery.Attempt) *attemptRecovery {
	token := a.Token()
	if l.attempts[token] == nil {
		l.attempts[token] = &attemptRecovery{}
	}
	return l.attempts[token]
}

func (l *recoveryLog) recordOwnInsert(a delivery.Attempt, insert ownInsert) {
	recovery := l.findAttempt(a)
	recovery.own, recovery.isUnverified = &insert, clickhouse.IsDiskError(insert.err)
}

func (l *recoveryLog) forgetAttempts() { clear(l.attempts) }

// reclassifyViewFailures corrects the outcome of the records that the table contains but that were dead-lettered.
func (l *recoveryLog) reclassifyViewFailures(batch *stream.Batch) {
	for at := range l.viewFailures {
		if batch.Counters.AlreadyLoaded > 0 && batch.Ranges.Contains(at) {
			batch.Counters.Reclassify(outcome.AlreadyLoaded, outcome.DeadLettered, 1)
			delete(l.viewFailures, at)
		}
	}
}
