package check

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"loader/internal/decode"
	"loader/internal/dlq"
)

// tombstoneLength is the length prefix of a tombstone, -1.
const tombstoneLength = "\xff\xff\xff\xff"

// computeReadLimit returns the maximum size of a JSON record or an Avro block that is read into memory.
func computeReadLimit(maxRecordBytes int) int { return 2 * max(maxRecordBytes, readBufferBytes) }

// readJSONText reads JSON lines or pretty-printed JSON.
func readJSONText(reader io.Reader, queue *recordQueue) error {
	scanner := bufio.NewScanner(fullReader{reader})
	scanner.Buffer(make([]byte, readBufferBytes), computeReadLimit(queue.maxRecordBytes))
	scanner.Split(decode.SplitRecord)
	line := int64(1)
	for scanner.Scan() {
		if value := bytes.TrimRight(scanner.Bytes(), " \t\r\n"); len(value) > 0 {
			if err := queue.addValue(line, value); err != nil {
				return err
			}
		}
		line += countNewlines(scanner.Bytes())
	}
	if !errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return scanner.Err()
	}
	return queue.addOversizedRecord(oversizedRecord{recordNumber: line, endsInput: true})
}

func countNewlines(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }

// readDeadLetterExport reads the output of `loader dlq export`, which also has keys, headers and timestamps.
func readDeadLetterExport(reader io.Reader, queue *recordQueue) error {
	var queueErr error // is returned without the line number that dlq.Import adds
	err := dlq.Import(reader, func(message *dlq.Message) error {
		message.Partition, message.Offset = 0, queue.nextRecordNumber()
		queueErr = queue.addRecord(message.Record)
		return queueErr
	})
	if queueErr == nil && err != nil {
		return fmt.Errorf("cannot parse the input as the output of `loader dlq export`: %w", err)
	}
	return queueErr
}

// readLengthPrefixed reads values that each follow their length, a 32-bit big-endian integer.
func readLengthPrefixed(reader io.Reader, queue *recordQueue) error {
	var prefix [4]byte
	var value []byte
	for recordNumber := int64(1); ; recordNumber++ {
		_, err := io.ReadFull(reader, prefix[:])
		if errors.Is(err, io.EOF) {
			return nil
		}
		size := int64(binary.BigEndian.Uint32(prefix[:]))
		switch {
		case err != nil, string(prefix[:]) == tombstoneLength:
		case size > int64(queue.maxRecordBytes):
			_, err = io.CopyN(io.Discard, reader, size)
			if err == nil {
				err = queue.addOversizedRecord(oversizedRecord{recordNumber: recordNumber})
			}
		default:
			value = slices.Grow(value[:0], int(size)+1)[:size] // never nil, which would be a tombstone
			_, err = io.ReadFull(reader, value)
			if err == nil {
				err = queue.addValue(recordNumber, value)
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the input ends inside record %d; binary records must be length-prefixed, as from kcat -f '%%R%%s', "+
				"or be in an Avro container file or a file from `loader dlq export`", recordNumber)
		}
		if err != nil {
			return err
		}
	}
}
