package main

import (
	"testing"
	"time"
)

func TestProgressLineFitsTheTerminal(t *testing.T) {
	for columnCount, expected := range map[int]string{
		80: "[####--------------]  25%  500,000/s  45s left  7,500,000 of 30,000,000",
		60: " 25%  500,000/s  45s left  7,500,000 of 30,000,000",
		26: " 25%  500,000/s  45s left",
	} {
		if got := formatProgressLine(7_500_000, 30_000_000, 500_000, 45*time.Second, columnCount); got != expected {
			t.Errorf("%d columns: got %q, expected %q", columnCount, got, expected)
		}
	}
}
