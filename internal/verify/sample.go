package verify

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"loader/internal/sink"
)

// Sample shows one difference. Its values are SQL literals, as valid UTF-8.
type Sample struct {
	sink.RowPosition
	// Column is empty for a stored row that has no decoded row. Stored then lists its columns,
	// Decoded is empty, and Reason says why.
	Column  string `json:"column"`
	Stored  string `json:"stored"`
	Decoded string `json:"decoded"`
	Reason  string `json:"reason,omitempty"`
}

const (
	// maxExcerptBytes bounds the part of a value that a sample shows.
	maxExcerptBytes = 160
	// excerptContextBytes is how much of a long value is shown before its first difference.
	excerptContextBytes = 40
	ellipsis            = "…"
)

// excerptPair returns the same part of two values: one that includes their first difference.
func excerptPair(stored, decoded string) (storedExcerpt, decodedExcerpt string) {
	commonBytes := 0
	for commonBytes < min(len(stored), len(decoded)) && stored[commonBytes] == decoded[commonBytes] {
		commonBytes++
	}
	start := 0
	if stored != decoded && commonBytes > maxExcerptBytes-excerptContextBytes {
		start = findRuneStart(stored, commonBytes-excerptContextBytes)
	}
	return excerptText(stored, start), excerptText(decoded, start)
}

// excerptText returns at most maxExcerptBytes of text from the index start, and marks each truncation.
func excerptText(text string, start int) string {
	end := findRuneStart(text, start+maxExcerptBytes)
	excerpt := escapeInvalidUTF8(text[start:end])
	if start > 0 {
		excerpt = ellipsis + excerpt
	}
	if end < len(text) {
		excerpt += ellipsis
	}
	return excerpt
}

// findRuneStart returns the start of the rune that contains index, or the end of a shorter text.
func findRuneStart(text string, index int) int {
	if index >= len(text) {
		return len(text)
	}
	for start := index; start >= max(index-utf8.UTFMax+1, 0); start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return index
}

// escapeInvalidUTF8 writes invalid bytes as \xNN. JSON would replace each with U+FFFD.
func escapeInvalidUTF8(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02X`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
