package jsonscan

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendUnescaped appends the text of s, the contents of a string that String has accepted. A lone
// surrogate becomes U+FFFD, and bytes that are not UTF-8 stay as they are.
func AppendUnescaped(dst, s []byte) []byte {
	for i := 0; i < len(s); {
		if s[i] != '\\' {
			k := skipUnescaped(s, i)
			for k < len(s) && s[k] != '\\' {
				k++
			}
			dst, i = append(dst, s[i:k]...), k
			continue
		}
		c := s[i+1]
		switch c {
		case 'u':
			r, size := parseCodePoint(s[i:])
			dst, i = utf8.AppendRune(dst, r), i+size
			continue
		case 'b':
			c = '\b'
		case 'f':
			c = '\f'
		case 'n':
			c = '\n'
		case 'r':
			c = '\r'
		case 't':
			c = '\t'
		}
		dst, i = append(dst, c), i+2
	}
	return dst
}

// parseCodePoint reads the \u escape, or surrogate pair of them, at the start of s.
func parseCodePoint(s []byte) (r rune, size int) {
	r = parseHex4(s[2:])
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if len(s) >= 12 && s[6] == '\\' && s[7] == 'u' {
		r = utf16.DecodeRune(r, parseHex4(s[8:]))
		if r != utf8.RuneError {
			return r, 12
		}
	}
	return utf8.RuneError, 6
}

func parseHex4(s []byte) (r rune) {
	for _, c := range s[:4] {
		r = r<<4 | rune(c&0xf+9*(c>>6))
	}
	return r
}

// AppendWellFormed appends valid JSON text, with each lone surrogate rewritten to \ufffd.
func AppendWellFormed(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		r, size := rune(0), 2
		if text[i+1] == 'u' {
			r, size = parseCodePoint(text[i:])
		}
		if r == utf8.RuneError {
			dst = append(append(dst, text[:i]...), `\ufffd`...)
		} else {
			dst = append(dst, text[:i+size]...)
		}
		text = text[i+size:]
	}
}

// AppendQuoted appends text as a JSON string.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for {
		i := skipUnescaped(text, 0)
		for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
			i++
		}
		dst = append(dst, text[:i]...)
		if i == len(text) {
			return append(dst, '"')
		}
		if c := text[i]; c < ' ' {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		} else {
			dst = append(dst, '\\', c)
		}
		text = text[i+1:]
	}
}
