// Package columns stores rows in ClickHouse's native wire form, in buffers that are reused from
// block to block and can be rolled back. It does no I/O, and nothing in it is safe for concurrent
// use, except that any number of readers may share a block that is not being changed.
package columns

import "github.com/ClickHouse/ch-go/proto"

// Column is a reusable buffer of values of one type.
type Column interface {
	// Len returns the number of complete values.
	Len() int
	// Truncate keeps the first rows values, and removes any partial value after them. The
	// column then encodes exactly as it did when it had that length.
	Truncate(rows int)
	// Size returns the bytes in use, indexes and dictionaries included.
	Size() int
	// Append copies the values [from, to) of another column of the same type.
	Append(src Column, from, to int)
	// Gather appends the values at the given rows, in the order given, of another column of the same type.
	Gather(src Column, rows []int32)
	// CloneEmpty returns a column of the same type that has no values.
	CloneEmpty() Column

	// capacity returns the bytes allocated.
	capacity() int
	// release empties the column and frees its memory.
	release()
	// encodeState writes the prefix that precedes all of a top-level column's data.
	encodeState(b *proto.Buffer)
	encode(out output)
}

// appendEachRow implements Gather for a column that has no faster method.
func appendEachRow(dst, src Column, rows []int32) {
	for _, row := range rows {
		dst.Append(src, int(row), int(row)+1)
	}
}

// output is a destination for wire bytes: a vectored writer, or else a buffer.
type output struct {
	writer *proto.Writer
	buffer *proto.Buffer
}

// writeNoCopy sends data, which must not change until the writer is flushed.
func (o output) writeNoCopy(data []byte) {
	switch {
	case o.writer == nil:
		o.buffer.PutRaw(data)
	case len(data) > 0:
		o.writer.ChainWrite(data)
	}
}

// writeWith sends what fill appends.
func (o output) writeWith(fill func(*proto.Buffer)) {
	if o.writer == nil {
		fill(o.buffer)
		return
	}
	o.writer.ChainBuffer(fill)
}

// reserve returns s with capacity for n more elements.
func reserve[T byte | uint32 | int](s []T, n int) []T {
	if cap(s)-len(s) < n {
		return grow(s, n)
	}
	return s
}

// grow increases the capacity by half, where append would add a quarter: filling a batch then copies each byte
// about twice, not four times.
func grow[T byte | uint32 | int](s []T, n int) []T {
	return append(make([]T, 0, max(len(s)+n, cap(s)+cap(s)/2, 64)), s...)
}
