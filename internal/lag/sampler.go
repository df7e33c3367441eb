package lag

import (
	"context"
	"slices"
	"time"

	"loader/internal/kafka"
	"loader/internal/offset"
)

// sampler computes one route's lag from successive snapshots.
type sampler struct {
	route         Route
	client        Client
	fetchBacklogs func(ctx context.Context, topic kafka.Topic, ranges offset.Ranges) ([]Backlog, error)

	// previous is the last sample, by partition, and topicID the topic that it describes.
	previous map[int32]partitionSample
	topicID  offset.TopicID
}

type partitionSample struct {
	backlog Backlog
	// resumeOffset is where the group would resume.
	resumeOffset int64
	// hasFirstRecord is set if the backlog's first record has been fetched.
	hasFirstRecord bool
}

// takeSample returns a non-nil slice, or an error.
func (s *sampler) takeSample(ctx context.Context, latest snapshot) ([]PartitionLag, error) {
	previous := s.previous
	if latest.topic.ID != s.topicID {
		previous = nil
	}
	s.previous, s.topicID = nil, latest.topic.ID
	ranges, err := s.selectRanges(ctx, latest)
	if err != nil {
		return nil, err
	}
	samples := make(map[int32]partitionSample, len(ranges))
	var staleRanges offset.Ranges
	for _, span := range ranges {
		sample, isCurrent := reuseSample(previous, span)
		if !isCurrent {
			staleRanges = append(staleRanges, span)
		}
		samples[span.Partition] = sample
	}
	if err := s.refreshSamples(ctx, latest.topic, staleRanges, samples); err != nil {
		return nil, err
	}
	s.previous = samples
	lags := make([]PartitionLag, len(ranges))
	for i, span := range ranges {
		bounds := latest.bounds[span.Partition]
		lags[i] = PartitionLag{Backlog: samples[span.Partition].backlog, OpenTransactionRecords: bounds.End - bounds.LastStable}
	}
	return lags, nil
}

// selectRanges returns the uncommitted ranges of the partitions that the route reports.
func (s *sampler) selectRanges(ctx context.Context, latest snapshot) (offset.Ranges, error) {
	if latest.err != nil {
		return nil, latest.err
	}
	var initialOffsets map[int32]int64
	if len(latest.commits) == 0 {
		var err error
		initialOffsets, err = s.client.ResolveStartOffsets(ctx, latest.topic, latest.bounds, s.route.From)
		if err != nil {
			return nil, err
		}
	}
	ranges := ListUncommittedRanges(latest.topic, latest.bounds, latest.commits, initialOffsets)
	owned, isRunning := s.route.GetOwnership()
	if len(owned) == 0 && !isRunning {
		return ranges, nil
	}
	return slices.DeleteFunc(ranges, func(span offset.Range) bool { return !slices.Contains(owned, span.Partition) }), nil
}

// reuseSample returns a partition's sample, and false if its first record must be fetched. That never
// happens for a route that keeps up, and happens once for a route that makes no progress.
func reuseSample(previous map[int32]partitionSample, span offset.Range) (sample partitionSample, isCurrent bool) {
	last, found := previous[span.Partition]
	switch {
	case span.From >= span.To, found && span.From >= last.backlog.To:
		return partitionSample{backlog: Backlog{Range: span, Since: time.Now()}, resumeOffset: span.From}, true
	case found && last.hasFirstRecord && span.From == last.resumeOffset:
		last.backlog.To = span.To
		return last, true
	}
	return partitionSample{resumeOffset: span.From}, false
}

// refreshSamples fetches the first record of each range into samples.
func (s *sampler) refreshSamples(ctx context.Context, topic kafka.Topic, ranges offset.Ranges, samples map[int32]partitionSample) error {
	if len(ranges) == 0 {
		return nil
	}
	backlogs, err := s.fetchBacklogs(ctx, topic, ranges)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, backlog := range backlogs {
		// A producer's clock may be ahead, or it may send no timestamp. The age then counts from this sample.
		if backlog.Since.IsZero() || backlog.Since.After(now) {
			backlog.Since = now
		}
		sample := samples[backlog.Partition]
		sample.backlog, sample.hasFirstRecord = backlog, backlog.Records() > 0
		samples[backlog.Partition] = sample
	}
	return nil
}
