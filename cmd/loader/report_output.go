package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"loader/internal/report"
)

func formatTime(t time.Time) string { return t.UTC().Format(time.DateTime) }

func formatTimeMillis(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000") }

// formatDuration returns the two largest units of d.
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return d.Truncate(time.Second).String()
}

// formatPercent never rounds a positive fraction to zero.
func formatPercent(fraction float64) string {
	if fraction > 0 && fraction < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

func formatResource(event report.AuditEvent) string {
	return strings.TrimSpace(event.ResourceType + " " + event.ResourceID)
}

// printCoverage ends a report with its time range and the age of the newest event.
func printCoverage(w io.Writer, coverage report.Coverage) {
	fmt.Fprintf(w, "\nFrom %s to %s UTC. ", formatTime(coverage.Since), formatTime(coverage.Until))
	printFreshness(w, coverage)
}

func printFreshness(w io.Writer, coverage report.Coverage) {
	const hint = "If there should be later ones, the loader is behind: see `loader status`."
	if coverage.NewestEvent == nil {
		fmt.Fprintf(w, "The table has no recent events.\n%s\n", hint)
		return
	}
	age := max(time.Since(*coverage.NewestEvent), 0)
	fmt.Fprintf(w, "The newest event is %s old.\n", formatDuration(age))
	if age > time.Minute {
		fmt.Fprintln(w, hint)
	}
}
