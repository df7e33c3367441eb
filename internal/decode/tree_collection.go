package decode

import "loader/internal/decode/tree"

func (tr *treeTraversal) decodeElements(w *columnWriter, i, depth int) (end, count int) {
	row := tr.row
	for element := range tr.tree.Elements(tr.tree.Expand(i)) {
		if !row.memory.reserve(w.emptyBytes) {
			return row.failTooLarge(tr.recordOffset(element)), 0
		}
		if tr.decodeValue(w, element, depth+1) < 0 {
			return row.errors.prependIndex(count), 0
		}
		count++
	}
	return i, count
}

func (tr *treeTraversal) decodeMap(w *columnWriter, i, depth int) int {
	row, keys, values, count := tr.row, w.children[0], w.children[1], 0
	for name, value := range tr.tree.Members(i) {
		if !row.memory.reserve(keys.emptyBytes + values.emptyBytes) {
			return row.failTooLarge(tr.recordOffset(value))
		}
		reason := row.putText(keys, name)
		if reason != "" {
			return row.errors.fail(tr.recordOffset(value), name, reasonPrefixMapKey+reason)
		}
		if tr.decodeValue(values, value, depth+1) < 0 {
			return row.errors.prependMapKey(name)
		}
		count++
	}
	w.array.Put(count)
	return i
}

// decodeMapEntries decodes an array of key-value records, which is how Avro encodes a map whose keys are not strings.
func (tr *treeTraversal) decodeMapEntries(w *columnWriter, i, depth int) int {
	row, t, keys, values, count := tr.row, tr.tree, w.children[0], w.children[1], 0
	for entry := range t.Elements(i) {
		if !isMapEntry(t, entry) {
			return row.rejectValue(tr, i, depth, w.mismatchReason)
		}
		if !row.memory.reserve(keys.emptyBytes + values.emptyBytes) {
			return row.failTooLarge(tr.recordOffset(entry))
		}
		key := t.Values[entry].First()
		if len(t.Text(key)) == 0 && !keys.acceptsEmpty {
			return row.errors.fail(tr.recordOffset(entry), nil, "a key of the map is empty")
		}
		if tr.decodeValue(keys, key, depth+2) < 0 || tr.decodeValue(values, key+1, depth+2) < 0 {
			return row.errors.prependIndex(count)
		}
		count++
	}
	w.array.Put(count)
	return i
}

func isMapEntry(t *tree.Tree, i int) bool {
	v := t.Values[i]
	return v.Kind == tree.Record && len(*v.Names) == 2 && string((*v.Names)[1].Text) == "value" && t.Find(i, "key") >= 0
}

func (tr *treeTraversal) decodeTupleByPosition(w *columnWriter, i, depth int) int {
	count := 0
	for element := range tr.tree.Elements(i) {
		if count < len(w.children) && tr.decodeValue(w.children[count], element, depth+1) < 0 {
			return tr.row.errors.prependIndex(count)
		}
		count++
	}
	if count != len(w.children) {
		return tr.row.rejectValue(tr, i, depth, w.mismatchReason)
	}
	return i
}
