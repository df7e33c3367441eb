package record

import (
	"bytes"
	"context"
	"errors"

	"loader/internal/memory"
)

// Reader reads the records of chunks, one batch at a time, through a buffer that it reuses.
// It is not safe for concurrent use.
type Reader struct {
	// MaxRetainedBytes is the size of the largest buffer that the reader keeps between batches.
	MaxRetainedBytes int
	// AcquireMemory is called before a batch that needs more than MaxRetainedBytes is decompressed.
	// release is called once the batch's buffer is garbage.
	AcquireMemory func(partition int32, offset int64, size int) (release func(), err error)

	decompressor decompressor
	buffer       []byte
	record       Record
}

// NewReader returns a reader that keeps a buffer of up to maxRetainedBytes, and charges each larger
// batch to pool until its records have been read. checkSize may reject such a batch first.
func NewReader(
	ctx context.Context, maxRetainedBytes int, pool *memory.Pool, checkSize func(partition int32, offset int64, size int) error,
) *Reader {
	return &Reader{MaxRetainedBytes: maxRetainedBytes, AcquireMemory: func(partition int32, offset int64, size int) (func(), error) {
		err := checkSize(partition, offset, size)
		if err != nil {
			return nil, err
		}
		lease, err := pool.Acquire(ctx, size)
		return lease.Release, err
	}}
}

// Each calls fn with every committed data record of the chunk, in order.
func (r *Reader) Each(c Chunk, fn func(*Record) error) error {
	defer r.dropReferences(c.Oversized)
	for b := range c.allBatches() {
		if b.hasAttribute(control) || b.recordCount() == 0 {
			continue
		}
		if err := r.readBatch(c, b, fn); err != nil {
			return err
		}
	}
	return nil
}

// dropReferences lets the last input and output be collected. Decoders refer to both, and are
// discarded only after oversized data because they are costly to create.
func (r *Reader) dropReferences(oversized bool) {
	r.record = Record{}
	if oversized {
		r.decompressor = decompressor{}
	}
}

func (r *Reader) readBatch(c Chunk, b recordBatch, fn func(*Record) error) error {
	codec := b.codec()
	if codec == codecNone {
		return r.readRecords(c, b, b.records(), fn)
	}
	if r.buffer == nil {
		r.buffer = make([]byte, 0, min(r.MaxRetainedBytes, 64<<10)+bufferPadding) // The LZ4 decoder faults on a nil buffer.
	}
	body, err := r.decompressor.decompress(codec, r.buffer[:0], b.records())
	if err == nil {
		return r.readRecords(c, b, body, fn)
	}
	if !errors.Is(err, errBufferTooSmall) {
		return newDecompressionError(c, b, err)
	}
	return r.readBatchAfterResize(c, b, fn)
}

// readBatchAfterResize reads a compressed batch that does not fit in the reader's buffer.
func (r *Reader) readBatchAfterResize(c Chunk, b recordBatch, fn func(*Record) error) error {
	size, err := r.decompressor.decompressedSize(b.codec(), b.records())
	if err != nil {
		return newDecompressionError(c, b, err)
	}
	buffer := r.buffer
	if size > r.MaxRetainedBytes {
		release, err := r.AcquireMemory(c.Partition, b.firstOffset(), size)
		if err != nil {
			return err
		}
		defer release()
		defer r.dropReferences(true)
		buffer = make([]byte, 0, size+bufferPadding)
	} else if size+bufferPadding > cap(buffer) {
		r.buffer = make([]byte, 0, min(2*size, r.MaxRetainedBytes)+bufferPadding)
		buffer = r.buffer
	}
	body, err := r.decompressor.decompress(b.codec(), buffer[:0], b.records())
	if err != nil {
		return newDecompressionError(c, b, err)
	}
	return r.readRecords(c, b, body, fn)
}

func newDecompressionError(c Chunk, b recordBatch, cause error) error {
	return &FormatError{c.Partition, b.firstOffset(), "the batch does not decompress: " + cause.Error()}
}

func (r *Reader) readRecords(c Chunk, b recordBatch, body []byte, fn func(*Record) error) error {
	rec, index := &r.record, 0
	rec.TopicPartition = c.TopicPartition
	for range b.recordCount() {
		index = rec.read(body, index)
		if index < 0 {
			return &FormatError{c.Partition, b.firstOffset(), "the batch contains fewer records than its header states"}
		}
		rec.Offset, rec.Timestamp = rec.Offset+b.firstOffset(), rec.Timestamp+b.firstTimestamp()
		if b.hasAttribute(logAppendTime) {
			rec.Timestamp = b.maxTimestamp()
		}
		if rec.Offset < c.From || rec.Offset >= c.To {
			continue
		}
		if err := fn(rec); err != nil {
			return err
		}
	}
	return nil
}

// Clone returns a copy that owns its bytes.
func (r *Record) Clone() Record {
	c := *r
	c.Key, c.Value, c.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), bytes.Clone(r.Headers)
	return c
}

// Size is the number of bytes in the key, value and headers.
func (r *Record) Size() int { return len(r.Key) + len(r.Value) + len(r.Headers) }
