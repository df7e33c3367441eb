// Package envelope finds the payloads in a record that is binary or has an envelope. It has no
// knowledge of columns.
//
// An error from this package is a *rejection.Error or a *rejection.FieldError if the record is
// invalid. Any other error is from a schema lookup, which can be retried.
package envelope

import (
	"context"

	"loader/internal/decode/rejection"
	"loader/internal/decode/tree"
	"loader/internal/record"
)

// Unwrapper parses one combination of format and envelope. It is not safe for concurrent use.
type Unwrapper interface {
	// Unwrap passes each of the record's payloads to rows, in order, and stops at the first error.
	// It retains nothing of r.
	Unwrap(ctx context.Context, r *record.Record, rows RowAppender) error
}

// RowAppender converts payloads to rows.
type RowAppender interface {
	// AppendRows returns nil or a *rejection.Error. The payload is valid only during the call.
	AppendRows(p Payload) error
}

// Payload is a row's object, or an array of them.
type Payload struct {
	// The payload is the value of Tree at Index or, if Tree is nil, JSON text.
	Tree  *tree.Tree
	Index int
	Text  []byte
	// TextOffset is the byte offset of Text in the record's value.
	TextOffset int

	// IsSchemaless is set for Kafka Connect's JSON without a schema, in which a string may be a decimal in base64.
	IsSchemaless bool
	Metadata     Metadata
}

// Metadata locates the envelope of a payload, from which columns can be filled.
type Metadata struct {
	Tree      *tree.Tree // nil if the envelope is absent or in the record's headers
	Index     int
	Operation Operation
}

// Operation is the effect of a payload's rows on the table.
type Operation uint8

// The operations. Only change events have one other than Upsert.
const (
	Upsert Operation = iota
	// Snapshot is a row that was read from the source table, not from its log.
	Snapshot
	Delete
	// SyntheticDelete removes the old row of an update that changes the sorting key.
	SyntheticDelete
)

// IsDelete reports whether the operation removes a row.
func (o Operation) IsDelete() bool { return o == Delete || o == SyntheticDelete }

// ForEachObject calls visit for the value at i or, if that is an Array, for each of its elements.
func ForEachObject(t *tree.Tree, i int, visit func(object int) error) error {
	if t.Values[i].Kind != tree.Array {
		return visit(i)
	}
	if t.Values[i].First() == 0 {
		return rejection.New(int(t.Values[0].Offset), nil, rejection.ReasonEmptyArray)
	}
	for element := range t.Elements(i) {
		if err := visit(element); err != nil {
			return err
		}
	}
	return nil
}
