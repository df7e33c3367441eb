package debezium

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"loader/internal/decode/envelope"
)

// A binary log's version has the bit fields file, pos and sequence. Tables contain such versions, so
// the widths are fixed: 20, 32 and 12 bits in a UInt64, and 32, 64 and 32 in a wider column.
const (
	narrowFileBits, narrowPosBits, narrowSequenceBits = 20, 32, 12
	wideSequenceBits                                  = 32

	// posHeadroom is how far a sequence may carry into pos without reaching the next log event, whose
	// header alone takes 19 bytes.
	posHeadroom = 16
)

// binlogChange contains the fields that order a change event from MySQL or MariaDB.
//
// It omits source.row, which restarts in each log event. MariaDB 11.4 and later, and MySQL with
// binlog_transaction_compression, report one pos for all log events of a transaction, and no field
// indicates that. Only the Kafka offset orders the changes of one key at one pos.
type binlogChange struct {
	file, pos  uint64
	offset     uint64
	isSnapshot bool
	isMariaDB  bool
}

// appendBinlogVersion appends the version for the source block at index source, as a big-endian
// number for a column of width bytes.
func appendBinlogVersion(dst []byte, event envelope.Metadata, source int, offset int64, width int) (version []byte, reason string) {
	t := event.Tree
	name := t.Text(t.Find(source, "file"))
	file, err := strconv.ParseUint(string(name[bytes.LastIndexByte(name, '.')+1:]), 10, 31)
	pos, hasPos := t.Int(t.Find(source, "pos"))
	if err != nil || !hasPos || pos < 0 {
		return nil, reasonNoPosition
	}
	change := binlogChange{
		file: file, pos: uint64(pos), offset: uint64(max(offset, 0)),
		isSnapshot: event.Operation == envelope.Snapshot, isMariaDB: hasConnector(t, source, "mariadb"),
	}
	if width > 8 {
		return change.appendWide(dst), ""
	}
	return change.appendNarrow(dst)
}

// computeSequence returns what to add to the position. Both grow along a partition, and so does their
// sum. firstSequence exceeds any source.row, which stored versions may have in this field.
//
// A snapshot's row follows the changes at lower positions, and precedes those at its own. It takes
// only the part of the offset by which the former can exceed posHeadroom.
func (c binlogChange) computeSequence(firstSequence uint64, sequenceBits int) uint64 {
	if !c.isSnapshot {
		return firstSequence + c.offset
	}
	return c.offset - min(c.offset, posHeadroom<<sequenceBits)
}

func (c binlogChange) appendWide(dst []byte) []byte {
	const firstSequence = math.MaxInt32 + 1
	low, carry := bits.Add64(c.pos<<wideSequenceBits, c.computeSequence(firstSequence, wideSequenceBits), 0)
	high := c.file<<32 + c.pos>>(64-wideSequenceBits) + carry
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low)
}

// appendNarrow cannot give both the position and the offset precedence in 64 bits. Changes of one key
// at one pos are the norm for MariaDB, so its offset is added in full. They are the exception for
// MySQL, so its offset saturates within posHeadroom, and the order of insertion breaks the ties.
func (c binlogChange) appendNarrow(dst []byte) (version []byte, reason string) {
	const firstSequence = 1 << narrowSequenceBits
	if !c.isMariaDB {
		c.offset = min(c.offset, posHeadroom<<narrowSequenceBits)
	}
	position := (c.file<<narrowPosBits | c.pos) << narrowSequenceBits
	sum, carry := bits.Add64(position, c.computeSequence(firstSequence, narrowSequenceBits), 0)
	if c.file>>narrowFileBits != 0 || c.pos>>narrowPosBits != 0 || carry != 0 {
		return nil, "the binary log's file or position is too large for 64 bits: make the column a UInt128"
	}
	return binary.BigEndian.AppendUint64(dst, sum), ""
}
