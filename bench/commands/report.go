package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"loader/bench/harness"
	"loader/internal/devstack"
)

// timing is the measurement of one command.
type timing struct {
	name        string
	recordCount int
	measurement devstack.Measurement
}

// workloadResult is the timings of all commands on one topic. The first timing is that of "run".
type workloadResult struct {
	workloadName string
	timings      []timing
}

func formatTable(results []workloadResult) string {
	var b strings.Builder
	b.WriteString("| Workload | Records |")
	for _, t := range results[0].timings {
		b.WriteString(" " + t.name + " |")
	}
	b.WriteString("\n|---|--:|" + strings.Repeat("--:|", len(results[0].timings)) + "\n")
	for _, result := range results {
		fmt.Fprintf(&b, "| %s | %s |", result.workloadName, humanize.Comma(int64(result.timings[0].recordCount)))
		for _, t := range result.timings {
			recordsPerSecond := float64(t.recordCount) / t.measurement.Elapsed.Seconds()
			fmt.Fprintf(&b, " %s (%d) |", formatThousands(recordsPerSecond), t.measurement.PeakRSS/harness.Mebibyte)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// formatThousands formats value in thousands, with at least two digits.
func formatThousands(value float64) string {
	if value < 10_000 {
		return fmt.Sprintf("%.1f", value/1000)
	}
	return harness.FormatRounded(value / 1000)
}
