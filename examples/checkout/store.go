package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
)

const storeName = "checkout"

const storeSchema = `
CREATE TABLE IF NOT EXISTS sagas (
	id       TEXT PRIMARY KEY,
	order_id TEXT NOT NULL UNIQUE,
	version  INTEGER NOT NULL,
	due      INTEGER, -- Unix milliseconds; NULL once the saga has ended
	parked   INTEGER NOT NULL,
	state    TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS sagas_due ON sagas (due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS sagas_parked ON sagas (order_id) WHERE parked;

CREATE TABLE IF NOT EXISTS outbox (
	seq       INTEGER PRIMARY KEY,
	saga_id   TEXT NOT NULL,
	stream    TEXT NOT NULL,
	event     TEXT NOT NULL,
	published INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS outbox_saga ON outbox (saga_id);
CREATE INDEX IF NOT EXISTS outbox_pending ON outbox (seq) WHERE NOT published;`

// store is the orchestrator's database: the sagas, and the outbox of their events.
type store struct{ database }

func openStore(ctx context.Context, dir string, onCommit func()) (store, error) {
	db, err := openDatabase(ctx, dir, storeName, storeSchema, onCommit)
	return store{db}, err
}

var errVersionConflict = errors.New("another process modified this saga concurrently")

// save stores a saga and its new events in one transaction, so that neither exists without the other.
func (db store) save(ctx context.Context, s *saga) error {
	state, err := json.Marshal(s)
	if err != nil {
		return err
	}
	due := sql.NullInt64{Int64: s.Due.UnixMilli(), Valid: !s.Due.IsZero()}
	err = db.runTransaction(ctx, func(tx *sql.Tx) error {
		err := execExpectingRows(tx, errVersionConflict, `
			INSERT INTO sagas (id, order_id, version, due, parked, state) VALUES (?1, ?2, ?3 + 1, ?4, ?5, ?6)
			ON CONFLICT DO UPDATE SET version = ?3 + 1, due = ?4, parked = ?5, state = ?6 WHERE version = ?3`,
			s.ID, s.Order.ID, s.version, due, s.Parked, string(state))
		if err != nil {
			return err
		}
		for _, m := range s.pendingMessages {
			destination, event, err := m.encode()
			if err != nil {
				return err
			}
			_, err = tx.Exec(`INSERT INTO outbox (saga_id, stream, event) VALUES (?, ?, ?)`, s.ID, destination, string(event))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.version++
		s.pendingMessages = nil
	}
	return err
}

// querySagas returns the sagas that clauses selects. clauses is the part of a SELECT after FROM.
func (db store) querySagas(ctx context.Context, clauses string, args ...any) ([]*saga, error) {
	return queryRows(ctx, db.database, func(rows *sql.Rows) (*saga, error) {
		var s saga
		var state []byte
		if err := rows.Scan(&s.version, &state); err != nil {
			return nil, err
		}
		return &s, json.Unmarshal(state, &s)
	}, "SELECT version, state FROM sagas "+clauses, args...)
}

type stream string

const (
	sagaStream  stream = "saga"
	auditStream stream = "audit"
)

func (m outboxMessage) encode() (stream, []byte, error) {
	if m.saga != nil {
		event, err := json.Marshal(m.saga)
		return sagaStream, event, err
	}
	event, err := json.Marshal(m.audit)
	return auditStream, event, err
}

type outboxRow struct {
	seq    int64
	sagaID string
	stream stream
	event  []byte
}

// queryOutbox returns the rows that clauses selects. clauses is the part of a SELECT after FROM.
func (db store) queryOutbox(ctx context.Context, clauses string, args ...any) ([]outboxRow, error) {
	return queryRows(ctx, db.database, func(rows *sql.Rows) (r outboxRow, err error) {
		err = rows.Scan(&r.seq, &r.sagaID, &r.stream, &r.event)
		return r, err
	}, "SELECT seq, saga_id, stream, event FROM outbox "+clauses, args...)
}
