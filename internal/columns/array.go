package columns

import (
	"encoding/binary"

	"github.com/ClickHouse/ch-go/proto"
)

const offsetSize = 8

// Array groups the values of another column into rows. A Map is an Array of a Tuple of two.
type Array struct {
	offsets []byte // for each row, the number of values up to its end
	values  Column
}

// NewArray wraps an empty column.
func NewArray(values Column) *Array { return &Array{values: values} }

// Put appends a row made of the next n values of the inner column.
func (c *Array) Put(n int) {
	c.offsets = binary.LittleEndian.AppendUint64(c.offsets, uint64(c.start(c.Len())+n))
}

// Bounds returns the range of the inner column that row i covers.
func (c *Array) Bounds(i int) (from, to int) { return c.start(i), c.start(i + 1) }

func (c *Array) start(i int) int {
	if i == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint64(c.offsets[(i-1)*offsetSize:]))
}

// Len implements Column.
func (c *Array) Len() int { return len(c.offsets) / offsetSize }

// Truncate implements Column.
func (c *Array) Truncate(rows int) {
	c.offsets = c.offsets[:rows*offsetSize]
	c.values.Truncate(c.start(rows))
}

// Size implements Column.
func (c *Array) Size() int { return len(c.offsets) + c.values.Size() }

// Append implements Column.
func (c *Array) Append(src Column, from, to int) {
	s := src.(*Array)
	shift := c.start(c.Len()) - s.start(from)
	offsets := reserve(c.offsets, (to-from)*offsetSize)
	for i := from; i < to; i++ {
		offsets = binary.LittleEndian.AppendUint64(offsets, uint64(s.start(i+1)+shift))
	}
	c.offsets = offsets
	c.values.Append(s.values, s.start(from), s.start(to))
}

// CloneEmpty implements Column.
func (c *Array) CloneEmpty() Column { return NewArray(c.values.CloneEmpty()) }

// Gather implements Column.
func (c *Array) Gather(src Column, rows []int32) { appendEachRow(c, src, rows) }

func (c *Array) capacity() int { return cap(c.offsets) + c.values.capacity() }

func (c *Array) release() {
	c.offsets = nil
	c.values.release()
}

func (c *Array) encodeState(b *proto.Buffer) { c.values.encodeState(b) }

func (c *Array) encode(out output) {
	out.writeNoCopy(c.offsets)
	c.values.encode(out)
}
