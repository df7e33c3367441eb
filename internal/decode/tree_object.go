package decode

import "loader/internal/decode/tree"

// decodeObject is the hot loop for Avro and Protobuf. It handles a record's field with one column
// itself, and passes the other fields to fieldRouter.
func (tr *treeTraversal) decodeObject(m *keyMatcher, i, depth int) int {
	row, t := tr.row, tr.tree
	if t.Values[i].Kind != tree.Record {
		return tr.forEachMember(m, i, func(b *keyBinding, key []byte, value int) int {
			return tr.fields.decodeField(b, key, value, depth+1)
		})
	}
	names, first := t.Values[i].Names, t.Values[i].First()
	for k, key := range row.keys.lookUpFields(m, names) {
		value := first + k
		v := &t.Values[value]
		if v.Kind == tree.Absent {
			continue
		}
		c := key.singleColumn
		if c == nil || !row.isFastAssignable(c) {
			if tr.fields.decodeField(key, (*names)[k].Key, value, depth+1) < 0 {
				return -1
			}
			continue
		}
		c.assignedIn = row.generation
		row.assignedCount++
		w := c.writer
		if v.Kind == tree.String && (w.kind == kindString || w.kind == kindDictionary) && !c.rejectsBlank {
			// The cases of putText that cannot fail, inlined.
			text := t.Bytes(v.Bits)
			row.memory.usedBytes += len(text)
			if w.kind == kindString {
				w.text.Put(text)
			} else {
				w.dictionary.Put(text)
			}
			w.putValid()
			c.markPresent()
			continue
		}
		end := tr.decodeValue(w, value, depth+1)
		if row.needsColumnRules(c, end) && row.applyColumnRules(tr, c, value, end) < 0 {
			row.errors.isKeyConflict = key.targets[0].rank > 0 // A better key may follow.
			return -1
		}
	}
	return i
}

func (tr *treeTraversal) decodeIndexed(m *keyMatcher, i, depth int) int {
	mapped, index := m.elements, 0
	for element := range tr.tree.Elements(tr.tree.Expand(i)) {
		if len(mapped) > 0 && mapped[0].elementIndex == index {
			if tr.fields.decodeField(mapped[0], nil, element, depth+1) < 0 {
				return -1
			}
			mapped = mapped[1:]
		} else {
			tr.row.extra.unmatchedCount++
		}
		index++
	}
	return i
}

func (tr *treeTraversal) matchTupleMembers(tuple *columnWriter, form tupleForm, i, depth int) int {
	return tr.forEachMember(tuple.elementKeys, i, func(b *keyBinding, key []byte, value int) int {
		return tr.tuples.assignElement(tuple, form, b, key, value, depth+1)
	})
}

// forEachMember calls visit for each member of the object at i, with its binding, its key and colon,
// and the index of its value. It returns i, or -1 as soon as visit does.
func (tr *treeTraversal) forEachMember(m *keyMatcher, i int, visit func(b *keyBinding, key []byte, value int) int) int {
	t, keys := tr.tree, &tr.row.keys
	expanded := t.Expand(i)
	object := t.Values[expanded]
	if object.Kind == tree.Record {
		for k, b := range keys.lookUpFields(m, object.Names) {
			if value := object.First() + k; t.Values[value].Kind != tree.Absent && visit(b, (*object.Names)[k].Key, value) < 0 {
				return -1
			}
		}
		return i
	}
	for entry := range t.Elements(expanded) {
		name := t.Text(entry)
		key := t.FormatKey(name)
		if visit(keys.lookUp(m, key[:len(key)-len(":")], name), key, entry+1) < 0 {
			return -1
		}
	}
	return i
}
