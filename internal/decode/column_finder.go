package decode

import (
	"slices"
	"strings"

	"loader/internal/decode/debezium"
	"loader/internal/decode/rejection"
	"loader/internal/decode/scalar"
)

// columnFinder finds the columns that a field fills, without decoding a value. It implements debezium.FieldMatcher.
type columnFinder struct {
	columns []columnState
	keys    *keyResolver
	root    *keyMatcher
	// storesUnmatched is set if _extra, or a column that is mapped to $, receives the fields that match no column.
	storesUnmatched bool
}

func newColumnFinder(row *rowState) *columnFinder {
	return &columnFinder{
		columns: row.columns, keys: &row.keys, root: row.root,
		storesUnmatched: row.extra.isEnabled || len(row.wholeRowColumns) > 0,
	}
}

// locateError names in the error the column that the invalid field fills, or else the field.
func (f *columnFinder) locateError(err *rejection.FieldError) *Error {
	column, rest := f.findColumn(err.RowPath)
	err.Cause.Column = column
	if column == "" {
		err.Cause.Path = strings.Join(err.Path, ".")
	} else if len(rest) > 0 {
		err.Cause.Path = "." + strings.Join(rest, ".")
	}
	return err.Cause
}

// findColumn returns the name of the column that a prefix of path leads to, or "", and the rest of path.
func (f *columnFinder) findColumn(path []string) (column string, rest []string) {
	for matcher := f.root; matcher != nil && len(path) > 0; path = path[1:] {
		key := f.keys.lookUpName(matcher, []byte(path[0]))
		if len(key.targets) > 0 && !key.targets[0].isGroup {
			return f.columns[key.targets[0].index].name, path[1:]
		}
		matcher = key.children
	}
	return "", nil
}

// IsStored implements debezium.FieldMatcher.
func (f *columnFinder) IsStored(field []byte) bool {
	key := f.keys.lookUpName(f.root, field)
	return len(key.targets) > 0 || key.children != nil || f.storesUnmatched && !key.isExcluded
}

// FillsArray implements debezium.FieldMatcher.
func (f *columnFinder) FillsArray(field []byte, matches func(element *scalar.Type) bool) bool {
	return slices.ContainsFunc(f.keys.lookUpName(f.root, field).targets, func(target pathTarget) bool {
		if target.isGroup {
			return false
		}
		info := f.columns[target.index].typeInfo
		return info.kind == kindArray && info.elementTypes[0].scalar != nil && matches(info.elementTypes[0].scalar)
	})
}

// FindKeyRole implements debezium.FieldMatcher.
func (f *columnFinder) FindKeyRole(field []byte) debezium.KeyRole {
	return f.findHighestRole(f.keys.lookUpName(f.root, field))
}

func (f *columnFinder) findHighestRole(key *keyBinding) (role debezium.KeyRole) {
	for _, target := range key.targets {
		if !target.isGroup {
			role = max(role, f.columns[target.index].keyRole)
		}
	}
	if key.children == nil {
		return role
	}
	for _, paths := range key.children.paths.byName {
		for _, path := range paths {
			if !path.target.isGroup && !path.isExclusion {
				role = max(role, f.columns[path.target.index].keyRole)
			}
		}
	}
	for _, element := range key.children.elements {
		role = max(role, f.findHighestRole(element))
	}
	return role
}
