package catalog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"loader/internal/chsql"
)

// QualifiedName is the name of a table or a view.
type QualifiedName struct{ Database, Name string }

// String returns the unquoted full name.
func (n QualifiedName) String() string { return n.Database + "." + n.Name }

// SQLName returns the quoted full name.
func (n QualifiedName) SQLName() string { return chsql.Table(n.Database, n.Name) }

// StorageTable is a table or a view, as system.tables describes it.
type StorageTable struct {
	QualifiedName
	Engine, UUID string
	// Elements are the columns, indexes, projections and constraints of the CREATE statement, and
	// EngineSQL is the text that follows "ENGINE =".
	Elements  []string
	EngineSQL string
	// Placeholders names the columns that have PlaceholderComment. Elements omits those columns.
	Placeholders []string

	settings   map[string]string
	serverName string
	// fingerprint changes whenever the object, or the list of views that read it, changes.
	fingerprint uint64
	// modifiedAt is the time of the last CREATE or ALTER, truncated to seconds.
	modifiedAt         time.Time
	modifiedSinceStart bool
}

// View is a materialized view, which copies rows from Source into Target.
type View struct {
	Object, Source, Target StorageTable
	Query                  string
}

// ListColumnDeclarations returns the elements that are columns. The server quotes every column name.
func (s StorageTable) ListColumnDeclarations() []string {
	return slices.DeleteFunc(slices.Clone(s.Elements), func(element string) bool { return !strings.HasPrefix(element, "`") })
}

// ListColumnNames returns the unquoted column names in table order.
func (s StorageTable) ListColumnNames() []string {
	var names []string
	for _, declaration := range s.ListColumnDeclarations() {
		names = append(names, parseLeadingName(declaration))
	}
	return names
}

func parseLeadingName(sql string) string {
	name, _, _ := chsql.Cut(sql, " ")
	return chsql.Unquote(name)
}

// IsMergeTree reports whether the engine is of the MergeTree family.
func (s StorageTable) IsMergeTree() bool { return strings.HasSuffix(s.Engine, "MergeTree") }

// IsReplicated reports whether several servers have the table's rows.
func (s StorageTable) IsReplicated() bool {
	return s.HasReplicatedEngine() || strings.HasPrefix(s.Engine, "Shared")
}

// HasReplicatedEngine reports whether the replicas copy parts through Keeper. Those of a Shared engine share their parts.
func (s StorageTable) HasReplicatedEngine() bool { return strings.HasPrefix(s.Engine, "Replicated") }

// BaseEngine returns the engine name without its replication prefix.
func (s StorageTable) BaseEngine() string {
	return strings.TrimPrefix(strings.TrimPrefix(s.Engine, "Replicated"), "Shared")
}

// DeduplicationWindowSetting returns the name of the setting for the number of tokens that the table retains.
func (s StorageTable) DeduplicationWindowSetting() string {
	if s.IsReplicated() {
		return "replicated_deduplication_window"
	}
	return "non_replicated_deduplication_window"
}

// NeedsDeduplicationWindow reports whether the table could deduplicate inserts, but retains no tokens.
func (s StorageTable) NeedsDeduplicationWindow() bool {
	return s.IsMergeTree() && s.Setting(s.DeduplicationWindowSetting()) == 0
}

// Setting returns the value of a numeric or Boolean table setting, or 0 if it is unknown.
func (s StorageTable) Setting(name string) int64 {
	if strings.EqualFold(s.settings[name], "true") {
		return 1
	}
	n, _ := strconv.ParseInt(s.settings[name], 10, 64)
	return n
}
