package decode

import (
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/rejection"
	"loader/internal/decode/scalar"
)

// jsonTraversal implements traversal for JSON text, which it validates and decodes in one pass.
type jsonTraversal struct {
	row       *rowState
	data      []byte
	unescaped []byte // scratch

	fields fieldRouter
	tuples tupleDecoder
}

func (j *jsonTraversal) init(row *rowState) {
	j.row, j.fields, j.tuples = row, fieldRouter{row, j}, tupleDecoder{row, j}
}

// release drops the reference to the record, and an oversized buffer.
func (j *jsonTraversal) release() {
	j.data = nil
	if cap(j.unescaped) > maxRetainedBytes {
		j.unescaped = nil
	}
}

func (j *jsonTraversal) firstChar(i int) byte { return jsonscan.Peek(j.data, i) }

func (j *jsonTraversal) recordOffset(i int) int { return i }

func (j *jsonTraversal) jsonText(i, end int) []byte { return j.data[i:end] }

func (j *jsonTraversal) isEmptyObjectText(i, end int) bool {
	return jsonscan.SkipSpace(j.data, i+1) == end-1
}

func (j *jsonTraversal) skipValue(i, depth int) int {
	end, isTooDeep := jsonscan.Value(j.data, i, depth)
	if end < 0 {
		return j.failInvalidValue(^end, isTooDeep)
	}
	return end
}

// decodeValue is the innermost hot function. It handles strings and plain integers without a further call.
func (j *jsonTraversal) decodeValue(w *columnWriter, i, depth int) int {
	b := j.data
	c := jsonscan.Peek(b, i)
	if c == '"' {
		if w.hasPrefixParser {
			size := w.scalar.FromTextPrefix(w.fixed.Extend(), b[i+1:])
			if size > 0 && jsonscan.Peek(b, i+1+size) == '"' {
				w.putValid()
				return i + size + 2
			}
			w.fixed.RemoveLast()
		}
		end, hasEscapes := jsonscan.String(b, i)
		if end < 0 {
			return j.failMalformed(^end, rejection.InvalidString)
		}
		// The two most common cases of putText, inlined.
		if w.kind == kindString && !hasEscapes {
			j.row.memory.usedBytes += end - i - 2
			w.text.Put(b[i+1 : end-1])
			w.putValid()
			return end
		}
		if w.kind == kindDictionary && !hasEscapes {
			j.row.memory.usedBytes += end - i - 2
			w.dictionary.Put(b[i+1 : end-1])
			return end
		}
		if end == i+2 && !w.acceptsEmpty {
			j.row.putNull(w)
			return end
		}
		reason := j.row.putText(w, j.unquote(i, end, hasEscapes))
		if reason != "" {
			return j.row.errors.fail(i, b[i:end], reason)
		}
		return end
	}
	if w.kind == kindInteger {
		// Up to 18 digits cannot overflow. Any other form of number takes the general conversion.
		start, limit := i, w.maxPositive
		if c == '-' {
			start, limit = i+1, w.maxNegative
		}
		v, end := jsonscan.ParseDigits(b, start)
		nextChar, digitCount := jsonscan.Peek(b, end), end-start
		if uint(digitCount-1) < 18 && v <= limit && nextChar != '.' && nextChar|0x20 != 'e' && (b[start] != '0' || digitCount == 1) {
			if c == '-' {
				v = -v
			}
			w.fixed.Put(v)
			w.putValid()
			return end
		}
	}
	return j.decodeUnquoted(w, i, depth)
}

// decodeUnquoted decodes a value that is not a string.
func (j *jsonTraversal) decodeUnquoted(w *columnWriter, i, depth int) (end int) {
	b := j.data
	switch c := jsonscan.Peek(b, i); {
	case c == 'n':
		end = jsonscan.Literal(b, i, "null")
		if end < 0 {
			return j.failMalformed(^end, rejection.InvalidValue)
		}
		j.row.putNull(w)
		return end
	case w.isText():
		return j.decodeAsText(w, i, depth)
	case w.scalar != nil && c != '[' && c != '{':
		end = j.decodeScalar(w, i)
	case w.kind == kindArray && c == '[':
		var count int
		end, count = j.decodeElements(w.children[0], i, depth)
		if end >= 0 {
			w.array.Put(count)
		}
	case w.isNested && c == '{':
		end = j.tuples.decodeObjectOfArrays(w, i, depth)
	case w.kind == kindMap && c == '{':
		end = j.decodeMap(w, i, depth)
	case w.kind == kindTuple && c == '[':
		end = j.decodeTupleByPosition(w, i, depth)
	case w.elementKeys != nil && c == '{':
		end = j.tuples.decodeByName(w, i, depth)
	case w.kind == kindJSON && c == '{':
		end = j.decodeJSONColumn(w, i, depth)
	default:
		return j.row.rejectValue(j, i, depth, w.mismatchReason)
	}
	w.putValid()
	return end
}

