package protobuf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"loader/internal/decode/tree"
)

// maxSeconds is the bound on a Duration, which is also wide enough for any Timestamp.
const maxSeconds = 315_576_000_000

// wellKnownType is the kind of value that a well-known message represents.
type wellKnownType uint8

const (
	notWellKnown wellKnownType = iota
	wrapper                    // whichever field is present, or else null
	timestamp
	duration
	date
	timeOfDay
	decimal         // value, precision, scale
	variableDecimal // scale, value
)

// findWellKnownType compares the fields as well as the name, since a schema may define any name.
func findWellKnownType(d protoreflect.MessageDescriptor) wellKnownType {
	var fields []string
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		fields = append(fields, fmt.Sprint(f.Name(), ":", f.Kind()))
		if f.Cardinality() == protoreflect.Repeated {
			fields[i] += "s"
		}
	}
	name, signature := string(d.FullName()), strings.Join(fields, " ")
	switch {
	case d.ParentFile().Package() == "google.protobuf" && strings.HasSuffix(name, "Value") && (len(fields) == 1 || d.Name() == "Value"):
		return wrapper
	case d.Name() == "VariableScaleDecimal" && signature == "scale:int32 value:bytes":
		return variableDecimal
	}
	return map[string]wellKnownType{
		"google.protobuf.Struct fields:messages":                                    wrapper,
		"google.protobuf.Timestamp seconds:int64 nanos:int32":                       timestamp,
		"google.protobuf.Duration seconds:int64 nanos:int32":                        duration,
		"google.type.Decimal value:string":                                          wrapper,
		"google.type.Date year:int32 month:int32 day:int32":                         date,
		"google.type.TimeOfDay hours:int32 minutes:int32 seconds:int32 nanos:int32": timeOfDay,
		"confluent.type.Decimal value:bytes precision:uint32 scale:int32":           decimal,
	}[name+" "+signature]
}

// finishMessage completes the message at valueIndex. It runs only when the whole record is read, since any later
// field may be merged into it. It returns false with the tree's error set.
func (r *Reader) finishMessage(m *Message, valueIndex int) bool {
	return r.finishFields(m, r.tree.Values[valueIndex].First()) && (m.wellKnown == notWellKnown || r.convertWellKnownType(m, valueIndex))
}

func (r *Reader) finishFields(m *Message, first int) bool {
	for _, f := range m.deferredFields {
		if !r.finishField(m, f, first+f.index) {
			r.tree.PrependErrorPath(m.names[f.index])
			return false
		}
	}
	return true
}

func (r *Reader) finishField(m *Message, f *field, valueIndex int) bool {
	t := r.tree
	switch v := &t.Values[valueIndex]; {
	case v.Kind == tree.Record:
		return r.finishMessage(f.message, valueIndex)
	case v.Kind == tree.Array:
		for e := range t.Elements(valueIndex) {
			if !r.finishMessage(f.message, e) {
				return false
			}
		}
	case v.Kind == tree.Map:
		for e := range t.Elements(valueIndex) {
			if !r.finishFields(f.message, e) {
				return false
			}
		}
		r.removeDuplicateKeys(valueIndex)
	case v.Kind != tree.Absent:
	case f.required:
		t.Fail(len(t.Data), "the schema requires the field, but it is absent")
		return false
	case f.defaultBytes != nil:
		v.Set(tree.String, t.CopyToArena(f.defaultBytes), 0)
		if f.kind == protoreflect.BytesKind {
			v.Kind = tree.Bytes
		}
	case m.isMapEntry && !f.message.isMapEntry:
		return r.initMessage(f.message, valueIndex) >= 0 && r.finishMessage(f.message, valueIndex)
	}
	return true
}

// removeDuplicateKeys keeps the last entry for each key of a map.
func (r *Reader) removeDuplicateKeys(list int) {
	t := r.tree
	compare := func(a, b int32) int {
		x, y := &t.Values[a], &t.Values[b]
		if x.Kind == tree.String && y.Kind == tree.String {
			return bytes.Compare(t.Bytes(x.Bits), t.Bytes(y.Bits))
		}
		return cmp.Compare(x.Bits, y.Bits)
	}
	entries := r.entries[:0]
	for e := range t.Elements(list) {
		entries = append(entries, int32(e))
	}
	const maxRetainedEntries = 1 << 16
	if cap(entries) <= maxRetainedEntries {
		r.entries = entries
	}
	slices.SortFunc(entries, func(a, b int32) int { return cmp.Or(compare(a, b), cmp.Compare(b, a)) })
	if last := slices.CompactFunc(entries, func(a, b int32) bool { return compare(a, b) == 0 }); len(last) < len(entries) {
		slices.Sort(last)
		t.Values[list].Bits = 0
		for _, e := range last {
			t.Link(list, int(e))
		}
	}
}

// convertWellKnownType replaces a well-known message by the value that it represents.
func (r *Reader) convertWellKnownType(m *Message, valueIndex int) bool {
	t := r.tree
	v := &t.Values[valueIndex]
	parts := t.Values[v.First():]
	part := func(k int) int64 { return int64(parts[k].Bits) }
	switch m.wellKnown {
	case wrapper:
		for k := range len(m.defaults) - 1 {
			if parts[k].Kind != tree.Absent {
				t.Replace(valueIndex, v.First()+k)
				return true
			}
		}
		v.Kind = tree.Null
	case timestamp:
		if seconds, nanos := part(0), part(1); -maxSeconds <= seconds && seconds <= maxSeconds && 0 <= nanos && nanos < 1e9 {
			v.Set(tree.Instant, uint64(seconds), int32(nanos))
		}
	case duration:
		if seconds, nanos := part(0), part(1); -maxSeconds <= seconds && seconds <= maxSeconds && -1e9 < nanos && nanos < 1e9 &&
			(seconds >= 0 && nanos >= 0 || seconds <= 0 && nanos <= 0) {
			v.Set(tree.Duration, uint64(seconds), int32(nanos))
		}
	case date:
		// A date without a year or a day is valid, and stays a message.
		year, month, day := int(part(0)), time.Month(part(1)), int(part(2))
		d := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		isValidDate := year == d.Year() && month == d.Month() && day == d.Day()
		if isValidDate && 0 < year && year < 10000 {
			v.Set(tree.Date, uint64(d.Unix()/86400), 0)
		}
		return true
	case timeOfDay:
		if uint64(part(0)) <= 24 && uint64(part(1)) < 60 && uint64(part(2)) < 60 && uint64(part(3)) < 1e9 {
			v.Set(tree.TimeOfDay, uint64(((part(0)*60+part(1))*60+part(2))*1e9+part(3)), 9)
		}
	case decimal:
		return t.SetDecimal(valueIndex, parts[0].Bits, part(2))
	case variableDecimal:
		return t.SetDecimal(valueIndex, parts[1].Bits, part(0))
	}
	if v.Kind == tree.Record {
		t.Fail(int(v.Offset), "the parts of the time are out of range")
	}
	return v.Kind != tree.Record
}
