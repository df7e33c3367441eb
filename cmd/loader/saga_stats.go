package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"loader/internal/report"
)

func newSagaStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count sagas by state and type, with each step's durations and failures",
		Example: "  loader saga stats --since 24h\n" +
			"  loader saga stats --completed-on OrderShipped --compensated-on OrderCancelled",
	}
	configureSagaReport(cmd, noRowLimit, report.SagaStats, printSagaStats)
	return cmd
}

func printSagaStats(w io.Writer, stats *report.Stats) {
	printRow(w, "TYPE", "COMPLETED", "COMPENSATED", "FAILED", "STUCK", "RUNNING")
	for _, sagaType := range stats.Types {
		printStateCounts(w, sagaType.Type, sagaType.Counts)
	}
	if len(stats.Types) != 1 {
		printStateCounts(w, "all", stats.Counts)
	}
	if len(stats.Steps) > 0 {
		fmt.Fprintln(w)
		printRow(w, "TYPE", "STEP", "PHASE", "ATTEMPTS", "MEAN", "P95", "FAILED", "BUSINESS", "TECHNICAL", "UNKNOWN")
	}
	for _, step := range stats.Steps {
		formatRate := func(count int64) string { return formatPercent(float64(count) / float64(step.Attempts)) }
		printRow(w, step.Type, step.Step, step.Phase, formatCount(step.Attempts),
			fmt.Sprintf("%.0fms", step.MeanMS), fmt.Sprintf("%dms", step.P95MS),
			formatRate(step.Failed), formatRate(step.Business), formatRate(step.Technical), formatRate(step.Unknown))
	}
	if stats.Stuck > 0 && stats.Completed+stats.Compensated+stats.Failed == 0 {
		fmt.Fprintln(w, "\nNo saga has ended. If yours send no final status, name their last events with --completed-on.")
	}
	printStuckBeforeRange(w, stats.StuckBeforeRange)
	printCoverage(w, stats.Coverage)
}

func printStateCounts(w io.Writer, sagaType string, counts report.Counts) {
	printRow(w, sagaType, formatCount(counts.Completed), formatCount(counts.Compensated), formatCount(counts.Failed),
		formatCount(counts.Stuck), formatCount(counts.Running))
}
