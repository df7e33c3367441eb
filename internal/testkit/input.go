package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// FormatRecords returns a record value for each ID in [from, to). The ID is the only argument of format.
func FormatRecords(format string, from, to int) (values []string) {
	for id := from; id < to; id++ {
		values = append(values, fmt.Sprintf(format, id))
	}
	return values
}

// WriteTempFile writes content to a file with the given name in a new temporary directory, and returns its path.
func WriteTempFile[Content string | []byte](t testing.TB, name string, content Content) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
