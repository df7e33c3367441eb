// Package jsonline writes JSON that is safe to print on a terminal.
package jsonline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Marshal returns one line of JSON, with its newline, in which every unprintable character is escaped.
// JSON itself allows DEL, the C1 controls and the bidirectional marks. HTML characters are not escaped.
func Marshal(value any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	line := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, codeUnit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, codeUnit)
		}
	}
	return line, nil
}

// Write writes the result of Marshal with one call to w.
func Write(w io.Writer, value any) error {
	line, err := Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(line)
	return err
}
