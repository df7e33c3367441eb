package protobuf

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"loader/internal/decode/jsonscan"
	"loader/internal/decode/tree"
)

// Reader reads messages. Its zero value is ready, and it is not safe for concurrent use.
//
// The methods that read take the record up to the end of the enclosing message, and a position in
// it. They return the position after what they read, or -1 with the tree's error set.
type Reader struct {
	tree          *tree.Tree
	hasKnownField bool    // a field that the schema has was sent
	entries       []int32 // scratch for the entries of a map
}

// Read makes the tree's root the message that its data contains from i on. If it cannot, it sets the
// tree's error.
func (r *Reader) Read(t *tree.Tree, m *Message, i int) {
	r.tree, r.hasKnownField, t.Values[0].Offset = t, false, int32(i)
	switch first := r.initMessage(m, 0); {
	case first < 0 || r.readFields(m, first, t.Data, i, 0, 1) < 0:
	case !r.hasKnownField && i < len(t.Data):
		t.Fail(i, "the schema has none of the record's fields, so it was written with another message type")
	default:
		r.finishMessage(m, 0)
	}
}

// initMessage makes the value at valueIndex a message of default values, and returns the index of its first field.
func (r *Reader) initMessage(m *Message, valueIndex int) int {
	first := r.tree.Add(len(m.defaults))
	if first >= 0 {
		copy(r.tree.Values[first:], m.defaults)
		v := &r.tree.Values[valueIndex]
		v.Names = &m.names
		v.Set(tree.Record, uint64(first), 0)
	}
	return first
}

func (r *Reader) readVarint(b []byte, i int) (v uint64, end int) {
	if uint(i) < uint(len(b)) && b[i] < 0x80 {
		return uint64(b[i]), i + 1
	}
	return r.tree.ReadVarint(b, i)
}

// readDelimited reads a length, and returns the bounds of that many bytes.
func (r *Reader) readDelimited(b []byte, i int) (from, to int) {
	size, from := r.readVarint(b, i)
	if from < 0 || size > uint64(len(b)-from) {
		return -1, r.tree.Fail(i, tree.ReasonTruncated)
	}
	return from, from + int(size)
}

// readFields reads into the values from first on, up to the end of b or, if it is not 0, a closing tag.
func (r *Reader) readFields(m *Message, first int, b []byte, i int, endTag uint64, depth int) int {
	for i < len(b) {
		start, tag := i, uint64(b[i])
		if s := m.fastPathFields[b[i]]; s.kind != tree.Absent {
			v, word, end := &r.tree.Values[first+int(s.index)], uint64(0), 0
			switch s.kind {
			case tree.String:
				word, end = tree.ReadShortSpan(b, i+1, 0)
			case tree.Instant:
				word, end = readCanonicalTimestamp(v, b, i+1)
			default:
				word, end = tree.Uvarint(b, i+1)
			}
			if end > 0 {
				v.Kind, v.Bits, v.Offset, r.hasKnownField, i = s.kind, word, int32(i+1), true, end
				continue
			}
		}
		i++
		if tag >= 0x80 {
			tag, i = r.tree.ReadVarint(b, start)
			if i < 0 {
				return -1
			}
		}
		var f *field
		if number := tag >> 3; number < uint64(len(m.dense)) {
			f = m.dense[number]
		} else {
			f = m.sparse[number]
		}
		switch wire := protowire.Type(tag & 7); {
		case tag == endTag && endTag != 0:
			return i
		case f == nil:
			i = r.readUnknownField(m, first, b, start)
			if i < 0 {
				return -1
			}
			continue
		case wire != f.wire:
			i = r.readPacked(f, first+f.index, wire, b, i)
		case f.message != nil:
			i = r.readMessage(f, first, tag, b, i, depth)
		case f.repeated:
			i = r.readScalar(f, r.tree.Append(first+f.index, 1), b, i)
		default:
			r.clearOneof(f, first)
			i = r.readScalar(f, first+f.index, b, i)
		}
		r.hasKnownField = true
		if i < 0 {
			return r.tree.PrependErrorPath(m.names[f.index])
		}
	}
	if endTag != 0 {
		return r.tree.Fail(i, tree.ReasonTruncated)
	}
	return i
}

// readCanonicalTimestamp reads the Timestamp whose length is at i, and sets v's nanoseconds, if v has none
// to merge with and the bytes are the canonical encoding of a time after 1970. Otherwise the end is 0.
func readCanonicalTimestamp(v *tree.Value, b []byte, i int) (seconds uint64, end int) {
	const secondsTag, nanosTag = 1 << 3, 2 << 3
	_, end = tree.ReadShortSpan(b, i, 0)
	if end == 0 || v.Kind != tree.Absent || jsonscan.Peek(b, i+1) != secondsTag {
		return 0, 0
	}
	var nanos uint64
	seconds, i = tree.Uvarint(b, i+2)
	if 0 < i && i < end && b[i] == nanosTag {
		nanos, i = tree.Uvarint(b, i+1)
	}
	if i != end || seconds > maxSeconds || nanos >= 1e9 {
		return 0, 0
	}
	v.Aux = int32(nanos)
	return seconds, end
}

// clearOneof clears the other fields of f's oneof.
func (r *Reader) clearOneof(f *field, first int) {
	for _, other := range f.oneof {
		if other != f.index {
			r.tree.Values[first+other].Kind = tree.Absent
		}
	}
}

