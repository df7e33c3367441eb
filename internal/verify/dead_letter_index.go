package verify

import (
	"context"

	"loader/internal/dlq"
	"loader/internal/offset"
)

// deadLetterIndex is the positions of a topic's dead letters.
type deadLetterIndex struct {
	// partial is the subset of all whose stage is dlq.StagePartial.
	all, partial offset.RowSet
}

func readDeadLetterIndex(ctx context.Context, source dlq.Source, topicID offset.TopicID) (deadLetterIndex, error) {
	index := deadLetterIndex{all: offset.RowSet{}, partial: offset.RowSet{}}
	idText := topicID.String()
	err := source(ctx, func(message *dlq.Message) error {
		if message.TopicID != idText {
			return nil
		}
		index.all.Add(message.Position, 0)
		if message.Stage == dlq.StagePartial {
			index.partial.Add(message.Position, 0)
		}
		return nil
	})
	return index, err
}

func (i deadLetterIndex) findRecord(position offset.Position) (hasDeadLetter, isPartial bool) {
	if len(i.all) == 0 || !i.all.Has(position, 0) {
		return false, false
	}
	return true, i.partial.Has(position, 0)
}
