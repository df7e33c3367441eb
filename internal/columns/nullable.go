package columns

import "github.com/ClickHouse/ch-go/proto"

// Nullable adds a NULL flag to each value of another column. A NULL needs a value there too.
type Nullable struct {
	nulls  []byte
	values Column
}

// NewNullable wraps an empty column.
func NewNullable(values Column) *Nullable { return &Nullable{values: values} }

// PutValid flags the value of one row as not NULL.
func (c *Nullable) PutValid() { c.nulls = append(c.nulls, 0) }

// PutNull flags the value of one row as NULL.
func (c *Nullable) PutNull() { c.nulls = append(c.nulls, 1) }

// IsNull reports whether row i is NULL.
func (c *Nullable) IsNull(i int) bool { return c.nulls[i] != 0 }

// Len implements Column.
func (c *Nullable) Len() int { return len(c.nulls) }

// Truncate implements Column.
func (c *Nullable) Truncate(rows int) {
	c.nulls = c.nulls[:rows]
	c.values.Truncate(rows)
}

// Size implements Column.
func (c *Nullable) Size() int { return len(c.nulls) + c.values.Size() }

// Append implements Column.
func (c *Nullable) Append(src Column, from, to int) {
	s := src.(*Nullable)
	c.nulls = append(reserve(c.nulls, to-from), s.nulls[from:to]...)
	c.values.Append(s.values, from, to)
}

// CloneEmpty implements Column.
func (c *Nullable) CloneEmpty() Column { return NewNullable(c.values.CloneEmpty()) }

// Gather implements Column.
func (c *Nullable) Gather(src Column, rows []int32) {
	s := src.(*Nullable)
	c.nulls = gatherFixed(c.nulls, s.nulls, 1, rows)
	c.values.Gather(s.values, rows)
}

func (c *Nullable) capacity() int { return cap(c.nulls) + c.values.capacity() }

func (c *Nullable) release() {
	c.nulls = nil
	c.values.release()
}

func (c *Nullable) encodeState(b *proto.Buffer) { c.values.encodeState(b) }

func (c *Nullable) encode(out output) {
	out.writeNoCopy(c.nulls)
	c.values.encode(out)
}
