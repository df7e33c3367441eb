// Package tree indexes the values of one record in place, whatever its format. A format's reader
// checks the encoding and fills a Tree; the rules that lead from values to columns then need no
// knowledge of the format. A Tree is reused, so that a record costs no allocation.
package tree

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"unsafe"

	"loader/internal/decode/jsonscan"
)

// Kind is the type of a value, which determines what its Bits and Aux contain.
type Kind uint8

// The kinds of value. A span is bytes that Tree.Bytes returns. A unit is the number of decimal
// places of a second that Bits counts.
const (
	Absent Kind = iota // a field of a record that was not sent
	Null
	Bool
	Int            // Bits is an int64
	Uint           // Bits is a uint64
	Float          // Bits is a float64, and Aux the size in bits that it was sent in
	String         // a span
	Bytes          // a span
	UUID           // a span of 16 bytes
	Symbol         // Aux is an index into Names
	Enum           // a Symbol whose number is in Bits; Aux is -1 if the schema has no name for it
	Decimal        // a span of big-endian two's complement, and Aux the scale
	Date           // Bits is days since the epoch
	TimeOfDay      // a time of day or a length of time, with Aux the unit
	Timestamp      // since the epoch, with Aux the unit
	LocalTimestamp // a Timestamp that is a local time without a zone
	Instant        // Bits is seconds since the epoch, and Aux nanoseconds from 0 up
	Duration       // Bits is seconds, and Aux nanoseconds of the same sign
	JSON           // a span of valid JSON text; Aux is the index of its expanded form, or 0
	Array          // a list of values
	Map            // a list of keys, each with its value at the next index
	Record         // one value for each of Names, at consecutive indexes from First
)

// Value is one node of a Tree.
type Value struct {
	Names  *Names
	Bits   uint64
	Aux    int32
	Next   int32 // the next index in its list, or 0
	Offset int32 // the byte offset in the record
	Kind   Kind
}

// Set changes a value, and keeps its offset and its position in a list.
func (v *Value) Set(kind Kind, payload uint64, aux int32) { v.Kind, v.Bits, v.Aux = kind, payload, aux }

// First returns the index of a record's first field, or of a list's first entry, which is 0 if it
// has none.
func (v *Value) First() int { return int(uint32(v.Bits)) }

// IsNonNegativeInteger reports whether Bits is the value of an integer that is 0 or more.
func (v *Value) IsNonNegativeInteger() bool {
	return v.Kind == Uint || v.Kind == Int && int64(v.Bits) >= 0
}

// Names are a record's fields or an enum's symbols. The address identifies the type.
type Names []Name

// Name is a name, and the same as a JSON key with its colon.
type Name struct{ Text, Key []byte }

// Add appends a name.
func (n *Names) Add(name string) {
	*n = append(*n, Name{[]byte(name), append(jsonscan.AppendQuoted(nil, []byte(name)), ':')})
}

// ParseError describes why a record cannot be parsed.
type ParseError struct {
	Reason string // empty if there is no error
	At     int
	Path   []string // the names of the enclosing fields, outermost first
}

// Reasons that the formats share.
const (
	ReasonTruncated = "the record ends too early"
	ReasonBadVarint = "a variable-length integer is longer than 64 bits"
	ReasonNot32Bits = "a 32-bit integer has more than 32 bits"
)

// ReserveFunc accounts for memory that a record is about to use. It returns the reason to reject the record, or "".
type ReserveFunc func(size int) (reason string)

// Tree contains the values of one record. Index 0 is the root. Methods that add values may move
// Values, so a pointer into it does not outlive them. Those that return an index or a position
// return -1 once Err is set.
type Tree struct {
	Data   []byte
	Values []Value
	Err    ParseError
	// Reserve is called before the tree grows by more than its first reservationBytes.
	Reserve ReserveFunc
	// ValidatedJSON is a valid JSON object that Expand need not scan again.
	ValidatedJSON []byte

	arena                         []byte // bytes that are not in Data; spans count them from its end
	availableBytes, reservedBytes int    // the unused part of the last reservation, and the total of all
}

