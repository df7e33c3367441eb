package pipeline

import (
	"context"
	"io"
	"slices"

	"loader/internal/offset"
	"loader/internal/record"
)

// orderedSource yields ranges one after another. Consecutive ranges that are expected to fit in its
// buffer are fetched together, so the number of round trips depends on the size of the data and not on
// the number of partitions. A range that does not fit is streamed alone.
type orderedSource struct {
	open OpenFunc
	// buffered comes first, then current, and then ranges.
	buffered []record.Chunk
	current  record.Source
	ranges   offset.Ranges

	bufferBytes int
	// groupOffsets is the number of offsets that is expected to fit in bufferBytes.
	groupOffsets int64
}

func newOrderedSource(open OpenFunc, ranges offset.Ranges, bufferBytes int) *orderedSource {
	const assumedBytesPerOffset = 256
	return &orderedSource{
		open: open, ranges: slices.Clone(ranges),
		bufferBytes: bufferBytes, groupOffsets: int64(bufferBytes / assumedBytesPerOffset),
	}
}

func (o *orderedSource) Next(ctx context.Context) (record.Chunk, error) {
	c, err := o.readChunk(ctx)
	c.CaughtUp = false // The end of a range is not the end of the backlog.
	return c, err
}

func (o *orderedSource) readChunk(ctx context.Context) (record.Chunk, error) {
	for len(o.buffered) == 0 {
		if o.current != nil {
			c, err := o.current.Next(ctx)
			if !record.IsEndOfSource(err) {
				return c, err
			}
			o.current = nil
		}
		if len(o.ranges) == 0 {
			return record.Chunk{}, io.EOF
		}
		count := o.countGroupRanges()
		if count == 1 {
			o.streamFirstRange()
			continue
		}
		err := o.bufferRanges(ctx, count)
		if err != nil {
			return record.Chunk{}, err
		}
	}
	c := o.buffered[0]
	o.buffered[0] = record.Chunk{}
	o.buffered = o.buffered[1:]
	return c, nil
}

// countGroupRanges returns how many leading ranges, at least one, to fetch together. Their partitions
// ascend, since a reader takes one range per partition.
func (o *orderedSource) countGroupRanges() int {
	offsetCount := o.ranges[:1].OffsetCount()
	for i := 1; i < len(o.ranges); i++ {
		offsetCount += o.ranges[i : i+1].OffsetCount()
		if offsetCount > o.groupOffsets || o.ranges[i].Compare(o.ranges[i-1].TopicPartition) <= 0 {
			return i
		}
	}
	return len(o.ranges)
}

func (o *orderedSource) streamFirstRange() {
	o.current = o.open(slices.Clone(o.ranges[:1]))
	o.ranges = o.ranges[1:]
}

// bufferRanges fetches the first count ranges. If they overflow the buffer, it keeps the chunks up to
// the first incomplete range, whose rest is streamed, and the later ranges are fetched again.
func (o *orderedSource) bufferRanges(ctx context.Context, count int) error {
	group := o.ranges[:count]
	chunks, size, err := o.fetchGroup(ctx, group)
	if err != nil {
		return err
	}
	// Aiming at half the buffer allows for records of uneven size.
	const maxGrowth, overflowDivisor = 8, 4
	fetchedOffsets := group.OffsetCount()
	o.groupOffsets = min(maxGrowth*o.groupOffsets, fetchedOffsets*int64(o.bufferBytes/2)/int64(max(size, 1)))
	for range count {
		span := &o.ranges[0]
		for _, c := range chunks[span.TopicPartition] {
			o.buffered = append(o.buffered, c)
			span.From = c.To
		}
		if span.From < span.To {
			o.groupOffsets = fetchedOffsets / overflowDivisor
			o.streamFirstRange()
			break
		}
		o.ranges = o.ranges[1:]
	}
	return nil
}

type chunksByPartition map[offset.TopicPartition][]record.Chunk

// fetchGroup returns chunks by partition, and their total size, which is at most o.bufferBytes.
func (o *orderedSource) fetchGroup(ctx context.Context, group offset.Ranges) (chunks chunksByPartition, size int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	source := o.open(group)
	chunks = chunksByPartition{}
	for {
		c, err := source.Next(ctx)
		if err != nil && !record.IsEndOfSource(err) {
			return nil, 0, err
		}
		if err != nil || size+c.Size() > o.bufferBytes {
			return chunks, size, nil
		}
		size += c.Size()
		chunks[c.TopicPartition] = append(chunks[c.TopicPartition], c.Clone())
	}
}
