package main

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"

	"loader/bench/harness"
)

const notApplicable = "-"

// formatComparison renders the medians of one workload as Markdown.
func formatComparison(o *options, c comparison) string {
	mergeMode := "merges stopped"
	if o.enableMerges {
		mergeMode = "timed until merges finish"
	}
	topic := c.topic
	recordCount := int64(topic.Counts.Records)
	engineFormat := stringTypesMode.formatName(topic.Workload)
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n%s records of %d bytes, %d partitions, %s broker, %d cores, %s. Medians of %d runs.\n",
		topic.Name, humanize.Comma(recordCount), topic.ValueBytes/recordCount, topic.Workload.PartitionCount,
		o.topics.Kafka, runtime.NumCPU(), mergeMode, o.runCount)
	fmt.Fprintf(&b, "Every run stored the same %s rows.\n\n", humanize.Comma(int64(topic.Counts.Rows)))
	b.WriteString("| Implementation | Rows/s | vs " + engineFormat + " | vs JSONExtract | Wall s (range) " +
		"| Loader CPU s | Server CPU s | Broker CPU s | Of upper bound | Rows per loader CPU s " +
		"| Loader peak MiB | Server peak MiB | Parts per million rows |\n")
	b.WriteString("|---" + strings.Repeat("|--:", 12) + "|\n")
	for _, i := range c.implementations {
		title := strings.Replace(i.title, "FORMAT", engineFormat, 1)
		fmt.Fprintf(&b, "| %s | %s |\n", title, strings.Join(formatCells(c, i.name), " | "))
	}
	return b.String()
}

func formatCells(c comparison, name string) []string {
	samples := c.samples[name]
	rowCount := float64(c.topic.Counts.Rows)
	wallTimes := samples.SortedValues(sample.wallSeconds)
	wallSeconds := samples.Median(sample.wallSeconds)
	formatSpeedup := func(otherName string) string {
		if len(c.samples[otherName]) == 0 {
			return notApplicable
		}
		return formatRatio(c.samples[otherName].Median(sample.wallSeconds), wallSeconds)
	}
	cpuCell, upperBoundCell, rowsPerCPUCell, peakRSSCell := notApplicable, notApplicable, notApplicable, notApplicable
	if cpuSeconds := samples.Median(sample.consumerCPUSeconds); cpuSeconds > 0 {
		cpuCell = fmt.Sprintf("%.2f", cpuSeconds)
		rowsPerCPUCell = harness.FormatRounded(rowCount / cpuSeconds)
		// The upper bound is the throughput of a consumer that uses no CPU, which leaves every core to the two servers.
		upperBoundCell = fmt.Sprintf("%.0f%%", samples.Median(func(s sample) float64 {
			return 100 * (s.serverCPU + s.brokerCPU).Seconds() / float64(runtime.NumCPU()) / s.wallSeconds()
		}))
		peakRSSCell = harness.FormatRounded(samples.Median(func(s sample) float64 { return float64(s.consumer.PeakRSS) / harness.Mebibyte }))
	}
	return []string{
		harness.FormatRounded(rowCount / wallSeconds),
		formatSpeedup(engineName),
		formatSpeedup(extractName),
		fmt.Sprintf("%.2f (%.2f-%.2f)", wallSeconds, wallTimes[0], wallTimes[len(wallTimes)-1]),
		cpuCell,
		fmt.Sprintf("%.2f", samples.Median(func(s sample) float64 { return s.serverCPU.Seconds() })),
		fmt.Sprintf("%.2f", samples.Median(func(s sample) float64 { return s.brokerCPU.Seconds() })),
		upperBoundCell,
		rowsPerCPUCell,
		peakRSSCell,
		harness.FormatRounded(samples.Median(func(s sample) float64 { return float64(s.serverPeakRSS) / harness.Mebibyte })),
		fmt.Sprintf("%.1f", samples.Median(func(s sample) float64 { return float64(s.partCount) })*1e6/rowCount),
	}
}

// formatReferenceRatios renders the medians of the loader and of the reference for each workload as Markdown.
func formatReferenceRatios(referencePath string, comparisons []comparison) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### loader / reference\n\nRatios of medians; the reference is %s. "+
		"The loader is better above 1 in rows/s, and below 1 in CPU per row.\n\n", referencePath)
	b.WriteString("| Workload | Rows | Rows/s | Reference rows/s | Rows/s ratio | CPU ns/row | Reference CPU ns/row | CPU per row ratio |\n")
	b.WriteString("|---" + strings.Repeat("|--:", 7) + "|\n")
	for _, c := range comparisons {
		rowCount := float64(c.topic.Counts.Rows)
		formatMetric := func(metric func(harness.Samples[sample]) float64) string {
			loader, reference := metric(c.samples[loaderName]), metric(c.samples[referenceName])
			return harness.FormatRounded(loader) + " | " + harness.FormatRounded(reference) + " | " + formatRatio(loader, reference)
		}
		throughputCells := formatMetric(func(s harness.Samples[sample]) float64 { return rowCount / s.Median(sample.wallSeconds) })
		cpuCells := formatMetric(func(s harness.Samples[sample]) float64 { return s.Median(sample.consumerCPUSeconds) * 1e9 / rowCount })
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", c.topic.Name, harness.FormatRounded(rowCount), throughputCells, cpuCells)
	}
	return b.String()
}

func formatRatio(numerator, denominator float64) string {
	if denominator == 0 { // CPU time has a resolution of 10 ms.
		return notApplicable
	}
	return fmt.Sprintf("%.2fx", numerator/denominator)
}
