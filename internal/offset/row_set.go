package offset

import (
	"iter"
	"math/bits"
)

// OffsetsPerWord is the number of consecutive offsets that share one entry of a Bitmap.
const OffsetsPerWord = 64

// Bitmap is a set of one partition's rows, each identified by its record's offset and its row number.
// A run of offsets takes about 4 bits per row. A nil Bitmap is empty. It is safe for concurrent reads.
type Bitmap map[WordKey]uint64

// WordKey identifies the word for one row number and the offsets from Index*OffsetsPerWord on.
type WordKey struct {
	Index int64
	Row   uint32
}

func locateBit(offset int64, row uint32) (WordKey, uint64) {
	return WordKey{Index: offset / OffsetsPerWord, Row: row}, 1 << (uint64(offset) % OffsetsPerWord)
}

// Has reports whether the row is in the set.
func (b Bitmap) Has(offset int64, row uint32) bool {
	key, bit := locateBit(offset, row)
	return b[key]&bit != 0
}

// RowSet is a set of rows in any number of partitions. A set of records stores row 0 of each.
type RowSet map[TopicPartition]Bitmap

// Add inserts one row.
func (s RowSet) Add(p Position, row uint32) {
	key, bit := locateBit(p.Offset, row)
	s.AddWord(p.TopicPartition, key, bit)
}

// AddWord inserts a row for each bit that is set in word.
func (s RowSet) AddWord(tp TopicPartition, key WordKey, word uint64) {
	bitmap := s[tp]
	if bitmap == nil {
		bitmap = Bitmap{}
		s[tp] = bitmap
	}
	bitmap[key] |= word
}

// Has reports whether the row is in the set.
func (s RowSet) Has(p Position, row uint32) bool { return s[p.TopicPartition].Has(p.Offset, row) }

// RemoveRanges removes row 0 of the offsets in the ranges, up to the last complete word of each range.
func (s RowSet) RemoveRanges(ranges Ranges) {
	for _, r := range ranges {
		bitmap := s[r.TopicPartition]
		for index := r.From / OffsetsPerWord; len(bitmap) > 0 && index < r.To/OffsetsPerWord; index++ {
			delete(bitmap, WordKey{Index: index})
		}
		if len(bitmap) == 0 {
			delete(s, r.TopicPartition)
		}
	}
}

// WordBounds yields the positions of the first and the last row of each word, in no particular order.
func (s RowSet) WordBounds() iter.Seq[Position] {
	return func(yield func(Position) bool) {
		for tp, bitmap := range s {
			for key, word := range bitmap {
				base := key.Index * OffsetsPerWord
				if !yield(tp.At(base+int64(bits.TrailingZeros64(word)))) || !yield(tp.At(base+int64(bits.Len64(word)-1))) {
					return
				}
			}
		}
	}
}
