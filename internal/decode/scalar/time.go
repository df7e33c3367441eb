package scalar

import (
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // a column's zone must load on a host that has no zone files

	"loader/internal/chtype"
)

// Unit is what a number counts in a date or time column.
type Unit uint8

// The units. AutoDetect selects the one that gives a time between 1980 and 2200.
const (
	AutoDetect Unit = iota
	Seconds
	Milliseconds
	Microseconds
	Nanoseconds
	Days
)

// ParseUnit reads s, ms, us, ns or days.
func ParseUnit(name string) (Unit, bool) {
	unit, ok := map[string]Unit{
		"s": Seconds, "ms": Milliseconds, "us": Microseconds, "µs": Microseconds, "ns": Nanoseconds, "days": Days,
	}[name]
	return unit, ok
}

// TimeOptions contains the options that apply only to dates and times.
type TimeOptions struct {
	Zone *time.Location // for a type that has no zone of its own
	Unit Unit
	// RestrictRange keeps DateTime64 within 1900 to 2299. The server stores the years 1 to 9999, but
	// functions such as toDate wrap the far ones.
	RestrictRange bool
}

// scale returns how many decimal places of a second the unit is.
func (u Unit) scale() int { return 3 * int(u-Seconds) }

const (
	secondsPerDay = 86400
	// Seconds since the epoch at the start of each year.
	year1, year1900, year1980     = -62135596800, -2208988800, 315532800
	year2200, year2300, year10000 = 7258118400, 10413792000, 253402300800
	// maxTimeSeconds is 999:59:59.
	maxTimeSeconds = 1000*3600 - 1
)

func newTime(c *chtype.Type, o TimeOptions) (*Type, error) {
	t := &Type{Kind: DateTime, Width: 8, zone: o.Zone, unit: o.Unit}
	if c.Name == "DateTime64" || c.Name == "Time64" {
		if len(c.Numbers) != 1 || c.Numbers[0] < 0 || c.Numbers[0] > 9 {
			return nil, newParameterError(c)
		}
		t.scale = c.Numbers[0]
	}
	if len(c.Strings) > 0 {
		var err error
		if t.zone, err = time.LoadLocation(c.Strings[0]); err != nil || c.Strings[0] == "Local" {
			return nil, fmt.Errorf("unknown time zone %q", c.Strings[0])
		}
	}
	t.MismatchReason = "expected a time such as 2025-03-02T10:15:00Z, or an epoch number"
	ticksPerSecond, rangeText := int64(powersOfTen[t.scale]), ""
	switch c.Name {
	case "Date":
		t.Kind, t.Width, t.maxValue, rangeText = Date, 2, math.MaxUint16, "1970-01-01 to 2149-06-06"
	case "Date32":
		t.Kind, t.Width, t.minValue, t.maxValue, rangeText = Date, 4, year1900/secondsPerDay, year2300/secondsPerDay-1, "1900-01-01 to 2299-12-31"
	case "DateTime":
		t.Width, t.maxValue, rangeText = 4, math.MaxUint32, "1970-01-01 to 2106-02-07 06:28:15 UTC"
	case "DateTime64":
		from, to := int64(year1), int64(year10000)
		if o.RestrictRange {
			from, to = year1900, year2300
		}
		t.minValue, t.maxValue = max(from, math.MinInt64/ticksPerSecond)*ticksPerSecond, math.MaxInt64
		if to <= math.MaxInt64/ticksPerSecond {
			t.maxValue = to*ticksPerSecond - 1
		}
		first, last := time.Unix(t.minValue/ticksPerSecond, 0).UTC(), time.Unix(t.maxValue/ticksPerSecond, 0).UTC()
		rangeText = first.Format(time.DateTime) + " to " + last.Format(time.DateTime) + " UTC"
	default:
		t.Kind, t.maxValue, rangeText = Time, (maxTimeSeconds+1)*ticksPerSecond-1, "-999:59:59 to 999:59:59"
		t.minValue, t.MismatchReason = -t.maxValue, "expected a time such as 10:15:00"
		if c.Name == "Time" {
			t.Width = 4
		}
	}
	t.minSecond, t.maxSecond = t.minValue/ticksPerSecond, t.maxValue/ticksPerSecond
	if t.Kind == Date {
		t.minSecond, t.maxSecond = year1, year10000 // The day depends on the zone, so it is checked later.
		t.MismatchReason = "expected a date such as 2025-03-02, or an epoch number"
	}
	t.rangeReason = ErrorReason(fmt.Sprintf("out of range for %s: expected %s", c.Name, rangeText))
	return t, nil
}

// IsInstant reports whether the type is a date, with or without a time of day.
func (t *Type) IsInstant() bool { return t.Kind == Date || t.Kind == DateTime }

