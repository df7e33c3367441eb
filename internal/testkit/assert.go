package testkit

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Must stops the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// AssertEqual fails the test unless got and expected are deeply equal.
func AssertEqual[T any](t testing.TB, description string, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s:\n     got %#v\nexpected %#v", description, got, expected)
	}
}

// AssertContains fails the test for each of parts that is not a substring of text.
func AssertContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// ContainsAll reports whether each of parts is a substring of text.
func ContainsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// CollapseWhitespace replaces each run of white space with one space, so that assertions ignore column widths.
func CollapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }
