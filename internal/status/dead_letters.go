package status

import (
	"context"
	"strings"
	"time"

	"loader/internal/catalog"
	"loader/internal/dlq"
	"loader/internal/offset"
	"loader/internal/sink"
)

// Filter selects dead letters. Its zero value selects all.
type Filter struct {
	// Since and Until bound the time at which a dead letter was written. Until is exclusive.
	Since, Until time.Time
	// Reason must occur in the dead letter's error or reason, and Column must equal its column. Case is ignored.
	Reason, Column string
}

func (f Filter) matches(message *dlq.Message) bool {
	isInTimeRange := !message.Written.Before(f.Since) && (f.Until.IsZero() || message.Written.Before(f.Until))
	matchesColumn := f.Column == "" || strings.EqualFold(f.Column, message.Column)
	if !isInTimeRange || !matchesColumn {
		return false
	}
	return f.Reason == "" || strings.Contains(strings.ToLower(message.Error+" "+message.Reason), strings.ToLower(f.Reason))
}

// SelectDeadLetters returns a source of the dead letters that match filter. It needs only Kafka.
func (r *Reader) SelectDeadLetters(filter Filter) dlq.Source {
	return func(ctx context.Context, visit func(*dlq.Message) error) error {
		return r.DeadLetters.Each(ctx, func(message *dlq.Message) error {
			if !filter.matches(message) {
				return nil
			}
			return visit(message)
		})
	}
}

// VisitDeadLetters calls visit with each dead letter that matches filter. A dead letter is resolved if the
// table contains its record.
func (r *Reader) VisitDeadLetters(ctx context.Context, filter Filter, visit func(message *dlq.Message, isResolved bool) error) error {
	source := r.SelectDeadLetters(filter)
	stored, err := r.findStoredRecords(ctx, source)
	if err != nil {
		return err
	}
	return source(ctx, func(message *dlq.Message) error { return visit(message, stored.isResolved(message)) })
}

// storedRecords is the dead-lettered records that the table contains, by topic id. A replay stores no
// marker of its own, so this state cannot disagree with the table.
type storedRecords map[string]offset.RowSet

func (s storedRecords) isResolved(message *dlq.Message) bool {
	return message.Stage != dlq.StagePartial && s[message.TopicID].Has(message.Position, 0)
}

// findStoredRecords queries the table for the record of each dead letter. It returns nil with an error,
// and for a table without position columns.
func (r *Reader) findStoredRecords(ctx context.Context, source dlq.Source) (storedRecords, error) {
	description, err := catalog.DescribeWithShards(ctx, r.ClickHouse, r.Table, r.AtLeastOnce, new(catalog.ServerRegistry))
	if err != nil || description.CheckPositions() != nil {
		return nil, err
	}
	positionsByTopicID := map[string]offset.RowSet{}
	err = source(ctx, func(message *dlq.Message) error {
		if positionsByTopicID[message.TopicID] == nil {
			positionsByTopicID[message.TopicID] = offset.RowSet{}
		}
		positionsByTopicID[message.TopicID].Add(message.Position, 0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	stored := storedRecords{}
	for idText, positions := range positionsByTopicID {
		topicID, _ := offset.ParseTopicID(idText) // A malformed id is queried as zero.
		reader := sink.New(sink.Config{Client: r.ClickHouse, Description: description, Topic: r.Topic, TopicID: topicID}).Reader
		stored[idText], err = reader.FindStoredRecords(ctx, positions)
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}
