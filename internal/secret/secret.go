// Package secret reads passwords, tokens and certificates. Files are read at each use, so that a
// rotated one takes effect on the next connection.
package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// AccessError is an authentication pathErr of the loader or of a server, or a missing privilege.
// Its message names the fix and contains no secret.
type AccessError struct{ message, cause error }

func (e AccessError) Error() string { return e.message.Error() }
func (e AccessError) Unwrap() error { return e.cause }

// NewAccessError returns an AccessError without a cause.
func NewAccessError(format string, args ...any) error { return WrapAccessError(nil, format, args...) }

// WrapAccessError returns an AccessError that wraps a server's error without quoting it.
func WrapAccessError(cause error, format string, args ...any) error {
	return AccessError{message: fmt.Errorf(format, args...), cause: cause}
}

// Source is a secret that is given as text, or kept in a file.
type Source struct {
	Text, File string
	// Flag is the name, for error messages, of the flag that sets Text. The flag for File adds "-file".
	Flag string
}

// IsSet reports whether there is a text or a file.
func (s Source) IsSet() bool { return s.Text != "" || s.File != "" }

// Read returns the secret, without the line ending and byte-order mark that editors and echo leave in a file.
func (s Source) Read() (string, error) {
	if s.File == "" {
		return s.Text, nil
	}
	flag := formatFlagName(s.Flag, "-file")
	text, err := readFile(flag, s.File)
	text = strings.TrimRight(text, "\r\n")
	if err == nil && text == "" {
		err = NewAccessError("%s names an empty file", flag)
	}
	return text, err
}

func formatFlagName(prefix, suffix string) string {
	if prefix == "" {
		return "its " + suffix + " flag"
	}
	return prefix + suffix
}

// readFile names the flag and not the path, which may be the secret itself, given to the wrong flag.
func readFile(flag, path string) (string, error) {
	text, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", NewAccessError("%s must name a file that can be read (%w)", flag, pathErr.Err)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), err
}
