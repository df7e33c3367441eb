package live

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
)

// findResumeCommit returns a partition's commit, with an offset that the partition has.
func findResumeCommit(
	tp offset.TopicPartition, commits delivery.Commits, bounds kafka.PartitionOffsets, acceptDataLoss bool, log *zap.Logger,
) (delivery.Commit, error) {
	commit, isCommitted := commits[tp]
	switch {
	case !isCommitted:
		return delivery.Commit{Offset: bounds.Start}, nil
	case bounds.Start <= commit.Offset && commit.Offset <= bounds.End:
		return commit, nil
	case acceptDataLoss:
		nearest := min(max(commit.Offset, bounds.Start), bounds.End)
		log.Warn("skipping offsets outside the partition range", zap.String("event", "offsets_skipped"),
			zap.Int32("partition", tp.Partition), zap.Int64("from", commit.Offset), zap.Int64("to", nearest))
		return delivery.Commit{Offset: nearest, History: commit.History}, nil
	case commit.Offset < bounds.Start:
		return commit, pipeline.NewFatalError("retention removed offsets %d-%d of partition %d before they were loaded; "+
			"to continue without them, restart with --accept-data-loss", commit.Offset, bounds.Start-1, tp.Partition)
	}
	return commit, pipeline.NewFatalError("partition %d ends at offset %d, before its commit at %d, so Kafka has lost records; "+
		"to continue from its end, restart with --accept-data-loss", tp.Partition, bounds.End, commit.Offset)
}

// warnIfTableRecreated logs the committed offsets that were loaded into an earlier table of the same name.
func warnIfTableRecreated(
	ctx context.Context, b *pipeline.Binding, starts []delivery.Start, commits delivery.Commits,
	bounds []kafka.PartitionOffsets, log *zap.Logger,
) error {
	var missing offset.Ranges
	var from, to []string
	for _, start := range starts {
		previousTable := commits[start.TopicPartition].Destination.Table
		retained := start.Span(bounds[start.Partition].Start, start.From)
		if previousTable != 0 && previousTable != b.Table.Destination().Table && !retained.IsEmpty() {
			missing = append(missing, retained)
			from = append(from, fmt.Sprintf("%d:%d", retained.Partition, retained.From))
			to = append(to, fmt.Sprintf("%d:%d", retained.Partition, retained.To))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	// The new table may be a copy with the rows, or another replica.
	if b.Table.CheckPositions() == nil {
		if hasRows, err := b.Sink.Reader.HasRowsIn(ctx, missing); hasRows || err != nil {
			return err
		}
	}
	log.Warn("the table was dropped and created again, and is missing the offsets that the group has committed; "+
		"load them with `loader backfill` and these flags", zap.String("event", "table_recreated"), zap.Stringer("offsets", missing),
		zap.String("flags", "--from "+strings.Join(from, ",")+" --to "+strings.Join(to, ",")))
	return nil
}
