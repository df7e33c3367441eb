package scalar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// uint256 is an unsigned integer of 256 bits, lowest word first.
type uint256 [4]uint64

// maxUintOfBits returns 2 to the n, minus 1.
func maxUintOfBits(n int) (w uint256) {
	for i := range n {
		w[i/64] |= 1 << (i % 64)
	}
	return w
}

// pushDigit appends a decimal digit, and reports whether the result fits.
func (w *uint256) pushDigit(digit uint64) bool {
	carry := digit
	for i := range w {
		high, low := bits.Mul64(w[i], 10)
		w[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
	return carry == 0
}

// popDigit removes the last decimal digit and returns it.
func (w *uint256) popDigit() (digit uint64) {
	if w[1]|w[2]|w[3] == 0 {
		w[0], digit = w[0]/10, w[0]%10
		return digit
	}
	for i := len(w) - 1; i >= 0; i-- {
		w[i], digit = bits.Div64(digit, w[i], 10)
	}
	return digit
}

func (w *uint256) exceeds(limit *uint256) bool {
	_, borrow := bits.Sub64(limit[0], w[0], 0)
	_, borrow = bits.Sub64(limit[1], w[1], borrow)
	_, borrow = bits.Sub64(limit[2], w[2], borrow)
	_, borrow = bits.Sub64(limit[3], w[3], borrow)
	return borrow != 0
}

func (w *uint256) negate() {
	var borrow uint64
	for i := range w {
		w[i], borrow = bits.Sub64(0, w[i], borrow)
	}
}

func (w *uint256) store(dst []byte) {
	if len(dst) <= 8 {
		storeUint(dst, w[0])
		return
	}
	for i := range len(dst) / 8 {
		binary.LittleEndian.PutUint64(dst[8*i:], w[i])
	}
}

// loadMagnitude reads a wire value as its magnitude and sign.
func loadMagnitude(src []byte, signed bool) (w uint256, negative bool) {
	negative = signed && src[len(src)-1] >= 0x80
	var full [32]byte
	if negative {
		(&uint256{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}).store(full[:])
	}
	copy(full[:], src)
	for i := range w {
		w[i] = binary.LittleEndian.Uint64(full[8*i:])
	}
	if negative {
		w.negate()
	}
	return w, negative
}

// appendDecimal appends w in decimal, with scale of its digits after a point.
func (w uint256) appendDecimal(dst []byte, negative bool, scale int) []byte {
	if negative {
		dst = append(dst, '-')
	}
	start := len(dst)
	for i := 0; i <= scale || w != (uint256{}); i++ {
		if i == scale && i > 0 {
			dst = append(dst, '.')
		}
		dst = append(dst, '0'+byte(w.popDigit()))
	}
	slices.Reverse(dst[start:])
	return dst
}
