package pipeline

import (
	"context"
	"math/rand/v2"

	"loader/internal/columns"
	"loader/internal/memory"
	"loader/internal/offset"
	"loader/internal/record"
	"loader/internal/sink"
)

// newestRecords is a sample of what the producers send now. It shows whether a failure is caused by
// some records or by the route's configuration.
type newestRecords struct {
	// rows are those of the sampled records that the table accepts.
	rows *columns.Block
	// lastOffsets has, by partition, the offset of the last record that is not a tombstone.
	lastOffsets map[offset.TopicPartition]int64
}

// hasValidLastRecord reports whether the last record of any sampled partition has rows.
func (n newestRecords) hasValidLastRecord() bool {
	for row := range n.rows.RowCount() {
		if at := n.rows.Position(row); n.lastOffsets[at.TopicPartition] == at.Offset {
			return true
		}
	}
	return false
}

// sampleNewestRecords reads the ends of some of the partitions that are not excluded.
func (r *RecordReader) sampleNewestRecords(ctx context.Context, b *Binding, excluded partitionSet) (newestRecords, error) {
	const maxPartitionCount, offsetsPerPartition = 16, 32
	bounds, err := r.kafka.FetchPartitionOffsets(ctx, b.Topic)
	if err != nil {
		return newestRecords{}, err
	}
	var ranges offset.Ranges
	for _, i := range rand.Perm(len(bounds)) {
		span := b.Topic.Partition(int32(i)).Span(max(bounds[i].Start, bounds[i].LastStable-offsetsPerPartition), bounds[i].LastStable)
		if !span.IsEmpty() && !excluded[span.TopicPartition] && len(ranges) < maxPartitionCount {
			ranges = append(ranges, span)
		}
	}
	lastOffsets := map[offset.TopicPartition]int64{}
	rows, err := r.decodeRecords(ctx, b, r.NewRereader(b.Topic)(ranges), func(rec *record.Record, decoded *columns.Block) bool {
		if decoded.Size() > memory.WorkerBufferBytes {
			return false
		}
		lastOffsets[rec.TopicPartition] = rec.Offset
		return true
	})
	return newestRecords{rows: rows, lastOffsets: lastOffsets}, err
}

// newControlsFunc uses the newest records as the controls of a validation.
func (r *RecordReader) newControlsFunc(b *Binding) sink.ControlsFunc {
	return func(ctx context.Context) (*columns.Block, error) {
		newest, err := r.sampleNewestRecords(ctx, b, nil)
		return newest.rows, err
	}
}
