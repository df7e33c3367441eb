package columns

import (
	"encoding/binary"

	"github.com/ClickHouse/ch-go/proto"
)

// endSize is the size of each string's index entry.
const endSize = 8

// String stores byte strings. The zero value is an empty column.
type String struct {
	data []byte // each value as its varint length and its bytes
	ends []int  // where each value ends in data
}

// Put appends a copy of v.
func (c *String) Put(v []byte) {
	data := reserve(c.data, len(v)+binary.MaxVarintLen64)
	data = append(binary.AppendUvarint(data, uint64(len(v))), v...)
	c.data, c.ends = data, append(c.ends, len(data))
}

// Row returns value i. It is valid until the column changes.
func (c *String) Row(i int) []byte {
	start := c.start(i)
	for c.data[start] >= 0x80 {
		start++
	}
	return c.data[start+1 : c.ends[i]]
}

func (c *String) start(i int) int {
	if i == 0 {
		return 0
	}
	return c.ends[i-1]
}

// Len implements Column.
func (c *String) Len() int { return len(c.ends) }

// Truncate implements Column.
func (c *String) Truncate(rows int) { c.data, c.ends = c.data[:c.start(rows)], c.ends[:rows] }

// Size implements Column.
func (c *String) Size() int { return len(c.data) + endSize*len(c.ends) }

// Append implements Column.
func (c *String) Append(src Column, from, to int) {
	s := src.(*String)
	data, shift := s.data[s.start(from):s.start(to)], len(c.data)-s.start(from)
	c.data = append(reserve(c.data, len(data)), data...)

	n := len(c.ends)
	c.ends = reserve(c.ends, to-from)[:n+to-from]
	ends := c.ends[n:]
	for i, end := range s.ends[from:to] {
		ends[i] = end + shift
	}
}

// CloneEmpty implements Column.
func (c *String) CloneEmpty() Column { return new(String) }

// Gather implements Column.
func (c *String) Gather(src Column, rows []int32) {
	s := src.(*String)
	for _, row := range rows {
		value := s.data[s.start(int(row)):s.ends[row]]
		c.data = append(reserve(c.data, len(value)), value...)
		c.ends = append(c.ends, len(c.data))
	}
}

func (c *String) capacity() int             { return cap(c.data) + endSize*cap(c.ends) }
func (c *String) release()                  { *c = String{} }
func (c *String) encodeState(*proto.Buffer) {}
func (c *String) encode(out output)         { out.writeNoCopy(c.data) }
