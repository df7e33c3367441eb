package decode

import (
	"slices"
	"strings"
	"time"

	"loader/internal/chsql"
	"loader/internal/decode/debezium"
	"loader/internal/table"
)

// checkExclusion returns the reason why c cannot be excluded, or "".
func checkExclusion(t *table.Table, c *table.Column) (problem string) {
	const fix = ": give the column a DEFAULT, or fill it with --map"
	switch {
	case isDeliveryColumn(c.Name):
		return "the loader must fill this column, to know which records the table holds"
	case isComputed(c):
		return ""
	case strings.Contains(c.Comment, table.RequiredMark):
		return "the column's comment has " + table.RequiredMark + ", but no row would have its value: remove one or the other"
	case hasDefault(c):
		return ""
	case c.Name == t.Version:
		return "the column is the engine's version, so an older row could replace a newer one" + fix
	case c.Name == t.Deleted:
		return "the column is the engine's is_deleted, so a delete would load as a row" + fix
	case readsColumn(t, t.ReplacingKey, c.Name):
		return "the column feeds the key by which rows replace each other, so distinct rows would be merged" + fix
	case c.InPartitionKeyOrTTL && hasUnsafeZero(t, c):
		return "the column feeds the table's partition key or TTL, and would be 0 in every row" + fix
	}
	return ""
}

// hasUnsafeZero reports whether a zero in c, which is in the partition key or TTL, would date a row to
// 1970 or expire it.
func hasUnsafeZero(t *table.Table, c *table.Column) bool {
	info, err := compileColumnType(c, time.UTC, nil)
	if err != nil || info.isNullable || info.scalar == nil {
		return false
	}
	return info.isInstant() || info.scalar.IsNumber() && readsColumn(t, t.TTLPredicate, c.Name)
}

// readsColumn reports whether expression reads the column, directly or through other columns.
func readsColumn(t *table.Table, expression, column string) bool {
	names := chsql.Names(expression)
	for i := 0; i < len(names); i++ {
		c := t.Column(names[i])
		if c != nil && !slices.Contains(names[:i], c.Name) {
			names = append(names, chsql.Names(c.Expr)...)
		}
	}
	return slices.Contains(names, column)
}

// addExclusions adds the paths by which a field would reach each excluded column, so that such a
// field is recognized and discarded. The plan's nested groups must be complete.
func (c *planCompiler) addExclusions() {
	var exclusions []fieldPath
	for i := range c.table.Columns {
		column := &c.table.Columns[i]
		if !c.options.excludes(column.Name) || !c.matchesRowField(column) || c.isComputedFromRow(column) {
			continue
		}
		exclusions = append(exclusions, markExclusions(listNamePaths(column, -1))...)
		for _, group := range c.plan.groups {
			group.otherPaths = append(group.otherPaths, markExclusions(listMemberPaths(column, -1, group.name))...)
		}
	}
	c.paths = append(c.paths, exclusions...)
	for _, spec := range c.plan.columns {
		if spec.source == fromEnvelope {
			spec.envelopeExclusions = indexEnvelopeExclusions(exclusions, c.options.Unwrap, spec.envelopePath)
		}
	}
}

func markExclusions(paths []fieldPath) []fieldPath {
	for i := range paths {
		paths[i].isExclusion = true
	}
	return paths
}

// matchesRowField reports whether the column's name would match a field of the row.
func (c *planCompiler) matchesRowField(column *table.Column) bool {
	return findSource(column.Name) == fromBody && (c.options.Unwrap != Debezium || column.Name != debezium.OperationColumn)
}

// isComputedFromRow reports whether the column's expression reads a column that contains the row's
// JSON, from which the field must then not be removed.
func (c *planCompiler) isComputedFromRow(column *table.Column) bool {
	for mapped, path := range c.options.Map {
		if path == "$" && readsColumn(c.table, column.Expr, mapped) {
			return true
		}
	}
	return readsColumn(c.table, column.Expr, table.Extra)
}

// indexEnvelopeExclusions returns those of a row's exclusions that are inside the envelope's value at
// parent, relative to that value, or nil if there are none.
func indexEnvelopeExclusions(exclusions []fieldPath, unwrap Unwrap, parent []pathSegment) *pathIndex {
	parent = slices.DeleteFunc(slices.Clone(parent), func(s pathSegment) bool { return s.index >= 0 })
	var relative []fieldPath
	for _, exclusion := range exclusions {
		for _, payloadName := range listPayloadNames(unwrap) {
			full := append([]pathSegment{newNameSegment(payloadName)}, exclusion.segments...)
			if len(full) > len(parent) && slices.EqualFunc(parent, full[:len(parent)], equalNormalized) {
				relative = append(relative, fieldPath{segments: full[len(parent):], isExclusion: true})
			}
		}
	}
	if relative == nil {
		return nil
	}
	return new(newPathIndex(relative))
}

func equalNormalized(a, b pathSegment) bool { return a.normalized == b.normalized }
