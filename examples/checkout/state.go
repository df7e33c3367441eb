package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// printState writes a line of JSON for each saga: its state, and its events in the outbox.
func printState(ctx context.Context, db store, out io.Writer) error {
	sagas, err := db.querySagas(ctx, `ORDER BY order_id`)
	if err != nil {
		return err
	}
	for _, s := range sagas {
		rows, err := db.queryOutbox(ctx, `WHERE saga_id = ? ORDER BY seq`, s.ID)
		if err != nil {
			return err
		}
		events := map[stream][]json.RawMessage{}
		for _, row := range rows {
			events[row.stream] = append(events[row.stream], row.event)
		}
		err = json.NewEncoder(out).Encode(struct {
			*saga
			Events map[stream][]json.RawMessage `json:"events"`
		}{s, events})
		if err != nil {
			return err
		}
	}
	return nil
}

// printSummary writes the number of sagas in each status.
func printSummary(ctx context.Context, db store, out io.Writer) error {
	counts, err := queryRows(ctx, db.database, func(rows *sql.Rows) (count string, err error) {
		err = rows.Scan(&count)
		return count, err
	}, `SELECT count(*) || ' ' || (state ->> 'status') || iif(parked, ' and parked', '') FROM sagas
		GROUP BY state ->> 'status', parked ORDER BY count(*) DESC`)
	if err == nil {
		fmt.Fprintln(out, "Sagas:", strings.Join(counts, ", "))
	}
	return err
}
