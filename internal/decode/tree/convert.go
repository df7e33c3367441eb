package tree

import (
	"math"

	"loader/internal/decode/scalar"
)

// Convert writes the value at i to dst as the fixed-width type target. The value must not be null,
// a String or JSON text.
func (t *Tree) Convert(dst []byte, target *scalar.Type, i int) scalar.ErrorReason {
	v := &t.Values[i]
	switch v.Kind {
	case Int:
		return target.FromInt(dst, int64(v.Bits), 0)
	case Uint:
		return target.FromUint(dst, v.Bits)
	case Float:
		return target.FromFloat(dst, math.Float64frombits(v.Bits), int(v.Aux))
	case Decimal:
		return target.FromUnscaled(dst, t.Bytes(v.Bits), int(v.Aux))
	case Bytes, UUID:
		return target.FromBytes(dst, t.Bytes(v.Bits))
	case Bool:
		if target.Kind == scalar.Enum {
			return target.FromText(dst, t.Text(i))
		}
		return target.FromBool(dst, v.Bits != 0)
	case Symbol, Enum:
		switch {
		case v.Kind == Enum && target.Kind == scalar.Integer:
			return target.FromInt(dst, int64(v.Bits), 0)
		case v.Aux < 0: // The column's numbers may differ from the schema's.
			return "the schema's enum has no name for the number"
		}
		return target.FromText(dst, t.Text(i))
	case Array, Map, Record:
		return target.MismatchReason
	}
	return v.convertTime(dst, target)
}

// convertTime uses only the schema's unit, and never the column's.
func (v *Value) convertTime(dst []byte, target *scalar.Type) scalar.ErrorReason {
	if v.Kind == Date && target.IsInstant() {
		return target.FromDays(dst, int64(v.Bits))
	}
	seconds, nanos := v.Seconds()
	switch {
	case target.IsInstant() && (v.Kind == Timestamp || v.Kind == Instant):
		return target.FromInstant(dst, seconds, nanos)
	case target.IsInstant() && v.Kind == LocalTimestamp:
		return target.FromLocalTime(dst, seconds, nanos)
	case target.Kind == scalar.Time && (v.Kind == TimeOfDay || v.Kind == Duration):
		return target.FromDuration(dst, seconds, nanos)
	case target.Kind == scalar.Integer && v.Kind != Instant && v.Kind != Duration:
		return target.FromInt(dst, int64(v.Bits), 0)
	case (target.Kind == scalar.Decimal || target.Kind == scalar.Float) && v.Kind == Duration:
		var buffer [32]byte
		return target.FromNumber(dst, v.AppendSeconds(buffer[:0]))
	case v.Kind == Duration:
		return "the schema makes it a duration, which needs a Time, a Decimal, a Float or a String"
	case v.Kind == TimeOfDay:
		return "the schema makes it a time of day, which needs a Time, an integer or a String"
	}
	return "the schema makes it a date or a timestamp, which needs a Date, a DateTime or a String"
}
