package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/config"
	"loader/internal/offset"
	"loader/internal/pipeline"
	"loader/internal/rollup"
	"loader/internal/verify"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Compare a range of a topic with the table, value by value",
		Long: "Read a range again and compare each record with the table, value by value. Use the same\n" +
			"--group and decoding flags, such as --map, as for loading. Exits 3 if anything differs.",
		Example: "  loader verify --topic audit --table audit_events --from 24h",
		Args:    cobra.NoArgs,
	}
	options := verify.Options{OffsetsPerQuery: verify.DefaultOffsetsPerQuery}
	var rebuildHourly bool
	flags := addRouteFlags(cmd, config.New())
	flags.hideSettings(flags.config.Route.Loading.Settings())
	flags.addRangeEnd()
	flags.addSetting("rebuild-hourly", config.NewBool(&rebuildHourly),
		"repair audit_events_hourly for the hours that overlap the range")
	flags.addSetting("window", config.NewInteger(&options.OffsetsPerQuery),
		"maximum `OFFSETS` that the server sorts for one query; lower it if the server runs out of memory")
	printer := flags.addOutputFlag()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return runWithProgress(flags, func(process *pipeline.Process, route *pipeline.Route, progress *progressReporter) error {
			options.From, options.To, options.AtLeastOnce = route.Config.From, route.Config.To, route.Config.AtLeastOnce
			report, err := runVerify(cmd, newVerifier(process, route, rebuildHourly), options, progress)
			if err != nil {
				return err
			}
			if err := printer.printResult(report, printVerify); err != nil {
				return err
			}
			if !report.OK {
				return errFindings
			}
			return nil
		})
	}
	return cmd
}

func newVerifier(process *pipeline.Process, route *pipeline.Route, rebuildHourly bool) *verify.Verifier {
	return &verify.Verifier{
		Kafka:       process.Kafka,
		ClickHouse:  process.ClickHouse,
		Binder:      route.Binder,
		Records:     route.Records,
		Streams:     route.Streams,
		Groups:      route.Groups,
		Peers:       route.Peers,
		DeadLetters: process.NewDeadLetterReader(route.Config).Each,
		FindRollup:  rollup.Finder{Client: process.ClickHouse, Rebuild: rebuildHourly}.FindRollup,
	}
}

func runVerify(cmd *cobra.Command, verifier *verify.Verifier, options verify.Options, progress *progressReporter) (*verify.Report, error) {
	if options.OffsetsPerQuery < 1 {
		return nil, newUsageError("--window must be at least 1")
	}
	options.OnProgress = progress.update
	options.RouteFlags, options.SecretVariables = formatRouteFlags(cmd.Flags())
	report, err := verifier.Run(cmd.Context(), options)
	progress.finish()
	if err != nil && cmd.Context().Err() != nil {
		// Exit code 0 would mean that the range matches.
		return nil, errors.New("interrupted before the range was verified")
	}
	return report, err
}

func printVerify(w io.Writer, report *verify.Report) {
	printFindings(w, report)
	printHourlyTotals(w, report)
	printDifferences(w, report)
	if report.OrphanRows > 0 {
		fmt.Fprintf(w, "\n%s rows in the range have no record to compare with, as after compaction.\n", formatCount(report.OrphanRows))
	}
	if report.LeftToLiveGroup > 0 {
		fmt.Fprintf(w, "\nStopped at the live group's committed offsets, %s offsets short of the end.\n", formatCount(report.LeftToLiveGroup))
	}
	if report.HasRowsWithoutPositions {
		fmt.Fprintln(w, "\nThe table has rows without Kafka positions, which cannot be compared. If another loader wrote\n"+
			"them from this topic, their records count as missing and a backfill would duplicate them: verify\n"+
			"with --from where that loader stopped.")
	}
	if report.Unlisted > 0 {
		fmt.Fprintf(w, "\nThe steps below omit %s records; verify again after them.\n", formatCount(report.Unlisted))
	}
	printRepairSteps(w, report)
	switch {
	case !report.OK:
		fmt.Fprintln(w, "\nThe table differs from the topic.")
	case report.Records == 0:
		fmt.Fprintln(w, "\nThe range contains no records to compare.")
	case report.DeadLettered > 0:
		fmt.Fprintln(w, "\nThe table matches the topic, apart from the dead letters.")
	default:
		fmt.Fprintln(w, "\nThe table matches the topic.")
	}
}

