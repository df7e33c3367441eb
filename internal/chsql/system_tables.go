package chsql

import "fmt"

// NamePattern is a regular expression for a name as the server prints it. Each part may be in backquotes.
const NamePattern = "(?:[\\w.]|`[^`]+`)+"

// WhereTable returns the WHERE clause that selects one table's rows of a system table. nameColumn is
// the system table's column of table names.
func WhereTable(database, nameColumn, name string) string {
	return fmt.Sprintf(" WHERE database = %s AND %s = %s", String(database), nameColumn, String(name))
}
