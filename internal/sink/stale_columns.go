package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/wait"
)

// missesConcurrentAlters reports whether the table does not apply RENAME COLUMN or DROP COLUMN to a
// running insert. The parts of that insert keep the old, stale column: the renamed column reads as
// empty, and every later mutation of such a part fails.
func missesConcurrentAlters(t catalog.StorageTable) bool { return t.IsMergeTree() && !t.IsReplicated() }

// checkColumnsUnchanged runs after an insert. It returns catalog.ErrSchemaChanged if a column of a table
// in the chain has been renamed, moved or dropped since the chain was described.
func checkColumnsUnchanged(ctx context.Context, server *clickhouse.Client, detector *catalog.ChangeDetector, chain *catalog.Chain) error {
	if !slices.ContainsFunc(chain.StorageTables, missesConcurrentAlters) {
		return nil
	}
	if _, err := detector.CheckChain(ctx, chain); !errors.Is(err, catalog.ErrSchemaChanged) {
		return err
	}
	var changeErr error
	for _, described := range chain.StorageTables {
		current, err := catalog.FetchStorageTable(ctx, server, described.QualifiedName)
		if errors.Is(err, catalog.ErrNoTable) {
			continue
		}
		if err != nil {
			return err
		}
		names := described.ListColumnNames()
		if !missesConcurrentAlters(described) || current.UUID != described.UUID || isSubsequence(names, current.ListColumnNames()) {
			continue
		}
		// The removal is immediate, because the operator's next ALTER would fail. Recovery repeats it and reports its error.
		_ = removeStaleColumns(ctx, server, described.QualifiedName, names)
		changeErr = fmt.Errorf("%w: a column of %s was renamed, moved or dropped during an insert", catalog.ErrSchemaChanged, described)
	}
	return changeErr
}

func isSubsequence(subsequence, sequence []string) bool {
	for _, name := range sequence {
		if len(subsequence) > 0 && subsequence[0] == name {
			subsequence = subsequence[1:]
		}
	}
	return len(subsequence) == 0
}

// removeStaleColumns removes from all parts those of columnNames that the table no longer has. Each
// statement fails atomically if another client has added such a column, so none can drop live data.
func removeStaleColumns(ctx context.Context, server *clickhouse.Client, name catalog.QualifiedName, columnNames []string) error {
	current, err := catalog.FetchStorageTable(ctx, server, name)
	if err != nil {
		return err
	}
	currentNames := current.ListColumnNames()
	stale := slices.Compact(slices.Sorted(slices.Values(columnNames)))
	stale = slices.DeleteFunc(stale, func(column string) bool { return slices.Contains(currentNames, column) })
	if len(stale) == 0 {
		return nil
	}
	// The server refuses to drop a name that an unfinished rename mentions.
	if err := waitForColumnMutations(ctx, server, name, stale); err != nil {
		return err
	}
	// The table's definition does not change, but the drop is a mutation of every part.
	if err := alterColumns(ctx, server, name, stale, "ADD COLUMN %s UInt8", "DROP COLUMN %s"); err != nil {
		return err
	}
	return waitForColumnMutations(ctx, server, name, stale)
}

// waitForColumnMutations returns once the table has no unfinished rename or drop, and no placeholder.
// A mutation that has failed on a stale column blocks all later ones until the table has a column of
// that name. A placeholder is such a column, and as an ALIAS it adds nothing to the parts of running inserts.
func waitForColumnMutations(ctx context.Context, server *clickhouse.Client, name catalog.QualifiedName, stale []string) error {
	ctx, cancel := context.WithTimeout(ctx, clickhouse.ScanTimeout)
	defer cancel()
	sql := "SELECT countIf(" + catalog.IsColumnChangeSQL + "), countIf(latest_fail_error_code_name = 'UNKNOWN_IDENTIFIER') " +
		"FROM system.mutations" + chsql.WhereTable(name.Database, "table", name.Name) + " AND NOT is_done"
	for {
		row, err := server.QueryMetadataRow(ctx, sql)
		if err != nil {
			return err
		}
		unfinishedCount, blockedCount := row.Int(0), row.Int(1)
		if unfinishedCount == 0 {
			return dropPlaceholders(ctx, server, name)
		}
		if blockedCount > 0 {
			addPlaceholder := "ADD COLUMN IF NOT EXISTS %s UInt8 ALIAS 0 COMMENT " + chsql.String(catalog.PlaceholderComment)
			if err := alterColumns(ctx, server, name, stale, addPlaceholder); err != nil {
				return err
			}
		}
		if err := wait.Sleep(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the mutations of %s in system.mutations: %w", name, err)
		}
	}
}

func dropPlaceholders(ctx context.Context, server *clickhouse.Client, name catalog.QualifiedName) error {
	current, err := catalog.FetchStorageTable(ctx, server, name)
	if err != nil || len(current.Placeholders) == 0 {
		return err
	}
	// REMOVE ALIAS fails on any other kind of column.
	return alterColumns(ctx, server, name, current.Placeholders, "MODIFY COLUMN %s REMOVE ALIAS", "DROP COLUMN %s")
}

// alterColumns applies each command to each column in one statement, and does not wait for the mutation.
func alterColumns(ctx context.Context, server *clickhouse.Client, name catalog.QualifiedName, names []string, formats ...string) error {
	var commands []string
	for _, format := range formats {
		for _, column := range names {
			commands = append(commands, fmt.Sprintf(format, chsql.Name(column)))
		}
	}
	sql := "ALTER TABLE " + name.SQLName() + " " + strings.Join(commands, ", ")
	return server.Do(ctx, ch.Query{Body: sql, Settings: clickhouse.NewSettings("alter_sync", "0")}, clickhouse.QueryOptions{})
}
