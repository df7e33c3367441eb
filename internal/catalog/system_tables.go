package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
)

// ErrNoTable reports a table that does not exist.
var ErrNoTable = errors.New("does not exist")

// PlaceholderComment marks an ALIAS column that replaces a stale column while the loader removes that
// column from the parts. Descriptions omit placeholders.
const PlaceholderComment = "loader:placeholder"

const (
	// serverNameSQL distinguishes a server from a clone of its disk.
	serverNameSQL = "concat(hostName(), ':', toString(tcpPort()))"
	// ServerIDSQL identifies a server, regardless of the address by which it is reached.
	ServerIDSQL = "concat(hostName(), ':', toString(tcpPort()), ' ', toString(serverUUID()))"
)

// systemTablesRow is a row of system.tables, with the server settings that a description needs.
type systemTablesRow struct {
	StorageTable
	createSQL, selectSQL string
	// engineClauses is EngineSQL without its SETTINGS clause.
	engineClauses            string
	partitionKey, sortingKey string
	timeZone, insertQuorum   string
	// dependents are the views that read the table, each as a tuple literal of database and name.
	dependents []string
}

// FetchStorageTable reads one table from system.tables.
func FetchStorageTable(ctx context.Context, server *clickhouse.Client, name QualifiedName) (StorageTable, error) {
	row, err := fetchSystemTablesRow(ctx, server, name)
	return row.StorageTable, err
}

func fetchSystemTablesRow(ctx context.Context, server *clickhouse.Client, name QualifiedName) (systemTablesRow, error) {
	rows, err := server.QueryMetadataRows(ctx, "SELECT engine, create_table_query, engine_full, partition_key, sorting_key, "+fingerprintSQL+
		", serverTimezone(), uuid, getSetting('insert_quorum'), arraySort(arrayZip(dependencies_database, dependencies_table)), as_select, "+
		serverNameSQL+", toUnixTimestamp(metadata_modification_time), metadata_modification_time >= now() - uptime() FROM system.tables"+
		chsql.WhereTable(name.Database, "name", name.Name))
	if err != nil {
		return systemTablesRow{}, err
	}
	if len(rows) == 0 {
		return systemTablesRow{}, fmt.Errorf("table %s %w; check --table and the user's grants, or run `loader migrate` for the built-in tables",
			name, ErrNoTable)
	}
	return parseSystemTablesRow(name, rows[0]), nil
}

func parseSystemTablesRow(name QualifiedName, values clickhouse.Row) systemTablesRow {
	row := systemTablesRow{
		QualifiedName:      name,
		Engine:             values[0],
		createSQL:          values[1],
		EngineSQL:          values[2],
		partitionKey:       values[3],
		sortingKey:         values[4],
		fingerprint:        values.Uint(5),
		timeZone:           values[6],
		UUID:               values[7],
		insertQuorum:       values[8],
		dependents:         chsql.Split(values[9][1 : len(values[9])-1]),
		selectSQL:          values[10],
		serverName:         values[11],
		modifiedAt:         time.Unix(values.Int(12), 0),
		modifiedSinceStart: values.Int(13) == 1,
		settings:           map[string]string{},
	}
	for _, element := range chsql.Split(chsql.Inside(row.createSQL)) {
		if strings.HasSuffix(element, " ALIAS 0 COMMENT "+chsql.String(PlaceholderComment)) {
			row.Placeholders = append(row.Placeholders, parseLeadingName(element))
		} else {
			row.Elements = append(row.Elements, element)
		}
	}
	var settingList string
	row.engineClauses, settingList, _ = chsql.Cut(row.EngineSQL, " SETTINGS ")
	for _, item := range chsql.Split(settingList) {
		key, value, _ := strings.Cut(item, " = ")
		row.settings[key] = chsql.Unquote(value)
	}
	return row
}

// listEngineArguments returns the arguments of the engine, as SQL.
func (r systemTablesRow) listEngineArguments() []string {
	if !strings.HasPrefix(r.engineClauses, r.Engine+"(") {
		return nil
	}
	return chsql.Split(chsql.Inside(r.engineClauses))
}

// buildNameCondition returns a condition on a system table that selects the rows of the named tables.
// The server reads only the databases and the tables that the first two terms list.
func buildNameCondition(nameColumn string, tables []StorageTable) string {
	var databases, names, pairs []string
	for _, t := range tables {
		database, name := chsql.String(t.Database), chsql.String(t.Name)
		databases = append(databases, database)
		names = append(names, name)
		pairs = append(pairs, "("+database+", "+name+")")
	}
	databases = slices.Compact(slices.Sorted(slices.Values(databases)))
	condition := fmt.Sprintf("database IN (%s) AND %s IN (%s)", strings.Join(databases, ", "), nameColumn, strings.Join(names, ", "))
	if len(databases) > 1 {
		condition += fmt.Sprintf(" AND (database, %s) IN (%s)", nameColumn, strings.Join(pairs, ", "))
	}
	return condition
}
