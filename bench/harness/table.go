package harness

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"loader/internal/devstack"
	"loader/internal/wait"
	"loader/internal/workload"
)

// CreateTables creates the table of w and prepares it for exactly-once delivery. "loader migrate"
// creates the database of sql for a built-in table; for any other table the database must exist.
func CreateTables(ctx context.Context, binaries BinaryDirectory, sql devstack.Client, w workload.Workload) error {
	if w.DDL == "" {
		return Migrate(ctx, binaries, sql)
	}
	if err := sql.Exec(ctx, w.DDL); err != nil {
		return err
	}
	return Migrate(ctx, binaries, sql, "--table", w.Table)
}

// Migrate runs "loader migrate" on the database of sql. Any error includes the command's output.
func Migrate(ctx context.Context, binaries BinaryDirectory, sql devstack.Client, flags ...string) error {
	cmd := exec.CommandContext(ctx, binaries.Loader(), append([]string{"migrate", "--clickhouse", sql.URL()}, flags...)...)
	cmd.Env = devstack.CleanEnviron()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// StopMerges stops the merges of all existing tables, so that merges use no CPU during a run.
func StopMerges(ctx context.Context, sql devstack.Client) error {
	return sql.Exec(ctx, "SYSTEM STOP MERGES")
}

// WaitForMerges blocks until the database of sql has had no running merge for idlePeriod. It returns
// the time from the call to the last observed merge.
func WaitForMerges(ctx context.Context, sql devstack.Client, idlePeriod time.Duration) (time.Duration, error) {
	const pollInterval = 50 * time.Millisecond
	start := time.Now()
	lastMergeTime := start
	for time.Since(lastMergeTime) < idlePeriod {
		mergeCount, err := sql.QueryInt(ctx, "SELECT count() FROM system.merges WHERE database = currentDatabase()")
		if err != nil {
			return 0, err
		}
		if mergeCount > 0 {
			lastMergeTime = time.Now()
		}
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return 0, err
		}
	}
	return lastMergeTime.Sub(start), nil
}

// Column is a column that an INSERT can write.
type Column struct {
	Name, Type        string
	DefaultExpression string // empty if the column has no DEFAULT
}

// IsData reports whether the column stores a field of the record, unlike the position columns and _extra.
func (c Column) IsData() bool { return !strings.HasPrefix(c.Name, "_") }

// ListColumns returns the insertable columns of table, in table order.
func ListColumns(ctx context.Context, sql devstack.Client, table string) ([]Column, error) {
	rows, err := sql.QueryRows(ctx, "SELECT name, type, default_expression FROM system.columns WHERE "+
		formatTablePredicate(table)+" AND default_kind IN ('', 'DEFAULT') ORDER BY position")
	columns := make([]Column, len(rows))
	for i, row := range rows {
		columns[i] = Column{Name: row[0], Type: row[1], DefaultExpression: row[2]}
	}
	return columns, err
}

// CountActiveParts returns the number of active data parts of table.
func CountActiveParts(ctx context.Context, sql devstack.Client, table string) (int64, error) {
	return sql.QueryInt(ctx, "SELECT count() FROM system.parts WHERE active AND "+formatTablePredicate(table))
}

// formatTablePredicate returns the predicate that selects table in a system table.
func formatTablePredicate(table string) string {
	return fmt.Sprintf("database = currentDatabase() AND table = '%s'", table)
}
