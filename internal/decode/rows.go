package decode

import (
	"context"
	"errors"

	"loader/internal/columns"
	"loader/internal/decode/envelope"
	"loader/internal/decode/framing"
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/rejection"
	"loader/internal/decode/tree"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
)

// rowAppender turns a record into zero or more rows, and determines its outcome. In every format and
// envelope, each record passes through appendRecord, and each row through appendRow.
type rowAppender struct {
	block                         *columns.Block
	unwrapper                     envelope.Unwrapper // nil if the record's value is the payload
	maxRecordBytes, emptyRowBytes int

	// The current record.
	record        *record.Record
	stored        offset.Bitmap
	nextRowNumber uint32

	row      rowState
	json     jsonTraversal
	tree     treeTraversal
	metadata metadataWriter
}

// init must be called on a value that is not copied afterward, since the components point to each other.
func (a *rowAppender) init(p *Plan, onLargeRecord func()) {
	a.maxRecordBytes, a.emptyRowBytes = p.maxRecordBytes, p.emptyRowBytes
	a.block = a.row.init(p, onLargeRecord)
	a.json.init(&a.row)
	a.tree.init(&a.row, &a.json)
	a.metadata.init(&a.row, &a.json)
	a.unwrapper = p.unwrappers.newUnwrapper(&a.row, a.row.memory.reserveForTree)
}

func (a *rowAppender) appendRecord(ctx context.Context, r *record.Record, stored offset.Bitmap) (Result, error) {
	if r.Value == nil {
		return Result{Outcome: outcome.Tombstone}, nil
	}
	firstRow := a.block.RowCount()
	a.record, a.stored = r, stored
	a.row.counters.beginRecord()
	err := a.runPass(ctx, fastPass)
	if err != nil && a.row.errors.needsResolvePass() {
		a.rollBack(firstRow)
		err = a.runPass(ctx, resolvedPass)
	}
	a.record, a.stored = nil, nil
	a.json.release()
	a.row.release()
	if err != nil {
		a.rollBack(firstRow)
		return a.classifyError(err, stored.Has(r.Offset, 0))
	}
	rowCount := a.block.RowCount() - firstRow
	if rowCount == 0 {
		return Result{Outcome: outcome.AlreadyLoaded}, nil
	}
	return Result{Outcome: outcome.Loaded, RowCount: rowCount}, nil
}

// classifyError separates the errors that dead-letter a record from those that require a retry.
func (a *rowAppender) classifyError(err error, isStored bool) (Result, error) {
	cause, isRejection := errors.AsType[*Error](err)
	if !isRejection {
		return Result{}, err
	}
	if isStored {
		// A record that does not decode may be in the table, because its dead letter was edited and replayed.
		return Result{Outcome: outcome.AlreadyLoaded}, nil
	}
	if fieldErr, ok := errors.AsType[*rejection.FieldError](err); ok {
		cause = newColumnFinder(&a.row).locateError(fieldErr)
	}
	return Result{Outcome: outcome.DeadLettered, Err: cause}, nil
}

func (a *rowAppender) rollBack(rowCount int) {
	a.block.Truncate(rowCount)
	a.row.rollBack()
}

// runPass appends all rows of the current record, or returns an error.
func (a *rowAppender) runPass(ctx context.Context, pass decodePass) error {
	value := a.record.Value
	if len(value) > a.maxRecordBytes {
		return rejection.New(0, value, rejection.FormatTooLargeReason(a.maxRecordBytes))
	}
	a.nextRowNumber, a.row.pass = 0, pass
	a.row.memory.reset()
	if a.unwrapper != nil {
		return a.unwrapper.Unwrap(ctx, a.record, a)
	}
	if a.appendJSONRows(value) < 0 {
		return a.row.errors.current
	}
	return nil
}

// AppendRows implements envelope.RowAppender.
func (a *rowAppender) AppendRows(p envelope.Payload) error {
	a.metadata.envelope = p.Metadata
	a.row.isSchemaless, a.row.isDelete = p.IsSchemaless, p.Metadata.Operation.IsDelete()
	text, textOffset := p.Text, p.TextOffset
	if p.Tree != nil {
		v := &p.Tree.Values[p.Index]
		if v.Kind != tree.JSON {
			return a.appendTreeRows(p.Tree, p.Index)
		}
		text, textOffset = p.Tree.Bytes(v.Bits), int(v.Offset)
	}
	if a.appendJSONRows(text) < 0 {
		a.row.errors.current.At += textOffset
		return a.row.errors.current
	}
	return nil
}

// appendTreeRows appends the object at i, or each object in the array at i.
func (a *rowAppender) appendTreeRows(t *tree.Tree, i int) error {
	a.tree.tree = t
	err := envelope.ForEachObject(t, i, func(object int) error {
		if a.appendRow(&a.tree.fields, t.FirstChar(object), object, 0) < 0 {
			return a.row.errors.current
		}
		return nil
	})
	if !a.row.errors.checkTree(t) {
		return a.row.errors.current
	}
	return err
}

// appendJSONRows appends a sequence of objects and arrays of objects. It returns -1 with the row's error set.
func (a *rowAppender) appendJSONRows(text []byte) int {
	j := &a.json
	j.data = text
	start, firstRowNumber := 0, a.nextRowNumber
	if jsonscan.Peek(text, 0) != '{' {
		start = jsonscan.SkipSpace(text, framing.FindJSONStart(text))
	}
	for i := start; i < len(text); i = jsonscan.SkipSpace(text, i) {
		switch {
		case text[i] == '{':
			i = a.appendRow(&j.fields, '{', i, 0)
		case text[i] == '[':
			var hasMore bool
			for i, hasMore = j.enterContainer(i, 0); hasMore; i, hasMore = j.nextMember(i, ']') {
				i = a.appendRow(&j.fields, jsonscan.Peek(text, i), i, 1)
			}
		case i == start:
			return a.row.errors.failSyntax(rejection.NewNotObject(text, i))
		default:
			return j.failMalformed(i, "expected the end of the record, or another object")
		}
		if i < 0 {
			return -1
		}
	}
	switch {
	case a.nextRowNumber > firstRowNumber:
		return len(text)
	case start == len(text):
		return a.row.errors.fail(0, nil, rejection.ReasonEmptyRecord)
	}
	return a.row.errors.fail(start, text[start:], rejection.ReasonEmptyArray)
}

// appendRow decodes the value at i, which starts with firstChar, as the record's next row. It returns
// as the methods of traversal do.
//
// A row that is already stored is decoded and then removed, so that the outcome of a record, and the
// numbers of its other rows, do not depend on what the table contains.
func (a *rowAppender) appendRow(fields *fieldRouter, firstChar byte, i, depth int) int {
	row, values := &a.row, fields.values
	if firstChar != '{' {
		return row.rejectValue(values, i, depth, "expected an object for each row")
	}
	rowNumber := a.nextRowNumber
	a.nextRowNumber++
	isStored := a.stored != nil && a.stored.Has(a.record.Offset, rowNumber)

	row.beginRow(a.block.RowCount())
	end := fields.decodeRow(i, depth, isStored)
	if end < 0 {
		return -1
	}
	if !row.completeBodyColumns() || !a.metadata.fillColumns(a.record) {
		row.errors.current.At = values.recordOffset(i)
		return -1
	}
	if !row.memory.reserve(a.emptyRowBytes) {
		return row.failTooLarge(values.recordOffset(i))
	}
	if isStored {
		a.block.Truncate(row.index)
	} else {
		a.block.EndRow(&a.record.Position, rowNumber)
	}
	return end
}
