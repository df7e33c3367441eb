package decode

import "loader/internal/decode/tree"

// treeTraversal implements traversal for a tree, which a format's reader has validated. On success
// its methods return the index that they received.
type treeTraversal struct {
	row  *rowState
	tree *tree.Tree
	json *jsonTraversal // for the values that are JSON text

	fields fieldRouter
	tuples tupleDecoder
}

func (tr *treeTraversal) init(row *rowState, json *jsonTraversal) {
	tr.row, tr.json, tr.fields, tr.tuples = row, json, fieldRouter{row, tr}, tupleDecoder{row, tr}
}

func (tr *treeTraversal) firstChar(i int) byte { return tr.tree.FirstChar(i) }

func (tr *treeTraversal) recordOffset(i int) int { return int(tr.tree.Values[i].Offset) }

func (tr *treeTraversal) jsonText(i, _ int) []byte { return tr.tree.JSON(i) }

func (tr *treeTraversal) isEmptyObjectText(_, _ int) bool { return false }

func (tr *treeTraversal) skipValue(i, _ int) int { return i }

func (tr *treeTraversal) decodeValue(w *columnWriter, i, depth int) int {
	t := tr.tree
	v := &t.Values[i]
	var reason string
	switch {
	case v.Kind == tree.String && !w.isComposite() && (w.acceptsEmpty || len(t.Bytes(v.Bits)) > 0):
		// FromTextPrefix is faster because it can read past the text, which requires text that is inside the record.
		text := t.Bytes(v.Bits)
		if start := int(v.Bits >> 32); w.hasPrefixParser && start < len(t.Data) {
			size := w.scalar.FromTextPrefix(w.fixed.Extend(), t.Data[start:])
			if size == len(text) {
				w.putValid()
				return i
			}
			w.fixed.RemoveLast()
		}
		reason = tr.row.putText(w, text)
	case w.kind == kindInteger && v.IsNonNegativeInteger() && v.Bits <= w.maxPositive:
		w.fixed.Put(v.Bits)
		w.putValid()
	case v.Kind <= tree.Null, (v.Kind == tree.String || v.Kind == tree.Bytes) && !w.acceptsEmpty && len(t.Bytes(v.Bits)) == 0:
		tr.row.putNull(w)
	case v.Kind == tree.JSON:
		return tr.decodeJSONText(w, t.Bytes(v.Bits), i, depth)
	case w.isText() && v.Kind == tree.UUID && w.width == 16:
		reason = tr.row.putText(w, t.Bytes(v.Bits))
	case w.isText():
		reason = tr.row.putText(w, t.Text(i))
	case w.scalar != nil:
		reason = string(t.Convert(w.fixed.Extend(), w.scalar, i))
		w.putValid()
	default:
		return tr.decodeComposite(w, i, depth)
	}
	if reason != "" {
		return tr.row.rejectValue(tr, i, depth, reason)
	}
	return i
}

func (tr *treeTraversal) decodeComposite(w *columnWriter, i, depth int) (end int) {
	t := tr.tree
	switch v, c := &t.Values[i], t.FirstChar(i); {
	case v.Kind == tree.String || v.Kind == tree.Bytes:
		return tr.decodeJSONText(w, t.Bytes(v.Bits), i, depth)
	case w.kind == kindJSON && c == '{':
		return tr.decodeJSONText(w, t.JSON(i), i, depth)
	case w.kind == kindArray && c == '[':
		var count int
		end, count = tr.decodeElements(w.children[0], i, depth)
		if end >= 0 {
			w.array.Put(count)
		}
	case w.isNested && c == '{':
		end = tr.tuples.decodeObjectOfArrays(w, i, depth)
	case w.kind == kindMap && c == '{':
		end = tr.decodeMap(w, i, depth)
	case w.kind == kindMap && v.Kind == tree.Array:
		end = tr.decodeMapEntries(w, i, depth)
	case w.kind == kindTuple && c == '[':
		end = tr.decodeTupleByPosition(w, i, depth)
	case w.elementKeys != nil && c == '{':
		end = tr.tuples.decodeByName(w, i, depth)
	default:
		return tr.row.rejectValue(tr, i, depth, w.mismatchReason)
	}
	w.putValid()
	return end
}

// decodeJSONText decodes text, which the value at i contains or is equivalent to, into w.
func (tr *treeTraversal) decodeJSONText(w *columnWriter, text []byte, i, depth int) int {
	if tr.json.decodeDocument(w, text, depth) {
		return i
	}
	// The record's own encoding is valid, so even a syntax error belongs to the column.
	tr.row.errors.isSyntax = false
	tr.row.errors.current.At = tr.recordOffset(i)
	return -1
}

func (tr *treeTraversal) decodeRedacted(c *columnState, m *keyMatcher, i, depth int) int {
	return tr.row.decodeColumn(tr, c, tr.row.redactor.redactValue(tr.tree, m, i), depth)
}
