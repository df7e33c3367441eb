package columns

import (
	"bytes"
	"encoding/binary"
	"math"

	"loader/internal/offset"

	"github.com/ClickHouse/ch-go/proto"
)

// Every block starts with the position of each row, whether or not the table stores it.
const PartitionColumn, OffsetColumn, RowColumn = 0, 1, 2

// Block is a set of columns of equal length. All of its rows are from one topic.
type Block struct {
	topic                  string
	columns                Tuple
	types                  []string
	partition, offset, row *Fixed
}

// NewBlock returns a block that has only the position columns.
func NewBlock() *Block {
	b := &Block{partition: NewFixed(4), offset: NewFixed(8), row: NewFixed(4)}
	b.Add("UInt32", b.partition)
	b.Add("UInt64", b.offset)
	b.Add("UInt32", b.row)
	return b
}

// Add adds a column to an empty block, and returns its index.
func (b *Block) Add(wireType string, c Column) int {
	b.columns, b.types = append(b.columns, c), append(b.types, wireType)
	return len(b.columns) - 1
}

// Columns returns the number of columns.
func (b *Block) Columns() int { return len(b.columns) }

// EndRow completes a row whose value is already in every added column.
func (b *Block) EndRow(position *offset.Position, row uint32) {
	if len(b.row.data) == 0 {
		b.topic = position.Topic
	}
	b.partition.Put(uint64(position.Partition))
	b.offset.Put(uint64(position.Offset))
	b.row.Put(uint64(row))
}

// RowCount returns the number of complete rows.
func (b *Block) RowCount() int { return len(b.row.data) / 4 }

// Size returns the bytes in use, indexes and dictionaries included.
func (b *Block) Size() int { return b.columns.Size() }

// Capacity returns the bytes allocated.
func (b *Block) Capacity() int { return b.columns.capacity() }

// Reset empties the block. It keeps its memory, unless that exceeds maxRetainedBytes.
func (b *Block) Reset(maxRetainedBytes int) {
	if b.Capacity() > maxRetainedBytes {
		b.columns.release()
		return
	}
	b.Truncate(0)
}

// Truncate keeps the first rowCount rows, and removes any partial row after them.
func (b *Block) Truncate(rowCount int) { b.columns.Truncate(rowCount) }

// Append copies the rows [from, to) of another block with the same columns.
func (b *Block) Append(src *Block, from, to int) {
	if from < to {
		b.topic = src.topic
	}
	for i, c := range src.columns {
		b.columns[i].Append(c, from, to)
	}
}

// CloneEmpty returns a block with the same columns and no rows.
func (b *Block) CloneEmpty() *Block {
	columns := b.columns.CloneEmpty().(Tuple)
	return &Block{
		columns: columns, types: b.types,
		partition: columns[PartitionColumn].(*Fixed), offset: columns[OffsetColumn].(*Fixed), row: columns[RowColumn].(*Fixed),
	}
}

// Without returns a copy of the block without the rows for which isRemoved is true.
func (b *Block) Without(isRemoved func(row int) bool) *Block {
	result, from := b.CloneEmpty(), 0
	for row := range b.RowCount() {
		if isRemoved(row) {
			result.Append(b, from, row)
			from = row + 1
		}
	}
	result.Append(b, from, b.RowCount())
	return result
}

// Gather copies the given rows, in the order given, of another block with the same columns.
func (b *Block) Gather(src *Block, rows []int32) {
	if len(rows) > 0 {
		b.topic = src.topic
	}
	b.columns.Gather(src.columns, rows)
}

// Position returns the position of the record that row i came from.
func (b *Block) Position(i int) offset.Position {
	le := binary.LittleEndian
	return offset.Position{Topic: b.topic, Partition: int32(le.Uint32(b.partition.Row(i))), Offset: int64(le.Uint64(b.offset.Row(i)))}
}

// RowNumber returns the number of row i among the rows of its record.
func (b *Block) RowNumber(i int) uint32 { return binary.LittleEndian.Uint32(b.row.Row(i)) }

// ContainsZero reports whether a column of UInt8 flags contains a 0.
func (b *Block) ContainsZero(column int) bool {
	return bytes.IndexByte(b.columns[column].(*Fixed).data, 0) >= 0
}

// FindMinMax returns the extremes of a column of UInt16, UInt32 or Int64 values, which must have rows.
func (b *Block) FindMinMax(column int) (lowest, highest int64) {
	c := b.columns[column].(*Fixed)
	lowest, highest = math.MaxInt64, math.MinInt64
	for data := c.data; len(data) > 0; data = data[c.width:] {
		var value int64
		switch c.width {
		case 2:
			value = int64(binary.LittleEndian.Uint16(data))
		case 4:
			value = int64(binary.LittleEndian.Uint32(data))
		default:
			value = int64(binary.LittleEndian.Uint64(data))
		}
		lowest, highest = min(lowest, value), max(highest, value)
	}
	return lowest, highest
}

// Input returns a view of one column for ch-go. It may be sent any number of times, and the block
// must not change while it is being sent.
func (b *Block) Input(column int) proto.ColInput {
	return input{b.columns[column], proto.ColumnType(b.types[column])}
}

type input struct {
	column   Column
	wireType proto.ColumnType
}

func (in input) Type() proto.ColumnType       { return in.wireType }
func (in input) Rows() int                    { return in.column.Len() }
func (in input) EncodeState(b *proto.Buffer)  { in.column.encodeState(b) }
func (in input) EncodeColumn(b *proto.Buffer) { in.column.encode(output{buffer: b}) }
func (in input) WriteColumn(w *proto.Writer)  { in.column.encode(output{writer: w}) }
