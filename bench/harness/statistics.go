package harness

import (
	"slices"

	"github.com/dustin/go-humanize"
)

// Mebibyte is the unit in which the reports show memory.
const Mebibyte = 1 << 20

// Samples contains one result for each run of a measurement.
type Samples[T any] []T

// SortedValues returns metric of each sample, in ascending order.
func (samples Samples[T]) SortedValues(metric func(T) float64) []float64 {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = metric(sample)
	}
	slices.Sort(values)
	return values
}

// Median returns the median of metric over the samples, which must not be empty.
func (samples Samples[T]) Median(metric func(T) float64) float64 {
	values := samples.SortedValues(metric)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// FormatRounded rounds a non-negative value to an integer, and adds thousands separators.
func FormatRounded(value float64) string { return humanize.Comma(int64(value + 0.5)) }
