package scalar

import "encoding/binary"

// civilTime is a calendar date and time, with an optional zone offset.
type civilTime struct {
	days     int64 // since the epoch
	seconds  int64 // since midnight
	offset   int64 // seconds east of UTC, if hasZone
	nanos    uint32
	hasZone  bool
	dateOnly bool
}

const (
	// reasonMismatch represents the type's MismatchReason.
	reasonMismatch      ErrorReason = "form"
	reasonInvalidDate   ErrorReason = "no such date in the calendar"
	reasonAmbiguousDate ErrorReason = "ambiguous: the day or the month may come first; send year-month-day"
	reasonZoneName      ErrorReason = "a zone's name is ambiguous: send a numeric offset, Z or UTC"
)

func (t *Type) fromTimeText(dst, s []byte) ErrorReason {
	var c civilTime
	if n := c.parseRFC3339(s); n == 0 || n < len(s) {
		var epoch number
		var ok bool
		if epoch.text, ok = epoch.parse(s); ok {
			return t.fromEpochNumber(dst, &epoch)
		}
		c = civilTime{}
		reason := c.parse(&timeScanner{s: s})
		if reason == reasonMismatch {
			return t.MismatchReason
		}
		if reason != "" {
			return reason
		}
	}
	return t.fromCivilTime(dst, &c)
}

// parseRFC3339 reads 2025-03-02T10:15:00[.f][Z|+01:00] at the start of s, a word at a time, and
// returns its length. For any other form, and any error, it returns 0.
func (c *civilTime) parseRFC3339(s []byte) int {
	if len(s) < 19 || s[10] != 'T' && s[10] != ' ' {
		return 0
	}
	// XOR with the layout leaves each digit's value, and 0 for each correct separator.
	le := binary.LittleEndian
	date := le.Uint64(s) ^ 0x2d30302d30303030       // 0000-00-
	clock := le.Uint64(s[11:]) ^ 0x30303a30303a3030 // 00:00:00
	d0, d1 := s[8]-'0', s[9]-'0'
	if (date|(date+0x7f76767f76767676)|clock|(clock+0x76767f76767f7676))&highBits != 0 || d0 > 9 || d1 > 9 {
		return 0
	}
	date, clock = date*10+date>>8, clock*10+clock>>8 // each byte now starts a two-digit number
	r := timeScanner{s: s, i: 19}
	c.nanos = r.readFraction()
	c.hasZone = r.consume('Z')
	if sign := r.peek(); !c.hasZone && (sign == '+' || sign == '-') && !c.parseOffset(&r) {
		return 0
	}
	if !c.setDate(int(date&0xff)*100+int(date>>16&0xff), int(date>>40&0xff), int(d0*10+d1)) ||
		!c.setClock(int(clock&0xff), int(clock>>24&0xff), int(clock>>48&0xff)) {
		return 0
	}
	return r.i
}

func (c *civilTime) setDate(year, month, dayOfMonth int) bool {
	const lengths = "\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"
	if month < 1 || month > 12 || dayOfMonth < 1 {
		return false
	}
	if dayOfMonth > int(lengths[month-1]) {
		if leap := year%4 == 0 && (year%100 != 0 || year%400 == 0); !leap || month != 2 || dayOfMonth != 29 {
			return false
		}
	}
	// Years start in March here, which puts the leap day last, and 400 years early, to stay positive.
	y, m := uint32(year+400), uint32(month-3)
	if month < 3 {
		y, m = y-1, uint32(month+9)
	}
	const epoch = 719468 + 146097
	c.days = int64(365*y+y/4-y/100+y/400+(153*m+2)/5) + int64(dayOfMonth) - 1 - epoch
	return true
}

func (c *civilTime) setClock(hour, minute, second int) bool {
	c.seconds = int64(hour*3600 + minute*60 + second)
	return hour < 24 && minute < 60 && second < 60
}

func (c *civilTime) parse(r *timeScanner) ErrorReason {
	lead, _ := r.readNumber(1, 9)
	var year, month, dayOfMonth int
	switch separator := r.peek(); {
	case r.i == 8 && separator|0x20 == 't':
		year, month, dayOfMonth = lead/10000, lead/100%100, lead%100
	case r.i == 4 && (r.consume('-') || r.consume('/') || r.consume('.')):
		var hasMonth, hasDay bool
		year = lead
		month, hasMonth = r.readNumber(1, 2)
		if hasMonth && r.consume(separator) {
			dayOfMonth, hasDay = r.readNumber(1, 2)
		}
		if !hasDay {
			return reasonMismatch
		}
	case r.i > 0 && r.i <= 2 && (r.consume('-') || r.consume('/') || r.consume('.')) && r.atDigit():
		return reasonAmbiguousDate
	default:
		r.i = 0
		return c.parseWithMonthName(r)
	}
	if !c.setDate(year, month, dayOfMonth) {
		return reasonInvalidDate
	}
	c.dateOnly = r.atEnd()
	if c.dateOnly {
		return ""
	}
	compact := r.consume('T') || r.consume('t')
	if !compact && !r.skipSpaces() {
		return reasonMismatch
	}
	if reason := c.parseClock(r, compact); reason != "" {
		return reason
	}
	return c.parseZone(r)
}

