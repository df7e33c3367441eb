package check

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"loader/internal/decode"
)

const readBufferBytes = 1 << 20

// Input is a file of records, in one of the file formats that Open detects.
type Input struct {
	// Schema is that of an Avro container file, and otherwise nil.
	Schema []byte

	readRecords func(*recordQueue) error
	// isText is set for JSON text, whose records are identified by line. Other records are identified by number.
	isText bool
}

// Open detects the file format from the first bytes. format is that of the records.
func Open(ctx context.Context, file io.Reader, format decode.Format) (*Input, error) {
	const peekBufferBytes, prefixBytes = 64 << 10, 512
	reader := bufio.NewReaderSize(newCancelableReader(ctx, file), peekBufferBytes)
	prefix, err := reader.Peek(prefixBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	exportPattern := regexp.MustCompile(`^\s*\{\s*"topic":\s*"[^"]*",\s*"topic_id":\s*"[\w-]{22}",\s*"partition":`)
	isJSON := format == decode.JSON
	switch {
	case bytes.HasPrefix(prefix, []byte(containerMagic)):
		return openContainerInput(reader, format)
	case exportPattern.Match(prefix), !isJSON && bytes.HasPrefix(bytes.TrimSpace(prefix), []byte(`{`)):
		return &Input{readRecords: func(queue *recordQueue) error { return readDeadLetterExport(reader, queue) }}, nil
	case !isJSON, bytes.HasPrefix(prefix, []byte{0}), bytes.HasPrefix(prefix, []byte(tombstoneLength)):
		return &Input{readRecords: func(queue *recordQueue) error { return readLengthPrefixed(reader, queue) }}, nil
	}
	return &Input{readRecords: func(queue *recordQueue) error { return readJSONText(reader, queue) }, isText: true}, nil
}

func openContainerInput(reader *bufio.Reader, format decode.Format) (*Input, error) {
	if format != decode.Avro {
		return nil, errors.New("the input is an Avro container file; check it with --format avro")
	}
	container, err := openAvroContainer(reader)
	if err != nil {
		return nil, fmt.Errorf("cannot read the header of the Avro container file: %w", err)
	}
	return &Input{Schema: container.schemaText, readRecords: container.readRecords}, nil
}

// newCancelableReader returns a reader that fails when ctx ends, even while a read of source is blocked.
func newCancelableReader(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(errInterrupted) })
	go func() {
		// Each write wakes the reading goroutine, so the writes are large.
		_, err := io.CopyBuffer(writer, fullReader{source}, make([]byte, readBufferBytes))
		writer.CloseWithError(err)
	}()
	return reader
}

// fullReader fills the whole buffer in each Read, so that a long record from a pipe is not scanned again
// after every few kilobytes.
type fullReader struct{ source io.Reader }

func (r fullReader) Read(buffer []byte) (int, error) {
	count, err := io.ReadFull(r.source, buffer)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return count, err
}
