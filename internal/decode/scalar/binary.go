package scalar

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
)

// The conversions of values that were sent in binary. Each gives what FromNumber or FromText gives for the
// value's text, and avoids that text where possible.

// maxPlainScale is the highest scale at which a decimal's text has no exponent.
const maxPlainScale = 100

// FromInt converts the number v, divided by 10 to the scale.
func (t *Type) FromInt(dst []byte, v int64, scale int) ErrorReason {
	n := number{mantissa: uint64(v), digits: maxUint64Digits, exponent: -int64(scale), negative: v < 0}
	if n.negative {
		n.mantissa = -n.mantissa
	}
	switch shift := t.scale - scale; {
	case (t.Kind == Integer || t.Kind == Decimal) && -maxUint64Digits <= shift && shift <= maxUint64Digits:
		return t.fromExactNumber(dst, &n)
	case scale == 0 && (t.IsInstant() || t.Kind == Time):
		return t.fromEpochNumber(dst, &n)
	case scale == 0 && t.Kind == Float && t.Width == 8:
		t.storeFloat(dst, float64(v))
		return ""
	}
	var buffer [maxPlainScale + 4]byte
	return t.FromNumber(dst, uint256{n.mantissa}.appendScaled(buffer[:0], n.negative, scale))
}

// FromUint converts a number that may be too large for FromInt.
func (t *Type) FromUint(dst []byte, v uint64) ErrorReason {
	if v <= math.MaxInt64 {
		return t.FromInt(dst, int64(v), 0)
	}
	var buffer [20]byte
	return t.FromNumber(dst, strconv.AppendUint(buffer[:0], v, 10))
}

// FromUnscaled converts a big-endian two's-complement integer, divided by 10 to the scale.
func (t *Type) FromUnscaled(dst, value []byte, scale int) ErrorReason {
	value = trimSign(value)
	if len(value) > 8 {
		var buffer [maxPlainScale + 4]byte
		return t.FromNumber(dst, AppendUnscaled(buffer[:0], value, scale))
	}
	var v int64
	for i, c := range value {
		v = v<<8 | int64(c)
		if i == 0 {
			v = int64(int8(c))
		}
	}
	return t.FromInt(dst, v, scale)
}

// trimSign drops the leading bytes that only repeat the sign.
func trimSign(value []byte) []byte {
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return value
}

// AppendUnscaled appends the text of the arguments of FromUnscaled.
func AppendUnscaled(dst, value []byte, scale int) []byte {
	var reversed [32]byte
	value = trimSign(value)
	if len(value) > len(reversed) {
		v := new(big.Int).SetBytes(value)
		if value[0] >= 0x80 {
			v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		return appendExponent(append(dst, v.String()...), scale)
	}
	for i, c := range value {
		reversed[len(value)-1-i] = c
	}
	w, negative := loadMagnitude(reversed[:max(len(value), 1)], true)
	return w.appendScaled(dst, negative, scale)
}

func (w uint256) appendScaled(dst []byte, negative bool, scale int) []byte {
	if scale < 0 || scale > maxPlainScale {
		return appendExponent(w.appendDecimal(dst, negative, 0), scale)
	}
	return w.appendDecimal(dst, negative, scale)
}

func appendExponent(dst []byte, scale int) []byte {
	if scale == 0 {
		return dst
	}
	return strconv.AppendInt(append(dst, 'e'), -int64(scale), 10)
}

// FromFloat converts a number that was sent as a float of the given bits. A decimal receives the shortest
// digits that identify the float, and an integer its exact value.
func (t *Type) FromFloat(dst []byte, v float64, bits int) ErrorReason {
	var buffer [32]byte
	switch {
	case t.Kind != Float && v == math.Trunc(v) && (t.Kind == Integer || math.Abs(v) < 1<<53):
		return t.FromNumber(dst, strconv.AppendFloat(buffer[:0], v, 'f', 0, 64))
	case t.Kind != Float:
		return t.FromNumber(dst, strconv.AppendFloat(buffer[:0], v, 'e', -1, bits))
	case t.Width == 4:
		if narrow := float64(float32(v)); narrow != v && (narrow == 0 || math.IsInf(narrow, 0)) {
			return t.rangeReason
		}
	}
	t.storeFloat(dst, v)
	return ""
}

// AppendFloat appends the shortest text of a float, and reports whether that is a JSON number.
func AppendFloat(dst []byte, v float64, bits int) (text []byte, isUnquoted bool) {
	format := byte('f')
	if size := math.Abs(v); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, v, format, -1, bits), !math.IsNaN(v) && !math.IsInf(v, 0)
}

// FromBytes converts a UUID or an IP address in network order. No other type accepts bytes.
func (t *Type) FromBytes(dst, b []byte) ErrorReason {
	isIP := t.Kind == IPv4 || t.Kind == IPv6
	switch {
	case t.Kind == UUID && len(b) == 16:
		binary.LittleEndian.PutUint64(dst, binary.BigEndian.Uint64(b))
		binary.LittleEndian.PutUint64(dst[8:], binary.BigEndian.Uint64(b[8:]))
	case isIP && (len(b) == 4 || len(b) == 16 && string(b[:12]) == mappedPrefix):
		storeIPv4(dst, binary.BigEndian.Uint32(b[len(b)-4:]))
	case t.Kind == IPv6 && len(b) == 16:
		copy(dst, b)
	default:
		return t.MismatchReason
	}
	return ""
}

// AppendUUID appends the usual text of a UUID's 16 bytes.
func AppendUUID(dst, b []byte) []byte {
	dst = hex.AppendEncode(dst, b[:4])
	for _, part := range [...][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// FromLocalTime converts a local time, given as if its zone were UTC, to a type for which IsInstant is
// true. It is interpreted like text without a zone.
func (t *Type) FromLocalTime(dst []byte, seconds int64, nanos uint32) ErrorReason {
	days := floorDiv(seconds, secondsPerDay)
	return t.fromCivilTime(dst, &civilTime{days: days, seconds: seconds - days*secondsPerDay, nanos: nanos})
}

// FromDays converts a date, as days since the epoch, to a type for which IsInstant is true.
func (t *Type) FromDays(dst []byte, days int64) ErrorReason {
	if days < year1/secondsPerDay || days > year10000/secondsPerDay {
		return t.rangeReason
	}
	return t.fromCivilTime(dst, &civilTime{days: days, dateOnly: true})
}

// FromDuration converts a time of day or a duration to a type whose Kind is Time.
func (t *Type) FromDuration(dst []byte, seconds int64, nanos uint32) ErrorReason {
	if seconds < -maxTimeSeconds-1 || seconds > maxTimeSeconds {
		return t.rangeReason
	}
	// Dividing drops the finer digits of a negative duration as they are dropped from its text.
	return t.fromTicks(dst, (seconds*1e9+int64(nanos))/int64(powersOfTen[9-t.scale]))
}
