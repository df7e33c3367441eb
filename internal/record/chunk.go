package record

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"loader/internal/offset"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A chunk ends once it reaches either size. It is the unit of parallel decoding: large enough to amortize
// the hand-off to a worker, and small enough for its rows to stay in a core's cache.
const (
	targetChunkRecords = 1024
	targetChunkBytes   = 256 << 10
)

// Chunk is consecutive complete batches of one partition, checksummed and still compressed. It covers
// every offset in [From, To), whether or not a record has that offset.
type Chunk struct {
	offset.Range
	RecordCount int // an upper bound
	// CaughtUp marks the chunk with which a reader caught up after a backlog.
	CaughtUp bool
	// Oversized marks a chunk of a response that is charged to a shared memory budget until the
	// next chunk is requested.
	Oversized bool
	batches   []byte
}

// Clone returns a copy that does not keep the chunk's response in memory.
func (c Chunk) Clone() Chunk {
	c.batches = slices.Clone(c.batches)
	return c
}

// allBatches yields the chunk's batches in order.
func (c Chunk) allBatches() iter.Seq[recordBatch] {
	return func(yield func(recordBatch) bool) {
		for data := c.batches; len(data) > 0; {
			size := batchSize(data)
			if !yield(recordBatch(data[:size])) {
				return
			}
			data = data[size:]
		}
	}
}

// LeaderEpochs yields the leader epoch and the first offset of each batch.
func (c Chunk) LeaderEpochs() iter.Seq2[int32, int64] {
	return func(yield func(int32, int64) bool) {
		for b := range c.allBatches() {
			if !yield(b.leaderEpoch(), b.firstOffset()) {
				return
			}
		}
	}
}

// Size is the number of bytes in the chunk's batches, as they were fetched.
func (c Chunk) Size() int { return len(c.batches) }

// FormatError reports data that no retry will make readable.
type FormatError struct {
	Partition int32
	Offset    int64
	Cause     string
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("partition %d, offset %d: %s", e.Partition, e.Offset, e.Cause)
}

// Split divides one partition of a fetch response into chunks that cover a prefix of span. It takes
// ownership of the response's bytes. The second result is the leader epoch of the last batch.
func Split(p *kmsg.FetchResponseTopicPartition, span offset.Range) ([]Chunk, int32, error) {
	var (
		chunks   []Chunk
		current  = Chunk{Range: span.Span(span.From, span.From)}
		epoch    = int32(-1)
		aborts   = newAbortTracker(p.AbortedTransactions)
		crcTable = crc32.MakeTable(crc32.Castagnoli)
		data     = p.RecordBatches
	)
	for start, index := 0, 0; len(data)-index > magicIndex && current.To < span.To; {
		end := index + batchSize(data[index:])
		if end > len(data) {
			break // A broker truncates the last batch at the size limit.
		}
		if data[index+magicIndex] != formatVersion {
			const cause = "the record format is from before Kafka 0.11, which the loader does not read"
			return nil, 0, &FormatError{Partition: p.Partition, Offset: current.To, Cause: cause}
		}
		b := recordBatch(data[index:end])
		if len(b) < headerSize || crc32.Checksum(b[attributesIndex:], crcTable) != b.crc() {
			return nil, 0, fmt.Errorf("partition %d: the batch at offset %d fails its checksum", p.Partition, current.To)
		}
		if aborts.isAborted(b) {
			b.markAborted()
		}
		index, epoch = end, b.leaderEpoch()
		current.batches = data[start:end]
		current.RecordCount += int(b.recordCount())
		current.To = min(max(current.To, b.lastOffset()+1), span.To)
		if current.To > current.From && (current.RecordCount >= targetChunkRecords || end-start >= targetChunkBytes) {
			chunks = append(chunks, current)
			current, start = Chunk{Range: span.Span(current.To, current.To)}, end
		}
	}
	if current.To > current.From {
		chunks = append(chunks, current)
	}
	return chunks, epoch, nil
}
