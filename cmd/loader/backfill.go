package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"loader/internal/backfill"
	"loader/internal/config"
	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/pipeline"
	"loader/internal/status"
)

type backfillResult struct {
	backfill.Summary
	LiveGroup string  `json:"live_group"`
	DryRun    bool    `json:"dry_run"`
	Seconds   float64 `json:"seconds"`
	// Failures is set only by a dry run, which writes no dead letters that could be listed.
	Failures []*status.ErrorGroup `json:"failing,omitempty"`
}

func newBackfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill",
		Short: "Make a table contain a range of a topic, then exit",
		Long: "Make a table contain a range of a topic, then exit. Only missing records are loaded, so it is\n" +
			"safe to repeat, to interrupt, and to run concurrently with `loader run` or another backfill.",
		Example: "  loader backfill --topic audit --table audit_events --from 2025-03-01 --to 2025-04-01",
		Args:    cobra.NoArgs,
	}
	var (
		dryRun bool
		rate   uint32
	)
	flags := addBackfillRouteFlags(cmd)
	flags.addRangeEnd()
	flags.addDryRun(&dryRun)
	flags.addSetting("rate", config.NewInteger(&rate), "maximum `RECORDS` to read per second; 0 for no limit")
	printer := flags.addOutputFlag()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return runWithProgress(flags, func(_ *pipeline.Process, route *pipeline.Route, progress *progressReporter) error {
			result, err := runBackfill(cmd.Context(), route, int(rate), dryRun, progress)
			if err != nil {
				return err
			}
			return printer.printResult(result, printBackfill)
		})
	}
	return cmd
}

// runBackfill returns an incomplete result, and no error, if ctx is canceled.
func runBackfill(ctx context.Context, route *pipeline.Route, rate int, dryRun bool, progress *progressReporter) (backfillResult, error) {
	failures := status.ErrorGroups{}
	options := backfill.Options{Rate: rate, OnProgress: func(counts delivery.OffsetCounts) { progress.update(counts.Done, counts.Total) }}
	var summary backfill.Summary
	var err error
	if dryRun {
		summary, err = backfill.DryRun(ctx, route, options, func(message *dlq.Message) { failures.Add(message, false) })
	} else {
		summary, err = backfill.Run(ctx, route, options)
	}
	elapsed := progress.finish()
	if err != nil && ctx.Err() == nil {
		return backfillResult{}, err
	}
	return backfillResult{
		Summary:   summary,
		LiveGroup: route.Config.Group.Name,
		DryRun:    dryRun,
		Seconds:   elapsed.Seconds(),
		Failures:  failures.Sorted(),
	}, nil
}

func printBackfill(w io.Writer, result backfillResult) {
	failedLabel := "dead-lettered"
	if result.DryRun {
		failedLabel = "to dead-letter"
	}
	printCounters(w, result.Counters, result.DryRun, result.Complete, failedLabel)
	fmt.Fprintf(w, "tombstones\t%s\n", formatCount(result.Tombstones))
	fmt.Fprintf(w, "took\t%.1fs, %s records/s\n", result.Seconds, formatCount(int64(float64(result.Records)/result.Seconds)))
	printFailures(w, result.Failures)
	if result.Complete && result.Total+result.LeftToLiveGroup == 0 {
		fmt.Fprintln(w, "\nThe topic has nothing in this range.")
	}
	if result.DoneElsewhere > 0 {
		fmt.Fprintf(w, "\nOther backfills, or an earlier run of this one, covered %s of the %s offsets.\n",
			formatCount(result.DoneElsewhere), formatCount(result.Total))
	}
	if result.LeftToLiveGroup > 0 {
		fmt.Fprintf(w, "\nStopped at the committed offsets of the live group %s, which will load the other %s offsets.\n",
			escapeUnprintable(result.LiveGroup), formatCount(result.LeftToLiveGroup))
	}
}
