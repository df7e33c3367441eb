package decode

import (
	"bytes"

	"loader/internal/decode/tree"
)

// redactor removes excluded fields from the values that enclose them.
type redactor struct {
	keys    *keyResolver
	scratch tree.Tree // for redactText
}

// redactText returns valid JSON text without the fields that m excludes. The result is valid until the
// next call, and must not be stored if r.scratch has an error.
func (r *redactor) redactText(m *keyMatcher, text []byte) (redacted []byte, isChanged bool) {
	t := &r.scratch
	t.Reset(text)
	t.Values[0].Set(tree.JSON, tree.Span(0, len(text)), 0)
	result := r.redactValue(t, m, 0)
	if result == 0 {
		return text, false
	}
	return t.JSON(result), true
}

// hasOnlyBrackets reports whether JSON text consists of empty arrays and objects.
func hasOnlyBrackets(text []byte) bool { return len(bytes.Trim(text, "[]{},")) == 0 }

// redactValue returns the index of a copy of the value at i without the fields that m excludes, or i
// if it has none. The original stays intact for the columns that are mapped into it. An array's
// elements have the array's own path, as in a Nested column. The result must not be stored if t has an error.
func (r *redactor) redactValue(t *tree.Tree, m *keyMatcher, i int) int {
	firstChar := t.FirstChar(i)
	if !m.hasExclusions() || firstChar != '{' && firstChar != '[' {
		return i
	}
	expanded := t.Expand(i)
	original := t.Values[expanded]
	result := t.Add(1)
	if result < 0 {
		return i
	}
	t.Values[result] = tree.Value{Kind: original.Kind, Names: original.Names, Offset: original.Offset}
	var isChanged bool
	switch original.Kind {
	case tree.Record:
		isChanged = r.redactRecord(t, m, original, result)
	case tree.Map:
		isChanged = r.redactMap(t, m, expanded, result)
	default:
		isChanged = r.redactArray(t, m, expanded, result)
	}
	if !isChanged {
		return i
	}
	return result
}

func (r *redactor) redactRecord(t *tree.Tree, m *keyMatcher, original tree.Value, result int) (isChanged bool) {
	first := t.Add(len(*original.Names))
	if first < 0 {
		return false
	}
	t.Values[result].Bits = uint64(first)
	for k, key := range r.keys.lookUpFields(m, original.Names) {
		if key.isExcluded {
			t.Values[first+k] = tree.Value{Kind: tree.Absent}
			isChanged = true
			continue
		}
		value := original.First() + k
		redacted := r.redactValue(t, key.children, value)
		t.Values[first+k] = t.Values[redacted]
		isChanged = isChanged || redacted != value
	}
	return isChanged
}

func (r *redactor) redactMap(t *tree.Tree, m *keyMatcher, original, result int) (isChanged bool) {
	for entry := range t.Elements(original) {
		key := r.keys.lookUpName(m, t.Text(entry))
		if key.isExcluded {
			isChanged = true
			continue
		}
		redacted := r.redactValue(t, key.children, entry+1)
		isChanged = isChanged || redacted != entry+1
		appendCopies(t, result, entry, redacted)
	}
	return isChanged
}

func (r *redactor) redactArray(t *tree.Tree, m *keyMatcher, original, result int) (isChanged bool) {
	for element := range t.Elements(original) {
		redacted := r.redactValue(t, m, element)
		isChanged = isChanged || redacted != element
		appendCopies(t, result, redacted)
	}
	return isChanged
}

// appendCopies adds one entry to a list: an array's element, or a map's key and value.
func appendCopies(t *tree.Tree, list int, indexes ...int) {
	entry := t.Add(len(indexes))
	if entry < 0 {
		return
	}
	for k, index := range indexes {
		t.Values[entry+k] = t.Values[index]
	}
	t.Link(list, entry)
}
