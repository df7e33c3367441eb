package pipeline

import (
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"

	"loader/internal/offset"
	"loader/internal/stream"
)

type partitionSet map[offset.TopicPartition]bool

// failureRun counts consecutive failed records, across batches.
type failureRun struct {
	length     int64
	partitions partitionSet
}

// failedRecord locates a failed record in its batch.
type failedRecord struct {
	partition offset.TopicPartition
	// ordinal is the number of earlier records in the batch that are not tombstones.
	ordinal int64
}

// extend adds the failures of the next batch, which has valueCount records that are not tombstones. If
// the run reaches a multiple of limit, it returns the partitions that the run had at that point.
func (r *failureRun) extend(valueCount int64, failures []failedRecord, limit int64) (atLimit partitionSet) {
	lastOrdinal := int64(-1)
	for _, failure := range failures {
		if failure.ordinal != lastOrdinal+1 || r.length == 0 {
			*r = failureRun{partitions: partitionSet{}}
		}
		r.length++
		r.partitions[failure.partition] = true
		lastOrdinal = failure.ordinal
		if r.length%limit == 0 {
			atLimit = maps.Clone(r.partitions)
		}
	}
	if lastOrdinal != valueCount-1 {
		r.length = 0
	}
	return atLimit
}

// FailureLimit is the rule that stops a route whose records all fail.
type FailureLimit struct {
	// MaxConsecutive is 0 for no limit.
	MaxConsecutive int64
	// IsKnown selects decode failures that do not count. It may be nil.
	IsKnown func(offset.Position) bool
}

// failureGuard applies a FailureLimit to the batches of one session. When every record fails, the cause
// is probably the route's configuration. If the newest record of another partition is valid, the cause
// is one producer, and the route continues.
type failureGuard struct {
	limit FailureLimit
	// hasValidRecord samples the partitions that are not excluded.
	hasValidRecord func(ctx context.Context, excluded partitionSet) (bool, error)
	log            *zap.Logger
	run            failureRun
}

// check returns a fatalError if the route must stop.
func (g *failureGuard) check(ctx context.Context, batch *stream.Batch, rejected rejections) error {
	if g.limit.MaxConsecutive == 0 {
		return nil
	}
	failures, cause := g.listFailures(batch, rejected)
	failing := g.run.extend(batch.ValueCount(), failures, g.limit.MaxConsecutive)
	if failing == nil {
		return nil
	}
	hasValidRecord, err := g.hasValidRecord(ctx, failing)
	if err != nil {
		return err
	}
	if hasValidRecord {
		g.log.Warn("every record of these partitions fails, but others have valid records, so the route continues",
			zap.String("event", "partitions_failing"),
			zap.Int32s("partitions", offset.ListPartitionNumbers(offset.SortPartitions(failing))), zap.String("reason", cause))
		return nil
	}
	return NewFatalError("%d consecutive records failed (%s); check the topic and the table with `loader check`, "+
		"or raise --max-dead-streak (0 for no limit)", max(g.run.length, g.limit.MaxConsecutive), cause)
}

// listFailures also describes the last decode failure.
func (g *failureGuard) listFailures(batch *stream.Batch, rejected rejections) (failures []failedRecord, cause string) {
	cause = "the server rejects them"
	for _, failure := range batch.Failures {
		if g.limit.IsKnown != nil && g.limit.IsKnown(failure.Record.Position) {
			continue
		}
		failures = append(failures, failedRecord{partition: failure.Record.TopicPartition, ordinal: failure.Ordinal})
		cause = failure.Err.Reason
		if failure.Err.Column != "" {
			cause = "column " + failure.Err.Column + ": " + cause
		}
	}
	// The ordinals of rejected records are not known, so they count only if the whole batch fails.
	if len(rejected) == 0 || batch.Counters.DeadLettered != batch.ValueCount() {
		return failures, cause
	}
	failures = failures[:0]
	for _, failure := range batch.Failures {
		failures = append(failures, failedRecord{partition: failure.Record.TopicPartition, ordinal: int64(len(failures))})
	}
	for _, at := range slices.SortedFunc(maps.Keys(rejected), offset.Position.Compare) {
		failures = append(failures, failedRecord{partition: at.TopicPartition, ordinal: int64(len(failures))})
	}
	return failures, cause
}
