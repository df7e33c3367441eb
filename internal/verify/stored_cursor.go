package verify

import (
	"context"

	"loader/internal/offset"
	"loader/internal/sink"
)

// storedCursor iterates over the digests of stored rows in order of position, while the server streams them.
type storedCursor struct {
	// index is that of the current row in block. Both are valid after peek has returned true.
	block sink.StoredDigests
	index int

	ranges offset.Ranges
	blocks chan sink.StoredDigests
	cancel context.CancelFunc
	// scanErr belongs to the scanning goroutine until blocks is closed. peek then copies it to err.
	scanErr, err error
}

// openStoredCursor starts a query. The caller must close the cursor.
func openStoredCursor(ctx context.Context, digester *sink.Digester, ranges offset.Ranges, layout sink.DigestLayout) *storedCursor {
	ctx, cancel := context.WithCancel(ctx)
	c := &storedCursor{ranges: ranges, blocks: make(chan sink.StoredDigests, 1), cancel: cancel}
	go func() {
		defer close(c.blocks)
		c.scanErr = digester.ScanStored(ctx, ranges, layout, func(block sink.StoredDigests) error {
			select {
			case c.blocks <- block:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return c
}

// peek returns the position of the current row, or false after the last row or an error.
func (c *storedCursor) peek() (offset.Position, bool) {
	for c.index == len(c.block.Offsets) {
		block, ok := <-c.blocks
		if !ok {
			c.err = c.scanErr
			return offset.Position{}, false
		}
		c.block, c.index = block, 0
	}
	return c.block.Position(c.index), true
}

func (c *storedCursor) rowNumber() int { return int(c.block.Rows[c.index]) }

func (c *storedCursor) advance() { c.index++ }

// listUnreadRanges returns the part of the ranges that starts at the current row's record.
func (c *storedCursor) listUnreadRanges() offset.Ranges {
	next, ok := c.peek()
	if !ok {
		return nil
	}
	var unread offset.Ranges
	for _, r := range c.ranges {
		if r.TopicPartition == next.TopicPartition {
			r.From = max(r.From, next.Offset)
		}
		if r.Compare(next.TopicPartition) >= 0 && !r.IsEmpty() {
			unread = append(unread, r)
		}
	}
	return unread
}

// close cancels the query and waits for its goroutine. It returns only an error that peek has encountered.
func (c *storedCursor) close() error {
	c.cancel()
	for range c.blocks {
		continue
	}
	return c.err
}
