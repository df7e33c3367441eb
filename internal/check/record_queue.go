package check

import (
	"context"
	"time"

	"loader/internal/record"
)

// A buffer is passed to the consumer when it reaches either limit.
const (
	maxBufferBytes   = 512 << 10
	maxBufferRecords = 4096
)

// recordBuffer is consecutive records of the input. A record's offset is its line in JSON text, and
// otherwise its number.
type recordBuffer struct {
	records []record.Record
	// data backs the keys, values and headers of records.
	data      []byte
	oversized []oversizedRecord
}

// oversizedRecord is a record that is too large to read.
type oversizedRecord struct {
	recordNumber int64
	// endsInput is set if the start of the next record cannot be found.
	endsInput bool
}

// copyBytes returns a copy that is valid until reset. The copy is nil only if source is.
func (b *recordBuffer) copyBytes(source []byte) []byte {
	if len(source) == 0 {
		return source
	}
	b.data = append(b.data, source...)
	return b.data[len(b.data)-len(source):]
}

func (b *recordBuffer) reset() {
	b.records, b.data, b.oversized = b.records[:0], b.data[:0], b.oversized[:0]
}

// recordQueue passes records from the goroutine that reads the input to the one that decodes them, because
// finding record boundaries costs as much as decoding. The two goroutines exchange two buffers.
type recordQueue struct {
	// ctx ends when the consumer returns.
	ctx            context.Context
	maxRecordBytes int
	// defaultTimestamp is for the records of an input that has no timestamps.
	defaultTimestamp int64
	recordCount      int64

	current    *recordBuffer
	full, free chan *recordBuffer
}

// forEachBuffer reads the input on another goroutine. If consume fails, that goroutine ends at its next
// flush. It is not waited for, because it may be blocked on an idle pipe.
func forEachBuffer(ctx context.Context, input *Input, maxRecordBytes int, consume func(*recordBuffer) error) error {
	const bufferCount = 2
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := &recordQueue{
		ctx: ctx, maxRecordBytes: maxRecordBytes, defaultTimestamp: time.Now().UnixMilli(),
		current: &recordBuffer{}, full: make(chan *recordBuffer, bufferCount), free: make(chan *recordBuffer, bufferCount),
	}
	queue.free <- &recordBuffer{}
	var readErr error
	go func() {
		defer close(queue.full)
		readErr = input.readRecords(queue)
		if readErr == nil {
			readErr = queue.flush()
		}
	}()
	for buffer := range queue.full {
		if err := consume(buffer); err != nil {
			return err
		}
		queue.free <- buffer
	}
	return readErr
}

func (q *recordQueue) nextRecordNumber() int64 { return q.recordCount + 1 }

// addValue adds a record that has only a value.
func (q *recordQueue) addValue(recordNumber int64, value []byte) error {
	return q.addRecord(record.Record{Offset: recordNumber, Timestamp: q.defaultTimestamp, Value: value})
}

// addRecord copies the record's bytes.
func (q *recordQueue) addRecord(r record.Record) error {
	buffer := q.current
	r.Key, r.Value, r.Headers = buffer.copyBytes(r.Key), buffer.copyBytes(r.Value), buffer.copyBytes(r.Headers)
	buffer.records = append(buffer.records, r)
	return q.finishRecord()
}

func (q *recordQueue) addOversizedRecord(oversized oversizedRecord) error {
	q.current.oversized = append(q.current.oversized, oversized)
	return q.finishRecord()
}

func (q *recordQueue) finishRecord() error {
	q.recordCount++
	if len(q.current.data) < maxBufferBytes && q.recordCount%maxBufferRecords != 0 {
		return nil
	}
	return q.flush()
}

func (q *recordQueue) flush() error {
	q.full <- q.current // The channel has capacity for both buffers.
	select {
	case q.current = <-q.free:
		q.current.reset()
		return nil
	case <-q.ctx.Done():
		return q.ctx.Err()
	}
}
