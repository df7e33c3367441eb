package tree

import (
	"bytes"
	"encoding/base64"

	"loader/internal/decode/jsonscan"
)

// ReadJSON makes the root the one JSON value that is in Data from i on, expanded if it is an object
// or an array. It returns where the text ends, or as jsonscan.Value does.
func (t *Tree) ReadJSON(i int) (end int, isTooDeep bool) {
	i = jsonscan.SkipSpace(t.Data, i)
	t.Values[0].Offset = int32(i)
	if jsonscan.IsContainerStart(t.Data, i) {
		end = t.indexContainer(0, t.Data, 0, i)
	}
	if end <= 0 {
		end, isTooDeep = jsonscan.Value(t.Data, i, 0)
		if end < 0 {
			return end, isTooDeep
		}
		t.Values[0].Set(JSON, Span(i, end), 0)
	}
	end = jsonscan.SkipSpace(t.Data, end)
	if end < len(t.Data) {
		return ^end, false
	}
	return end, false
}

// Expand returns i, unless the value there is JSON text, which must be an object or an array. Then it
// returns the index of a Map or an Array of the texts inside, or of some of them if Err is set.
func (t *Tree) Expand(i int) int {
	v := t.Values[i]
	if v.Kind != JSON {
		return i
	}
	if v.Aux == 0 {
		// This one value is not accounted for, so that there is always an index to return.
		v.Aux, t.Values = int32(len(t.Values)), append(t.Values, Value{Offset: v.Offset})
		t.Values[i].Aux = v.Aux
		t.indexContainer(int(v.Aux), t.Bytes(v.Bits), int(v.Bits>>32), 0)
	}
	return int(v.Aux)
}

// indexContainer makes a list of the object or array at b[i], and returns its end, or -1 if it is malformed.
// base is the span offset of b[0].
func (t *Tree) indexContainer(list int, b []byte, base, i int) int {
	closer, kind, entrySize := b[i]+2, Array, 1
	if closer == '}' {
		kind, entrySize = Map, 2
	}
	t.Values[list].Set(kind, 0, 0)
	i = jsonscan.SkipSpace(b, i+1)
	if jsonscan.Peek(b, i) == closer {
		return i + 1
	}
	for {
		var key uint64
		if kind == Map {
			if jsonscan.Peek(b, i) != '"' {
				return -1
			}
			end, hasEscapes := jsonscan.String(b, i)
			if end < 0 {
				return -1
			}
			key = Span(base+i+1, base+end-1)
			if hasEscapes {
				key = t.extendArena(jsonscan.AppendUnescaped(t.arena, b[i+1:end-1]))
			}
			i = jsonscan.SkipSpace(b, end)
			if jsonscan.Peek(b, i) != ':' {
				return -1
			}
			i = jsonscan.SkipSpace(b, i+1)
		}
		end := i + len(t.ValidatedJSON)
		if end == i || jsonscan.Peek(b, i) != '{' || !bytes.HasPrefix(b[i:], t.ValidatedJSON) {
			end, _ = jsonscan.Value(b, i, 1)
			if end < 0 {
				return -1
			}
		}
		e := t.Append(list, entrySize)
		if e < 0 {
			return -1
		}
		offset := t.findRecordOffset(base+i, list)
		t.Values[e] = Value{Kind: String, Bits: key, Offset: offset}
		t.Values[e+entrySize-1] = Value{Kind: JSON, Bits: Span(base+i, base+end), Offset: offset}
		i = jsonscan.SkipSpace(b, end)
		if jsonscan.Peek(b, i) == closer {
			return i + 1
		}
		if jsonscan.Peek(b, i) != ',' {
			return -1
		}
		i = jsonscan.SkipSpace(b, i+1)
	}
}

// findRecordOffset returns the Offset of a child of parent that starts at a span offset. Text in the
// arena has no offset in the record, so it has that of parent.
func (t *Tree) findRecordOffset(spanOffset, parent int) int32 {
	if spanOffset >= len(t.Data) {
		return t.Values[parent].Offset
	}
	return int32(spanOffset)
}

// Unquote turns the value at i into a String if it is a JSON string, and reports whether it is now
// a String.
func (t *Tree) Unquote(i int) bool {
	v := &t.Values[i]
	if v.Kind == JSON && t.FirstChar(i) == '"' {
		v.Set(String, v.Bits+1<<32-1, 0)
		if text := t.Bytes(v.Bits); bytes.IndexByte(text, '\\') >= 0 {
			v.Bits = t.extendArena(jsonscan.AppendUnescaped(t.arena, text))
		}
	}
	return v.Kind == String
}

// DecodeBase64 turns the value at i into Bytes, and reports whether it was a string of base64.
func (t *Tree) DecodeBase64(i int) bool {
	if !t.Unquote(i) {
		return false
	}
	v := &t.Values[i]
	arena, err := base64.StdEncoding.AppendDecode(t.arena, t.Bytes(v.Bits))
	if err == nil {
		v.Set(Bytes, t.extendArena(arena), 0)
	}
	return err == nil
}

// MarkAsJSON turns the String at i into JSON if its text is an object or an array, with no space around.
func (t *Tree) MarkAsJSON(i, depth int) {
	v := &t.Values[i]
	if text := t.Bytes(v.Bits); jsonscan.IsContainerStart(text, 0) {
		if end, _ := jsonscan.Value(text, 0, depth); end == len(text) {
			v.Set(JSON, v.Bits, 0)
		}
	}
}
