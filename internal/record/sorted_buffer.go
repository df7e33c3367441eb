package record

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"loader/internal/offset"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// SortedBuffer stores records of one partition in Kafka's batch format, so that records from other
// sources take the same path as fetched ones. Call Add in any order, then Sort, and then Next.
type SortedBuffer struct {
	// pages contain one batch for each record. A page is never reallocated, and exceeds targetChunkBytes only for a larger record.
	pages   [][]byte
	entries []entry
}

// entry locates the batch of one record.
type entry struct {
	offset         int64
	page, from, to int32
}

// Add stores a copy of a record.
func (s *SortedBuffer) Add(r *Record) {
	headerCount := int32(0)
	for range r.Headers.All() {
		headerCount++
	}
	// Attributes, timestamp delta and offset delta are a zero byte each.
	bodySize := 3 + varintBytesLen(r.Key) + varintBytesLen(r.Value) + kbin.VarintLen(headerCount) + len(r.Headers)
	size := headerSize + kbin.VarintLen(int32(bodySize)) + bodySize
	batch := kmsg.RecordBatch{
		FirstOffset: r.Offset, Length: int32(size - lengthEnd), Magic: formatVersion, FirstTimestamp: r.Timestamp, NumRecords: 1,
	}
	// The appends fill the reserved bytes of the page exactly.
	data := batch.AppendTo(s.reserve(r.Offset, size))
	data = kbin.AppendVarint(data, int32(bodySize))
	data = append(data, 0, 0, 0)
	data = kbin.AppendVarintBytes(data, r.Key)
	data = kbin.AppendVarintBytes(data, r.Value)
	data = kbin.AppendVarint(data, headerCount)
	_ = append(data, r.Headers...)
}

func varintBytesLen(b []byte) int { return kbin.VarintLen(int32(len(b))) + len(b) }

// reserve adds an entry, and returns an empty slice whose capacity is the entry's bytes.
func (s *SortedBuffer) reserve(offset int64, size int) []byte {
	last := len(s.pages) - 1
	if last < 0 || cap(s.pages[last])-len(s.pages[last]) < size {
		// Pages start small, because there may be a buffer for each of many partitions.
		pageSize := targetChunkBytes >> max(6-len(s.pages), 0)
		s.pages = append(s.pages, make([]byte, 0, max(size, pageSize)))
		last++
	}
	from := len(s.pages[last])
	s.pages[last] = s.pages[last][:from+size]
	s.entries = append(s.entries, entry{offset: offset, page: int32(last), from: int32(from), to: int32(from + size)})
	return s.pages[last][from : from : from+size]
}

func (s *SortedBuffer) batch(e entry) []byte { return s.pages[e.page][e.from:e.to] }

func (s *SortedBuffer) readValue(e entry) []byte {
	var r Record
	r.read(s.batch(e), headerSize)
	return r.Value
}

// Sort puts the records in offset order, and keeps the first at each offset. It fails if two records
// at one offset have different values.
func (s *SortedBuffer) Sort() error {
	byOffset := func(a, b entry) int { return cmp.Compare(a.offset, b.offset) }
	slices.SortStableFunc(s.entries, byOffset)
	for i := 1; i < len(s.entries); i++ {
		if a, b := s.entries[i-1], s.entries[i]; a.offset == b.offset && !bytes.Equal(s.readValue(a), s.readValue(b)) {
			return fmt.Errorf("two records at offset %d have different values", a.offset)
		}
	}
	s.entries = slices.CompactFunc(s.entries, func(a, b entry) bool { return a.offset == b.offset })
	return nil
}

// Span returns the minimum offset, and the offset after the maximum.
func (s *SortedBuffer) Span() (from, to int64) {
	return s.entries[0].offset, s.entries[len(s.entries)-1].offset + 1
}

// CountFrom returns the number of records at or after an offset.
func (s *SortedBuffer) CountFrom(offset int64) int { return len(s.entries) - s.findIndex(offset) }

func (s *SortedBuffer) findIndex(offset int64) int {
	i, _ := slices.BinarySearchFunc(s.entries, offset, func(e entry, offset int64) int { return cmp.Compare(e.offset, offset) })
	return i
}

// Next returns the first chunk of span. Records that were added in order are not copied.
func (s *SortedBuffer) Next(span offset.Range) Chunk {
	c, rest := Chunk{Range: span}, s.entries[s.findIndex(span.From):s.findIndex(span.To)]
	if len(rest) == 0 {
		return c
	}
	count := 1
	for count < len(rest) && rest[count].page == rest[0].page && rest[count].from == rest[count-1].to {
		count++
	}
	c.batches = s.pages[rest[0].page][rest[0].from:rest[count-1].to:rest[count-1].to]
	isSmall := len(c.batches) < targetChunkBytes/2
	for ; isSmall && count < len(rest) && len(c.batches) < targetChunkBytes; count++ {
		c.batches = append(c.batches, s.batch(rest[count])...)
	}
	c.RecordCount = count
	if count < len(rest) {
		c.To = rest[count].offset
	}
	return c
}
