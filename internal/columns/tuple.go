package columns

import "github.com/ClickHouse/ch-go/proto"

// Tuple is one or more columns that advance together.
type Tuple []Column

// Len implements Column.
func (c Tuple) Len() int { return c[0].Len() }

// Truncate implements Column.
func (c Tuple) Truncate(rows int) {
	for _, element := range c {
		element.Truncate(rows)
	}
}

// Size implements Column.
func (c Tuple) Size() (size int) {
	for _, element := range c {
		size += element.Size()
	}
	return size
}

// Append implements Column.
func (c Tuple) Append(src Column, from, to int) {
	for i, element := range src.(Tuple) {
		c[i].Append(element, from, to)
	}
}

// CloneEmpty implements Column.
func (c Tuple) CloneEmpty() Column {
	clone := make(Tuple, len(c))
	for i, element := range c {
		clone[i] = element.CloneEmpty()
	}
	return clone
}

// Gather implements Column.
func (c Tuple) Gather(src Column, rows []int32) {
	for i, element := range src.(Tuple) {
		c[i].Gather(element, rows)
	}
}

func (c Tuple) capacity() (size int) {
	for _, element := range c {
		size += element.capacity()
	}
	return size
}

func (c Tuple) release() {
	for _, element := range c {
		element.release()
	}
}

func (c Tuple) encodeState(b *proto.Buffer) {
	for _, element := range c {
		element.encodeState(b)
	}
}

func (c Tuple) encode(out output) {
	for _, element := range c {
		element.encode(out)
	}
}
