package decode

import (
	"strconv"

	"loader/internal/decode/rejection"
	"loader/internal/decode/tree"
)

// errorState contains the error of the current pass. The per-value code returns an index or -1, which
// is cheaper than an additional error result. The methods that return an int set or amend the error,
// and return -1 for the caller to pass on.
type errorState struct {
	current *Error
	// isSyntax is set if the encoding is invalid, so that the error belongs to no column.
	isSyntax bool
	// isKeyConflict is set if fastPass failed for a reason that resolvedPass may avoid.
	isKeyConflict bool
	// keyConflict is preallocated: a producer may send a column's former and current name in every record.
	keyConflict Error
}

func (e *errorState) reset() { e.current, e.isSyntax, e.isKeyConflict = nil, false, false }

func (e *errorState) needsResolvePass() bool { return e.isKeyConflict && !e.isSyntax }

func (e *errorState) fail(offset int, value []byte, reason string) int {
	e.current = rejection.New(offset, value, reason)
	return -1
}

func (e *errorState) failColumn(column *columnState, offset int, value []byte, reason string) int {
	e.fail(offset, value, reason)
	e.current.Column = column.name
	return -1
}

func (e *errorState) failSyntax(err *Error) int {
	e.current, e.isSyntax = err, true
	return -1
}

func (e *errorState) failKeyConflict(column *columnState) int {
	e.keyConflict = Error{Column: column.name, Reason: reasonKeyConflict}
	e.current, e.isKeyConflict = &e.keyConflict, true
	return -1
}

// checkTree reports whether t has no error, and otherwise makes that error the current one. After t
// is parsed, only a memory limit can cause one, so the error has no field path.
func (e *errorState) checkTree(t *tree.Tree) bool {
	if t.Err.Reason == "" {
		return true
	}
	e.current, e.isSyntax = &Error{Reason: t.Err.Reason, At: t.Err.At}, true
	return false
}

func (e *errorState) setColumn(name string) int {
	if !e.isSyntax {
		e.current.Column = name
	}
	return -1
}

func (e *errorState) prependPath(segment string) int {
	if !e.isSyntax {
		e.current.Path = segment + e.current.Path
	}
	return -1
}

func (e *errorState) prependIndex(index int) int {
	return e.prependPath("[" + strconv.Itoa(index) + "]")
}

func (e *errorState) prependMapKey(key []byte) int {
	return e.prependPath("[" + strconv.Quote(rejection.Excerpt(key)) + "]")
}

// rejectValue fails on the value at i, which has not been scanned. A syntax error in the value takes precedence.
func (r *rowState) rejectValue(values traversal, i, depth int, reason string) int {
	end := values.skipValue(i, depth)
	if end < 0 {
		return -1
	}
	return r.errors.fail(values.recordOffset(i), values.jsonText(i, end), reason)
}

func (r *rowState) failTooLarge(offset int) int {
	return r.errors.fail(offset, nil, r.memory.formatLimitReason())
}

// acceptUnless reports whether reason is empty, and otherwise sets the error for a column's value. The
// caller sets the error's offset.
func (r *rowState) acceptUnless(reason string, column *columnState, value []byte) bool {
	if reason != "" {
		r.errors.failColumn(column, 0, value, reason)
	}
	return reason == ""
}
