package main

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/devstack"
)

func newExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec [flags] -- COMMAND [ARG...]",
		Short:   "Run a command with the LOADER_TEST_* variables pointing at new servers",
		Example: "  devstack exec --kafka apache -- go test ./test/...",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	return withStack(cmd, func(ctx context.Context, stack *devstack.Stack, args []string) error {
		child := exec.CommandContext(ctx, args[0], args[1:]...)
		child.Env = append(os.Environ(), stack.Environ()...)
		child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
		child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
		child.WaitDelay = 10 * time.Second
		err := child.Run()
		if child.ProcessState == nil { // The child did not start.
			return err
		}
		if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return exitStatus(128 + int(status.Signal())) // as a shell reports it
		}
		if code := child.ProcessState.ExitCode(); code != 0 {
			return exitStatus(code)
		}
		return nil
	})
}
