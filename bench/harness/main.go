// Package harness contains what the benchmark programs share: startup, flags, a workload in a topic,
// checksums of the stored rows, and statistics.
package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// BinaryDirectory is the directory of the project's binaries. The path is absolute, because each
// server runs in its own working directory.
type BinaryDirectory string

// Loader returns the path of the loader binary.
func (d BinaryDirectory) Loader() string { return filepath.Join(string(d), "loader") }

// Devstack returns the path of the binary that hosts the servers.
func (d BinaryDirectory) Devstack() string { return filepath.Join(string(d), "devstack") }

// Baseline returns the path of the bench/baseline binary.
func (d BinaryDirectory) Baseline() string { return filepath.Join(string(d), "baseline") }

// Main adds the -bin flag to the program's flags, parses the command line, and calls run with a
// context that SIGINT and SIGTERM cancel. It returns the exit code.
func Main(run func(context.Context, BinaryDirectory) error) int {
	binaryDirectory := flag.String("bin", "bin", "`directory` of the binaries")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	absolutePath, err := filepath.Abs(*binaryDirectory)
	if err == nil {
		err = run(ctx, BinaryDirectory(absolutePath))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		return 1
	}
	return 0
}