// FromInstant converts a time, given as seconds since the epoch and nanoseconds within the second, to
// a type for which IsInstant is true.
func (t *Type) FromInstant(dst []byte, seconds int64, nanos uint32) ErrorReason {
	if seconds < t.minSecond || seconds > t.maxSecond {
		return t.rangeReason
	}
	if t.Kind == Date {
		return t.fromTicks(dst, floorDiv(seconds+t.offsetAt(seconds), secondsPerDay))
	}
	// The last second of an Int64 is incomplete, so its fraction can still overflow.
	whole, fraction := seconds*int64(powersOfTen[t.scale]), int64(nanos/uint32(powersOfTen[9-t.scale]))
	if whole+fraction < whole {
		return t.rangeReason
	}
	return t.fromTicks(dst, whole+fraction)
}

func (t *Type) fromTicks(dst []byte, v int64) ErrorReason {
	if v < t.minValue || v > t.maxValue {
		return t.rangeReason
	}
	storeUint(dst, uint64(v))
	return ""
}

func (t *Type) fromEpochNumber(dst []byte, n *number) ErrorReason {
	unit := t.unit
	if unit == AutoDetect {
		if n.isZero() {
			return t.fromTicks(dst, 0)
		}
		if t.Kind == Time {
			return "a number needs a unit here: send HH:MM:SS, or set --time-unit"
		}
		unit = detectUnit(n)
		if unit == AutoDetect {
			return "not a time between 1980 and 2200 in epoch seconds, ms, µs or ns: set --time-unit if it is meant"
		}
	}
	if unit == Days {
		return t.fromDayCount(dst, n)
	}
	v, _, fits := n.floor(t.scale - unit.scale())
	switch {
	case !fits:
		return t.rangeReason
	case t.Kind == Date:
		return t.FromInstant(dst, v, 0)
	}
	return t.fromTicks(dst, v)
}

func detectUnit(n *number) Unit {
	v, _, _ := n.floor(0)
	for unit := Seconds; unit <= Nanoseconds; unit++ {
		if ticksPerSecond := int64(powersOfTen[unit.scale()]); year1980*ticksPerSecond <= v && v < year2200*ticksPerSecond {
			return unit
		}
	}
	return AutoDetect
}

func (t *Type) fromDayCount(dst []byte, n *number) ErrorReason {
	v, exact, fits := n.floor(0)
	switch {
	case !fits || v < year1/secondsPerDay || v > year10000/secondsPerDay:
		return t.rangeReason
	case !exact:
		return "expected a whole number of days"
	case t.Kind == Time && max(v, -v) > maxTimeSeconds/secondsPerDay:
		return t.rangeReason
	case t.Kind == Time:
		return t.fromTicks(dst, v*secondsPerDay*int64(powersOfTen[t.scale]))
	}
	return t.FromDays(dst, v)
}

// fromCivilTime converts a calendar date and time.
func (t *Type) fromCivilTime(dst []byte, c *civilTime) ErrorReason {
	if t.Kind == Date {
		return t.fromTicks(dst, c.days)
	}
	localSeconds := c.days*secondsPerDay + c.seconds
	if c.hasZone || t.zone == time.UTC {
		return t.FromInstant(dst, localSeconds-c.offset, c.nanos)
	}
	// No zone changes its offset twice in two days, so these are the only candidates.
	before, after := t.offsetAt(localSeconds-secondsPerDay), t.offsetAt(localSeconds+secondsPerDay)
	if before != after {
		isValidBefore, isValidAfter := t.offsetAt(localSeconds-before) == before, t.offsetAt(localSeconds-after) == after
		switch {
		case isValidBefore == isValidAfter && c.dateOnly: // the day starts when the clocks change, or at the first midnight
		case isValidBefore && isValidAfter:
			return "ambiguous: daylight saving repeats this local time; send it with an offset"
		case isValidAfter:
			before = after
		case !isValidBefore:
			return "no such local time: daylight saving skips it; send it with an offset"
		}
	}
	return t.FromInstant(dst, localSeconds-before, c.nanos)
}

func (t *Type) offsetAt(seconds int64) int64 {
	_, offset := time.Unix(seconds, 0).In(t.zone).Zone()
	return int64(offset)
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

// fromDurationText converts [-]HHH:MM[:SS[.f]], or a number.
func (t *Type) fromDurationText(dst, s []byte) ErrorReason {
	r := timeScanner{s: s}
	negative := r.consume('-')
	hours, ok := r.readNumber(1, 9)
	if !ok || !r.consume(':') {
		return t.FromNumber(dst, s)
	}
	minutes, ok := r.readNumber(2, 2)
	seconds, nanos := 0, uint32(0)
	if ok && r.consume(':') {
		seconds, ok = r.readNumber(2, 2)
		nanos = r.readFraction()
	}
	if !ok || !r.atEnd() || minutes > 59 || seconds > 59 {
		return t.MismatchReason
	}
	if hours > 999 {
		return t.rangeReason
	}
	v := int64(hours*3600+minutes*60+seconds)*int64(powersOfTen[t.scale]) + int64(nanos/uint32(powersOfTen[9-t.scale]))
	if negative {
		v = -v
	}
	return t.fromTicks(dst, v)
}
