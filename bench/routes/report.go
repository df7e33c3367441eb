package main

import (
	"fmt"
	"runtime"
	"strings"

	"loader/bench/harness"
)

func formatIdleResult(o *options, result idleResult) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %d idle routes\n\nPartitions per topic: %d. %s broker, %d cores, default memory limit. "+
		"Window of %s after a warm-up of %s.\n\n",
		o.idleRouteCount, o.idlePartitionCount, o.topics.Kafka, runtime.NumCPU(), o.idleWindow, o.warmUp)
	b.WriteString("| Seconds until all are running | Maximum idle RSS MiB | Peak RSS MiB since start | CPU, of one core " +
		"| Maximum file descriptors |\n|--:|--:|--:|--:|--:|\n")
	fmt.Fprintf(&b, "| %.1f | %.1f | %.1f | %.2f%% | %d |\n", result.startupTime.Seconds(), float64(result.maxRSS)/harness.Mebibyte,
		float64(result.peakRSS)/harness.Mebibyte, 100*result.cpuShare, result.maxFileDescriptors)
	return b.String()
}

func formatBusyResults(o *options, rowCount int, alone, amongIdle harness.Samples[busySample]) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### One busy route\n\nMedians of %d runs, with merges stopped. Every run stored the same %s rows.\n\n",
		o.runCount, harness.FormatRounded(float64(rowCount)))
	b.WriteString("| Configuration | Rows/s | vs alone | Wall s (range) | Mean rows per batch | Peak RSS MiB |\n|---|--:|--:|--:|--:|--:|\n")
	writeRow := func(title string, samples harness.Samples[busySample]) {
		wallSeconds := samples.Median(busySample.wallSeconds)
		wallTimes := samples.SortedValues(busySample.wallSeconds)
		fmt.Fprintf(&b, "| %s | %s | %.2fx | %.2f (%.2f-%.2f) | %s | %s |\n", title,
			harness.FormatRounded(float64(rowCount)/wallSeconds),
			alone.Median(busySample.wallSeconds)/wallSeconds,
			wallSeconds, wallTimes[0], wallTimes[len(wallTimes)-1],
			harness.FormatRounded(samples.Median(func(s busySample) float64 { return s.meanBatchRows })),
			harness.FormatRounded(samples.Median(func(s busySample) float64 { return float64(s.peakRSS) / harness.Mebibyte })))
	}
	writeRow("Alone", alone)
	writeRow(fmt.Sprintf("Among %d idle routes", o.idleRouteCount), amongIdle)
	return b.String()
}
