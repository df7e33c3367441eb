// Package checkout runs the examples in examples/ through the loader, and checks the resulting reports.
package checkout

import (
	"os"
	"testing"

	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// newMigratedEnv returns a database that has the built-in tables.
func newMigratedEnv(t *testing.T) *testkit.Env {
	t.Helper()
	t.Parallel()
	e := testkit.New(t)
	e.MustRunLoader("migrate")
	return e
}

type counts struct{ Completed, Compensated, Failed, Stuck, Running int }
