package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"
	"time"

	"loader/bench/harness"
	"loader/internal/devstack"
)

var (
	//go:embed audit.sql
	auditInsertTemplate string
	//go:embed saga.sql
	sagaInsertTemplate string
)

// fillTables inserts eventCount events of the last six days into each empty table, and waits for the merges.
func fillTables(ctx context.Context, sql devstack.Client, eventCount, concurrentSagaCount int) error {
	const rowsPerInsert = 100_000
	startMillis := time.Now().Add(-6 * 24 * time.Hour).UnixMilli()
	tables := []struct{ name, insertTemplate string }{{"audit_events", auditInsertTemplate}, {"saga_events", sagaInsertTemplate}}
	for _, table := range tables {
		rowCount, err := sql.QueryInt(ctx, "SELECT count() FROM "+table.name)
		if err != nil {
			return err
		}
		if rowCount > 0 {
			continue
		}
		fmt.Fprintf(os.Stderr, "filling %s with %d rows\n", table.name, eventCount)
		for firstRow := 0; firstRow < eventCount; firstRow += rowsPerInsert {
			parameters := strings.NewReplacer(
				"$start", fmt.Sprint(startMillis),
				"$events", fmt.Sprint(eventCount),
				"$concurrent_sagas", fmt.Sprint(concurrentSagaCount),
				"$first", fmt.Sprint(firstRow),
				"$rows", fmt.Sprint(min(rowsPerInsert, eventCount-firstRow)),
			)
			if err := sql.Exec(ctx, parameters.Replace(table.insertTemplate)); err != nil {
				return err
			}
		}
	}
	_, err := harness.WaitForMerges(ctx, sql, 5*time.Second)
	return err
}
