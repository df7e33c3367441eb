package main

import "testing"

func TestPrintableEscapesControlCharacters(t *testing.T) {
	const expected = `é\n\x1b[2J\u202e'`
	if got := escapeUnprintable("é\n\x1b[2J\u202e'"); got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}
