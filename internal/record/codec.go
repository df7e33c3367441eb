package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type codec int16

const (
	codecNone codec = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

// bufferPadding is the capacity past a batch's exact size, which lets decoders use their wide copies to the end.
const bufferPadding = 64

var (
	errBufferTooSmall = errors.New("the output is larger than the buffer")
	errTruncated      = errors.New("truncated frame")
)

// decompressor decompresses into a buffer that never grows, so that a batch that compresses 1,000 to 1
// cannot allocate memory before its size is known.
type decompressor struct {
	src  bytes.Reader
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// decompress appends to dst within its capacity, or returns errBufferTooSmall.
func (c *decompressor) decompress(kind codec, dst, src []byte) ([]byte, error) {
	switch kind {
	case codecGzip:
		return c.decompressGzip(dst, src)
	case codecSnappy:
		return decompressSnappy(dst, src)
	case codecLZ4:
		return decompressLZ4(dst, src)
	case codecZstd:
		return c.decompressZstd(dst, src)
	}
	return nil, fmt.Errorf("unknown codec %d", kind)
}

func (c *decompressor) decompressGzip(dst, src []byte) ([]byte, error) {
	c.src.Reset(src)
	if err := c.gzip.Reset(&c.src); err != nil {
		return nil, err
	}
	for len(dst) < cap(dst) {
		n, err := c.gzip.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) {
			return dst, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errBufferTooSmall
}

func decompressSnappy(dst, src []byte) ([]byte, error) {
	err := forEachSnappyBlock(src, func(block []byte, size int) error {
		if size > cap(dst)-len(dst) {
			return errBufferTooSmall
		}
		_, err := s2.Decode(dst[len(dst):len(dst)+size], block)
		dst = dst[:len(dst)+size]
		return err
	})
	return dst, err
}

func (c *decompressor) decompressZstd(dst, src []byte) (output []byte, err error) {
	if c.zstd == nil {
		c.zstd, err = newZstdDecoder()
		if err != nil {
			return nil, err
		}
	}
	output, err = c.zstd.DecodeAll(src, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errBufferTooSmall
	}
	return output, err
}

// windowMu serializes streaming decompression with zstd and LZ4. Their stream decoders allocate a
// window of many MiB, chosen by the producer, before the batch's size is known and can be budgeted.
var windowMu sync.Mutex

// zstdStreams holds idle stream decoders, whose windows the garbage collector can then free.
var zstdStreams sync.Pool

// decompressedSize returns the decompressed size without keeping the output.
func (c *decompressor) decompressedSize(kind codec, src []byte) (int, error) {
	c.src.Reset(src)
	switch kind {
	case codecSnappy:
		total := 0
		err := forEachSnappyBlock(src, func(_ []byte, size int) error {
			total += size
			return nil
		})
		return total, err
	case codecLZ4:
		windowMu.Lock()
		defer windowMu.Unlock()
		return countBytes(lz4.NewReader(&c.src))
	case codecZstd:
		return countZstdBytes(&c.src)
	}
	err := c.gzip.Reset(&c.src)
	if err != nil {
		return 0, err
	}
	return countBytes(&c.gzip)
}

func countZstdBytes(src io.Reader) (size int, err error) {
	windowMu.Lock()
	defer windowMu.Unlock()
	decoder, isPooled := zstdStreams.Get().(*zstd.Decoder)
	if !isPooled {
		decoder, err = newZstdDecoder()
		if err != nil {
			return 0, err
		}
	}
	defer zstdStreams.Put(decoder)
	// A plain io.Reader keeps the decoder from buffering the whole output.
	err = decoder.Reset(struct{ io.Reader }{src})
	if err != nil {
		return 0, err
	}
	return countBytes(decoder)
}

func countBytes(stream io.Reader) (int, error) {
	n, err := io.Copy(io.Discard, stream)
	return int(n), err
}

func newZstdDecoder() (*zstd.Decoder, error) {
	// The batch's CRC has been checked, so the frame's checksum would add only cost.
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.IgnoreChecksum(true))
}

// forEachSnappyBlock calls fn with the single raw block that librdkafka writes, or with each block of Java's framing.
func forEachSnappyBlock(src []byte, fn func(block []byte, size int) error) error {
	const magic, headerLength = "\x82SNAPPY\x00", 16
	visitBlock := func(block []byte) error {
		size, err := s2.DecodedLen(block)
		if err != nil {
			return err
		}
		return fn(block, size)
	}
	if len(src) < headerLength || string(src[:len(magic)]) != magic {
		return visitBlock(src)
	}
	for src = src[headerLength:]; len(src) > 0; {
		if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
			return errTruncated
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if err := visitBlock(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}
