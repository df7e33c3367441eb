package scalar

import (
	"math"
	"math/bits"
)

const (
	// maxUint64Digits is the number of digits that always fit a uint64.
	maxUint64Digits = 19
	// maxExponent is the value at which an exponent saturates. No text is long enough to offset it.
	maxExponent = 1 << 40
)

// powersOfTen is read-only.
var powersOfTen = [maxUint64Digits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// number is parsed decimal text: its digits, read as an integer, times 10 to the exponent.
type number struct {
	text     []byte // the digits, with the point if there is one; nil if they were sent in binary
	digits   int
	mantissa uint64 // the digits' value, if there are at most maxUint64Digits
	exponent int64
	negative bool
}

// parse accepts JSON's numbers, and also a plus sign, leading zeros and a point at either end.
// The caller sets text to the result: storing it through n would move the bytes to the heap.
func (n *number) parse(s []byte) (text []byte, ok bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		n.negative, s = s[0] == '-', s[1:]
	}
	i, point, mantissa := 0, -1, uint64(0)
	for ; i < len(s); i++ {
		if c := s[i] - '0'; c <= 9 {
			mantissa = mantissa*10 + uint64(c)
		} else if s[i] == '.' && point < 0 {
			point = i
		} else {
			break
		}
	}
	n.digits, n.mantissa = i, mantissa
	if point >= 0 {
		n.digits, n.exponent = i-1, int64(point+1-i)
	}
	return s[:i], n.digits > 0 && (i == len(s) || s[i]|0x20 == 'e' && n.parseExponent(s[i+1:]))
}

func isNumber(s []byte) bool {
	_, ok := new(number).parse(s)
	return ok
}

func (n *number) parseExponent(s []byte) bool {
	sign, e := int64(1), int64(0)
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		if s[0] == '-' {
			sign = -1
		}
		s = s[1:]
	}
	for _, c := range s {
		if c-'0' > 9 {
			return false
		}
		e = min(e*10+int64(c-'0'), maxExponent)
	}
	n.exponent += sign * e
	return len(s) > 0
}

func (n *number) isZero() bool {
	if n.mantissa != 0 {
		return false
	}
	for _, c := range n.text {
		if c > '0' {
			return false
		}
	}
	return true
}

// scaleInto sets w, which must be 0, to the whole part of the magnitude times 10 to the scale. It
// reports whether a digit other than 0 was truncated, and whether the result fits.
func (n *number) scaleInto(w *uint256, scale int) (isTruncated, fits bool) {
	shift := n.exponent + int64(scale)
	if n.digits <= maxUint64Digits && -maxUint64Digits <= shift && shift <= maxUint64Digits {
		if shift >= 0 {
			w[1], w[0] = bits.Mul64(n.mantissa, powersOfTen[shift])
			return false, true
		}
		w[0] = n.mantissa / powersOfTen[-shift]
		return n.mantissa%powersOfTen[-shift] != 0, true
	}
	integerDigits := int64(n.digits) + shift
	for _, c := range n.text {
		switch {
		case c == '.':
		case integerDigits <= 0:
			isTruncated = isTruncated || c != '0'
		case !w.pushDigit(uint64(c - '0')):
			return false, false
		default:
			integerDigits--
		}
	}
	// Anything but 0 overflows within 78 iterations, whatever the exponent.
	for ; integerDigits > 0 && *w != (uint256{}); integerDigits-- {
		if !w.pushDigit(0) {
			return false, false
		}
	}
	return isTruncated, true
}

// floor returns the value times 10 to the scale, rounded down, and whether that was exact.
func (n *number) floor(scale int) (v int64, exact, fits bool) {
	var w uint256
	isTruncated, fits := n.scaleInto(&w, scale)
	if !fits || w[1]|w[2]|w[3] != 0 || w[0] > math.MaxInt64 {
		return 0, false, false
	}
	v = int64(w[0])
	if n.negative {
		v = -v
		if isTruncated {
			v--
		}
	}
	return v, !isTruncated, true
}

// toInt64 returns the value, if it is a whole number that fits.
func (n *number) toInt64() (int64, bool) {
	v, exact, _ := n.floor(0)
	return v, exact
}
