// Package rejection describes why a record cannot be loaded. Reasons are stored in dead letters and
// are the key by which those are grouped, so the text of a reason must not change.
package rejection

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"loader/internal/decode/tree"
)

const maxExcerptBytes = 64

// Reasons that several formats and envelopes share.
const (
	ReasonEmptyRecord = "the record is empty"
	ReasonEmptyArray  = "the record is an empty array, so it has no rows"
)

// FormatTooLargeReason returns the reason for a record whose value exceeds maxRecordBytes.
func FormatTooLargeReason(maxRecordBytes int) string {
	return "the record is larger than " + strconv.Itoa(maxRecordBytes) + " bytes: raise --max-record-size"
}

// Error describes why a record must be dead-lettered.
type Error struct {
	Column string // empty for an error in the record as a whole
	Path   string // inside the column, such as [2].lo; without a column, the invalid field
	Value  string // an excerpt
	Reason string // never contains record data, so it is safe to log and to group by
	At     int    // byte offset in the record's value
}

// New returns an error about the value at a byte offset. It copies an excerpt of value, which may be nil.
func New(offset int, value []byte, reason string) *Error {
	return &Error{Value: Excerpt(value), Reason: reason, At: offset}
}

// Error returns one line, with control characters escaped.
func (e *Error) Error() string {
	text := e.Reason
	if e.Column != "" {
		text = "column " + e.Column + e.Path + ": " + text
	} else if e.Path != "" {
		text = "field " + quoteText(e.Path) + ": " + text
	}
	if e.Value != "" {
		text += "; got " + quoteText(e.Value)
	}
	return text + " at byte " + strconv.Itoa(e.At)
}

// quoteText prefers backquotes, which leave JSON's own quotes readable.
func quoteText(s string) string {
	if strconv.CanBackquote(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return "`" + s + "`"
	}
	return strconv.Quote(s)
}

// Excerpt returns a copy of value, truncated at a character boundary if it is long.
func Excerpt(value []byte) string {
	if len(value) <= maxExcerptBytes {
		return string(value)
	}
	end := maxExcerptBytes
	for end > maxExcerptBytes-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return string(value[:end]) + "..."
}

// FieldError is an Error from code that knows the invalid field, but not the column that the field
// fills. The decoder sets Cause.Column and Cause.Path from the two paths.
type FieldError struct {
	Cause   *Error
	Path    []string // from the record's root
	RowPath []string // from the row's root; empty if the field is outside the row
}

// Error implements error.
func (e *FieldError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Cause.Error() }

// Unwrap returns Cause.
func (e *FieldError) Unwrap() error { return e.Cause }

// CheckTree returns the tree's parse error as a *FieldError, or nil if the tree has none.
func CheckTree(t *tree.Tree) error {
	if t.Err.Reason == "" {
		return nil
	}
	return &FieldError{Cause: &Error{Reason: t.Err.Reason, At: t.Err.At}, Path: t.Err.Path, RowPath: t.Err.Path}
}

// NewTreeValueError returns an error about the tree's value at i. A parse error of the tree takes
// precedence, since it can make a value appear to be missing.
func NewTreeValueError(t *tree.Tree, i int, reason string) error {
	if err := CheckTree(t); err != nil {
		return err
	}
	return New(int(t.Values[i].Offset), t.JSON(i), reason)
}
