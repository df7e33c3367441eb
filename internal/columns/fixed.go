package columns

import (
	"encoding/binary"

	"github.com/ClickHouse/ch-go/proto"
)

// Fixed stores values of one width: numbers, times, UUIDs, addresses, enums and fixed strings.
type Fixed struct {
	data  []byte
	width int
}

// NewFixed returns a column of values of width bytes.
func NewFixed(width int) *Fixed { return &Fixed{width: width} }

// Put appends the low bytes of v. The width must be at most 8.
func (c *Fixed) Put(v uint64) {
	// One 8-byte store works for every width: the next value overwrites the excess.
	c.data = binary.LittleEndian.AppendUint64(c.data, v)[:len(c.data)+c.width]
}

// Extend appends a value and returns its bytes, all of which the caller must write.
func (c *Fixed) Extend() []byte {
	n := len(c.data)
	c.data = reserve(c.data, c.width)[:n+c.width]
	return c.data[n:]
}

// RemoveLast removes the last value.
func (c *Fixed) RemoveLast() { c.data = c.data[:len(c.data)-c.width] }

// Row returns the bytes of value i. They are valid until the column changes.
func (c *Fixed) Row(i int) []byte { return c.data[i*c.width : (i+1)*c.width] }

// Len implements Column.
func (c *Fixed) Len() int { return len(c.data) / c.width }

// Truncate implements Column.
func (c *Fixed) Truncate(rows int) { c.data = c.data[:rows*c.width] }

// Size implements Column.
func (c *Fixed) Size() int { return len(c.data) }

// Append implements Column.
func (c *Fixed) Append(src Column, from, to int) {
	data := src.(*Fixed).data[from*c.width : to*c.width]
	c.data = append(reserve(c.data, len(data)), data...)
}

// CloneEmpty implements Column.
func (c *Fixed) CloneEmpty() Column { return NewFixed(c.width) }

// Gather implements Column.
func (c *Fixed) Gather(src Column, rows []int32) {
	c.data = gatherFixed(c.data, src.(*Fixed).data, c.width, rows)
}

func gatherFixed(dst, src []byte, width int, rows []int32) []byte {
	le := binary.LittleEndian
	dst = reserve(dst, width*len(rows))
	for _, row := range rows {
		switch value := src[int(row)*width:]; width { // A copy of unknown size is a call.
		case 4:
			dst = le.AppendUint32(dst, le.Uint32(value))
		case 8:
			dst = le.AppendUint64(dst, le.Uint64(value))
		default:
			dst = append(dst, value[:width]...)
		}
	}
	return dst
}

func (c *Fixed) capacity() int             { return cap(c.data) }
func (c *Fixed) release()                  { c.data = nil }
func (c *Fixed) encodeState(*proto.Buffer) {}
func (c *Fixed) encode(out output)         { out.writeNoCopy(c.data) }
