// Package debezium unwraps Debezium's change events, and rejects those that would leave the table
// different from the source table. docs/envelopes.md has the rules.
package debezium

import (
	"context"
	"errors"

	"loader/internal/decode/envelope"
	"loader/internal/decode/rejection"
	"loader/internal/decode/scalar"
	"loader/internal/decode/schemacache"
	"loader/internal/decode/tree"
	"loader/internal/record"
)

// OperationColumn is the column that receives a change event's op.
const OperationColumn = "_op"

// Table describes the destination table.
type Table struct {
	// HasDeleteMarker is set if some column distinguishes a delete from an insert.
	HasDeleteMarker bool
	// IsReplacing is set if the table keeps one row for each row of the source table.
	IsReplacing bool
	// HasDeletedColumn is set if the engine's is_deleted column is filled from the event.
	HasDeletedColumn bool
}

// FieldMatcher describes the columns that a top-level field of a row image fills.
type FieldMatcher interface {
	// FindKeyRole returns the highest role of the columns that the field, or a part of it, fills.
	FindKeyRole(field []byte) KeyRole
	// IsStored reports whether any column receives the field, or a part of it.
	IsStored(field []byte) bool
	// FillsArray reports whether the field fills an array column whose element type satisfies matches.
	FillsArray(field []byte, matches func(element *scalar.Type) bool) bool
}

// Config contains the dependencies of an Unwrapper.
type Config struct {
	Table   Table
	Fields  FieldMatcher
	Schemas *schemacache.Resolver
	// Binary parses the events, or is nil if they are JSON.
	Binary  *envelope.BinaryReader
	Reserve tree.ReserveFunc
}

// Unwrapper implements envelope.Unwrapper.
type Unwrapper struct {
	binary *envelope.BinaryReader // nil if connect is set
	// connect parses JSON events, in which Kafka Connect's envelope is optional.
	connect *envelope.Connect

	table      Table
	toast      toastChecker
	sortingKey sortingKeyChecker
}

// NewUnwrapper returns an unwrapper for one decoder.
func NewUnwrapper(c Config) *Unwrapper {
	u := &Unwrapper{
		binary: c.Binary,
		table:  c.Table,
		toast:  toastChecker{fields: c.Fields},
		sortingKey: sortingKeyChecker{
			fields:           c.Fields,
			hasDeletedColumn: c.Table.HasDeletedColumn,
			recordKeys:       recordKeyReader{schemas: c.Schemas, tree: tree.Tree{Reserve: c.Reserve}},
		},
	}
	if c.Binary == nil {
		u.connect = envelope.NewConnect(c.Schemas, c.Reserve)
	}
	return u
}

// event is one change event.
type event struct {
	tree         *tree.Tree
	index        int
	record       *record.Record
	defaults     schemacache.Defaults
	isSchemaless bool
}

// imageField is a top-level field of a row image, which is an event's before or after.
type imageField struct {
	name  []byte
	index int
}

// Unwrap implements envelope.Unwrapper.
func (u *Unwrapper) Unwrap(ctx context.Context, r *record.Record, rows envelope.RowAppender) error {
	if u.binary == nil {
		return u.unwrapJSON(ctx, r, rows)
	}
	defer u.binary.Release()
	t, err := u.binary.Read(ctx, r.Value, r.Headers)
	if err != nil {
		return trimImageName(err)
	}
	return envelope.ForEachObject(t, 0, func(i int) error {
		return u.appendEvent(ctx, &event{tree: t, index: i, record: r, defaults: u.binary.Defaults()}, rows)
	})
}

func (u *Unwrapper) unwrapJSON(ctx context.Context, r *record.Record, rows envelope.RowAppender) error {
	defer u.connect.Release()
	t, err := u.connect.Read(r.Value)
	if err != nil {
		return err
	}
	return envelope.ForEachObject(t, 0, func(i int) error {
		payload, schema, err := u.connect.ReadPayload(i)
		if err != nil {
			return trimImageName(err)
		}
		e := event{tree: t, index: i, record: r, isSchemaless: schema == nil}
		if payload >= 0 {
			e.index = payload
		}
		if schema != nil {
			e.defaults = schema.Defaults
		}
		return u.appendEvent(ctx, &e, rows)
	})
}

