package scalar

import (
	"fmt"
	"strconv"
	"strings"

	"loader/internal/chtype"
)

func newInteger(name string) *Type {
	size, _ := strconv.Atoi(strings.TrimLeft(name, "UInt")) // New passes only names that end in a number
	t := &Type{Kind: Integer, Width: size / 8, MismatchReason: "expected an integer", maxPositive: maxUintOfBits(size)}
	if name[0] != 'U' {
		t.maxPositive = maxUintOfBits(size - 1)
		t.maxNegative[(size-1)/64] = 1 << ((size - 1) % 64)
	}
	t.rangeReason = ErrorReason(fmt.Sprintf("out of range for %s: expected %s to %s",
		name, t.maxNegative.appendDecimal(nil, t.isSigned(), 0), t.maxPositive.appendDecimal(nil, false, 0)))
	return t
}

func newDecimal(c *chtype.Type) (*Type, error) {
	numbers := c.Numbers
	if implied, ok := map[string]int{"Decimal32": 9, "Decimal64": 18, "Decimal128": 38, "Decimal256": 76}[c.Name]; ok {
		numbers = append([]int{implied}, numbers...)
	}
	if len(numbers) != 2 || numbers[0] < 1 || numbers[0] > 76 || numbers[1] < 0 || numbers[1] > numbers[0] {
		return nil, newParameterError(c)
	}
	precision := numbers[0]
	t := &Type{Kind: Decimal, Width: 4, scale: numbers[1], MismatchReason: "expected a decimal number"}
	for _, maxDigits := range [...]int{9, 18, 38} {
		if precision > maxDigits {
			t.Width *= 2
		}
	}
	for range precision {
		t.maxPositive.pushDigit(9)
	}
	t.maxNegative = t.maxPositive
	t.rangeReason = ErrorReason(fmt.Sprintf("out of range for %s: expected at most %d digits before the point", c.Text, precision-t.scale))
	return t, nil
}

func (t *Type) isSigned() bool { return t.maxNegative != uint256{} }

// Limits returns the largest magnitudes that an integer type of at most 8 bytes can store, on each
// side of 0, for callers that already have the value in binary.
func (t *Type) Limits() (maxPositive, maxNegative uint64) { return t.maxPositive[0], t.maxNegative[0] }

// fromExactNumber converts to an integer or a decimal, neither of which may lose a digit.
func (t *Type) fromExactNumber(dst []byte, n *number) ErrorReason {
	var w uint256
	isTruncated, fits := n.scaleInto(&w, t.scale)
	limit := &t.maxPositive
	if n.negative {
		limit = &t.maxNegative
	}
	switch {
	case !fits || w.exceeds(limit):
		return t.rangeReason
	case isTruncated && t.Kind == Integer:
		return "expected an integer, without a fraction"
	case isTruncated:
		return ErrorReason("would lose digits: expected at most " + strconv.Itoa(t.scale) + " after the point")
	case n.negative:
		w.negate()
	}
	w.store(dst)
	return ""
}
