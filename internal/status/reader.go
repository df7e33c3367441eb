// Package status reads the state of a route without changing it: the offsets of its group, and its dead letters.
package status

import (
	"loader/internal/clickhouse"
	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/lag"
)

// Reader reads the state of one route.
type Reader struct {
	Kafka       *kafka.Client
	Backlogs    lag.BacklogReader
	DeadLetters dlq.Reader
	// ClickHouse is used only to find resolved dead letters.
	ClickHouse          *clickhouse.Client
	Topic, Table, Group string
	AtLeastOnce         bool
}
