package record

import (
	"encoding/binary"
	"errors"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4Magic         = 0x184D2204
	lz4MinHeaderSize = 7
	// lz4Uncompressed is set in the size field of a block that is stored without compression.
	lz4Uncompressed = 1 << 31
)

// lz4Flags is the byte of a frame's header that says which optional fields the frame has.
type lz4Flags byte

const (
	lz4HasDictionaryID    lz4Flags = 0x01
	lz4HasContentChecksum lz4Flags = 0x04
	lz4HasContentSize     lz4Flags = 0x08
	lz4HasBlockChecksum   lz4Flags = 0x10
)

// fieldSize returns size if flag is set, and otherwise 0.
func (f lz4Flags) fieldSize(flag lz4Flags, size int) int {
	if f&flag != 0 {
		return size
	}
	return 0
}

// decompressLZ4 parses the frames itself, because the library's reader copies every block and
// verifies a second checksum, which together cost as much as the decompression.
func decompressLZ4(dst, src []byte) (_ []byte, err error) {
	for len(src) > 0 && err == nil {
		dst, src, err = decompressLZ4Frame(dst, src)
	}
	return dst, err
}

// decompressLZ4Frame appends the first frame of src to dst, and returns the bytes after that frame.
func decompressLZ4Frame(dst, src []byte) (output, rest []byte, err error) {
	if len(src) < lz4MinHeaderSize || binary.LittleEndian.Uint32(src) != lz4Magic {
		return nil, nil, errors.New("not an LZ4 frame")
	}
	flags := lz4Flags(src[4])
	index := lz4MinHeaderSize + flags.fieldSize(lz4HasContentSize, 8) + flags.fieldSize(lz4HasDictionaryID, 4)
	for {
		if index+4 > len(src) {
			return nil, nil, errTruncated
		}
		sizeField := binary.LittleEndian.Uint32(src[index:])
		index += 4
		if sizeField == 0 {
			return dst, src[min(index+flags.fieldSize(lz4HasContentChecksum, 4), len(src)):], nil
		}
		size := int(sizeField &^ lz4Uncompressed)
		if index+size > len(src) {
			return nil, nil, errTruncated
		}
		block, available := src[index:index+size], dst[len(dst):cap(dst)]
		index += size + flags.fieldSize(lz4HasBlockChecksum, 4)
		if sizeField&lz4Uncompressed != 0 {
			if size > len(available) {
				return nil, nil, errBufferTooSmall
			}
			dst = append(dst, block...)
			continue
		}
		// The library has one error for corrupt input and a short buffer. Computing the size distinguishes them.
		n, err := lz4.UncompressBlockWithDict(block, available, dst)
		if err != nil || n > len(available) {
			return nil, nil, errBufferTooSmall
		}
		dst = dst[:len(dst)+n]
	}
}
