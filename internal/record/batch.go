package record

import "encoding/binary"

// Byte positions and attribute bits in the header of a record batch.
const (
	lengthEnd       = 12 // the length field counts the bytes after this
	magicIndex      = 16
	attributesIndex = 21 // the CRC covers every byte from here on
	headerSize      = 61
	codecMask       = 0x07
	logAppendTime   = 0x08
	transactional   = 0x10
	control         = 0x20
)

// formatVersion is the magic byte of the batch format since Kafka 0.11.
const formatVersion = 2

// recordBatch is a record batch, of at least headerSize bytes. Its fields are read in place: if each
// batch has one record, kmsg's parser would cost a third as much as decoding.
type recordBatch []byte

// batchSize returns the size of the batch that data starts with.
func batchSize(data []byte) int { return lengthEnd + int(binary.BigEndian.Uint32(data[8:])) }

// FirstBatchSize returns the size of the batch that data starts with, which may be truncated, or 0
// if data ends before the length field does.
func FirstBatchSize(data []byte) int {
	if len(data) < lengthEnd {
		return 0
	}
	return batchSize(data)
}

func (b recordBatch) int32At(index int) int32 { return int32(binary.BigEndian.Uint32(b[index:])) }
func (b recordBatch) int64At(index int) int64 { return int64(binary.BigEndian.Uint64(b[index:])) }

func (b recordBatch) firstOffset() int64          { return b.int64At(0) }
func (b recordBatch) leaderEpoch() int32          { return b.int32At(12) }
func (b recordBatch) crc() uint32                 { return uint32(b.int32At(17)) }
func (b recordBatch) hasAttribute(flag byte) bool { return b[attributesIndex+1]&flag != 0 }
func (b recordBatch) codec() codec                { return codec(b[attributesIndex+1] & codecMask) }
func (b recordBatch) lastOffset() int64           { return b.firstOffset() + int64(b.int32At(23)) }
func (b recordBatch) firstTimestamp() int64       { return b.int64At(27) }
func (b recordBatch) maxTimestamp() int64         { return b.int64At(35) }
func (b recordBatch) producerID() int64           { return b.int64At(43) }
func (b recordBatch) recordCount() int32          { return b.int32At(57) }
func (b recordBatch) records() []byte             { return b[headerSize:] }

// markAborted sets the control attribute, which makes readers skip the batch.
func (b recordBatch) markAborted() { b[attributesIndex+1] |= control }

// read sets r to the record at body[i:], with its offset and timestamp still relative to the batch.
// It returns the index after the record, or -1 if the record is truncated.
func (r *Record) read(body []byte, i int) int {
	size, i := readVarint(body, i)
	if size <= 0 || size > int64(len(body)-i) {
		return -1
	}
	body = body[:i+int(size)]
	r.Timestamp, i = readVarint(body, i+1) // after the attributes
	r.Offset, i = readVarint(body, i)
	size, i = readVarint(body, i)
	r.Key, i = readBytes(body, i, size)
	size, i = readVarint(body, i)
	r.Value, i = readBytes(body, i, size)
	_, i = readVarint(body, i) // the header count
	if i > len(body) {
		return -1
	}
	r.Headers = body[i:]
	return len(body)
}

// readVarint reads the zigzag integer at b[i:]. If the integer is truncated, end exceeds len(b), and so does
// the end of each later call. Unlike the libraries' functions, this one is inlined.
func readVarint(b []byte, i int) (value int64, end int) {
	var u uint64
	for shift := uint(0); i < len(b); shift, i = shift+7, i+1 {
		u |= uint64(b[i]&0x7f) << shift
		if b[i] < 0x80 {
			break
		}
	}
	return int64(u>>1 ^ -(u & 1)), i + 1
}

// readBytes returns size bytes from b[i:], or nil if size is negative. end exceeds len(b) if they are truncated.
func readBytes(b []byte, i int, size int64) (_ []byte, end int) {
	switch {
	case size < 0:
		return nil, i
	case size > int64(len(b)-i):
		return nil, len(b) + 1
	}
	end = i + int(size)
	return b[i:end:end], end
}
