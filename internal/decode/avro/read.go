package avro

import (
	"encoding/binary"
	"math"
	"strconv"

	"loader/internal/decode/connect"
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/tree"
)

// maxEmptyItems limits the items that occupy no bytes, such as nulls, in all the arrays of a record.
// Nothing else in a record limits their count.
const maxEmptyItems = 1024

// reader parses one record. Its methods take the offset at which a value starts, and return its end, or -1
// with the tree's error set.
type reader struct {
	tree           *tree.Tree
	data           []byte
	emptyItemCount int
}

// Read makes the tree's root the one value that its data contains from i on. If it cannot, it sets the
// tree's error.
func (s *Schema) Read(t *tree.Tree, i int) {
	r := reader{tree: t, data: t.Data}
	i = r.readValue(s.root, 0, i, 0)
	if i >= 0 && i < len(r.data) {
		t.Fail(i, "bytes are left after the last field, so the record was written with another schema")
	}
}

func (r *reader) readLong(i int) (v int64, end int) {
	if uint(i) < uint(len(r.data)) && r.data[i] < 0x80 {
		return int64(r.data[i]>>1) ^ -int64(r.data[i]&1), i + 1
	}
	u, end := r.tree.ReadVarint(r.data, i)
	return int64(u>>1) ^ -int64(u&1), end
}

// readSpan reads a length and that many bytes.
func (r *reader) readSpan(i int) (span uint64, end int) {
	size, from := r.readLong(i)
	switch {
	case from < 0:
		return 0, -1
	case size < 0:
		return 0, r.tree.Fail(i, "a length is negative")
	case size > int64(len(r.data)-from):
		return 0, r.tree.Fail(i, tree.ReasonTruncated)
	}
	return tree.Span(from, from+int(size)), from + int(size)
}

// readIndex reads the index of one of count branches or symbols.
func (r *reader) readIndex(i, count int, reason string) (index, end int) {
	v, end := r.readLong(i)
	if end >= 0 && uint64(v) >= uint64(count) {
		return 0, r.tree.Fail(i, reason)
	}
	return int(v), end
}

// readValue reads a value of type n into the tree's value at valueIndex.
func (r *reader) readValue(n *node, valueIndex, i, depth int) (end int) {
	if n.wireType == wireUnion {
		var branch int
		branch, i = r.readIndex(i, len(n.children), "the union has no such branch")
		if i < 0 {
			return -1
		}
		n = n.children[branch]
	}
	v := &r.tree.Values[valueIndex]
	v.Kind, v.Aux, v.Offset = n.kind, n.aux, int32(i)
	switch n.wireType {
	case wireNull:
		return i
	case wireInt, wireLong:
		var number int64
		number, end = r.readLong(i)
		if n.wireType == wireInt && number != int64(int32(number)) {
			return r.tree.Fail(i, tree.ReasonNot32Bits)
		}
		v.Bits = uint64(number)
		return end
	case wireBytes:
		v.Bits, end = r.readSpan(i)
		if n.kind > tree.Bytes && end >= 0 {
			return r.convertLogicalType(n, valueIndex, end, depth)
		}
		return end
	case wireEnum:
		var symbol int
		symbol, end = r.readIndex(i, len(n.names), "the enum has no such symbol")
		v.Names, v.Aux = &n.names, int32(symbol)
		return end
	case wireRecord, wireArray, wireMap:
		if depth >= jsonscan.MaxDepth {
			return r.tree.FailTooDeep(i)
		}
		if n.wireType == wireRecord {
			return r.readRecord(n, valueIndex, i, depth+1)
		}
		v.Bits = 0
		return r.readBlocks(n, valueIndex, i, depth+1)
	}
	return r.readFixedSize(n, valueIndex, i, depth)
}

