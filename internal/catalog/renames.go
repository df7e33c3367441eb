package catalog

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
)

// ErrRenamesHidden reports that a renamed column cannot be distinguished from a dropped one.
var ErrRenamesHidden = errors.New("cannot tell a renamed column from a dropped one; " +
	"grant SELECT ON system.mutations, or restart the loader with --map for any renamed column")

// ColumnChange is a RENAME COLUMN or a DROP COLUMN from system.mutations.
type ColumnChange struct {
	// NewName is empty for a DROP COLUMN.
	OldName, NewName string
	table            QualifiedName
	createdAt        time.Time // truncated to seconds
}

// IsColumnChangeSQL is true for a row of system.mutations that is a ColumnChange.
const IsColumnChangeSQL = `match(command, '^\\(?(RENAME|DROP) COLUMN ')`

var columnChangePattern = regexp.MustCompile(
	`^\(?(?:RENAME|DROP) COLUMN (?:IF EXISTS )?(` + chsql.NamePattern + `)(?: TO (` + chsql.NamePattern + `))?\)?$`)

// fetchColumnChanges reads the changes that the server retains, oldest first, and sets the columns' former names.
func (c *Chain) fetchColumnChanges(ctx context.Context, server *clickhouse.Client) error {
	rows, err := server.QueryMetadataRows(ctx, "SELECT database, table, command, toUnixTimestamp(create_time) FROM system.mutations WHERE "+
		buildNameCondition("table", c.StorageTables)+" AND "+IsColumnChangeSQL+` ORDER BY toUInt64OrZero(extract(mutation_id, '\\d+'))`)
	if clickhouse.IsAccessDenied(err) {
		c.RenamesHidden = true
		return nil
	}
	if err != nil {
		return err
	}
	for _, row := range rows {
		if match := columnChangePattern.FindStringSubmatch(row[2]); match != nil {
			c.columnChanges = append(c.columnChanges, ColumnChange{
				OldName: chsql.Unquote(match[1]), NewName: chsql.Unquote(match[2]),
				table: QualifiedName{row[0], row[1]}, createdAt: time.Unix(row.Int(3), 0),
			})
		}
	}
	for name, formerNames := range TraceRenames(c.ListColumnChanges(c.Source().QualifiedName, time.Time{})) {
		c.Table.AddFormerNames(name, formerNames)
	}
	return nil
}

// ListColumnChanges returns the changes to one table of the chain that may have been made at or after since.
func (c *Chain) ListColumnChanges(name QualifiedName, since time.Time) []ColumnChange {
	return slices.DeleteFunc(slices.Clone(c.columnChanges), func(change ColumnChange) bool {
		return change.table != name || change.createdAt.Before(since.Truncate(time.Second))
	})
}

// TraceRenames maps the name of each renamed column after the changes to its former names, newest first.
func TraceRenames(changes []ColumnChange) map[string][]string {
	formerNames := map[string][]string{}
	for _, change := range changes {
		earlierNames := formerNames[change.OldName]
		delete(formerNames, change.OldName)
		if change.NewName == "" {
			continue
		}
		// A name that several columns have had belongs to the last of those columns.
		for column, names := range formerNames {
			formerNames[column] = slices.DeleteFunc(names, func(name string) bool { return name == change.OldName })
		}
		formerNames[change.NewName] = append([]string{change.OldName}, earlierNames...)
	}
	return formerNames
}
