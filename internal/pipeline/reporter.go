package pipeline

import (
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"loader/internal/lag"
	"loader/internal/metrics"
)

// State is what a route is doing.
type State string

// The states of a route.
const (
	Starting State = "starting"
	Running  State = "running"
	Waiting  State = "waiting"
	Stopped  State = "stopped"
)

// retryLogInterval is how often a retry with an unchanged label is logged.
const retryLogInterval = 30 * time.Second

// Status is a route's state, as /status reports it.
type Status struct {
	Topic      string  `json:"topic"`
	Table      string  `json:"table"`
	State      State   `json:"state"`
	Reason     string  `json:"reason,omitempty"`
	Partitions []int32 `json:"partitions"`
	// LagRecords is the sum, and LagSeconds the maximum, over the monitored partitions. They are nil
	// while the lag is unknown.
	LagRecords *int64   `json:"lag_records"`
	LagSeconds *float64 `json:"lag_seconds"`
	// LastInsert is nil until this process has inserted a batch.
	LastInsert *time.Time `json:"last_insert"`
}

// Reporter owns a route's Status, and mirrors it in the metrics and the log. It is safe for concurrent use.
type Reporter struct {
	metrics *metrics.Route
	log     *zap.Logger

	mu            sync.Mutex
	status        Status
	retryLoggedAt time.Time
}

// NewReporter returns the reporter of a route that is starting.
func NewReporter(topic, table string, routeMetrics *metrics.Route, log *zap.Logger) *Reporter {
	return &Reporter{metrics: routeMetrics, log: log, status: Status{Topic: topic, Table: table, State: Starting}}
}

// Status returns a snapshot.
func (r *Reporter) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.status
	status.LastInsert = r.metrics.LastInsert.Time()
	return status
}

// setState requires r.mu.
func (r *Reporter) setState(state State, reason string) {
	r.status.State, r.status.Reason = state, reason
	r.metrics.Waiting.Reset()
	stopped := 0.0
	if state == Stopped && reason != "" {
		stopped = 1
	}
	r.metrics.Stopped.Set(stopped)
}

// ReportStarted records that the startup checks have passed.
func (r *Reporter) ReportStarted() {
	r.metrics.Up.Set(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.State != Starting {
		r.log.Info("the startup checks have passed", zap.String("event", "startup_passed"))
	}
	r.setState(Starting, "")
}

// ReportAssignment records the partitions that the route owns.
func (r *Reporter) ReportAssignment(partitions []int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Partitions = partitions
}

// ReportRunning records that nothing blocks the route.
func (r *Reporter) ReportRunning() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status.State == Waiting {
		r.log.Info("route recovered", zap.String("event", "route_recovered"))
	}
	r.setState(Running, "")
}

// ReportRetry records the error that blocks the route.
func (r *Reporter) ReportRetry(err error) {
	label := ClassifyError(err).Label
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.HasPrefix(r.status.Reason, label) || time.Since(r.retryLoggedAt) > retryLogInterval {
		r.retryLoggedAt = time.Now()
		r.log.Warn("waiting", zap.String("event", "waiting"), zap.String("reason", label), zap.Error(err))
	}
	r.setState(Waiting, label+": "+err.Error())
	r.metrics.Errors.WithLabelValues(label).Inc()
	r.metrics.Waiting.WithLabelValues(label).Set(1)
}

// ReportFetchState takes a reader's persistent failure, or nil when that has ended.
func (r *Reporter) ReportFetchState(err error) {
	if err == nil {
		r.ReportRunning()
		return
	}
	r.ReportRetry(err)
}

// ReportStopped records that the route has ended; cause is nil if that was requested. It reports whether
// the cause differs from the last reason.
func (r *Reporter) ReportStopped(cause error) (isNewCause bool) {
	r.metrics.Up.Set(0)
	r.mu.Lock()
	defer r.mu.Unlock()
	previous, reason := r.status.Reason, ""
	if cause != nil {
		reason = cause.Error()
	}
	r.status.Partitions = nil
	r.setState(Stopped, reason)
	return reason != previous
}

// ReportLag takes nil if the lag is unknown.
func (r *Reporter) ReportLag(lags []lag.PartitionLag) {
	values := make(map[int32]metrics.PartitionLag, len(lags))
	totalRecords, maxSeconds := int64(0), 0.0
	for _, p := range lags {
		values[p.Partition] = metrics.PartitionLag{Records: p.Records(), Seconds: p.Seconds(), OpenTransactionRecords: p.OpenTransactionRecords}
		totalRecords += p.Records()
		maxSeconds = max(maxSeconds, p.Seconds())
	}
	r.metrics.Lag.Replace(values)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.LagRecords, r.status.LagSeconds = nil, nil
	if lags != nil {
		r.status.LagRecords, r.status.LagSeconds = &totalRecords, &maxSeconds
	}
}
