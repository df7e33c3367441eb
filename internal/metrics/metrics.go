// Package metrics defines what the loader exports to Prometheus. Every label is bounded by the
// configuration or the table, never by what records contain.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"loader/internal/outcome"
	"loader/internal/version"
)

// Route is one route's metrics.
type Route struct {
	Records, Rows, Bytes, Tombstones, AlreadyLoaded, Expired, UnknownFields prometheus.Counter

	DeadLetters, Defaulted, Zeroed, Errors, Recoveries *prometheus.CounterVec
	BatchRows, InsertSeconds                           prometheus.Histogram
	Up, Stopped                                        prometheus.Gauge
	Waiting                                            *prometheus.GaugeVec
	LastInsert                                         *TimestampGauge
	Lag                                                *LagGauges
}

// TimestampGauge is a time that is both exported and read back.
type TimestampGauge struct{ at atomic.Pointer[time.Time] }

// SetToCurrentTime is safe for concurrent use.
func (m *TimestampGauge) SetToCurrentTime() {
	m.at.Store(new(time.Now().UTC().Truncate(time.Millisecond)))
}

// Time returns nil if it has not been set.
func (m *TimestampGauge) Time() *time.Time { return m.at.Load() }

func (m *TimestampGauge) getUnixSeconds() float64 {
	if at := m.Time(); at != nil {
		return float64(at.UnixMilli()) / 1000
	}
	return 0
}

// AddCounters counts the records and the rows of a batch that is stored. Dead letters are counted when they are written.
func (r *Route) AddCounters(counters outcome.Counters) {
	r.Records.Add(float64(counters.Records))
	r.Bytes.Add(float64(counters.Bytes))
	r.Rows.Add(float64(counters.Rows))
	r.Tombstones.Add(float64(counters.Tombstones))
	r.AlreadyLoaded.Add(float64(counters.AlreadyLoaded))
	r.Expired.Add(float64(counters.Expired))
}

// ObserveInsert records an acknowledged insert.
func (r *Route) ObserveInsert(rowCount int, duration time.Duration) {
	r.InsertSeconds.Observe(duration.Seconds())
	r.BatchRows.Observe(float64(rowCount))
	r.LastInsert.SetToCurrentTime()
}

// NewRoute registers a route's metrics. With a nil registry they are kept but not exported.
func NewRoute(registry prometheus.Registerer, topic, table string) *Route {
	if registry != nil {
		registry = prometheus.WrapRegistererWith(prometheus.Labels{"topic": topic, "table": table}, registry)
	}
	factory := promauto.With(registry)
	newCounter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	newCounterVec := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	newGauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	newGaugeVec := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	newHistogram := func(name, help string, start, factor float64, bucketCount int) prometheus.Histogram {
		buckets := prometheus.ExponentialBuckets(start, factor, bucketCount)
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	m := &Route{
		Records:       newCounter("loader_records_total", "Kafka records processed, with any outcome."),
		Rows:          newCounter("loader_rows_total", "Rows in acknowledged inserts."),
		Bytes:         newCounter("loader_record_bytes_total", "Uncompressed bytes in the keys, values and headers of processed records."),
		Tombstones:    newCounter("loader_tombstones_total", "Records skipped because they have no value."),
		AlreadyLoaded: newCounter("loader_held_records_total", "Records skipped because the table already contained their rows."),
		Expired:       newCounter("loader_expired_rows_total", "Rows that were past the table's TTL on arrival."),
		UnknownFields: newCounter("loader_unknown_fields_total", "Fields that matched no column."),
		DeadLetters:   newCounterVec("loader_dead_letters_total", "Records written to the dead-letter topic.", "stage", "column"),
		Defaulted:     newCounterVec("loader_defaulted_values_total", "Absent values filled by the column's DEFAULT.", "column"),
		Zeroed:        newCounterVec("loader_zeroed_values_total", "Absent values stored as the type's zero value.", "column"),
		Errors:        newCounterVec("loader_errors_total", "Failures that the route retried after a backoff.", "reason"),
		Recoveries:    newCounterVec("loader_recoveries_total", "In-doubt inserts that were resolved.", "outcome"),
		BatchRows:     newHistogram("loader_batch_rows", "Rows per insert.", 1, 4, 11),
		InsertSeconds: newHistogram("loader_insert_duration_seconds", "Time per acknowledged insert.", 0.005, 2, 14),
		LastInsert:    &TimestampGauge{},
		Up:            newGauge("loader_route_up", "1 from when the route has passed its startup checks until it stops."),
		Stopped:       newGauge("loader_route_stopped", "1 while the route is stopped by a fatal error."),
		Waiting:       newGaugeVec("loader_waiting", "1 for the reason for which the route is retrying.", "reason"),
		Lag: &LagGauges{
			records: newGaugeVec("loader_lag_records", "Offsets that are readable and not committed.", "partition"),
			seconds: newGaugeVec("loader_lag_seconds", "Age of the first record that is readable and not committed.", "partition"),
			openTransactionRecords: newGaugeVec("loader_open_transaction_records",
				"Offsets that cannot be read until a producer ends its transaction.", "partition"),
		},
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "loader_last_insert_timestamp_seconds", Help: "When the last insert was acknowledged; 0 before the first.",
	}, m.LastInsert.getUnixSeconds)
	m.DeadLetters.WithLabelValues("decode", "") // so that a rate exists before the first dead letter
	return m
}

// RegisterProcess registers the metrics that belong to no route.
func RegisterProcess(registry prometheus.Registerer, memoryLimit int) {
	build := version.Read()
	buildInfo := prometheus.GaugeOpts{Name: "loader_build_info", Help: "Always 1."}
	promauto.With(registry).NewGaugeVec(buildInfo, []string{"version", "commit"}).
		WithLabelValues(build.Version, build.Commit).Set(1)
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "loader_memory_limit_bytes", Help: "The bound on process_resident_memory_bytes."},
			func() float64 { return float64(memoryLimit) }),
	)
}
