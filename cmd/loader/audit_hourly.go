package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/report"
)

func newAuditHourlyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hourly",
		Short:   "Chart the number of events in each hour",
		Example: "  loader audit hourly --tenant 42 --event-type user.login --since 2d",
		Args:    cobra.NoArgs,
	}
	var (
		scope      report.Scope
		eventTypes []string
	)
	cmd.Flags().Var(newNameList(&eventTypes), "event-type", "only events of these types")
	flags := addReportFlags(cmd, &scope, noRowLimit)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.runReport(cmd.Context(), func(client *clickhouse.Client) (*report.Hourly, error) {
			return report.AuditHourly(cmd.Context(), client, scope, eventTypes)
		}, printHourlyChart)
	}
	return cmd
}

func printHourlyChart(w io.Writer, result *report.Hourly) {
	const maxBarWidth = 50
	if len(result.Hours) == 0 {
		fmt.Fprintln(w, noEventsMessage)
	} else {
		printRow(w, "HOUR (UTC)", "EVENTS")
	}
	maxEvents := int64(1)
	for _, hour := range result.Hours {
		maxEvents = max(maxEvents, hour.Events)
	}
	countWidth := len(formatCount(maxEvents))
	for _, hour := range result.Hours {
		// Rounding up gives a bar to every hour that has events.
		barWidth := (max(hour.Events, 0)*maxBarWidth + maxEvents - 1) / maxEvents
		cell := fmt.Sprintf("%*s  %s", countWidth, formatCount(hour.Events), strings.Repeat("█", int(barWidth)))
		printRow(w, hour.Hour.Format("2006-01-02 15:04"), strings.TrimRight(cell, " "))
	}
	printCoverage(w, result.Coverage)
}