const (
	valueSize = int(unsafe.Sizeof(Value{}))
	// reservationBytes is how much memory is reserved at a time. The first such amount is not accounted for.
	reservationBytes = 64 << 10
	// A schema can make a few bytes represent any number of values. These limit that
	// expansion: a fixed amount for each record, and an amount for each of its bytes.
	baseExpansionBytes, expansionPerByte = 4 << 20, 16 << 10
	// maxRetainedBytes is the maximum capacity that a tree keeps after a large record.
	maxRetainedBytes = 1 << 20
)

// Reset starts a new record, with an absent root.
func (t *Tree) Reset(data []byte) {
	t.Data, t.Values, t.arena = data, append(t.Values[:0], Value{}), t.arena[:0]
	t.Err, t.availableBytes, t.reservedBytes = ParseError{}, reservationBytes, 0
}

// Release drops the reference to the record, and oversized buffers.
func (t *Tree) Release() {
	t.Data = nil
	if cap(t.Values)*valueSize+cap(t.arena) > maxRetainedBytes {
		t.Values, t.arena = nil, nil
	}
}

// Fail sets Err, unless there is an earlier error, and returns -1.
func (t *Tree) Fail(offset int, reason string) int {
	if t.Err.Reason == "" {
		t.Err = ParseError{Reason: reason, At: offset}
	}
	return -1
}

// FailTooDeep fails on a value that is nested in jsonscan.MaxDepth others.
func (t *Tree) FailTooDeep(offset int) int { return t.Fail(offset, jsonscan.ReasonTooDeep) }

// PrependErrorPath adds an enclosing field to the path of Err.
func (t *Tree) PrependErrorPath(field Name) int {
	t.Err.Path = slices.Insert(t.Err.Path, 0, string(field.Text))
	return -1
}

// consumeBytes accounts for memory, and reports whether it is within the limits.
func (t *Tree) consumeBytes(size int) bool {
	t.availableBytes -= size
	return t.availableBytes >= 0 || t.reserveMore()
}

func (t *Tree) reserveMore() bool {
	size := reservationBytes - t.availableBytes
	t.reservedBytes += size
	if t.reservedBytes > baseExpansionBytes+expansionPerByte*len(t.Data) {
		t.Fail(0, "the schema makes the record stand for far more values than it has bytes")
		return false
	}
	reason := t.Reserve(size)
	if reason != "" {
		t.Fail(0, reason)
		return false
	}
	t.availableBytes = reservationBytes
	return true
}

// Add allocates n consecutive values, which the caller must set, and returns the first index.
func (t *Tree) Add(n int) int {
	if !t.consumeBytes(n * valueSize) {
		return -1
	}
	first := len(t.Values)
	t.Values = slices.Grow(t.Values, n)[:first+n]
	return first
}

// Append adds n consecutive values as the last entry of an Array or a Map, whose Bits start at 0.
func (t *Tree) Append(list, n int) int {
	i := t.Add(n)
	if i >= 0 {
		t.Link(list, i)
	}
	return i
}

// Link makes the value at i the last entry of a list.
func (t *Tree) Link(list, i int) {
	l := &t.Values[list]
	t.Values[i].Next = 0
	if l.Bits == 0 {
		l.Bits = uint64(i)
	} else {
		t.Values[l.Bits>>32].Next = int32(i)
	}
	l.Bits = uint64(i)<<32 | uint64(uint32(l.Bits))
}

// Replace overwrites the value at i with the one at source, as Set does.
func (t *Tree) Replace(i, source int) {
	v, w := &t.Values[i], &t.Values[source]
	v.Names = w.Names
	v.Set(w.Kind, w.Bits, w.Aux)
}

// Span returns the Bits for Data[from:to].
func Span(from, to int) uint64 { return uint64(from)<<32 | uint64(to) }

// ReadShortSpan returns the span and the end of the bytes after a length at b[i], if that takes one byte and
// the bytes are there. Otherwise the end is 0. The length is shifted left by 1 in Avro, and 0 in Protobuf.
func ReadShortSpan(b []byte, i int, shift uint) (span uint64, end int) {
	if uint(i) < uint(len(b)) && b[i]&(0x80|byte(shift)) == 0 {
		end = i + 1 + int(b[i]>>shift)
		if end <= len(b) {
			return Span(i+1, end), end
		}
	}
	return 0, 0
}

