// Package dlq writes and reads dead letters: records that could not be loaded, stored in full in a
// Kafka topic with the reason.
package dlq

import (
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/record"
)

// The stages at which a record can fail.
const (
	StageDecode = "decode"
	StageInsert = "insert"
	// StagePartial is for a record that was rejected after the table had stored it (by a materialized
	// view) or some of its rows. Its rows in the table do not show that it was replayed.
	StagePartial = "partial"
)

// Message is a dead letter: a record that was not loaded, with the cause.
type Message struct {
	record.Record
	TopicID, Table string
	Stage, Column  string
	// Reason is the error category, and has no record content. Error is the full error text.
	Reason, Error string
	// Written is when the message was written to the dead-letter topic. It is set on reading.
	Written time.Time
}

// The loader's headers follow the record's own, starting with headerTopic, so a record that
// already has headers of these names keeps them.
const (
	headerTopic     = "dlq.topic"
	headerTopicID   = "dlq.topic_id"
	headerPartition = "dlq.partition"
	headerOffset    = "dlq.offset"
	headerTimestamp = "dlq.timestamp"
	headerTable     = "dlq.table"
	headerStage     = "dlq.stage"
	headerColumn    = "dlq.column"
	headerError     = "dlq.error"
	headerReason    = "dlq.reason"
	// headerFragment is "i/n" on each fragment of a message that was too large for one record.
	headerFragment = "dlq.piece"
	// headerPacked is "k,h" if the fragments' values contain a key of k bytes (-1 for none) and h bytes
	// of encoded headers before the value, because those were too large to repeat in each fragment.
	headerPacked = "dlq.packed"
)

// timestampLayout is the text format of a record's timestamp.
const timestampLayout = "2006-01-02T15:04:05.000Z07:00"

// formatTimestamp returns a record's timestamp as text, which is empty if it has none.
func formatTimestamp(millis int64) string {
	if millis < 0 {
		return ""
	}
	return time.UnixMilli(millis).UTC().Format(timestampLayout)
}

// parseTimestamp is the inverse of formatTimestamp. It returns -1 for text that it cannot parse.
func parseTimestamp(text string) int64 {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UnixMilli()
		}
	}
	return -1
}

// truncateHeader keeps a header short, printable and on one line.
func truncateHeader(text string) string {
	const maxBytes = 1000
	if len(text) > maxBytes {
		text = text[:maxBytes] + "..."
	}
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(text, "?"))
}

// buildLoaderHeaders returns the loader's headers, whose values share one buffer.
func (m *Message) buildLoaderHeaders() []kgo.RecordHeader {
	pairs := [...][2]string{
		{headerTopic, m.Topic}, {headerTopicID, m.TopicID},
		{headerPartition, strconv.Itoa(int(m.Partition))}, {headerOffset, strconv.FormatInt(m.Offset, 10)},
		{headerTimestamp, formatTimestamp(m.Timestamp)}, {headerTable, m.Table}, {headerStage, m.Stage},
		{headerColumn, m.Column}, {headerError, truncateHeader(m.Error)}, {headerReason, truncateHeader(m.Reason)},
	}
	size := 0
	for _, pair := range pairs {
		size += len(pair[1])
	}
	headers, values := make([]kgo.RecordHeader, len(pairs)), make([]byte, size)
	for i, pair := range pairs {
		n := copy(values, pair[1])
		headers[i], values = kgo.RecordHeader{Key: pair[0], Value: values[:n:n]}, values[n:]
	}
	return headers
}