// decodeAsText stores the JSON text of a value in a text column.
func (j *jsonTraversal) decodeAsText(w *columnWriter, i, depth int) int {
	end := j.skipValue(i, depth)
	if end < 0 {
		return -1
	}
	reason := j.row.putText(w, j.data[i:end])
	if reason != "" {
		return j.row.errors.fail(i, j.data[i:end], reason)
	}
	return end
}

// decodeScalar decodes a number or a boolean into a fixed-width type.
func (j *jsonTraversal) decodeScalar(w *columnWriter, i int) (end int) {
	b := j.data
	c := jsonscan.Peek(b, i)
	switch c {
	case 't':
		end = jsonscan.Literal(b, i, "true")
	case 'f':
		end = jsonscan.Literal(b, i, "false")
	default:
		end = jsonscan.Number(b, i)
	}
	if end < 0 {
		return j.failMalformed(^end, rejection.InvalidValue)
	}
	var reason scalar.ErrorReason
	dst := w.fixed.Extend()
	switch {
	case c != 't' && c != 'f':
		reason = w.scalar.FromNumber(dst, b[i:end])
	case w.scalar.Kind == scalar.Enum:
		reason = w.scalar.FromText(dst, b[i:end])
	default:
		reason = w.scalar.FromBool(dst, c == 't')
	}
	if reason != "" {
		return j.row.errors.fail(i, b[i:end], string(reason))
	}
	return end
}

func (j *jsonTraversal) decodeRedacted(c *columnState, m *keyMatcher, i, depth int) int {
	row := j.row
	end := j.skipValue(i, depth)
	if end < 0 {
		return -1
	}
	text, isChanged := row.redactor.redactText(m, j.data[i:end])
	if !row.errors.checkTree(&row.redactor.scratch) {
		return -1
	}
	if !isChanged {
		return row.decodeColumn(j, c, i, depth)
	}
	if !j.decodeColumnDocument(c, text) {
		row.errors.current.At = i
		return -1
	}
	return end
}

// decodeDocument decodes text, which is one JSON value outside j.data, into w. It returns false with the row's error set.
func (j *jsonTraversal) decodeDocument(w *columnWriter, text []byte, depth int) bool {
	outer := j.data
	j.data = text
	ok := j.checkDocumentEnd(j.decodeValue(w, jsonscan.SkipSpace(text, 0), depth))
	j.data = outer
	return ok
}

// decodeColumnDocument is decodeDocument for a column, whose rules it applies. Any error names the column.
func (j *jsonTraversal) decodeColumnDocument(c *columnState, text []byte) bool {
	outer := j.data
	j.data = text
	ok := j.checkDocumentEnd(j.row.decodeColumn(j, c, jsonscan.SkipSpace(text, 0), 0))
	j.data = outer
	if !ok {
		j.row.errors.current.Column = c.name
	}
	return ok
}

func (j *jsonTraversal) checkDocumentEnd(end int) bool {
	if end >= 0 && jsonscan.SkipSpace(j.data, end) < len(j.data) {
		end = j.failMalformed(end, rejection.TrailingData)
	}
	return end >= 0
}

// unquote returns the text of the string data[i:end]. The result is valid until the next call.
func (j *jsonTraversal) unquote(i, end int, hasEscapes bool) []byte {
	if hasEscapes {
		return j.unescape(i, end)
	}
	return j.data[i+1 : end-1]
}

// unescape is separate so that unquote can be inlined.
//
//go:noinline
func (j *jsonTraversal) unescape(i, end int) []byte {
	j.unescaped = jsonscan.AppendUnescaped(j.unescaped[:0], j.data[i+1:end-1])
	return j.unescaped
}

//go:noinline
func (j *jsonTraversal) failMalformed(offset int, detail string) int {
	return j.row.errors.failSyntax(rejection.NewMalformed(j.data, offset, detail))
}

// failInvalidValue sets the error for a failure of jsonscan.Value.
func (j *jsonTraversal) failInvalidValue(offset int, isTooDeep bool) int {
	if isTooDeep {
		return j.row.errors.failSyntax(rejection.NewTooDeep(j.data, offset))
	}
	return j.failMalformed(offset, rejection.InvalidCharacter)
}
