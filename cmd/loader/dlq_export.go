package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"loader/internal/config"
	"loader/internal/dlq"
	"loader/internal/status"
)

type exportResult struct {
	Exported int64  `json:"exported"`
	File     string `json:"file"`
}

func newDLQExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export [FILE]",
		Short:   "Write open dead letters as JSON lines, to edit and replay",
		Example: "  loader dlq export --topic audit --table audit_events --column ip dead-letters.jsonl",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := addReadOnlyRouteFlags(cmd)
	filter := addFilterFlags(flags)
	printer := flags.addOutputFlag()
	var includeResolved bool
	flags.addSetting("all", config.NewBool(&includeResolved), "include resolved dead letters")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithStatusReader(flags, func(reader *status.Reader) error {
			result := exportResult{File: getFileArgument(args)}
			export := func(w io.Writer) (err error) {
				result.Exported, err = exportDeadLetters(cmd.Context(), w, reader, *filter, includeResolved)
				return err
			}
			if result.File == standardStream {
				return export(cmd.OutOrStdout())
			}
			if err := writeExportFile(result.File, export); err != nil {
				return err
			}
			return printer.printResult(result, printExport)
		})
	}
	return cmd
}

// exportDeadLetters returns the number of dead letters that it wrote.
func exportDeadLetters(ctx context.Context, w io.Writer, reader *status.Reader, filter status.Filter, includeResolved bool) (int64, error) {
	buffered := bufio.NewWriter(w)
	var count int64
	export := func(message *dlq.Message) error {
		count++
		return dlq.Export(buffered, message)
	}
	var err error
	if includeResolved {
		// This path does not connect to ClickHouse.
		err = reader.SelectDeadLetters(filter)(ctx, export)
	} else {
		err = reader.VisitDeadLetters(ctx, filter, func(message *dlq.Message, isResolved bool) error {
			if isResolved {
				return nil
			}
			return export(message)
		})
	}
	return count, cmp.Or(err, buffered.Flush())
}

// writeExportFile creates a file that only its owner can read, because dead letters contain the topic's data.
// It never overwrites a file, which may contain edits, and it removes an incomplete one.
func writeExportFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists and may contain edits; remove it, or name another file", path)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func printExport(w io.Writer, result exportResult) {
	fmt.Fprintf(w, "Wrote %s dead letter(s) to %s\n", formatCount(result.Exported), escapeUnprintable(result.File))
}
