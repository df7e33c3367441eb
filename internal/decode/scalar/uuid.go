package scalar

import (
	"encoding/binary"
	"math/bits"
)

func parseUUID(dst, s []byte) bool {
	const urn = "urn:uuid:"
	if len(s) > 36 && equalsIgnoreCase(s[:len(urn)], urn) {
		s = s[len(urn):]
	} else if len(s) > 32 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	le := binary.LittleEndian
	var w0, w1, w2, w3 uint64
	switch {
	case len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-':
		w0, w3 = le.Uint64(s), le.Uint64(s[28:])
		w1 = uint64(le.Uint32(s[9:])) | uint64(le.Uint32(s[14:]))<<32
		w2 = uint64(le.Uint32(s[19:])) | uint64(le.Uint32(s[24:]))<<32
	case len(s) == 32:
		w0, w1, w2, w3 = le.Uint64(s), le.Uint64(s[8:]), le.Uint64(s[16:]), le.Uint64(s[24:])
	default:
		return false
	}
	// The wire format has each half as a little-endian integer.
	le.PutUint64(dst, parseHexWord(w0)<<32|parseHexWord(w1))
	le.PutUint64(dst[8:], parseHexWord(w2)<<32|parseHexWord(w3))
	return hexDigitMask(w0)&hexDigitMask(w1)&hexDigitMask(w2)&hexDigitMask(w3) == highBits
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x80 * lowBits
)

// hexDigitMask returns highBits if all 8 characters of w are hexadecimal digits. Adding 0x80-c to an
// ASCII character sets its top bit if it is c or above.
func hexDigitMask(w uint64) uint64 {
	lower := w | 0x20*lowBits
	digit := (w + (0x80-'0')*lowBits) &^ (w + (0x7f-'9')*lowBits)
	letter := (lower + (0x80-'a')*lowBits) &^ (lower + (0x7f-'f')*lowBits)
	return (digit | letter) &^ w & highBits
}

// parseHexWord returns the number that 8 hexadecimal digits encode, the first in the lowest byte.
func parseHexWord(w uint64) uint64 {
	w = bits.ReverseBytes64(w&(0x0f*lowBits) + 9*(w>>6&lowBits))
	w = (w | w>>4) & 0x00ff00ff00ff00ff
	w = (w | w>>8) & 0x0000ffff0000ffff
	return (w | w>>16) & 0xffffffff
}