// trimImageName makes the RowPath of a parse error relative to the row image.
func trimImageName(err error) error {
	fieldErr, ok := errors.AsType[*rejection.FieldError](err)
	if !ok {
		return err
	}
	fieldErr.RowPath = nil
	if path := fieldErr.Path; len(path) > 0 && (path[0] == "before" || path[0] == "after") {
		fieldErr.RowPath = path[1:]
	}
	return fieldErr
}

func (u *Unwrapper) appendEvent(ctx context.Context, e *event, rows envelope.RowAppender) error {
	op, image, err := u.findImage(e)
	if err != nil {
		return err
	}
	operation := envelope.Upsert
	switch op {
	case 'r':
		operation = envelope.Snapshot
	case 'c':
		err = u.toast.rejectPlaceholders(e, image)
	case 'u':
		err = u.prepareUpdate(ctx, e, image, rows)
	case 'd':
		operation = envelope.Delete
		err = u.prepareDelete(ctx, e, image)
	}
	if err != nil {
		return err
	}
	err = rows.AppendRows(e.newPayload(image, operation))
	if treeErr := rejection.CheckTree(e.tree); treeErr != nil {
		return treeErr
	}
	return err
}

// findImage returns the event's op, and the index of the image that becomes its row.
func (u *Unwrapper) findImage(e *event) (op byte, image int, err error) {
	t := e.tree
	var opText []byte
	if i := t.Find(e.index, "op"); i >= 0 {
		opText = t.Text(i)
	}
	imageName, reason := "after", ""
	switch string(opText) {
	case "c", "r", "u":
	case "d":
		imageName = "before"
		if !u.table.HasDeleteMarker {
			reason = "a delete would look like an insert: give the table an _op column, or its engine an is_deleted column"
		}
	case "t":
		reason = "the source table was truncated, which no row can express: delete the earlier rows by hand"
	case "m":
		reason = "a logical decoding message is not a change to a row"
	default:
		reason = "expected a Debezium change event, whose op is c, r, u or d: check --unwrap"
	}
	if reason != "" {
		return 0, 0, rejection.NewTreeValueError(t, e.index, reason)
	}
	image = t.Find(e.index, imageName)
	if image < 0 || t.FirstChar(image) != '{' {
		return 0, 0, rejection.NewTreeValueError(t, e.index, "expected the row as an object in the event's "+imageName)
	}
	return opText[0], image, nil
}

// prepareUpdate validates an update. If the new row has another sorting key, and so would not replace
// the old row, prepareUpdate appends a delete of the old row.
func (u *Unwrapper) prepareUpdate(ctx context.Context, e *event, after int, rows envelope.RowAppender) error {
	if err := u.toast.rejectPlaceholders(e, after); err != nil {
		return err
	}
	if err := u.toast.rejectUnchangedArrays(e, after); err != nil {
		return err
	}
	if !u.table.IsReplacing {
		return nil
	}
	oldRow, err := u.sortingKey.findObsoleteRow(ctx, e, after)
	if err != nil || oldRow < 0 {
		return err
	}
	err = rows.AppendRows(e.newPayload(oldRow, envelope.SyntheticDelete))
	if cause, ok := errors.AsType[*rejection.Error](err); ok {
		cause.Reason = "in the update's before, which must be deleted since the sorting key changes: " + cause.Reason
	}
	return err
}

func (u *Unwrapper) prepareDelete(ctx context.Context, e *event, before int) error {
	if err := clearPlaceholders(e.tree, before); err != nil {
		return err
	}
	if !u.table.IsReplacing {
		return nil
	}
	return u.sortingKey.validateDeleteKey(ctx, e, before)
}

func (e *event) newPayload(image int, operation envelope.Operation) envelope.Payload {
	return envelope.Payload{
		Tree: e.tree, Index: image, IsSchemaless: e.isSchemaless,
		Metadata: envelope.Metadata{Tree: e.tree, Index: e.index, Operation: operation},
	}
}

func (e *event) isFromPostgreSQL() bool {
	return hasConnector(e.tree, e.tree.Find(e.index, "source"), "postgresql")
}

func hasConnector(t *tree.Tree, source int, name string) bool {
	connector := t.Find(source, "connector")
	return connector >= 0 && string(t.Text(connector)) == name
}

func (e *event) rejectField(field imageField, reason string) error {
	cause, _ := errors.AsType[*rejection.Error](rejection.NewTreeValueError(e.tree, field.index, reason))
	path := []string{string(field.name)}
	return &rejection.FieldError{Cause: cause, Path: path, RowPath: path}
}
