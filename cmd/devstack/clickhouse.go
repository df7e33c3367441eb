package main

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
	"github.com/spf13/cobra"
)

func newClickHouseCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "clickhouse LIBRARY [ARG...]",
		Short:              "Run clickhouse-local from libchdb; the stack starts this as a child",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE:               func(_ *cobra.Command, args []string) error { return runClickHouse(args[0], args[1:]) },
	}
}

func runClickHouse(library string, args []string) error {
	runtime.LockOSThread() // the engine keeps thread-local state between calls
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("load %s: %w", library, err)
	}
	var (
		run         func(argc int32, argv []*byte) uintptr
		resultError func(result uintptr) string
	)
	purego.RegisterLibFunc(&run, handle, "chdb_query_cmdline")
	purego.RegisterLibFunc(&resultError, handle, "chdb_result_error")

	argv, err := syscall.SlicePtrFromStrings(append([]string{"clickhouse"}, args...))
	if err != nil {
		return err
	}
	result := run(int32(len(argv)-1), argv) // argv ends with a nil
	runtime.KeepAlive(argv)
	if message := resultError(result); message != "" {
		return errors.New(message)
	}
	return nil
}
