package scalar

import "bytes"

// timeScanner scans the text of a time. A method that fails consumes nothing.
type timeScanner struct {
	s []byte
	i int
}

func (r *timeScanner) atEnd() bool { return r.i == len(r.s) }

func (r *timeScanner) peek() byte {
	if r.i < len(r.s) {
		return r.s[r.i]
	}
	return 0
}

func (r *timeScanner) atDigit() bool { return r.peek()-'0' <= 9 }

func (r *timeScanner) consume(c byte) bool {
	if r.i < len(r.s) && r.s[r.i] == c {
		r.i++
		return true
	}
	return false
}

func (r *timeScanner) skipSpaces() bool {
	start := r.i
	for r.peek() == ' ' {
		r.i++
	}
	return r.i > start
}

// skipPunctuation skips a separator between the words of a date.
func (r *timeScanner) skipPunctuation() bool {
	found := r.consume(',') || r.consume('-') || r.consume('/') || r.consume('.')
	return r.skipSpaces() || found
}

// readNumber reads all consecutive digits, if their count is within the bounds.
func (r *timeScanner) readNumber(minimum, maxDigits int) (v int, ok bool) {
	i := r.i
	for ; i < len(r.s) && r.s[i]-'0' <= 9; i++ {
		v = v*10 + int(r.s[i]-'0')
	}
	if n := i - r.i; n < minimum || n > maxDigits {
		return 0, false
	}
	r.i = i
	return v, true
}

// readFraction reads a point or comma and its digits, as nanoseconds.
func (r *timeScanner) readFraction() uint32 {
	s, i := r.s, r.i+1
	if i >= len(s) || s[i-1] != '.' && s[i-1] != ',' || s[i]-'0' > 9 {
		return 0
	}
	if ms := s[i:]; len(ms) > 3 && ms[1]-'0' <= 9 && ms[2]-'0' <= 9 && ms[3]-'0' > 9 { // the most common length
		r.i = i + 3
		return (uint32(ms[0]-'0')*100 + uint32(ms[1]-'0')*10 + uint32(ms[2]-'0')) * 1e6
	}
	v, missing := uint32(0), 9
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		if missing > 0 {
			v, missing = v*10+uint32(s[i]-'0'), missing-1
		}
	}
	r.i = i
	return v * uint32(powersOfTen[missing])
}

// peekWord returns the letters that come next, without consuming them.
func (r *timeScanner) peekWord() []byte {
	i := r.i
	for i < len(r.s) && r.s[i]|0x20-'a' < 26 {
		i++
	}
	return r.s[r.i:i]
}

// readName reads one of the names, complete or abbreviated to at least three letters. It returns its index in the
// list plus 1, or 0.
func (r *timeScanner) readName(names ...string) int {
	word := r.peekWord()
	for k, name := range names {
		if len(word) >= 3 && len(word) < len(name) {
			name = name[:len(word)]
		}
		if equalsIgnoreCase(word, name) {
			r.i += len(word)
			return k + 1
		}
	}
	return 0
}

// skipGoSuffix skips what Go prints after an offset: the zone's abbreviation, which may itself be the
// offset, and a reading of the monotonic clock.
func (r *timeScanner) skipGoSuffix() {
	offset := r.s[bytes.LastIndexAny(r.s[:r.i], "+-"):r.i]
	if !r.skipSpaces() {
		return
	}
	name, _, _ := bytes.Cut(r.s[r.i:], []byte(" "))
	if len(name) >= 3 && (len(name) == len(r.peekWord()) && len(name) <= 5 || bytes.HasPrefix(offset, name)) {
		r.i += len(name)
		r.skipSpaces()
	}
	if clock, ok := bytes.CutPrefix(r.s[r.i:], []byte("m=")); ok && isNumber(clock) {
		r.i = len(r.s)
	}
}

// skipBracketed reads the rest of the text, if that is a comment in the given brackets.
func (r *timeScanner) skipBracketed(opening, closing byte) bool {
	if r.peek() != opening || r.s[len(r.s)-1] != closing {
		return false
	}
	r.i = len(r.s)
	return true
}
