package pipeline

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/record"
	"loader/internal/registry"
	"loader/internal/secret"
	"loader/internal/sink"
)

// Action is a route's response to an error. None of them drops a record: the decoder and
// sink.Validator turn bad records into dead letters without an error.
type Action uint8

const (
	// Retry keeps the offsets, reports the cause and backs off. It is the action for every unknown error.
	Retry Action = iota
	// RestartSession starts a new session at once, because the old one was out of date.
	RestartSession
	// Stop ends the route, because waiting cannot clear the cause.
	Stop
)

// ErrorClass is everything that a route decides from an error.
type ErrorClass struct {
	Action Action
	// Label is the value of `reason` in metrics and logs.
	Label string
	// IsConfigError is set if a server has answered that the loader's settings are wrong. Any other
	// error may be an outage.
	IsConfigError bool
	// NeedsTableChange is set if the route can continue once an operator has altered the table.
	NeedsTableChange bool

	// validation is the lowest level that may find a record that caused the error, or sink.ValidateTTL if none can have.
	validation sink.ValidationLevel
	// missedStart is set if an insert reached the server after its deadline.
	missedStart bool
	// expiredTimeout is the timeout of an insert that did not finish within it, or 0.
	expiredTimeout time.Duration
}

// ClassifyError is the only place that decides what an error means for a route.
func ClassifyError(err error) ErrorClass {
	class := ErrorClass{
		Action: chooseAction(err), Label: chooseLabel(err), IsConfigError: isConfigError(err),
		NeedsTableChange: is[*catalog.IncompatibleTableError](err),
	}
	timeoutErr, isTimeout := errors.AsType[*sink.TimeoutError](err)
	switch {
	case clickhouse.IsValueError(err) && !clickhouse.IsViewError(err):
		class.validation = sink.ValidateExpressions
	case clickhouse.MayBeValueError(err):
		class.validation = sink.ValidateInsert
	case errors.Is(err, sink.ErrStartDeadlineExceeded):
		class.missedStart = true
	case isTimeout:
		class.expiredTimeout = timeoutErr.Timeout
	}
	return class
}

func chooseAction(err error) Action {
	switch {
	case is[fatalError](err), is[*catalog.IncompatibleTableError](err), is[*delivery.DuplicateInsertError](err),
		is[*record.FormatError](err), is[*memory.RecordBatchTooLargeError](err), is[*consumer.TooLargeError](err),
		is[*consumer.DivergedError](err), is[*kafka.OffsetSpecError](err),
		isAny(err, delivery.ErrMetadata, dlq.ErrCompacted, consumer.ErrTopicReplaced, kafka.ErrFencedInstanceID, kafka.ErrInvalidSessionTimeout):
		return Stop
	case isAny(err, catalog.ErrSchemaChanged, consumer.ErrFenced, delivery.ErrLiveGroupAdvanced, errViewFailuresFound),
		is[*consumer.OutOfRangeError](err): // The next session reports the missing offsets.
		return RestartSession
	}
	return Retry
}

func chooseLabel(err error) string {
	switch {
	case is[dlqWriteError](err) && kafka.IsAuthenticationError(err):
		return "access"
	case is[dlqWriteError](err):
		return "dead_letter_topic"
	case errors.Is(err, registry.ErrUnavailable):
		return "schema_registry"
	case is[*sink.TimeoutError](err):
		return "insert_timeout"
	case is[unpreparedTableError](err):
		return "table_not_prepared"
	case is[groupConflictError](err):
		return "other_group"
	case clickhouse.IsTooManyParts(err):
		return "too_many_parts"
	case clickhouse.IsMemoryLimitExceeded(err):
		return "server_memory"
	case clickhouse.IsAccessDenied(err), is[secret.AccessError](err), errors.Is(err, catalog.ErrRenamesHidden):
		return "access"
	case clickhouse.IsReadOnly(err):
		return "read_only"
	case clickhouse.IsServerError(err), isAny(err, catalog.ErrNoTable, sink.ErrStartDeadlineExceeded):
		return "clickhouse_error"
	case errors.Is(err, clickhouse.ErrConnection):
		return "clickhouse_unreachable"
	}
	return "kafka"
}

func isConfigError(err error) bool {
	return is[secret.AccessError](err) || is[tls.RecordHeaderError](err) ||
		clickhouse.IsAccessDenied(err) || clickhouse.IsUnknownDatabase(err) ||
		isAny(err, catalog.ErrNoTable, kafka.ErrNoTopic, kafka.ErrInvalidTopic)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// fatalError has the action Stop. Its message names the flag or the command that resolves it.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// NewFatalError formats an error that stops the route.
func NewFatalError(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

// unpreparedTableError reports a table that passed the startup checks and has since changed so that it
// cannot be loaded. Unlike its cause, it is retried, because the operator's next statement usually resolves it.
type unpreparedTableError struct{ message string }

func (e unpreparedTableError) Error() string { return e.message }

// explainFatalError adds the required memory limit to a consumer.TooLargeError, and returns any other error unchanged.
func explainFatalError(err error) error {
	if tooLarge, ok := errors.AsType[*consumer.TooLargeError](err); ok {
		return fmt.Errorf("%w; it needs --memory-limit %dMiB", err, memory.ComputeRequiredMiB(tooLarge.Size))
	}
	return err
}
