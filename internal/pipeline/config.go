// Package pipeline has the components that join Kafka, the decoder, ClickHouse and the dead-letter
// topic for one route. Packages live and backfill compose them into jobs.
package pipeline

import (
	"time"

	"loader/internal/consumer"
	"loader/internal/decode"
	"loader/internal/kafka"
)

// Config describes one route: a topic that is loaded into a table.
type Config struct {
	Topic, Table, DLQTopic string
	Group                  consumer.GroupConfig
	From, To               kafka.OffsetSpec
	Decode                 decode.Options
	AtLeastOnce            bool
	AcceptDataLoss         bool
	FlushInterval          time.Duration
	InsertTimeout          time.Duration
	BatchRows              int
	MaxInflightInserts     int
	// MaxConsecutiveFailures is the number of consecutive dead letters that stops the route, or 0 for no limit.
	MaxConsecutiveFailures int64
}
