package pipeline

import (
	"context"
	"time"

	"go.uber.org/zap"

	"loader/internal/delivery"
	"loader/internal/metrics"
	"loader/internal/record"
	"loader/internal/stream"
	"loader/internal/table"
)

// StreamFactory starts streams with a route's batch settings. A route has one stream at a time.
type StreamFactory struct {
	workers       *stream.WorkerPool
	maxBatchRows  int
	flushInterval time.Duration
	maxInflight   int
	metrics       *metrics.Route
	log           *zap.Logger
	// loggedFields is the unknown fields that have been logged.
	loggedFields map[string]bool
}

func (f *StreamFactory) newConfig(b *Binding, source record.Source, stored delivery.StoredRows) stream.Config {
	return stream.Config{
		Source: source, Plan: b.Plan, FindStoredRows: stored.FindBitmap,
		Counts:       decodeCounts{metrics: f.metrics, log: f.log, loggedFields: f.loggedFields, hasExtra: b.Table.Column(table.Extra) != nil},
		MaxBatchRows: f.maxBatchRows, FlushInterval: f.flushInterval, MaxInflight: f.maxInflight,
	}
}

// Scan decodes a source, without the rows that are in stored, and calls fn with each batch in order.
func (f *StreamFactory) Scan(
	ctx context.Context, b *Binding, source record.Source, stored delivery.StoredRows, fn func(*stream.Batch) error,
) error {
	return explainFatalError(f.workers.ForEachBatch(ctx, f.newConfig(b, source, stored), fn))
}

// decodeCounts implements decode.Counts with a route's metrics and log.
type decodeCounts struct {
	metrics      *metrics.Route
	log          *zap.Logger
	loggedFields map[string]bool
	hasExtra     bool
}

func (c decodeCounts) Zeroed(column string, count int) {
	c.metrics.Zeroed.WithLabelValues(column).Add(float64(count))
}

func (c decodeCounts) Defaulted(column string, count int) {
	c.metrics.Defaulted.WithLabelValues(column).Add(float64(count))
}

func (c decodeCounts) Unknown(field string, count int) {
	const maxLoggedFields = 100
	c.metrics.UnknownFields.Add(float64(count))
	if field == "" || c.hasExtra || c.loggedFields[field] || len(c.loggedFields) >= maxLoggedFields {
		return
	}
	c.loggedFields[field] = true
	c.log.Warn("a field matches no column and is not stored; add a column for it, or `_extra String`",
		zap.String("event", "unknown_field"), zap.String("field", field))
}
