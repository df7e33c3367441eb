package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

// PartitionLag is the values of one partition's lag gauges.
type PartitionLag struct {
	Records, OpenTransactionRecords int64
	Seconds                         float64
}

// LagGauges is a route's gauges that have a partition label. It is not safe for concurrent use.
type LagGauges struct {
	records, seconds, openTransactionRecords *prometheus.GaugeVec
	current                                  map[int32]PartitionLag
}

// Replace sets the gauges of the given partitions, and deletes those of all others. It retains the map.
func (g *LagGauges) Replace(lags map[int32]PartitionLag) {
	for partition := range g.current {
		if _, found := lags[partition]; !found {
			label := strconv.Itoa(int(partition))
			g.records.DeleteLabelValues(label)
			g.seconds.DeleteLabelValues(label)
			g.openTransactionRecords.DeleteLabelValues(label)
		}
	}
	for partition, lag := range lags {
		label := strconv.Itoa(int(partition))
		g.records.WithLabelValues(label).Set(float64(lag.Records))
		g.seconds.WithLabelValues(label).Set(lag.Seconds)
		g.openTransactionRecords.WithLabelValues(label).Set(float64(lag.OpenTransactionRecords))
	}
	g.current = lags
}
