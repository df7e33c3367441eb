package main

import (
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"loader/internal/outcome"
	"loader/internal/status"
)

// printCounters prints the outcomes of a backfill or a replay. failedLabel names the count of dead letters.
func printCounters(w io.Writer, counters outcome.Counters, dryRun, complete bool, failedLabel string) {
	loadedLabel := "rows loaded"
	if dryRun {
		loadedLabel = "rows to load"
		fmt.Fprintln(w, "Dry run: nothing was written.")
	}
	if !complete {
		fmt.Fprintln(w, "Interrupted: run it again to finish.")
	}
	printRow(w, "records read", formatCount(counters.Records))
	printRow(w, loadedLabel, formatCount(counters.Rows))
	printRow(w, "already in the table", formatCount(counters.AlreadyLoaded))
	printRow(w, failedLabel, formatCount(counters.DeadLettered))
	printRow(w, "rows past the TTL", formatCount(counters.Expired))
}

func printFailures(w io.Writer, groups []*status.ErrorGroup) {
	if len(groups) == 0 {
		return
	}
	fmt.Fprintln(w, "\nFAILING\tCOLUMN\tREASON")
	for _, group := range groups {
		fmt.Fprintf(w, "%s\t%s\t%s\n", formatCount(group.Open), formatCell(group.Column), escapeUnprintable(group.Reason))
	}
	printSamples(w, groups)
}

// printSamples prints one record of each group that has open dead letters.
func printSamples(w io.Writer, groups []*status.ErrorGroup) {
	for _, group := range groups {
		if group.Open == 0 {
			continue
		}
		sample := group.Sample
		value := formatRecordValue(sample.Value)
		if sample.Size > len(sample.Value) {
			value += "..."
		}
		fmt.Fprintf(w, "\nAt %d:%d, %s\n  %s\n", sample.Partition, sample.Offset, escapeUnprintable(sample.Error), value)
	}
}

// formatRecordValue escapes a value that may be binary.
func formatRecordValue(value string) string {
	if utf8.ValidString(value) {
		return escapeUnprintable(value)
	}
	return strconv.Quote(value)
}
