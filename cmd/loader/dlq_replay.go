package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"loader/internal/backfill"
	"loader/internal/dlq"
	"loader/internal/pipeline"
	"loader/internal/status"
)

type replayResult struct {
	backfill.ReplaySummary
	DryRun      bool                 `json:"dry_run"`
	Failures    []*status.ErrorGroup `json:"still_failing"`
	atLeastOnce bool
}

func newDLQReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Load dead letters, or an edited export, under their original positions",
		Long: "Load dead letters, or an edited export, under their original positions. Records that the table contains\n" +
			"are skipped. Records that still fail are reported, and are not dead-lettered again.",
		Example: "  loader dlq replay --topic audit --table audit_events --dry-run\n" +
			"  loader dlq replay --topic audit --table audit_events dead-letters.jsonl",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addBackfillRouteFlags(cmd)
	flags.hide("from", "max-dead-streak")
	filter := addFilterFlags(flags)
	printer := flags.addOutputFlag()
	var dryRun bool
	flags.addDryRun(&dryRun)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runWithRoute(flags, func(process *pipeline.Process, route *pipeline.Route, _ *zap.Logger) error {
			source, err := selectReplaySource(cmd, args, newStatusReader(process, route.Config), *filter)
			if err != nil {
				return err
			}
			result, err := runReplay(cmd.Context(), route, source, process.Budget.ReplayBufferBytes(), dryRun)
			if err != nil {
				return err
			}
			return printer.printResult(result, printReplay)
		})
	}
	return cmd
}

// selectReplaySource returns the dead letters of the FILE argument, or else those of the dead-letter topic.
func selectReplaySource(cmd *cobra.Command, args []string, reader *status.Reader, filter status.Filter) (dlq.Source, error) {
	if len(args) == 0 {
		return reader.SelectDeadLetters(filter), nil
	}
	if filter != (status.Filter{}) {
		return nil, newUsageError("filters select from the topic; give them to `dlq export`")
	}
	path := args[0]
	source := newFileSource(path, cmd.InOrStdin(), reader.Topic)
	// A first pass detects errors in the file before anything is loaded. A pipe can be read only once.
	if isRegularFile(path) {
		return source, source(cmd.Context(), func(*dlq.Message) error { return nil })
	}
	return source, nil
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return path != standardStream && err == nil && info.Mode().IsRegular()
}

// newFileSource returns the dead letters of an export, which must all be from topic.
func newFileSource(path string, stdin io.Reader, topic string) dlq.Source {
	return func(_ context.Context, visit func(*dlq.Message) error) error {
		input, err := openInput(path, stdin)
		if err != nil {
			return err
		}
		defer input.Close()
		err = dlq.Import(input, func(message *dlq.Message) error {
			if message.Topic != topic {
				return fmt.Errorf("the dead letter is from topic %q, not %q", message.Topic, topic)
			}
			return visit(message)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	}
}

// runReplay returns an incomplete result, and no error, if ctx is canceled.
func runReplay(ctx context.Context, route *pipeline.Route, source dlq.Source, bufferBytes int, dryRun bool) (replayResult, error) {
	failures := status.ErrorGroups{}
	replay := backfill.Replay
	if dryRun {
		replay = backfill.DryRunReplay
	}
	summary, err := replay(ctx, route, backfill.ReplayOptions{
		Source: source, BufferBytes: bufferBytes,
		OnFailure: func(message *dlq.Message) { failures.Add(message, false) },
	})
	if err != nil && ctx.Err() == nil {
		return replayResult{}, err
	}
	return replayResult{ReplaySummary: summary, DryRun: dryRun, Failures: failures.Sorted(), atLeastOnce: route.Config.AtLeastOnce}, nil
}

func printReplay(w io.Writer, result replayResult) {
	printCounters(w, result.Counters, result.DryRun, result.Complete, "still failing")
	printFailures(w, result.Failures)
	if result.LeftToLiveGroup > 0 {
		fmt.Fprintf(w, "\n%s dead letter(s) are past the live group's committed offsets; replay again once it has passed them.\n",
			formatCount(result.LeftToLiveGroup))
	}
	if result.atLeastOnce && result.Rows > 0 {
		fmt.Fprintln(w, "\nWith --delivery at-least-once, every replay loads its dead letters again.")
	}
}
