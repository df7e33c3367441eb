package debezium

import (
	"bytes"
	"strconv"

	"loader/internal/decode/rejection"
	"loader/internal/decode/scalar"
	"loader/internal/decode/tree"
)

// Placeholder is what Debezium sends for an unchanged TOAST value, which PostgreSQL does not log.
// Arrays, maps and bytes have their own encodings of it.
const Placeholder = "__debezium_unavailable_value"

const (
	reasonPlaceholder    = "the event has a placeholder for a large value that did not change: set REPLICA IDENTITY FULL on the source table"
	reasonUnchangedArray = "the update's null may stand for a large array that did not change: set REPLICA IDENTITY FULL on the source table"
)

// toastChecker rejects rows that would overwrite a stored value with a substitute for an unchanged one.
type toastChecker struct{ fields FieldMatcher }

func (c toastChecker) rejectPlaceholders(e *event, image int) error {
	t := e.tree
	for name, i := range t.Members(t.Expand(image)) {
		if isPlaceholder(t, i) && c.fields.IsStored(name) {
			return e.rejectField(imageField{name, i}, reasonPlaceholder)
		}
	}
	return rejection.CheckTree(t)
}

// clearPlaceholders replaces the placeholders in a deleted row, which needs no such value, with null.
func clearPlaceholders(t *tree.Tree, image int) error {
	expanded := t.Expand(image)
	for _, i := range t.Members(expanded) {
		if isPlaceholder(t, i) {
			t.Replace(image, expanded)
			t.Values[i].Kind = tree.Null
		}
	}
	return rejection.CheckTree(t)
}

// rejectUnchangedArrays rejects a PostgreSQL update in which a null may be an unchanged TOAST array.
// With REPLICA IDENTITY FULL, the update has a before and no such null.
func (c toastChecker) rejectUnchangedArrays(e *event, image int) error {
	t := e.tree
	if t.Find(e.index, "before") >= 0 || !e.isFromPostgreSQL() {
		return nil
	}
	for name, i := range t.Members(t.Expand(image)) {
		if t.FirstChar(i) == 'n' && c.fields.FillsArray(name, hasNoPlaceholder) {
			return e.rejectField(imageField{name, i}, reasonUnchangedArray)
		}
	}
	return nil
}

// hasNoPlaceholder reports whether Debezium has no placeholder for an array of this element type.
func hasNoPlaceholder(element *scalar.Type) bool {
	switch element.Kind {
	case scalar.Float, scalar.Decimal, scalar.DateTime, scalar.Bool:
		return true
	}
	return element.Kind == scalar.Integer && element.Width <= 2
}

func isPlaceholder(t *tree.Tree, i int) bool {
	const maxPlaceholderBytes = 1024 // including white space
	switch v, firstChar := t.Values[i], t.FirstChar(i); {
	case v.Kind == tree.Record, v.Kind == tree.JSON && len(t.Bytes(v.Bits)) > maxPlaceholderBytes:
		return false
	case firstChar == '{':
		key := t.Values[t.Expand(i)].First()
		return key != 0 && isPlaceholderText(t, key)
	case firstChar == '[':
		first := t.Values[t.Expand(i)].First()
		return first != 0 && (isPlaceholderText(t, first) || isPlaceholderByteList(t, first))
	}
	return isPlaceholderText(t, i)
}

func isPlaceholderText(t *tree.Tree, i int) bool {
	v := &t.Values[i]
	if v.Kind != tree.String && v.Kind != tree.Bytes && v.Kind != tree.JSON {
		return false
	}
	text := t.Bytes(v.Bits)
	if v.Kind == tree.JSON {
		text = bytes.Trim(text, `"`)
	}
	switch string(text) {
	case Placeholder,
		"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
		"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
		"b68a35a7-17ad-35b3-af2a-ae46edb4545a", // Java's name-based UUID of the text
		`{\"` + Placeholder + `\":\"` + Placeholder + `\"}`:
		return true
	}
	return false
}

// isPlaceholderByteList reports whether the list that starts at e has one number for each byte of Placeholder.
func isPlaceholderByteList(t *tree.Tree, e int) bool {
	var digits [3]byte
	for _, c := range []byte(Placeholder) {
		v := &t.Values[e]
		isEqual := (v.Kind == tree.Int || v.Kind == tree.Date) && v.Bits == uint64(c) ||
			v.Kind == tree.JSON && bytes.Equal(t.Bytes(v.Bits), strconv.AppendUint(digits[:0], uint64(c), 10))
		if e == 0 || !isEqual {
			return false
		}
		e = int(v.Next)
	}
	return e == 0
}