// CopyToArena copies bytes that are not in Data, and returns their span.
func (t *Tree) CopyToArena(b []byte) uint64 {
	if !t.consumeBytes(len(b)) {
		return 0
	}
	return t.extendArena(append(t.arena, b...))
}

// extendArena replaces the arena with an extension of it, and returns the span of the added bytes.
func (t *Tree) extendArena(arena []byte) uint64 {
	from := len(t.Data) + len(t.arena)
	t.arena = arena
	return Span(from, len(t.Data)+len(arena))
}

// Bytes returns a span's bytes, which are valid until Reset.
func (t *Tree) Bytes(span uint64) []byte {
	from, to := int(span>>32), int(uint32(span))
	if to <= len(t.Data) {
		return t.Data[from:to]
	}
	return t.arena[from-len(t.Data) : to-len(t.Data)]
}

// Elements yields the index of each entry of the Array or Map at i.
func (t *Tree) Elements(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for e := t.Values[i].First(); e != 0 && yield(e); {
			e = int(t.Values[e].Next)
		}
	}
}

// Members yields the name and the index of each value that the Record or Map at i has.
func (t *Tree) Members(i int) iter.Seq2[[]byte, int] {
	return func(yield func([]byte, int) bool) {
		v := t.Values[i]
		if v.Kind == Record {
			for k, name := range *v.Names {
				if at := v.First() + k; t.Values[at].Kind != Absent && !yield(name.Text, at) {
					return
				}
			}
			return
		}
		for e := v.First(); e != 0 && yield(t.Text(e), e+1); {
			e = int(t.Values[e].Next)
		}
	}
}

// Find returns the index of the last member of that name in the value at i, or -1 if there is none
// or it is null. It passes on an i of -1.
func (t *Tree) Find(i int, name string) int {
	found := -1
	if i < 0 || t.FirstChar(i) != '{' {
		return -1
	}
	for text, at := range t.Members(t.Expand(i)) {
		if string(text) == name {
			found = at
		}
	}
	if found < 0 || t.FirstChar(found) == 'n' {
		return -1
	}
	return found
}

// FirstChar returns the first character of the value's JSON text if that is {, [ or the n of null, and
// some other character if not.
func (t *Tree) FirstChar(i int) byte {
	switch v := &t.Values[i]; v.Kind {
	case Record, Map:
		return '{'
	case Array:
		return '['
	case Absent, Null:
		return 'n'
	case JSON:
		return t.Bytes(v.Bits)[0]
	}
	return '"'
}

// ReadVarint reads the unsigned variable-length integer at b[i:], and returns where it ends.
func (t *Tree) ReadVarint(b []byte, i int) (v uint64, end int) {
	v, end = Uvarint(b, i)
	switch {
	case end > 0:
		return v, end
	case end == 0:
		return 0, t.Fail(i, ReasonTruncated)
	}
	return 0, t.Fail(i, ReasonBadVarint)
}

// Uvarint is ReadVarint without setting Err: the end is 0 if b is too short, and negative if the integer
// is too long.
func Uvarint(b []byte, i int) (v uint64, end int) {
	if i+8 <= len(b) {
		// The first byte with a clear top bit ends the number. The 7-bit groups are merged in pairs.
		if w := jsonscan.LoadWord(b, i); ^w&0x8080808080808080 != 0 {
			last := bits.TrailingZeros64(^w & 0x8080808080808080)
			w &= 1<<(last&63) - 1
			w = w&0x007f007f007f007f | w&0x7f007f007f007f00>>1
			w = w&0x00003fff00003fff | w&0x3fff00003fff0000>>2
			return w&0x0fffffff | w>>32<<28, i + last>>3 + 1
		}
	}
	v, end = binary.Uvarint(b[i:])
	if end > 0 {
		end += i
	}
	return v, end
}
