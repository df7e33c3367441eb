package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"loader/internal/offset"
)

// OffsetSpecError reports an OffsetSpec that names offsets that the topic does not have.
type OffsetSpecError struct{ Text string }

func (e *OffsetSpecError) Error() string { return e.Text }

func newOffsetSpecError(format string, args ...any) error {
	return &OffsetSpecError{Text: fmt.Sprintf(format, args...)}
}

// newRetentionError reports a --from before the log start offset. removed describes the missing offsets.
func newRetentionError(from OffsetSpec, removed string, partition int32, logStart int64, detail string) error {
	return newOffsetSpecError(
		"--from %s: retention has removed %s of partition %d; what is left starts at %d:%d%s (--from earliest takes it all)",
		from.text, removed, partition, partition, logStart, detail)
}

// ResolveRanges returns [from, to) in each partition that both specs name, truncated to the last stable
// offset. An unset spec stands for the corresponding end of the partition.
func (c *Client) ResolveRanges(ctx context.Context, topic Topic, from, to OffsetSpec) (offset.Ranges, error) {
	if err := checkSpecOrder(from, to); err != nil {
		return nil, err
	}
	bounds, err := c.FetchPartitionOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	starts, err := c.ResolveStartOffsets(ctx, topic, bounds, from)
	if err != nil {
		return nil, err
	}
	ends, err := c.resolveSpec(ctx, topic, bounds, to, false)
	if err != nil {
		return nil, err
	}
	var ranges offset.Ranges
	for _, p := range slices.Sorted(maps.Keys(starts)) {
		if end, found := ends[p]; found {
			ranges = append(ranges, topic.Partition(p).Span(starts[p], max(starts[p], min(end, bounds[p].LastStable))))
		}
	}
	return ranges, nil
}

// checkSpecOrder rejects specs whose range is empty by construction, since loading it would report success.
func checkSpecOrder(from, to OffsetSpec) error {
	isReversed := !to.time.IsZero() && to.time.Before(from.time)
	hasCommonPartition := false
	for partition, start := range from.offsets {
		if end, found := to.offsets[partition]; found {
			isReversed = isReversed || end < start
			hasCommonPartition = true
		}
	}
	if isReversed {
		return newOffsetSpecError("--to %s is before --from %s", to.text, from.text)
	}
	if from.offsets != nil && to.offsets != nil && !hasCommonPartition {
		return newOffsetSpecError("--from %s and --to %s have no partition in common", from.text, to.text)
	}
	return nil
}

// ResolveStartOffsets returns the offset of from in each partition that it names.
func (c *Client) ResolveStartOffsets(
	ctx context.Context, topic Topic, bounds []PartitionOffsets, from OffsetSpec,
) (map[int32]int64, error) {
	starts, err := c.resolveSpec(ctx, topic, bounds, from, true)
	if err != nil {
		return nil, err
	}
	for _, p := range slices.Sorted(maps.Keys(starts)) {
		if starts[p] < bounds[p].Start {
			return nil, newRetentionError(from, fmt.Sprintf("offsets %d-%d", starts[p], bounds[p].Start-1), p, bounds[p].Start, "")
		}
		if starts[p] > bounds[p].End {
			return nil, newOffsetSpecError("--from %s: partition %d ends at offset %d", from.text, p, bounds[p].End)
		}
	}
	return starts, nil
}

func (c *Client) resolveSpec(
	ctx context.Context, topic Topic, bounds []PartitionOffsets, spec OffsetSpec, isStart bool,
) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	for p, b := range bounds {
		offsets[int32(p)] = b.Start
		if spec.isLatest || !spec.IsSet() && !isStart {
			offsets[int32(p)] = b.LastStable
		}
	}
	switch {
	case spec.offsets != nil:
		for p := range spec.offsets {
			if p >= topic.PartitionCount() {
				return nil, newOffsetSpecError("%s: topic %q has only partitions 0-%d", spec.text, topic.Name, topic.PartitionCount()-1)
			}
		}
		return spec.offsets, nil
	case spec.group != "":
		commits, err := c.FetchCommits(ctx, spec.group, topic)
		if err != nil {
			return nil, err
		}
		if len(commits) == 0 {
			return nil, newOffsetSpecError("%s: that group has no offsets for topic %q", spec.text, topic.Name)
		}
		for tp, commit := range commits {
			offsets[tp.Partition] = commit.Offset
		}
	case !spec.time.IsZero():
		matches, err := c.fetchOffsetsAtTime(ctx, topic, spec.time)
		if err == nil && isStart {
			err = c.checkTimeRetained(ctx, topic, bounds, spec, matches)
		}
		if err != nil {
			return nil, err
		}
		for p, match := range matches {
			offsets[int32(p)] = min(match.Offset, bounds[p].LastStable)
		}
	}
	return offsets, nil
}

// checkTimeRetained fails if retention may have removed records at or after from's time.
func (c *Client) checkTimeRetained(
	ctx context.Context, topic Topic, bounds []PartitionOffsets, from OffsetSpec, matches []TimestampedOffset,
) error {
	for p, match := range matches {
		logStart := bounds[p].Start
		switch {
		case logStart == 0:
		case match.Offset == logStart && match.Timestamp > from.time.UnixMilli():
			firstTime := time.UnixMilli(match.Timestamp).UTC().Format(time.RFC3339Nano)
			return newRetentionError(from, "the start", int32(p), logStart, ", from "+firstTime)
		case logStart == bounds[p].End && c.isPastRetention(ctx, topic, from.time):
			return newRetentionError(from, "all", int32(p), logStart, "")
		}
	}
	return nil
}

// isPastRetention reports whether a time is older than retention.ms. An empty partition has no
// timestamp to compare with, and may have received no records since that time.
func (c *Client) isPastRetention(ctx context.Context, topic Topic, at time.Time) bool {
	config, _ := c.FetchTopicConfig(ctx, topic.Name) // The DescribeConfigs ACL is optional.
	retentionMillis, err := strconv.ParseInt(config["retention.ms"], 10, 64)
	return err == nil && retentionMillis >= 0 && time.Since(at).Milliseconds() > retentionMillis
}
