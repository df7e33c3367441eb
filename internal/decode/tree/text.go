package tree

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"loader/internal/decode/jsonscan"
	"loader/internal/decode/scalar"
)

// Text returns what a String column contains for the value at i. It is valid until Reset.
func (t *Tree) Text(i int) []byte {
	switch v := &t.Values[i]; {
	case v.Kind == String || v.Kind == Bytes || t.Unquote(i):
		return t.Bytes(v.Bits)
	case v.Kind == JSON:
		return t.Bytes(v.Bits)
	case v.Kind == Symbol || v.Kind == Enum && v.Aux >= 0:
		return (*v.Names)[v.Aux].Text
	case v.Kind >= Array:
		return t.JSON(i)
	default:
		text, _ := t.appendScalar(t.arena, v)
		return t.Bytes(t.extendArena(text))
	}
}

// JSON returns the JSON text of the value at i, or a part of it if Err is set. It is valid until
// Reset.
func (t *Tree) JSON(i int) []byte { return t.Bytes(t.extendArena(t.appendJSON(t.arena, i))) }

// FormatKey returns a name as a JSON key with its colon. It is valid until Reset.
func (t *Tree) FormatKey(name []byte) []byte {
	return t.Bytes(t.extendArena(append(jsonscan.AppendQuoted(t.arena, name), ':')))
}

// appendJSON accounts only for names, since only they can be far longer than the memory already accounted for.
func (t *Tree) appendJSON(dst []byte, i int) []byte {
	v := &t.Values[i]
	switch v.Kind {
	case String:
		return jsonscan.AppendQuoted(dst, t.Bytes(v.Bits))
	case JSON:
		return append(dst, t.Bytes(v.Bits)...)
	case Record:
		dst = append(dst, '{')
		for k := range *v.Names {
			if key, at := (*v.Names)[k].Key, v.First()+k; t.Values[at].Kind != Absent && t.consumeBytes(len(key)) {
				dst = append(t.appendJSON(append(dst, key...), at), ',')
			}
		}
		return appendCloser(dst, '}')
	case Array:
		dst = append(dst, '[')
		for e := range t.Elements(i) {
			dst = append(t.appendJSON(dst, e), ',')
		}
		return appendCloser(dst, ']')
	case Map:
		dst = append(dst, '{')
		for e := range t.Elements(i) {
			start := len(dst)
			dst = t.appendJSON(dst, e)
			if dst[start] != '"' {
				// A key that is a number or a boolean needs quotes.
				end := len(dst)
				dst = jsonscan.AppendQuoted(dst, dst[start:])
				dst = append(dst[:start], dst[end:]...)
			}
			dst = append(t.appendJSON(append(dst, ':'), e+1), ',')
		}
		return appendCloser(dst, '}')
	case Symbol, Enum:
		if v.Aux >= 0 && t.consumeBytes(len((*v.Names)[v.Aux].Key)) {
			key := (*v.Names)[v.Aux].Key
			return append(dst, key[:len(key)-1]...)
		}
	}
	start := len(dst)
	dst, isUnquoted := t.appendScalar(dst, v)
	if isUnquoted {
		return dst
	}
	dst = append(dst, '"', '"')
	copy(dst[start+1:], dst[start:len(dst)-2])
	dst[start] = '"'
	return dst
}

// appendCloser ends an object or an array, each of whose members has a comma after it.
func appendCloser(dst []byte, closer byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closer)
}

// appendScalar appends text that needs no escapes, and reports whether JSON has it without quotes.
func (t *Tree) appendScalar(dst []byte, v *Value) (text []byte, isUnquoted bool) {
	switch v.Kind {
	case Int, Enum:
		return strconv.AppendInt(dst, int64(v.Bits), 10), true
	case Uint:
		return strconv.AppendUint(dst, v.Bits, 10), true
	case Bool:
		return strconv.AppendBool(dst, v.Bits != 0), true
	case Float:
		return scalar.AppendFloat(dst, math.Float64frombits(v.Bits), int(v.Aux))
	case Decimal:
		return scalar.AppendUnscaled(dst, t.Bytes(v.Bits), int(v.Aux)), true
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, t.Bytes(v.Bits)), false
	case UUID:
		return scalar.AppendUUID(dst, t.Bytes(v.Bits)), false
	case Date:
		return time.Unix(int64(v.Bits)*86400, 0).UTC().AppendFormat(dst, time.DateOnly), false
	case Timestamp, Instant, LocalTimestamp:
		seconds, nanos := v.Seconds()
		dst = time.Unix(seconds, int64(nanos)).UTC().AppendFormat(dst, time.RFC3339Nano)
		if v.Kind == LocalTimestamp {
			dst = dst[:len(dst)-len("Z")]
		}
		return dst, false
	case TimeOfDay:
		return scalar.AppendTimeOfDay(dst, int64(v.Bits), int(v.Aux)), false
	case Duration:
		return append(v.AppendSeconds(dst), 's'), false
	}
	return append(dst, "null"...), true
}

// Seconds returns a time or a duration as whole seconds, rounded down, and nanoseconds.
func (v *Value) Seconds() (seconds int64, nanos uint32) {
	seconds, rest := int64(v.Bits), int64(v.Aux)
	if v.Kind != Instant && v.Kind != Duration {
		// Dividing by constants is several times faster.
		switch v.Aux {
		case 3:
			seconds, rest = seconds/1e3, seconds%1e3*1e6
		case 6:
			seconds, rest = seconds/1e6, seconds%1e6*1e3
		default:
			seconds, rest = seconds/1e9, seconds%1e9
		}
	}
	if rest < 0 {
		seconds, rest = seconds-1, rest+1e9
	}
	return seconds, uint32(rest)
}

// AppendSeconds appends a Duration as a decimal number of seconds.
func (v *Value) AppendSeconds(dst []byte) []byte {
	seconds, nanos := int64(v.Bits), int64(v.Aux)
	if seconds < 0 || nanos < 0 {
		dst, seconds, nanos = append(dst, '-'), -seconds, -nanos
	}
	dst = strconv.AppendInt(dst, seconds, 10)
	if nanos == 0 {
		return dst
	}
	// A leading 1 keeps the fraction's zeros, and is then overwritten by the point.
	point := len(dst)
	for nanos += 1e9; nanos%10 == 0; {
		nanos /= 10
	}
	dst = strconv.AppendInt(dst, nanos, 10)
	dst[point] = '.'
	return dst
}

// maxDecimalBytes limits the size of a decimal, since the time to print one grows faster than its size.
const maxDecimalBytes = 1024

// SetDecimal makes the value at i a Decimal of the given span, and reports whether it could.
func (t *Tree) SetDecimal(i int, span uint64, scale int64) bool {
	v := &t.Values[i]
	switch size := len(t.Bytes(span)); {
	case size > maxDecimalBytes:
		t.Fail(int(v.Offset), "a decimal is longer than "+strconv.Itoa(maxDecimalBytes)+" bytes")
	case scale != int64(int32(scale)):
		t.Fail(int(v.Offset), ReasonNot32Bits)
	default:
		v.Set(Decimal, span, int32(scale))
	}
	return v.Kind == Decimal
}

// Int returns the value at i if it is a whole number, or the text of one. It passes on an i of -1.
func (t *Tree) Int(i int) (n int64, ok bool) {
	if i < 0 {
		return 0, false
	}
	if v := &t.Values[i]; v.Kind == Int {
		return int64(v.Bits), true
	}
	n, err := strconv.ParseInt(string(t.Text(i)), 10, 64)
	return n, err == nil
}
