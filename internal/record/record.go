// Package record reads Kafka record batches in place: no copy and no allocation per record.
package record

import (
	"iter"

	"loader/internal/offset"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Record is one Kafka record. Its slices alias the batch that it was read from, and are
// valid until the next record is read.
type Record struct {
	offset.Position
	Timestamp int64  // milliseconds since the epoch; -1 if the producer sent none
	Key       []byte // nil if there is none
	Value     []byte // nil for a tombstone, as opposed to empty
	Headers   Headers
}

// Headers is a record's header list in Kafka's encoding, without the leading count. It stays
// encoded because most routes never read it.
type Headers []byte

// All yields the name and value of each header, in order. A null value is nil.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for r := (kbin.Reader{Src: h}); len(r.Src) > 0; {
			name, value := r.VarintBytes(), r.VarintBytes()
			if !r.Ok() || !yield(name, value) {
				return
			}
		}
	}
}

// Append returns the list with one more header.
func (h Headers) Append(name string, value []byte) Headers {
	return kbin.AppendVarintBytes(kbin.AppendVarintString(h, name), value)
}
