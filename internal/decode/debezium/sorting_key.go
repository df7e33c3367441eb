package debezium

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"loader/internal/chsql"
	"loader/internal/decode/tree"
	"loader/internal/table"
)

// ImmutableMark, anywhere in a column's comment, declares that no update changes the column's value.
const ImmutableMark = "loader:immutable"

const (
	reasonNoBefore = "the update has no before to tell if it changes this column of the sorting key, which would leave the old row: " +
		"sort by the source's primary key, or set REPLICA IDENTITY FULL there; " +
		"if the column never changes, put " + ImmutableMark + " in its comment"
	reasonKeyChanged = "the update changes this column of the sorting key, which would leave the old row: " +
		"give the engine an is_deleted column, or sort by the source's primary key"
	reasonUnreliableDelete = "the delete may have a made-up value for this column, and so leave its row: " +
		"sort by the source's primary key and take no version from the row, or set REPLICA IDENTITY FULL there; " +
		"if that is set, add the column to message.key.columns"
)

// KeyRole is a column's part in selecting the row that a change event replaces. Each role implies the lower ones.
type KeyRole uint8

// The roles.
const (
	NoRole KeyRole = iota
	// RequiredForDelete means that a delete needs the column's actual value.
	RequiredForDelete
	// MutableSortingKey means that a new value in an update gives the row another sorting key.
	MutableSortingKey
)

// AssignKeyRoles returns the role of each column by name, or nil unless t keeps one row for each row
// of the source table. positionColumns are those that receive an event's log position or Kafka offset.
func AssignKeyRoles(t *table.Table, positionColumns []string) map[string]KeyRole {
	roles := map[string]KeyRole{}
	for _, name := range chsql.Names(t.ReplacingKey) {
		propagateRole(t, roles, name, MutableSortingKey)
	}
	// A sorting key that includes the event's position keeps every event.
	hasRole := func(name string) bool { return roles[name] != NoRole }
	if len(roles) == 0 || hasRole(table.Offset) || slices.ContainsFunc(positionColumns, hasRole) {
		return nil
	}
	propagateRole(t, roles, t.Version, RequiredForDelete)
	return roles
}

// propagateRole assigns a role to a column, and to the columns that its expression reads.
func propagateRole(t *table.Table, roles map[string]KeyRole, name string, role KeyRole) {
	c := t.Column(name)
	if c == nil {
		return
	}
	if strings.Contains(c.Comment, ImmutableMark) {
		role = RequiredForDelete
	}
	if roles[name] >= role {
		return
	}
	roles[name] = role
	for _, input := range chsql.Names(c.Expr) {
		propagateRole(t, roles, input, role)
	}
}

// sortingKeyChecker checks that updates and deletes replace the intended row of a replacing table.
type sortingKeyChecker struct {
	fields           FieldMatcher
	hasDeletedColumn bool
	recordKeys       recordKeyReader
}

// typicalKeyFields is the capacity of the stack buffers for a sorting key's fields.
const typicalKeyFields = 8

// findObsoleteRow returns the index of an update's before if the update changes the sorting key, and otherwise -1.
func (c *sortingKeyChecker) findObsoleteRow(ctx context.Context, e *event, after int) (int, error) {
	t := e.tree
	var newBuffer, oldBuffer [typicalKeyFields]imageField
	newKey := c.appendMutableKeyFields(newBuffer[:0], t, after)
	before := t.Find(e.index, "before")
	if before < 0 || t.FirstChar(before) != '{' {
		// Debezium sends a change of the record's key as a delete and an insert.
		return -1, c.requireInRecordKey(ctx, e, newKey, reasonNoBefore)
	}
	changed, isChanged := findChangedField(t, c.appendMutableKeyFields(oldBuffer[:0], t, before), newKey)
	if !isChanged {
		return -1, nil
	}
	if !c.hasDeletedColumn {
		return -1, e.rejectField(changed, reasonKeyChanged)
	}
	return before, nil
}

func (c *sortingKeyChecker) appendMutableKeyFields(dst []imageField, t *tree.Tree, image int) []imageField {
	for name, i := range t.Members(t.Expand(image)) {
		if c.fields.FindKeyRole(name) == MutableSortingKey {
			dst = append(dst, imageField{name, i})
		}
	}
	return dst
}

func findChangedField(t *tree.Tree, oldKey, newKey []imageField) (_ imageField, found bool) {
	for i, field := range newKey {
		if i == len(oldKey) || !bytes.Equal(field.name, oldKey[i].name) || !bytes.Equal(t.JSON(field.index), t.JSON(oldKey[i].index)) {
			return field, true
		}
	}
	if len(oldKey) > len(newKey) {
		return oldKey[len(newKey)], true
	}
	return imageField{}, false
}

// validateDeleteKey rejects a delete that may not match the row that it is meant to remove.
//
// By default PostgreSQL logs only a deleted row's primary key. Debezium fills the other fields with
// zeros, nulls and the source's defaults, which give another sorting key, and the event does not say
// so. A column with a role is therefore trusted only if the record's key contains its field, or if the
// image has more actual values than default values.
func (c *sortingKeyChecker) validateDeleteKey(ctx context.Context, e *event, before int) error {
	if !e.isFromPostgreSQL() {
		return nil
	}
	t := e.tree
	var keyBuffer, suspectBuffer [typicalKeyFields]imageField
	keyFields, suspectFields := keyBuffer[:0], suspectBuffer[:0]
	defaultCount, actualCount := 0, 0 // actualCount excludes keyFields
	for name, i := range t.Members(t.Expand(before)) {
		hasRole := c.fields.FindKeyRole(name) != NoRole
		isDefault := isZeroValue(t.Text(i)) || e.defaults.MayEqual(name, t, i)
		if hasRole {
			keyFields = append(keyFields, imageField{name, i})
		}
		if hasRole && isDefault {
			suspectFields = append(suspectFields, imageField{name, i})
		}
		if isDefault {
			defaultCount++
		} else if !hasRole {
			actualCount++
		}
	}
	if actualCount > defaultCount {
		return nil
	}
	if e.defaults == nil && defaultCount > len(suspectFields) && actualCount == 0 {
		suspectFields = keyFields // Without the schema's defaults, any value may be one.
	}
	return c.requireInRecordKey(ctx, e, suspectFields, reasonUnreliableDelete)
}

// isZeroValue reports whether text is null, or the zero value of any type.
func isZeroValue(text []byte) bool {
	if string(text) == "null" || string(text) == "false" {
		return true
	}
	return len(bytes.Trim(bytes.TrimPrefix(text, []byte("1970-01-01")), "0.-:TZ[]{}")) == 0
}

// requireInRecordKey rejects the event if the record's key has fields, and one of required is not among them.
func (c *sortingKeyChecker) requireInRecordKey(ctx context.Context, e *event, required []imageField, reason string) error {
	if len(required) == 0 {
		return nil
	}
	defer c.recordKeys.release()
	keyNames, err := c.recordKeys.readFieldNames(ctx, e.record)
	if err != nil || len(keyNames) == 0 {
		return err
	}
	for _, field := range required {
		if !slices.ContainsFunc(keyNames, func(name tree.Name) bool { return bytes.Equal(name.Text, field.name) }) {
			return e.rejectField(field, reason)
		}
	}
	return nil
}
