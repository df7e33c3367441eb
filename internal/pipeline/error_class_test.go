package pipeline

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/registry"
	"loader/internal/sink"
)

func TestClassifyError(t *testing.T) {
	newServerError := func(code proto.Error) error { return &clickhouse.ServerError{Code: code} }
	for _, c := range []struct {
		err           error
		action        Action
		label         string
		isConfigError bool
	}{
		{errors.New("unknown"), Retry, "kafka", false},
		{clickhouse.ErrNoResponse, Retry, "clickhouse_unreachable", false},
		{newServerError(proto.ErrTooManyParts), Retry, "too_many_parts", false},
		{newServerError(proto.ErrMemoryLimitExceeded), Retry, "server_memory", false},
		{newServerError(proto.ErrTableIsReadOnly), Retry, "read_only", false},
		{newServerError(proto.ErrAccessDenied), Retry, "access", true},
		{catalog.ErrNoTable, Retry, "clickhouse_error", true},
		{kafka.ErrNoTopic, Retry, "kafka", true},
		{&sink.TimeoutError{}, Retry, "insert_timeout", false},
		{registry.ErrUnavailable, Retry, "schema_registry", false},
		{dlqWriteError{io.EOF}, Retry, "dead_letter_topic", false},
		{dlqWriteError{kafka.ErrSASLAuthenticationFailed}, Retry, "access", false},
		{unpreparedTableError{}, Retry, "table_not_prepared", false},
		{groupConflictError{}, Retry, "other_group", false},
		{fatalError{groupConflictError{}}, Stop, "other_group", false},
		{&consumer.OutOfRangeError{}, RestartSession, "kafka", false},
		{&consumer.DivergedError{}, Stop, "kafka", false},
		{&memory.RecordBatchTooLargeError{}, Stop, "kafka", false},
		{&catalog.IncompatibleTableError{}, Stop, "kafka", false},
		{delivery.ErrMetadata, Stop, "kafka", false},
	} {
		class := ClassifyError(fmt.Errorf("wrapped: %w", c.err))
		if class.Action != c.action || class.Label != c.label || class.IsConfigError != c.isConfigError {
			t.Errorf("%T %q: class is %+v, expected %+v", c.err, c.err, class, c)
		}
	}
}
