// Package scalar converts values to the wire form of ClickHouse's fixed-width types, and rejects
// any that would be wrapped, clamped or misread. It knows no record format, and does not allocate
// for a value that it accepts.
package scalar

import (
	"encoding/binary"
	"fmt"
	"time"

	"loader/internal/chtype"
)

// Kind is a family of types that share a conversion.
type Kind uint8

// The kinds of type.
const (
	Integer Kind = iota
	Decimal
	Float
	Bool
	Enum
	UUID
	IPv4
	IPv6
	Date     // Date and Date32
	DateTime // DateTime and DateTime64
	Time     // Time and Time64
)

// ErrorReason describes what a rejected value should have been. It never contains a part of the value, and is empty
// for success.
type ErrorReason string

// Type converts values to one ClickHouse type. It is immutable. Each conversion writes all of
// dst, which has Width bytes, unless it fails.
type Type struct {
	Kind  Kind
	Width int
	// MismatchReason is the reason to reject a value of the wrong form.
	MismatchReason ErrorReason

	rangeReason ErrorReason
	scale       int // digits after the point, for decimals and times

	maxPositive, maxNegative uint256 // integers and decimals: the largest magnitude on each side of 0

	enum *enum

	minValue, maxValue   int64 // dates and times: the range of the wire value
	minSecond, maxSecond int64 // the instants that can be scaled to it without overflow
	zone                 *time.Location
	unit                 Unit
}

// New returns the conversion for t, or nil if t is not a supported fixed-width type.
func New(t *chtype.Type, times TimeOptions) (*Type, error) {
	switch t.Name {
	case "Int8", "Int16", "Int32", "Int64", "Int128", "Int256",
		"UInt8", "UInt16", "UInt32", "UInt64", "UInt128", "UInt256":
		return newInteger(t.Name), nil
	case "Decimal", "Decimal32", "Decimal64", "Decimal128", "Decimal256":
		return newDecimal(t)
	case "Float32":
		return newFloat(4), nil
	case "Float64":
		return newFloat(8), nil
	case "Bool":
		return &Type{Kind: Bool, Width: 1, MismatchReason: "expected true, false, 1, 0, yes or no"}, nil
	case "Enum8", "Enum16":
		return newEnum(t)
	case "UUID":
		return &Type{Kind: UUID, Width: 16, MismatchReason: "expected a UUID"}, nil
	case "IPv4":
		return &Type{Kind: IPv4, Width: 4, MismatchReason: "expected an IPv4 address"}, nil
	case "IPv6":
		return &Type{Kind: IPv6, Width: 16, MismatchReason: "expected an IPv6 or IPv4 address, without a zone or a port"}, nil
	case "Date", "Date32", "DateTime", "DateTime64", "Time", "Time64":
		return newTime(t, times)
	}
	return nil, nil
}

// FromText converts a value that was sent as text. Spaces around it are ignored.
func (t *Type) FromText(dst, s []byte) ErrorReason {
	if t.Kind == Enum {
		return t.fromEnumText(dst, s) // Labels may start or end with spaces.
	}
	s = trimSpace(s)
	switch t.Kind {
	case UUID:
		return t.mismatchUnless(parseUUID(dst, s))
	case IPv4:
		return t.mismatchUnless(parseIPv4Column(dst, s))
	case IPv6:
		return t.mismatchUnless(parseIPv6Column(dst, s))
	case Date, DateTime:
		return t.fromTimeText(dst, s)
	case Time:
		return t.fromDurationText(dst, s)
	case Bool:
		if equalsIgnoreCase(s, "true") || equalsIgnoreCase(s, "yes") {
			return t.FromBool(dst, true)
		}
		if equalsIgnoreCase(s, "false") || equalsIgnoreCase(s, "no") {
			return t.FromBool(dst, false)
		}
	case Float:
		if t.parseNonFinite(dst, s) {
			return ""
		}
	case Integer:
		if equalsIgnoreCase(s, "true") || equalsIgnoreCase(s, "false") {
			return t.FromBool(dst, len(s) == len("true"))
		}
	}
	return t.FromNumber(dst, s)
}

