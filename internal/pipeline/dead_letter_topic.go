package pipeline

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/metrics"
	"loader/internal/offset"
	"loader/internal/secret"
)

// DeadLetterSink receives the dead letters of a session.
type DeadLetterSink interface {
	// Write returns once the messages are stored. It may reorder and remove elements of the slice.
	Write(ctx context.Context, messages []*dlq.Message) error
}

// DeadLetterFunc is a DeadLetterSink for jobs that report failures without writing them.
type DeadLetterFunc func(*dlq.Message)

// Write implements DeadLetterSink.
func (f DeadLetterFunc) Write(_ context.Context, messages []*dlq.Message) error {
	for _, message := range messages {
		f(message)
	}
	return nil
}

// DeadLetterTopic writes a route's dead letters to Kafka, except those that it knows to be there.
type DeadLetterTopic struct {
	name    string
	writer  *dlq.Writer
	reader  dlq.Reader
	metrics *metrics.Route
	log     *zap.Logger
	// written is the records that need no new dead letter if they fail again.
	written offset.RowSet
}

// Prepare creates the topic if it is missing, and checks its configuration.
func (t *DeadLetterTopic) Prepare(ctx context.Context) error { return t.writer.Prepare(ctx) }

// Close closes the producer.
func (t *DeadLetterTopic) Close() { t.writer.Close() }

// Write implements DeadLetterSink.
func (t *DeadLetterTopic) Write(ctx context.Context, messages []*dlq.Message) error {
	messages = slices.DeleteFunc(messages, func(m *dlq.Message) bool { return t.Contains(m.Position) })
	if len(messages) == 0 {
		return nil
	}
	err := t.writer.Write(ctx, messages, func(m *dlq.Message) {
		t.written.Add(m.Position, 0)
		t.metrics.DeadLetters.WithLabelValues(m.Stage, m.Column).Inc()
	})
	if err != nil {
		return dlqWriteError{err}
	}
	first := messages[0]
	t.log.Warn("wrote dead letters", zap.String("event", "dead_letters_written"), zap.Int("count", len(messages)), zap.String("to", t.name),
		zap.Int32("first_partition", first.Partition), zap.Int64("first_offset", first.Offset),
		zap.String("column", first.Column), zap.String("reason", first.Reason))
	return nil
}

// Contains reports whether the record is known to have a dead letter.
func (t *DeadLetterTopic) Contains(at offset.Position) bool { return t.written.Has(at, 0) }

// LoadPositions prevents duplicate dead letters for a range that has been loaded before. Duplicates are
// harmless, so a topic that cannot be read is only logged.
func (t *DeadLetterTopic) LoadPositions(ctx context.Context, id offset.TopicID) {
	positions, err := t.reader.ReadPositions(ctx, id)
	if err == nil {
		t.written = positions
	} else if ctx.Err() == nil {
		t.log.Warn("cannot read earlier dead letters, so some may be written again",
			zap.String("event", "dead_letters_unreadable"), zap.Error(err))
	}
}

// ForgetRanges frees the positions of records that will not be read again.
func (t *DeadLetterTopic) ForgetRanges(ranges offset.Ranges) { t.written.RemoveRanges(ranges) }

// ForgetAll is for a source topic that was replaced, whose offsets identify other records.
func (t *DeadLetterTopic) ForgetAll() { t.written = offset.RowSet{} }

// dlqWriteError is a failure to write dead letters.
type dlqWriteError struct{ error }

func (e dlqWriteError) Unwrap() error { return e.error }

// Error omits the broker's message about a failed authentication, which can quote a token.
func (e dlqWriteError) Error() string {
	if errors.Is(e.error, kafka.ErrSASLAuthenticationFailed) && !is[secret.AccessError](e.error) {
		return "writing dead letters: authentication failed; check the credentials for --kafka-sasl"
	}
	return e.error.Error()
}
