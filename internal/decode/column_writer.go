package decode

import (
	"loader/internal/columns"
	"loader/internal/decode/connect"
)

// columnWriter is a typeInfo that is bound to the buffers of one block. No type contains itself, so a
// writer receives one value at a time, and can contain that value's working state.
type columnWriter struct {
	typeInfo
	column columns.Column // the outermost, including Nullable
	nulls  *columns.Nullable

	// One of these is set, except in a tuple.
	fixed      *columns.Fixed
	text       *columns.String
	dictionary *columns.LowCardinality
	array      *columns.Array

	children []*columnWriter

	maxPositive, maxNegative uint64 // the largest magnitudes of a kindInteger

	// For a named tuple.
	elementKeys   *keyMatcher
	elementStates []tupleElementState

	json *jsonColumnState // for kindJSON
}

// newColumnWriter creates the buffers for a type. Unknown keys are reported under the dotted path.
func newColumnWriter(info *typeInfo, path string) *columnWriter {
	w := &columnWriter{typeInfo: *info}
	var elements columns.Tuple
	for i, elementType := range info.elementTypes {
		childPath := path
		if info.elementNames != nil {
			childPath += "." + info.elementNames[i]
		}
		child := newColumnWriter(elementType, childPath)
		w.children, elements = append(w.children, child), append(elements, child.column)
	}
	switch info.kind {
	case kindInteger, kindScalar, kindFixedString:
		w.fixed = columns.NewFixed(info.width)
		w.column = w.fixed
	case kindString, kindJSON:
		w.text = new(columns.String)
		w.column = w.text
	case kindDictionary:
		w.dictionary = columns.NewLowCardinality(info.isNullable)
		w.column = w.dictionary
		return w // The dictionary stores NULL itself.
	case kindArray, kindMap:
		w.array = columns.NewArray(elements)
		w.column = w.array
	case kindTuple:
		w.column = elements
		w.initElementKeys(path)
	}
	switch info.kind {
	case kindInteger:
		w.maxPositive, w.maxNegative = info.scalar.Limits()
	case kindJSON:
		w.json = newJSONColumnState(elements)
	}
	if info.isNullable {
		w.nulls = columns.NewNullable(w.column)
		w.column = w.nulls
	}
	return w
}

func (w *columnWriter) initElementKeys(path string, otherPaths ...fieldPath) {
	if w.elementNames == nil {
		return
	}
	paths := make([]fieldPath, len(w.elementNames))
	for i, name := range w.elementNames {
		paths[i] = fieldPath{target: pathTarget{index: i}, targetName: name}.extend(name, 0)
	}
	w.elementKeys = newKeyMatcher(newPathIndex(append(paths, otherPaths...)), path+".")
	w.elementStates = make([]tupleElementState, len(w.elementNames))
}

// putNull appends NULL, or the type's zero if the type is not Nullable.
func (w *columnWriter) putNull() {
	if w.nulls != nil {
		w.nulls.PutNull()
	}
	switch w.kind {
	case kindInteger:
		w.fixed.Put(0)
	case kindScalar:
		w.scalar.WriteZero(w.fixed.Extend())
	case kindFixedString:
		clear(w.fixed.Extend())
	case kindString:
		w.text.Put(nil)
	case kindJSON:
		w.text.Put([]byte("{}"))
	case kindDictionary:
		if w.isNullable {
			w.dictionary.PutNull()
		} else {
			w.dictionary.Put(nil)
		}
	case kindArray, kindMap:
		w.array.Put(0)
	case kindTuple:
		for _, child := range w.children {
			child.putNull()
		}
	}
}

// putValid follows each value that is not NULL.
func (w *columnWriter) putValid() {
	if w.nulls != nil {
		w.nulls.PutValid()
	}
}

// putText appends a value that was sent as text, or returns the reason to reject it.
func (r *rowState) putText(w *columnWriter, text []byte) (reason string) {
	switch w.kind {
	case kindString:
		r.memory.usedBytes += len(text)
		w.text.Put(text)
	case kindDictionary:
		r.memory.usedBytes += len(text)
		w.dictionary.Put(text)
	case kindInteger, kindScalar:
		if r.isSchemaless && w.scalar.IsNumber() && connect.MayBeBase64(text) {
			return connect.ReasonAmbiguousBase64
		}
		reason = string(w.scalar.FromText(w.fixed.Extend(), text))
	case kindFixedString:
		if len(text) > w.width {
			return w.mismatchReason
		}
		dst := w.fixed.Extend()
		clear(dst[copy(dst, text):])
	default:
		return w.mismatchReason
	}
	w.putValid()
	return reason
}