// IsNumber reports whether the type is an integer, a decimal or a float.
func (t *Type) IsNumber() bool { return t.Kind == Integer || t.Kind == Decimal || t.Kind == Float }

// HasPrefixParser reports whether FromTextPrefix supports the type.
func (t *Type) HasPrefixParser() bool {
	return t.Kind == UUID || t.Kind == IPv4 || t.Kind == IPv6 || t.IsInstant()
}

// FromTextPrefix converts the type's most common text, if s starts with it, and returns its length, or else
// 0. The caller then need not find the end of the text first. The result is what FromText gives for
// those bytes, which contain only letters, digits, spaces and any of "+-.,:".
func (t *Type) FromTextPrefix(dst, s []byte) int {
	switch t.Kind {
	case UUID:
		if len(s) >= 36 && parseUUID(dst, s[:36]) {
			return 36
		}
	case IPv4, IPv6:
		if len(s) >= ipv4Window {
			address, n := parseIPv4Prefix((*[ipv4Window]byte)(s))
			storeIPv4(dst, address)
			return n
		}
	case Date, DateTime:
		var c civilTime
		if n := c.parseRFC3339(s); n > 0 && t.fromCivilTime(dst, &c) == "" {
			return n
		}
	}
	return 0
}

// FromNumber converts a value that was sent as a number, given in decimal digits.
func (t *Type) FromNumber(dst, s []byte) ErrorReason {
	var n number
	var ok bool
	if n.text, ok = n.parse(s); !ok {
		return t.MismatchReason
	}
	switch t.Kind {
	case Integer, Decimal:
		return t.fromExactNumber(dst, &n)
	case Float:
		return t.fromFloatText(dst, &n, s)
	case Date, DateTime, Time:
		return t.fromEpochNumber(dst, &n)
	case Enum:
		return t.fromEnumNumber(dst, &n, s)
	case Bool:
		if v, ok := n.toInt64(); ok && (v == 0 || v == 1) {
			return t.FromBool(dst, v == 1)
		}
	}
	return t.MismatchReason
}

// FromBool converts a value that was sent as a boolean.
func (t *Type) FromBool(dst []byte, v bool) ErrorReason {
	if t.Kind != Bool && t.Kind != Integer {
		return t.MismatchReason
	}
	clear(dst)
	if v {
		dst[0] = 1
	}
	return ""
}

// WriteZero writes the type's zero, which for an enum is its smallest value.
func (t *Type) WriteZero(dst []byte) {
	if t.Kind == Enum {
		storeUint(dst, uint64(t.enum.minValue))
		return
	}
	clear(dst)
}

func (t *Type) mismatchUnless(ok bool) ErrorReason {
	if ok {
		return ""
	}
	return t.MismatchReason
}

// storeUint writes the low bytes of v to a value of at most 8 bytes.
func storeUint(dst []byte, v uint64) {
	switch len(dst) {
	case 8:
		binary.LittleEndian.PutUint64(dst, v)
	case 4:
		binary.LittleEndian.PutUint32(dst, uint32(v))
	case 2:
		binary.LittleEndian.PutUint16(dst, uint16(v))
	default:
		dst[0] = byte(v)
	}
}

func trimSpace(s []byte) []byte {
	for len(s) > 0 && isSpace(s[0]) {
		s = s[1:]
	}
	for len(s) > 0 && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

// equalsIgnoreCase reports whether s is the lower-case ASCII word, in any case.
func equalsIgnoreCase(s []byte, word string) bool {
	if len(s) != len(word) {
		return false
	}
	for i, c := range s {
		if c-'A' < 26 {
			c |= 0x20
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

func newParameterError(t *chtype.Type) error {
	return fmt.Errorf("type %s has invalid parameters", t.Text)
}
