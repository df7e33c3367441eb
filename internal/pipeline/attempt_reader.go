package pipeline

import (
	"context"

	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/sink"
)

// attemptReader decodes the records of in-doubt inserts again, for what the table alone cannot supply:
// rows that have expired, and values that a rename has lost.
type attemptReader struct {
	binding  *Binding
	records  *RecordReader
	reread   OpenFunc
	filter   *rowFilter
	takeover Takeover

	// cached is the last result of loadRows.
	cached *attemptRows
}

// attemptRows is the rows of an attempt, and the sink that gives them the attempt's topic id.
type attemptRows struct {
	sink.InDoubtRows
	recovery *sink.Recovery
}

// isOwnReplay reports whether the attempt's records are the dead letters that this process has in
// memory. Those of any other attempt are read from the topic.
func (r *attemptReader) isOwnReplay(a delivery.Attempt) bool {
	commits := r.takeover.GroupCommits.Backfill
	ranges := commits.FindIntentRanges(a)
	return r.takeover.Role == delivery.Replay && len(ranges) > 0 && commits[ranges[0].TopicPartition].ProcessID == r.takeover.ProcessID
}

func (r *attemptReader) openRecords(ctx context.Context, a delivery.Attempt, ranges offset.Ranges) (record.Source, error) {
	if r.isOwnReplay(a) {
		return r.reread(ranges), nil
	}
	return r.records.rereadRetained(ctx, r.binding.Topic, ranges)
}

func (r *attemptReader) decodeRanges(
	ctx context.Context, a delivery.Attempt, ranges offset.Ranges, include recordFilter,
) (*columns.Block, error) {
	source, err := r.openRecords(ctx, a, ranges)
	if err != nil {
		return nil, err
	}
	return r.records.decodeRecords(ctx, r.binding, source, include)
}

func (r *attemptReader) loadRows(ctx context.Context, a delivery.Attempt) (*attemptRows, error) {
	if r.cached == nil || r.cached.Attempt.Token() != a.Token() {
		expired, err := r.decodeExpiredRows(ctx, a)
		if err != nil {
			return nil, err
		}
		binding := r.binding
		if !r.isOwnReplay(a) {
			binding = binding.WithTopicID(binding.Topic.ID)
		}
		r.cached = &attemptRows{Expired: expired, recovery: binding.Sink.Recovery}
	}
	r.cached.Attempt = a // A re-insert has a longer timeout than the attempt.
	return r.cached, nil
}

// decodeExpiredRows returns the rows past the TTL that the attempt sent, in all of its partitions, or
// nil. It is unknown whether they reached the views, so they are sent again under the attempt's token.
func (r *attemptReader) decodeExpiredRows(ctx context.Context, a delivery.Attempt) (*columns.Block, error) {
	if r.binding.Table.TTLPredicate == "" {
		return nil, nil
	}
	commits := r.takeover.GroupCommits
	isReplay, histories, liveGroupRanges := r.isOwnReplay(a), commits.MergeHistories(), r.findLiveGroupRanges(a)
	block, err := r.decodeRanges(ctx, a, commits.FindIntentRanges(a), func(rec *record.Record, _ *columns.Block) bool {
		return !histories[rec.TopicPartition].Contains(rec.Offset, isReplay) && !liveGroupRanges.Contains(rec.Position)
	})
	if err != nil {
		return nil, err
	}
	expired, err := r.binding.Sink.Validator.FindExpiredRows(ctx, block)
	if err != nil || expired.Count() == 0 {
		return nil, err
	}
	// The stream finds the same rejections later, and writes their dead letters.
	result, err := r.filter.validate(ctx, block)
	if err != nil || result.Expired.Count() == 0 {
		return nil, err
	}
	return result.Accepted.Without(func(row int) bool { return !result.Expired.Contains(row) }), nil
}

// findLiveGroupRanges returns the offsets that the live group may load without knowing of a backfill's
// attempt. In that case the backfill's fence has stopped the attempt before its insert.
func (r *attemptReader) findLiveGroupRanges(a delivery.Attempt) (ranges offset.Ranges) {
	commits := r.takeover.GroupCommits
	for _, span := range commits.Backfill.FindIntentRanges(a) {
		live := commits.Live[span.TopicPartition]
		if r.takeover.LiveGroupHasMembers {
			ranges = append(ranges, span.Span(live.Offset, offset.NoEnd))
		}
		for _, intent := range live.Intents {
			ranges = append(ranges, span.Span(intent.From, intent.To))
		}
	}
	return ranges
}
