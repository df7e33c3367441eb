// Command loader loads Kafka topics into ClickHouse tables, exactly once.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loader/internal/config"
	"loader/internal/version"
)

const (
	exitFailed   = 1
	exitUsage    = 2
	exitFindings = 3
)

// errFindings is returned by a command that has already printed the differences or bad records that it found.
var errFindings = errors.New("findings")

// usageError is an invalid flag, variable, argument or config file.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// asUsageError returns nil if err is nil.
func asUsageError(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal kills the process.
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs the command in args and returns the exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	isParsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		isParsed = true
		return asUsageError(config.ApplyEnvironment(cmd.Flags()))
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletionCommand(root)
	cmd, err := root.ExecuteContextC(ctx)
	_, isUsageError := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return exitFindings
	case isUsageError || !isParsed:
		message := redactSecretArgs(joinSuggestions(err.Error()), args)
		fmt.Fprintf(stderr, "loader: %s (see `%s --help`)\n", escapeUnprintable(redactPasswords(message)), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(stderr, "loader: %s\n", escapeUnprintable(redactPasswords(err.Error())))
	return exitFailed
}

// joinSuggestions puts the commands that Cobra suggests, one per line, on the line of the error.
func joinSuggestions(message string) string {
	return strings.NewReplacer("\n\nDid you mean this?\n\t", "; did you mean ", "\n\t", " or ").Replace(strings.TrimSuffix(message, "\n"))
}

func newRootCommand() *cobra.Command {
	// Do not set any of Cobra's templates. That makes text/template's calls of methods by name reachable, so
	// the linker keeps every exported method of every library, which adds 7 MiB of resident memory.
	root := &cobra.Command{
		Use:   "loader",
		Short: "Load Kafka topics into ClickHouse tables, exactly once",
		Long: "Load Kafka topics into ClickHouse tables, exactly once.\n\n" +
			"Every flag has an environment variable: --flush-interval is LOADER_FLUSH_INTERVAL.\n" +
			"Exit codes: 0 success, 1 failure, 2 usage error, 3 differences or bad records found.",
		Example: "  export LOADER_BROKERS=localhost:9092 LOADER_CLICKHOUSE=clickhouse://localhost:9000/app\n" +
			"  loader migrate\n  loader run --topic audit --table audit_events",
		Version:       version.Read().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newMigrateCommand(), newRunCommand(), newBackfillCommand(), newVerifyCommand(), newStatusCommand(),
		newCheckCommand(), newDLQCommand(), newAuditCommand(), newSagaCommand(), newVersionCommand())
	rejectRepeatedFlags(root)
	return root
}

// newParentCommand returns a command that only has subcommands. Its examples are the first of each subcommand.
func newParentCommand(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, subcommand := range subcommands {
		names = append(names, subcommand.Name())
		firstExample, _, _ := strings.Cut(subcommand.Example, "\n")
		examples = append(examples, firstExample)
	}
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: strings.Join(examples, "\n"),
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return newUsageError("expected %s", english.WordSeries(names, "or"))
		},
	}
	cmd.AddCommand(subcommands...)
	return cmd
}