func printFindings(w io.Writer, report *verify.Report) {
	printFinding := func(finding verify.Finding, count int64) {
		printRow(w, strings.ReplaceAll(string(finding), "_", "-"), formatCount(count)+formatFirstRanges(report.Ranges[finding]))
	}
	printRow(w, "records", formatCount(report.Records))
	printRow(w, "matching", formatCount(report.Matching))
	printFinding(verify.Missing, report.Missing)
	printFinding(verify.Duplicated, report.Duplicated)
	printFinding(verify.Different, report.Different)
	printFinding(verify.DeadLettered, report.DeadLettered)
	printFinding(verify.Expired, report.Expired)
	printFinding(verify.Resolved, report.Resolved)
	printRow(w, "tombstones", formatCount(report.Tombstones))
}

func formatFirstRanges(ranges offset.Ranges) string {
	const maxRangeCount = 6
	if len(ranges) == 0 {
		return ""
	}
	var items []string
	for _, r := range ranges[:min(len(ranges), maxRangeCount)] {
		item := fmt.Sprintf("%d:%d", r.Partition, r.From)
		if r.To > r.From+1 {
			item += fmt.Sprintf("-%d", r.To-1)
		}
		items = append(items, item)
	}
	if len(ranges) > maxRangeCount {
		items = append(items, "...")
	}
	return "  at " + strings.Join(items, ", ")
}

func printHourlyTotals(w io.Writer, report *verify.Report) {
	hourly := report.Rollup
	if hourly == nil {
		return
	}
	incorrectCount := len(hourly.IncorrectHours)
	fmt.Fprintf(w, "hourly totals\t%d of %d hours wrong, %d rebuilt\n", incorrectCount, hourly.HourCount, hourly.RebuiltCount)
	if incorrectCount > 0 {
		first, last := hourly.IncorrectHours[0], hourly.IncorrectHours[incorrectCount-1]
		fmt.Fprintf(w, "\tfirst %s, last %s\n", first.Format(time.RFC3339), last.Format(time.RFC3339))
	}
	if hourly.UnverifiedCount > 0 {
		fmt.Fprintf(w, "\t%d hours skipped: their totals may count rows that have expired\n", hourly.UnverifiedCount)
	}
}

func printDifferences(w io.Writer, report *verify.Report) {
	if len(report.DifferingColumns) > 0 {
		fmt.Fprintf(w, "\nColumns that differ: %s\n", escapeUnprintable(strings.Join(report.DifferingColumns, ", ")))
	}
	if len(report.Samples) > 0 {
		fmt.Fprintln(w, "\nSamples:")
	}
	for _, sample := range report.Samples {
		columnSuffix, decoded := ", column "+sample.Column, sample.Decoded
		if sample.Column == "" {
			columnSuffix, decoded = "", "nothing; "+sample.Reason
		}
		fmt.Fprintf(w, "  %d:%d, row %d%s\n", sample.Partition, sample.Offset, sample.Row, escapeUnprintable(columnSuffix))
		fmt.Fprintf(w, "    stored\t%s\n    decoded\t%s\n", escapeUnprintable(sample.Stored), escapeUnprintable(decoded))
	}
}

func printRepairSteps(w io.Writer, report *verify.Report) {
	hasSteps := false
	for _, plan := range report.RepairPlans {
		fmt.Fprintf(w, "\nFor %s:\n", plan.Subject)
		for _, note := range plan.Notes {
			fmt.Fprintf(w, "  # %s\n", escapeUnprintable(note))
		}
		for _, step := range plan.Steps {
			fmt.Fprintf(w, "  %s\n", escapeUnprintable(step))
			hasSteps = true
		}
	}
	if hasSteps && len(report.SecretVariables) > 0 {
		fmt.Fprintf(w, "\nThe commands omit secrets. They need the values that verify had in %s.\n",
			strings.Join(report.SecretVariables, ", "))
	}
}