// readUnknownField keeps a field that is not in the schema, from its tag at i.
func (r *Reader) readUnknownField(m *Message, first int, b []byte, i int) int {
	number, _, size := protowire.ConsumeField(b[i:])
	if size < 0 || number > protowire.MaxValidNumber {
		return r.tree.Fail(i, "a field that the schema lacks is malformed or cut short")
	}
	if m.isMapEntry {
		return i + size
	}
	list := first + len(m.defaults) - 1
	r.tree.Values[list].Kind = tree.Array
	e := r.tree.Append(list, 1)
	if e < 0 {
		return -1
	}
	r.tree.Values[e] = tree.Value{Kind: tree.Bytes, Bits: tree.Span(i, i+size), Offset: int32(i)}
	return i + size
}

// readPacked reads a field whose wire type differs from the schema's, which is valid only for packed
// numbers. Other readers treat such a field as unknown, and so turn its value into a zero.
func (r *Reader) readPacked(f *field, list int, wire protowire.Type, b []byte, i int) int {
	if !f.repeated || wire != protowire.BytesType || f.message != nil {
		return r.tree.Fail(i, "the field's wire type is not the schema's, so the record was written with another schema")
	}
	i, end := r.readDelimited(b, i)
	for i >= 0 && i < end {
		i = r.readScalar(f, r.tree.Append(list, 1), b[:end], i)
	}
	return i
}

// readMessage reads a message, a group or a map's entry. A repeated occurrence is merged into the first.
func (r *Reader) readMessage(f *field, parent int, tag uint64, b []byte, i, depth int) int {
	m, valueIndex, first := f.message, parent+f.index, -1
	if f.repeated && !m.isMapEntry {
		depth++
	}
	if depth >= jsonscan.MaxDepth {
		return r.tree.FailTooDeep(i)
	}
	r.clearOneof(f, parent)
	switch v := &r.tree.Values[valueIndex]; v.Kind {
	case tree.Map:
		first = r.tree.Append(valueIndex, 2)
		if first >= 0 {
			copy(r.tree.Values[first:], m.defaults)
		}
	case tree.Record:
		first = v.First()
	case tree.Instant: // readCanonicalTimestamp's result, whose parts are needed after all
		seconds, nanos := v.Bits, v.Aux
		first = r.initMessage(m, valueIndex)
		if first >= 0 {
			r.tree.Values[first].Set(tree.Int, seconds, 0)
			r.tree.Values[first+1].Set(tree.Int, uint64(nanos), 0)
		}
	default:
		if f.repeated {
			valueIndex = r.tree.Append(valueIndex, 1)
		}
		if valueIndex >= 0 {
			r.tree.Values[valueIndex].Offset = int32(i)
			first = r.initMessage(m, valueIndex)
		}
	}
	if first < 0 {
		return -1
	}
	if f.wire == protowire.StartGroupType {
		return r.readFields(m, first, b, i, tag&^7|uint64(protowire.EndGroupType), depth+1)
	}
	i, end := r.readDelimited(b, i)
	if end < 0 {
		return -1
	}
	return r.readFields(m, first, b[:end], i, 0, depth+1)
}

// readScalar reads one value into valueIndex. It passes on a valueIndex of -1.
func (r *Reader) readScalar(f *field, valueIndex int, b []byte, i int) (end int) {
	if valueIndex < 0 {
		return -1
	}
	v := &r.tree.Values[valueIndex]
	v.Offset = int32(i)
	var u uint64
	switch {
	case f.wire == protowire.BytesType:
		i, end = r.readDelimited(b, i)
		v.Set(tree.String, tree.Span(i, end), 0)
		if f.kind == protoreflect.BytesKind {
			v.Kind = tree.Bytes
		}
		return end
	case f.wire == protowire.VarintType:
		u, end = r.readVarint(b, i)
	case f.wire == protowire.Fixed32Type && len(b)-i >= 4:
		u, end = uint64(binary.LittleEndian.Uint32(b[i:])), i+4
	case f.wire == protowire.Fixed64Type && len(b)-i >= 8:
		u, end = binary.LittleEndian.Uint64(b[i:]), i+8
	default:
		return r.tree.Fail(i, tree.ReasonTruncated)
	}

	// Other readers truncate a value to 32 bits, which would wrap it.
	fits := true
	switch f.kind {
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		v.Set(tree.Int, u, 0)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind, protoreflect.Fixed32Kind:
		v.Set(tree.Uint, u, 0)
	case protoreflect.Int32Kind:
		v.Set(tree.Int, u, 0)
		fits = u == uint64(int32(u))
	case protoreflect.Uint32Kind:
		v.Set(tree.Uint, u, 0)
		fits = u <= math.MaxUint32
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		v.Set(tree.Int, uint64(protowire.DecodeZigZag(u)), 0)
		fits = u <= math.MaxUint32 || f.kind == protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		v.Set(tree.Int, uint64(int32(u)), 0)
	case protoreflect.BoolKind:
		v.Set(tree.Bool, min(u, 1), 0)
	case protoreflect.FloatKind:
		v.Set(tree.Float, math.Float64bits(float64(math.Float32frombits(uint32(u)))), 32)
	case protoreflect.DoubleKind:
		v.Set(tree.Float, u, 64)
	default:
		f.enum.setValue(v, int32(u))
		fits = u == uint64(int32(u))
	}
	if !fits {
		return r.tree.Fail(i, tree.ReasonNot32Bits)
	}
	return end
}
