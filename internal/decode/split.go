package decode

import (
	"bytes"

	"loader/internal/decode/framing"
	"loader/internal/decode/jsonscan"
)

// SplitRecord is a bufio.SplitFunc for a file of records. Its tokens cover every byte, line ends
// included, so a blank line is a token of white space.
//
// A valid JSON value may span lines, and its token runs to the end of the line where it ends. The
// token of an invalid one is its line, and the lines after it up to one that starts with { or [.
func SplitRecord(data []byte, atEOF bool) (advance int, token []byte, err error) {
	// Each call starts from the beginning. Above maxRescanBytes, wait for the scanner's buffer to
	// fill: it doubles, so a long value that comes through a pipe is scanned only a few times.
	const maxRescanBytes = 128 << 10
	if !atEOF && len(data) > maxRescanBytes && len(data) < cap(data) {
		return 0, nil, nil
	}
	end, isComplete := findRecordEnd(data)
	if len(data) == 0 || !isComplete && !atEOF {
		return 0, nil, nil
	}
	if !isComplete && end < 0 {
		end, _ = findInvalidRecordEnd(data)
	}
	return end, data[:end], nil
}

// findRecordEnd returns where the first token ends, and whether more data could not change that. The
// end is negative if the data stops inside a value.
func findRecordEnd(data []byte) (end int, isComplete bool) {
	end, isComplete = findLineEnd(data, 0)
	if !isComplete {
		return end, false
	}
	i := len(data) - len(bytes.TrimPrefix(data, []byte(framing.ByteOrderMark)))
	i = jsonscan.SkipSpace(data[:end], i)
	if i == end {
		return end, true
	}
	// A scan passes a line that starts with a bracket only by nesting deeper or closing that value
	// again, so the depth limit bounds how often invalid records scan any byte.
	i, _ = jsonscan.Value(data, i, 0)
	switch {
	case i >= 0:
		return findLineEnd(data, i)
	case ^i >= len(data):
		return -1, false
	}
	return findInvalidRecordEnd(data)
}

func findLineEnd(data []byte, from int) (end int, found bool) {
	if n := bytes.IndexByte(data[from:], '\n'); n >= 0 {
		return from + n + 1, true
	}
	return len(data), false
}

func findInvalidRecordEnd(data []byte) (end int, found bool) {
	for end < len(data) {
		end, _ = findLineEnd(data, end)
		if c := jsonscan.Peek(data, end); c == '{' || c == '[' {
			return end, true
		}
	}
	return end, false
}