// readFixedSize reads a value whose size the schema gives.
func (r *reader) readFixedSize(n *node, valueIndex, i, depth int) int {
	v, b := &r.tree.Values[valueIndex], r.data[i:]
	switch {
	case n.wireType == wireBoolean && len(b) >= 1:
		v.Bits = uint64(b[0])
		if b[0] > 1 {
			return r.tree.Fail(i, "a boolean is neither 0 nor 1")
		}
		return i + 1
	case n.wireType == wireFloat && len(b) >= 4:
		v.Bits, v.Aux = math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))), 32
		return i + 4
	case n.wireType == wireDouble && len(b) >= 8:
		v.Bits, v.Aux = binary.LittleEndian.Uint64(b), 64
		return i + 8
	case n.wireType == wireFixed && len(b) >= n.size:
		v.Bits = tree.Span(i, i+n.size)
		return r.convertLogicalType(n, valueIndex, i+n.size, depth)
	}
	return r.tree.Fail(i, tree.ReasonTruncated)
}

// convertLogicalType checks bytes, which end at end, against their logical type.
func (r *reader) convertLogicalType(n *node, valueIndex, end, depth int) int {
	v := &r.tree.Values[valueIndex]
	switch n.kind {
	case tree.JSON:
		v.Kind = tree.String
		r.tree.MarkAsJSON(valueIndex, depth)
	case tree.Decimal:
		digits, scale := v.Bits, int64(n.aux)
		v.Kind = tree.Bytes
		if n.hasVariableScale {
			i := end - len(r.tree.Bytes(digits))
			digits, i = r.readSpan(i)
			if i >= 0 {
				scale, i = r.readLong(i)
			}
			if i != end {
				return r.tree.Fail(int(v.Offset), "expected a decimal's digits and scale")
			}
		}
		if len(r.tree.Bytes(digits)) == 0 {
			return r.tree.Fail(int(v.Offset), "a decimal has no bytes")
		}
		if !r.tree.SetDecimal(valueIndex, digits, scale) {
			return -1
		}
	}
	return end
}

func (r *reader) readRecord(n *node, valueIndex, i, depth int) int {
	first := r.tree.Add(len(n.children))
	if first < 0 {
		return -1
	}
	v := &r.tree.Values[valueIndex]
	v.Names, v.Bits = &n.names, uint64(first)
	for k, field := range n.children {
		if field.kind == tree.String {
			if span, end := tree.ReadShortSpan(r.data, i, 1); end > 0 {
				v := &r.tree.Values[first+k]
				v.Kind, v.Bits, v.Offset, i = tree.String, span, int32(i), end
				continue
			}
		}
		i = r.readValue(field, first+k, i, depth)
		if i < 0 {
			return r.tree.PrependErrorPath(n.names[k])
		}
	}
	if n.hasVariableScale && !connect.ConvertVariableDecimal(r.tree, valueIndex) {
		return -1
	}
	return i
}

// readBlocks reads an array or a map. A declared count allocates nothing: each item is added as it is read.
func (r *reader) readBlocks(n *node, list, i, depth int) int {
	for {
		start := i
		var count, size int64
		count, i = r.readLong(i)
		if i < 0 || count == 0 {
			return i
		}
		hasByteSize := count < 0
		if hasByteSize {
			size, i = r.readLong(i)
			count = -max(count, -math.MaxInt64)
		}
		from := i
		if i >= 0 && count > int64(len(r.data)-i+maxEmptyItems) {
			return r.tree.Fail(start, "an array or a map states more items than the record has bytes")
		}
		for ; count > 0 && i >= 0; count-- {
			i = r.readItem(n, list, i, depth)
		}
		if i < 0 {
			return -1
		}
		if hasByteSize && int64(i-from) != size {
			return r.tree.Fail(start, "a block of items does not have the size that it states")
		}
	}
}

func (r *reader) readItem(n *node, list, start, depth int) int {
	entrySize := 1
	if n.wireType == wireMap {
		entrySize = 2
	}
	valueIndex, i := r.tree.Append(list, entrySize), start
	if n.wireType == wireMap && valueIndex >= 0 {
		key := &r.tree.Values[valueIndex]
		key.Kind, key.Offset = tree.String, int32(i)
		key.Bits, i = r.readSpan(i)
		valueIndex++
	}
	if valueIndex < 0 || i < 0 {
		return -1
	}
	i = r.readValue(n.children[0], valueIndex, i, depth)
	if i == start {
		r.emptyItemCount++
		if r.emptyItemCount > maxEmptyItems {
			return r.tree.Fail(i, "arrays have more than "+strconv.Itoa(maxEmptyItems)+" items that take no bytes")
		}
	}
	return i
}
