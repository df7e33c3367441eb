// Package table has the column-level definition of a ClickHouse table. It does no I/O.
package table

import (
	"slices"
	"time"

	"loader/internal/chsql"
)

// The columns that the loader fills from the metadata of a Kafka record, never from its value.
const (
	Topic     = "_topic"
	TopicID   = "_topic_id"
	Partition = "_partition"
	Offset    = "_offset"
	Row       = "_row"
	Batch     = "_batch"
	Timestamp = "_timestamp"
	Key       = "_key"
	Headers   = "_headers"
	// Extra receives the fields that match no column.
	Extra = "_extra"
)

// RequiredMark, anywhere in a column's comment, makes the column's field required.
const RequiredMark = "loader:required"

// Kind is the kind of a column's default expression. The values are those of system.columns.default_kind.
type Kind string

// The kinds of column.
const (
	Plain        Kind = ""
	Default      Kind = "DEFAULT"
	Materialized Kind = "MATERIALIZED"
	Alias        Kind = "ALIAS"
	Ephemeral    Kind = "EPHEMERAL"
)

// Column is one column, with its type and expression as the server prints them.
type Column struct {
	Name    string
	Type    string
	Kind    Kind
	Expr    string // empty for a Plain column
	Comment string
	// InPartitionKeyOrTTL is set if the column feeds the partition key or the table's TTL, directly or through
	// other columns.
	InPartitionKeyOrTTL bool
	// Expires is set if the column has a TTL of its own, so that its stored value may be reset.
	Expires bool
	// FormerNames are the names that RENAME COLUMN has replaced, newest first. No column of the
	// table has one of them now.
	FormerNames []string
}

// HasSameDefinition compares everything except FormerNames, which depend on each server's history.
func (c Column) HasSameDefinition(other Column) bool {
	return c.Name == other.Name && c.Type == other.Type && c.Kind == other.Kind && c.Expr == other.Expr &&
		c.Comment == other.Comment && c.InPartitionKeyOrTTL == other.InPartitionKeyOrTTL && c.Expires == other.Expires
}

// IsWritable reports whether the column stores a value that a plain INSERT supplies.
func (c Column) IsWritable() bool { return c.Kind == Plain || c.Kind == Default }

// Constraint is a CHECK constraint.
type Constraint struct{ Name, Expr string }

// Table is a snapshot of a table's definition. It must not change once it is shared.
type Table struct {
	Database, Name string
	Engine         string
	Columns        []Column
	Constraints    []Constraint
	PartitionKey   string
	SortingKey     string
	// Version and Deleted are the columns that a ReplacingMergeTree names, or empty.
	Version, Deleted string
	// ReplacingKey is that table's sorting key, by which a row replaces another. A Distributed table has all
	// three from the table behind it.
	ReplacingKey string
	// TTLPredicate is an expression that is true for a row that the table's TTL deletes, or empty.
	TTLPredicate string
	// TTLExpr is a row's expiry time if exactly one TTL rule deletes rows and that rule has no condition, or empty.
	TTLExpr string
	// Zone is the server's time zone, which applies to columns whose type has none.
	Zone *time.Location
}

// Column returns the column with the given name, or nil.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// AddFormerNames adds to the former names of a column, if that column exists. It skips a name that
// any column has or had. It must be called before the table is shared.
func (t *Table) AddFormerNames(columnName string, formerNames []string) {
	column := t.Column(columnName)
	if column == nil {
		return
	}
	for _, name := range formerNames {
		isTaken := slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == name || slices.Contains(c.FormerNames, name) })
		if !isTaken {
			column.FormerNames = append(column.FormerNames, name)
		}
	}
}

// ListDependencies returns the columns that exprs read. For each of those for which isComputed is
// true, it adds the dependencies of the column's own expression.
func (t *Table) ListDependencies(isComputed func(*Column) bool, exprs ...string) []*Column {
	unvisited := make(map[string]*Column, len(t.Columns))
	for i := range t.Columns {
		unvisited[t.Columns[i].Name] = &t.Columns[i]
	}
	var dependencies []*Column
	for queue := slices.Clone(exprs); len(queue) > 0; queue = queue[1:] {
		for _, name := range chsql.Names(queue[0]) {
			column := unvisited[name]
			if column == nil {
				continue
			}
			delete(unvisited, name)
			dependencies = append(dependencies, column)
			if isComputed(column) {
				queue = append(queue, column.Expr)
			}
		}
	}
	return dependencies
}

// ListDirectDependencies returns the columns that expr itself names.
func (t *Table) ListDirectDependencies(expr string) []*Column {
	return t.ListDependencies(func(*Column) bool { return false }, expr)
}
