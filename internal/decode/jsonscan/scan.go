// Package jsonscan validates JSON text in place. Its functions take the text and the index at which
// a token starts, and return the index after it. For malformed text they return ^at, which is
// negative, where at is the index of the first invalid byte, or the text's length.
package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unsafe"
)

// MaxDepth is the maximum number of nested objects and arrays.
const MaxDepth = 128

// ReasonTooDeep is the reason to reject a value, in any format, that exceeds MaxDepth.
var ReasonTooDeep = "nested deeper than " + strconv.Itoa(MaxDepth) + " levels"

// lowBits multiplied by a byte repeats that byte in each position of a word.
const lowBits = 0x0101010101010101

// LoadWord returns the 8 bytes at b[i:]. The caller must have checked that they exist: the compiler
// cannot drop its own two checks, which would cost as much as the work on the word.
func LoadWord(b []byte, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i))[:])
}

// Peek returns b[i], or 0 at the end of the text.
func Peek(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

// IsContainerStart reports whether b[i] is the opening bracket of an object or an array.
func IsContainerStart(b []byte, i int) bool { return Peek(b, i)|0x20 == '{' }

// SkipSpace skips white space.
func SkipSpace(b []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for uint(i) < uint(len(b)) && b[i] <= ' ' && uint64(spaces)>>b[i]&1 != 0 {
		i++
	}
	return i
}

// specialByteMask sets the top bit of the first byte of w that is a quote, a backslash or a control
// character. The bits of later bytes are undefined.
func specialByteMask(w uint64) uint64 {
	// Flipping bit 1 turns the quote into 0x20, next to the control characters.
	return ((w ^ 0x02*lowBits - 0x21*lowBits) | (w ^ '\\'*lowBits - lowBits)) &^ w & (0x80 * lowBits)
}

// skipUnescaped returns the index of the first special byte from i on, or an index before it within the
// last 8 bytes of b.
func skipUnescaped(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		if m := specialByteMask(LoadWord(b, i)); m != 0 {
			return i + bits.TrailingZeros64(m)>>3
		}
	}
	return i
}

// String scans the string whose opening quote is at i, and reports whether it has escapes.
func String(b []byte, i int) (end int, hasEscapes bool) {
	for i++; ; {
		i = skipUnescaped(b, i)
		switch c := Peek(b, i); {
		case c == '"':
			return i + 1, hasEscapes
		case c == '\\':
			i = scanEscape(b, i)
			if i < 0 {
				return i, false
			}
			hasEscapes = true
		case c < ' ':
			return ^i, false
		default:
			i++
		}
	}
}

func scanEscape(b []byte, i int) int {
	switch Peek(b, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for k := i + 2; k < i+6; k++ {
			if c := Peek(b, k); c-'0' > 9 && c|0x20-'a' > 5 {
				return ^k
			}
		}
		return i + 6
	}
	return ^(i + 1)
}

// Number scans a number.
func Number(b []byte, i int) int {
	if Peek(b, i) == '-' {
		i++
	}
	if Peek(b, i) == '0' {
		i++
	} else {
		i = scanDigits(b, i)
		if i < 0 {
			return i
		}
	}
	if Peek(b, i) == '.' {
		i = scanDigits(b, i+1)
		if i < 0 {
			return i
		}
	}
	if Peek(b, i)|0x20 != 'e' {
		return i
	}
	if c := Peek(b, i+1); c == '+' || c == '-' {
		i++
	}
	return scanDigits(b, i+1)
}

// scanDigits scans one digit or more.
func scanDigits(b []byte, i int) int {
	start := i
	for ; i+8 <= len(b); i += 8 {
		if m := nonDigitMask(LoadWord(b, i)); m != 0 {
			i += bits.TrailingZeros64(m) >> 3
			break
		}
	}
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}

// nonDigitMask sets the top bit of the first byte of w that is not a digit.
func nonDigitMask(w uint64) uint64 {
	w ^= '0' * lowBits
	return (w | (w + 0x76*lowBits)) & (0x80 * lowBits)
}

// ParseDigits reads the digits from i on, if there are any. Their value wraps if there are over 19.
func ParseDigits(b []byte, i int) (v uint64, end int) {
	if i+8 <= len(b) {
		// Up to 8 digits need no branch on their count, which would be unpredictable.
		w := LoadWord(b, i)
		size := uint(bits.TrailingZeros64(nonDigitMask(w))) &^ 7
		w = w & (0x0f * lowBits) << (64 - size)
		w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
		w = (w*100 + w>>16) & 0x0000ffff0000ffff
		v, i = (w*10000+w>>32)&0xffffffff, i+int(size/8)
		if size < 64 {
			return v, i
		}
	}
	for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
		v = v*10 + uint64(b[i]-'0')
	}
	return v, i
}

// HashPrefix returns the first 8 bytes inside the string at i, or all of a shorter one, as a cheap hash.
// It is 0 near the end of the text.
func HashPrefix(b []byte, i int) uint64 {
	if i+9 > len(b) {
		return 0
	}
	w := LoadWord(b, i+1)
	m := specialByteMask(w)
	return w & (m ^ (m - 1))
}

// Literal scans the given word: true, false or null.
func Literal(b []byte, i int, word string) int {
	for k := range len(word) {
		if Peek(b, i+k) != word[k] {
			return ^(i + k)
		}
	}
	return i + len(word)
}

// Value scans any value, which is nested in depth objects and arrays. If it fails, isTooDeep reports
// whether the reason is MaxDepth.
//
//nolint:gocognit // Splitting this hot path would add a call for each value.
func Value(b []byte, i, depth int) (end int, isTooDeep bool) {
	var closers [MaxDepth]byte // of the containers around the innermost
	var closer byte            // of the innermost; 0 outside all
	openCount := 0
	for {
		if closer == '}' {
			if Peek(b, i) != '"' {
				return ^i, false
			}
			// Keys are usually short and unescaped, so this avoids a call.
			if k := skipUnescaped(b, i+1); Peek(b, k) == '"' {
				i = k + 1
			} else {
				i, _ = String(b, i)
				if i < 0 {
					return i, false
				}
			}
			i = SkipSpace(b, i)
			if Peek(b, i) != ':' {
				return ^i, false
			}
			i = SkipSpace(b, i+1)
		}
		switch c := Peek(b, i); c {
		case '"':
			if k := skipUnescaped(b, i+1); Peek(b, k) == '"' {
				i = k + 1
			} else {
				i, _ = String(b, i)
			}
		case '{', '[':
			if depth+openCount >= MaxDepth {
				return ^i, true
			}
			// In ASCII, each closing bracket is two after its opening one.
			i = SkipSpace(b, i+1)
			if Peek(b, i) != c+2 {
				closers[openCount], closer = closer, c+2
				openCount++
				continue
			}
			i++
		case 't':
			i = Literal(b, i, "true")
		case 'f':
			i = Literal(b, i, "false")
		case 'n':
			i = Literal(b, i, "null")
		default:
			i = Number(b, i)
		}
		if i < 0 {
			return i, false
		}
		for {
			if openCount == 0 {
				return i, false
			}
			i = SkipSpace(b, i)
			c := Peek(b, i)
			if c == ',' {
				break
			}
			if c != closer {
				return ^i, false
			}
			i, openCount = i+1, openCount-1
			closer = closers[openCount]
		}
		i = SkipSpace(b, i+1)
	}
}
