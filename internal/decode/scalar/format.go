package scalar

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"strconv"
	"time"
)

// AppendText appends the canonical text of a wire value: the one that the server's own parser reads
// back exactly. It reports whether the text is a JSON number or boolean, as opposed to a string.
func (t *Type) AppendText(dst, value []byte) (text []byte, isUnquoted bool) {
	switch t.Kind {
	case Integer, Decimal:
		w, negative := loadMagnitude(value, t.isSigned())
		return w.appendDecimal(dst, negative, t.scale), t.Kind == Integer && t.Width <= 8
	case Float:
		v := float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
		if t.Width == 8 {
			v = math.Float64frombits(binary.LittleEndian.Uint64(value))
		}
		return strconv.AppendFloat(dst, v, 'e', -1, 64), !math.IsNaN(v) && !math.IsInf(v, 0)
	case Bool:
		return strconv.AppendBool(dst, value[0] != 0), true
	case Enum:
		return append(dst, t.enum.labels[loadInt(value, true)]...), false
	case UUID:
		var b [16]byte
		binary.BigEndian.PutUint64(b[:], binary.LittleEndian.Uint64(value))
		binary.BigEndian.PutUint64(b[8:], binary.LittleEndian.Uint64(value[8:]))
		return hex.AppendEncode(dst, b[:]), false
	case IPv4:
		return netip.AddrFrom4([4]byte{value[3], value[2], value[1], value[0]}).AppendTo(dst), false
	case IPv6:
		return netip.AddrFrom16([16]byte(value)).AppendTo(dst), false
	case Date:
		return time.Unix(loadInt(value, t.minValue < 0)*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly), false
	case DateTime:
		v, tick := loadInt(value, t.minValue < 0), int64(powersOfTen[t.scale])
		return time.Unix(v/tick, v%tick*int64(powersOfTen[9-t.scale])).UTC().AppendFormat(dst, time.RFC3339Nano), false
	}
	return AppendTimeOfDay(dst, loadInt(value, true), t.scale), false
}

// AppendTimeOfDay appends a time such as 10:15:00.250, given in ticks of 10 to the -scale seconds.
func AppendTimeOfDay(dst []byte, ticks int64, scale int) []byte {
	size := uint64(ticks)
	if ticks < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds, fraction := size/powersOfTen[scale], size%powersOfTen[scale]
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendUint(dst, seconds/3600, 10)
	for _, v := range [...]uint64{seconds / 60 % 60, seconds % 60} {
		dst = append(dst, ':', '0'+byte(v/10), '0'+byte(v%10))
	}
	if scale > 0 {
		// A leading 1 keeps the fraction's zeros, and is then overwritten by the point.
		point := len(dst)
		dst = strconv.AppendUint(dst, powersOfTen[scale]+fraction, 10)
		dst[point] = '.'
	}
	return dst
}

func loadInt(value []byte, signed bool) int64 {
	w, negative := loadMagnitude(value, signed)
	if negative {
		return -int64(w[0])
	}
	return int64(w[0])
}
