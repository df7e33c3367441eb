package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"loader/internal/table"
)

// IncompatibleTableError reports a table that cannot be loaded as configured until an operator changes it.
type IncompatibleTableError struct{ Text string }

// NewIncompatibleTableError formats an *IncompatibleTableError.
func NewIncompatibleTableError(format string, args ...any) error {
	return &IncompatibleTableError{Text: fmt.Sprintf(format, args...)}
}

func (e *IncompatibleTableError) Error() string { return e.Text }

// PositionColumn is a column that exactly-once loading adds to a table.
type PositionColumn struct {
	Name, Declaration string
	// acceptedTypes matches the types of an existing column that can store every value.
	acceptedTypes *regexp.Regexp
}

var (
	stringTypePattern  = regexp.MustCompile(`^(String|LowCardinality\(String\))$`)
	topicIDTypePattern = regexp.MustCompile(`^(String|LowCardinality\(String\)|UUID)$`)
	int32TypePattern   = regexp.MustCompile(`^U?Int(32|64)$`)
	int64TypePattern   = regexp.MustCompile(`^U?Int64$`)
	uint64TypePattern  = regexp.MustCompile(`^UInt64$`)
	anyTypePattern     = regexp.MustCompile(`^.*$`)
)

// ListPositionColumns returns the position columns in the order in which they are added.
func ListPositionColumns() []PositionColumn {
	return []PositionColumn{
		{table.Topic, "LowCardinality(String)", stringTypePattern},
		{table.TopicID, "LowCardinality(String)", topicIDTypePattern},
		{table.Partition, "UInt32", int32TypePattern},
		{table.Offset, "UInt64", int64TypePattern},
		{table.Row, "UInt32", int32TypePattern},
		{table.Timestamp, "DateTime64(3, 'UTC')", anyTypePattern},
		// MATERIALIZED excludes the column from SELECT *, so that a copy of a row does not have the batch ID.
		{table.Batch, "UInt64 MATERIALIZED 0", uint64TypePattern},
	}
}

// ListMissingPositionColumns returns the names of the columns that identify a row and that t does not let the loader write.
func ListMissingPositionColumns(t *table.Table) []string {
	names := []string{table.Topic, table.TopicID, table.Partition, table.Offset, table.Row}
	return slices.DeleteFunc(names, func(name string) bool { return t.Column(name) != nil && t.Column(name).IsWritable() })
}

// CheckTypes reports a position column whose type cannot store every value.
func (d *Description) CheckTypes() error {
	for _, position := range ListPositionColumns() {
		if c := d.Column(position.Name); c != nil && !position.acceptedTypes.MatchString(c.Type) {
			return NewIncompatibleTableError("column %s of %s is %s, which cannot hold every value; run: ALTER TABLE %s MODIFY COLUMN %s %s",
				c.Name, d.Root.Source(), c.Type, d.SQLName(), c.Name, position.Declaration)
		}
	}
	return nil
}

// KeepsEveryRow reports whether the table's engine stores each inserted row unchanged.
func (c *Chain) KeepsEveryRow() bool { return c.Source().BaseEngine() == "MergeTree" }

func (d *Description) checkEngine() error {
	for _, shard := range d.Shards {
		if !shard.KeepsEveryRow() {
			return NewIncompatibleTableError("%s has engine %s, which may drop, merge or forward rows, so its stored offsets cannot be queried; "+
				"load it with --delivery at-least-once", shard.Source(), shard.Source().Engine)
		}
	}
	return nil
}

// CheckPositions reports why the table's stored offsets cannot be queried.
func (d *Description) CheckPositions() error {
	if err := d.checkEngine(); err != nil {
		return err
	}
	return d.checkPrepared(nil)
}

// CheckExactlyOnce reports what the table is missing for exactly-once loading.
func (d *Description) CheckExactlyOnce() error {
	if err := d.CheckEngines(); err != nil {
		return err
	}
	var missing []string
	for _, shard := range d.Shards {
		if shard.HasViews() && shard.Table.Column(table.Batch) == nil {
			missing = append(missing, "column "+table.Batch)
		}
		for _, s := range shard.StorageTables {
			if s.NeedsDeduplicationWindow() {
				missing = append(missing, "a deduplication window on "+s.String())
			}
		}
	}
	return d.checkPrepared(missing)
}

// checkPrepared reports the missing position columns, and each distinct item of alsoMissing.
func (d *Description) checkPrepared(alsoMissing []string) error {
	var missing []string
	for _, name := range ListMissingPositionColumns(d.Table) {
		missing = append(missing, "column "+name)
	}
	for _, item := range alsoMissing {
		if !slices.Contains(missing, item) {
			missing = append(missing, item)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return NewIncompatibleTableError("%s lacks %s; run `loader migrate --table %[1]s`, or load with --delivery at-least-once",
		d.Root.Source(), strings.Join(missing, ", "))
}

// CheckEngines reports a table or a view target whose engine rules out exactly-once loading. A migration cannot fix that.
func (d *Description) CheckEngines() error {
	if d.Distributed != nil && d.Root.HasViews() {
		return NewIncompatibleTableError("a view reads %s itself, and would see no rows, since they go directly to the shards; "+
			"have it read %s, or load with --delivery at-least-once", d.Root.Source(), d.Distributed.Table)
	}
	for _, shard := range d.Shards {
		for _, target := range shard.ViewTargets() {
			if err := checkViewTarget(shard.Source(), target); err != nil {
				return err
			}
		}
	}
	return d.checkEngine()
}

func checkViewTarget(source, target StorageTable) error {
	if !target.IsMergeTree() && target.Engine != "Null" {
		return NewIncompatibleTableError("a view of %s writes to %s, whose engine %s cannot deduplicate; load with --delivery at-least-once",
			source, target, target.Engine)
	}
	if target.IsMergeTree() && source.IsReplicated() && !target.IsReplicated() {
		return NewIncompatibleTableError("a view of %s writes to %s, which is not replicated, so each server would have different rows; "+
			"replicate it, or load with --delivery at-least-once", source, target)
	}
	return nil
}
