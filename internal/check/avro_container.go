package check

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

const (
	containerMagic = "Obj\x01"
	// maxMetadataBytes limits a container's metadata, which is mostly its schema.
	maxMetadataBytes = 16 << 20
)

// avroContainer reads an Avro object container file. The readers of the Avro libraries yield values, but
// the decoder needs the encoded bytes of each record.
type avroContainer struct {
	reader     *bufio.Reader
	schemaText []byte
	schema     *avro.Schema
	codecName  string
	syncMarker [16]byte
	// skipTarget is the argument of Schema.Decode that discards a record.
	skipTarget any
}

// openAvroContainer reads the header. reader must start with containerMagic.
func openAvroContainer(reader *bufio.Reader) (*avroContainer, error) {
	c := &avroContainer{reader: reader}
	if _, err := reader.Discard(len(containerMagic)); err != nil {
		return nil, err
	}
	if err := c.readMetadata(); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(reader, c.syncMarker[:]); err != nil {
		return nil, err
	}
	schema, err := avro.Parse(string(c.schemaText), avro.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	c.schema, c.skipTarget = schema, new(any)
	if schema.Root().Type == "record" {
		c.skipTarget = &struct{}{} // Without fields, no value is converted.
	}
	return c, nil
}

func (c *avroContainer) readMetadata() error {
	remainingBytes := int64(maxMetadataBytes)
	for {
		entryCount, err := binary.ReadVarint(c.reader)
		if err == nil && entryCount < 0 { // The entries' size in bytes follows a negative count.
			entryCount = -entryCount
			_, err = binary.ReadVarint(c.reader)
		}
		if err != nil || entryCount == 0 {
			return err
		}
		for range entryCount {
			key, keyErr := c.readBytes(remainingBytes)
			value, valueErr := c.readBytes(remainingBytes)
			if err := cmp.Or(keyErr, valueErr); err != nil {
				return err
			}
			remainingBytes -= int64(len(key) + len(value) + 2) // Each length takes at least one byte.
			switch string(key) {
			case "avro.schema":
				c.schemaText = value
			case "avro.codec":
				c.codecName = string(value)
			}
		}
	}
}

// readBytes reads a value of the Avro type bytes.
func (c *avroContainer) readBytes(maxBytes int64) ([]byte, error) {
	size, err := binary.ReadVarint(c.reader)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > maxBytes {
		return nil, fmt.Errorf("invalid length of %d bytes; the maximum is %d", size, maxBytes)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(c.reader, data)
	return data, err
}

// newCodec returns nil for an uncompressed file.
func newCodec(name string) (ocf.Codec, error) {
	switch name {
	case "", "null":
		return nil, nil
	case "deflate":
		return ocf.DeflateCodec(flate.DefaultCompression), nil
	case "snappy":
		return ocf.SnappyCodec(), nil
	case "zstandard":
		return ocf.ZstdCodec(nil, nil)
	}
	return nil, fmt.Errorf("the Avro container file has the codec %q; expected null, deflate, snappy or zstandard", name)
}

func (c *avroContainer) readRecords(queue *recordQueue) error {
	codec, err := newCodec(c.codecName)
	if err != nil {
		return err
	}
	if codec != nil {
		defer codec.Close()
	}
	for {
		recordCount, countErr := binary.ReadVarint(c.reader)
		if errors.Is(countErr, io.EOF) {
			return nil
		}
		block, blockErr := c.readBlock(codec, int64(computeReadLimit(queue.maxRecordBytes)))
		if err := cmp.Or(countErr, blockErr); err != nil {
			return newCorruptContainerError(queue.recordCount, err)
		}
		if err := c.splitBlock(block, recordCount, queue); err != nil {
			return err
		}
	}
}

func (c *avroContainer) readBlock(codec ocf.Codec, maxBytes int64) ([]byte, error) {
	data, err := c.readBytes(maxBytes)
	if err != nil {
		return nil, err
	}
	if marker, _ := c.reader.Peek(len(c.syncMarker)); !bytes.Equal(marker, c.syncMarker[:]) {
		return nil, errors.New("a block does not end with the file's sync marker")
	}
	if _, err := c.reader.Discard(len(c.syncMarker)); err != nil || codec == nil {
		return data, err
	}
	return codec.(ocf.BoundedDecompressor).DecompressBounded(data, maxBytes)
}

// splitBlock finds the end of each record by skipping it, and adds the record to queue.
func (c *avroContainer) splitBlock(block []byte, recordCount int64, queue *recordQueue) error {
	for ; recordCount > 0 && len(block) > 0; recordCount-- {
		rest, err := c.schema.Decode(block, c.skipTarget, avro.SkipUnknown())
		if err != nil {
			return newCorruptContainerError(queue.recordCount, err)
		}
		if len(rest) == len(block) {
			break
		}
		if err := queue.addValue(queue.nextRecordNumber(), block[:len(block)-len(rest)]); err != nil {
			return err
		}
		block = rest
	}
	if recordCount != 0 || len(block) > 0 {
		return newCorruptContainerError(queue.recordCount, errors.New("a block's record count does not match its contents"))
	}
	return nil
}

func newCorruptContainerError(validRecordCount int64, cause error) error {
	return fmt.Errorf("cannot read the Avro container file after record %d: %w", validRecordCount, cause)
}
