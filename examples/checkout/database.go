package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite"
)

// database is one SQLite file. No transaction spans two databases.
type database struct {
	*sql.DB
	onCommit func() // called after each commit: the only points at which a crash changes the stored state
}

func openDatabase(ctx context.Context, dir, name, schema string, onCommit func()) (database, error) {
	path := filepath.Join(dir, name+".db")
	// An immediate transaction waits for another process's lock, whereas a deferred transaction would fail.
	const options = "?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+options)
	if err != nil {
		return database{}, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return database{}, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return database{db, onCommit}, nil
}

// runTransaction calls change in a transaction, and commits unless change fails.
func (d database) runTransaction(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := d.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := change(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	d.onCommit()
	return nil
}

// execExpectingRows runs statement, and returns noRowsErr if the statement affected no row.
func execExpectingRows(tx *sql.Tx, noRowsErr error, statement string, args ...any) error {
	result, err := tx.Exec(statement, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return noRowsErr
}

// queryRows runs query, and reads each row with scan.
func queryRows[T any](ctx context.Context, d database, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := d.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var results []T
	for rows.Next() {
		result, err := scan(rows)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, rows.Err()
}
