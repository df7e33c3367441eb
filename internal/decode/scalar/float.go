package scalar

import (
	"math"
	"strconv"
	"unsafe"
)

// maxFloatDigits is more than the 767 significant digits that can decide how a Float64 rounds.
const maxFloatDigits = 780

func newFloat(width int) *Type {
	return &Type{
		Kind: Float, Width: width, MismatchReason: "expected a number",
		rangeReason: ErrorReason("out of range for Float" + strconv.Itoa(8*width) + ": it would become infinite or 0"),
	}
}

func (t *Type) fromFloatText(dst []byte, n *number, s []byte) ErrorReason {
	// Where the type represents both the digits and the power of ten exactly, one division rounds correctly.
	digits, maxScale := 15, int64(maxUint64Digits)
	if t.Width == 4 {
		digits, maxScale = 7, 10
	}
	if n.digits <= digits && -maxScale <= n.exponent && n.exponent <= 0 {
		v := float64(n.mantissa) / float64(powersOfTen[-n.exponent])
		if n.negative {
			v = -v
		}
		t.storeFloat(dst, v)
		return ""
	}
	if len(s) > maxFloatDigits {
		s = n.shorten()
	}
	v, err := strconv.ParseFloat(unsafe.String(&s[0], len(s)), 8*t.Width)
	if err != nil || v == 0 && !n.isZero() {
		return t.rangeReason
	}
	t.storeFloat(dst, v)
	return ""
}

// shorten returns a short text that rounds as n does. strconv misplaces the point in very long ones.
func (n *number) shorten() []byte {
	out, exponent, isTruncated := []byte("+0"), n.exponent, false
	if n.negative {
		out[0] = '-'
	}
	for _, c := range n.text {
		switch {
		case c == '.' || c == '0' && len(out) == 2:
		case len(out) < maxFloatDigits:
			out = append(out, c)
		default:
			exponent, isTruncated = exponent+1, isTruncated || c != '0'
		}
	}
	if isTruncated {
		out, exponent = append(out, '1'), exponent-1
	}
	return strconv.AppendInt(append(out, 'e'), exponent, 10)
}

// parseNonFinite converts the names of NaN and the infinities, and reports whether s is one.
func (t *Type) parseNonFinite(dst, s []byte) bool {
	sign := 1
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		if s[0] == '-' {
			sign = -1
		}
		s = s[1:]
	}
	switch {
	case equalsIgnoreCase(s, "nan"):
		t.storeFloat(dst, math.Float64frombits(0x7ff8<<48)) // the bit pattern of the server's NaN
	case equalsIgnoreCase(s, "inf") || equalsIgnoreCase(s, "infinity"):
		t.storeFloat(dst, math.Inf(sign))
	default:
		return false
	}
	return true
}

func (t *Type) storeFloat(dst []byte, v float64) {
	if t.Width == 4 {
		storeUint(dst, uint64(math.Float32bits(float32(v))))
		return
	}
	storeUint(dst, math.Float64bits(v))
}
