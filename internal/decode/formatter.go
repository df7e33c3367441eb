package decode

import "loader/internal/decode/jsonscan"

// valueFormatter converts stored values back to text.
type valueFormatter struct{ scratch []byte }

// appendJSON appends the value of w at index row as JSON.
func (f *valueFormatter) appendJSON(dst []byte, w *columnWriter, row int) []byte {
	if w.nulls != nil && w.nulls.IsNull(row) {
		return append(dst, "null"...)
	}
	switch w.kind {
	case kindJSON:
		return append(dst, w.text.Row(row)...)
	case kindArray, kindMap:
		return f.appendCollection(dst, w, row)
	case kindTuple:
		dst = append(dst, '[')
		for _, child := range w.children {
			dst = append(f.appendJSON(dst, child, row), ',')
		}
		return append(dst[:len(dst)-1], ']')
	}
	text, isUnquoted := f.formatText(w, row)
	if isUnquoted {
		return append(dst, text...)
	}
	return jsonscan.AppendQuoted(dst, text)
}

func (f *valueFormatter) appendCollection(dst []byte, w *columnWriter, row int) []byte {
	brackets := "[]"
	if w.kind == kindMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	from, to := w.array.Bounds(row)
	for k := from; k < to; k++ {
		if k > from {
			dst = append(dst, ',')
		}
		if w.kind == kindMap {
			key, _ := f.formatText(w.children[0], k)
			dst = append(jsonscan.AppendQuoted(dst, key), ':')
		}
		dst = f.appendJSON(dst, w.children[len(w.children)-1], k)
	}
	return append(dst, brackets[1])
}

// formatText returns the text of a stored scalar or string, which is valid until the next call, and
// whether JSON has it without quotes.
func (f *valueFormatter) formatText(w *columnWriter, row int) (text []byte, isUnquoted bool) {
	switch w.kind {
	case kindString:
		return w.text.Row(row), false
	case kindDictionary:
		return w.dictionary.Row(row), false
	case kindFixedString:
		return w.fixed.Row(row), false
	}
	f.scratch, isUnquoted = w.scalar.AppendText(f.scratch[:0], w.fixed.Row(row))
	return f.scratch, isUnquoted
}
