// Package deploy tests the files in deploy/. The tests that need Prometheus or other shells have the
// build tag deploy.
package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const root = "../.."

// readRepositoryFile returns a file of the repository.
func readRepositoryFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	testkit.Must(t, err)
	return text
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