// parseWithMonthName reads the forms that name the month: "Sun, 02 Mar 2025 10:15:00 GMT", "2-Mar-2025",
// "March 2, 2025 10:15 AM" and "Sun Mar  2 10:15:00 UTC 2025".
func (c *civilTime) parseWithMonthName(r *timeScanner) ErrorReason {
	weekday := r.readName("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
	r.skipPunctuation()
	dayOfMonth, dayFirst := r.readNumber(1, 2)
	r.skipPunctuation()
	month := r.readName("january", "february", "march", "april", "may", "june", "july",
		"august", "september", "october", "november", "december")
	r.skipPunctuation()
	if !dayFirst {
		dayOfMonth, _ = r.readNumber(1, 2)
		if !r.skipPunctuation() {
			return reasonMismatch
		}
	}
	if month == 0 {
		return reasonMismatch
	}
	year, hasYear := r.readNumber(4, 4)
	c.dateOnly = r.atEnd()
	if !c.dateOnly {
		if hasYear && !r.consume(':') && !r.skipPunctuation() {
			return reasonMismatch
		}
		if reason := c.parseClock(r, false); reason != "" {
			return reason
		}
		if n := len(r.s) - 4; !hasYear && n > r.i && r.s[n-1] == ' ' {
			last := timeScanner{s: r.s[n:]}
			year, hasYear = last.readNumber(4, 4)
			r.s = r.s[:n]
		}
		if reason := c.parseZone(r); reason != "" {
			return reason
		}
	}
	const thursday = 4 // 1 January 1970
	switch {
	case !hasYear:
		return reasonMismatch
	case !c.setDate(year, month, dayOfMonth):
		return reasonInvalidDate
	case weekday != 0 && (c.days+thursday-int64(weekday-1))%7 != 0:
		return "the day of the week does not match the date"
	}
	return ""
}

// parseClock reads the time of day, which may be compact, as in 101500, only after a T.
func (c *civilTime) parseClock(r *timeScanner, compact bool) ErrorReason {
	start := r.i
	hour, ok := r.readNumber(1, 6)
	minute, second := 0, 0
	switch digits := r.i - start; {
	case compact && digits == 6:
		hour, minute, second, c.nanos = hour/10000, hour/100%100, hour%100, r.readFraction()
	case compact && digits == 4:
		hour, minute = hour/100, hour%100
	case ok && digits <= 2 && r.consume(':'):
		if minute, ok = r.readNumber(2, 2); ok && r.consume(':') {
			second, ok = r.readNumber(2, 2)
			c.nanos = r.readFraction()
		}
	default:
		ok = false
	}
	end := r.i
	r.skipSpaces()
	if meridiem := r.readName("am", "pm"); meridiem == 0 {
		r.i = end
	} else {
		ok, hour = ok && 1 <= hour && hour <= 12, hour%12+12*(meridiem-1)
	}
	switch {
	case !ok:
		return reasonMismatch
	case second == 60:
		return "a leap second cannot be stored"
	case !c.setClock(hour, minute, second):
		return "no such time of day"
	}
	return ""
}

// parseZone reads the zone, if there is one, and expects the end of the text.
func (c *civilTime) parseZone(r *timeScanner) ErrorReason {
	r.skipSpaces()
	c.hasZone = r.readName("z", "utc", "gmt", "ut") != 0
	if sign := r.peek(); sign == '+' || sign == '-' {
		if !c.parseOffset(r) {
			return reasonMismatch
		}
		r.skipGoSuffix()
	}
	r.skipSpaces()
	if c.hasZone && !r.skipBracketed('[', ']') {
		r.skipBracketed('(', ')')
	}
	switch {
	case r.atEnd():
		return ""
	case !c.hasZone && (r.peek() == '[' || len(r.peekWord()) > 0):
		return reasonZoneName
	}
	return reasonMismatch
}

// parseOffset reads +1, +01, +0100 or +01:00.
func (c *civilTime) parseOffset(r *timeScanner) bool {
	negative := r.consume('-')
	if !negative && !r.consume('+') {
		return false
	}
	start := r.i
	hours, ok := r.readNumber(1, 4)
	minutes := 0
	if digits := r.i - start; digits > 2 {
		hours, minutes, ok = hours/100, hours%100, digits == 4
	} else if ok && r.consume(':') {
		minutes, ok = r.readNumber(2, 2)
	}
	c.hasZone, c.offset = true, int64(hours*3600+minutes*60)
	if negative {
		c.offset = -c.offset
	}
	return ok && hours < 24 && minutes < 60
}
