package decode

import (
	"context"

	"loader/internal/columns"
	"loader/internal/decode/rejection"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
)

// Error describes why a record must be dead-lettered.
type Error = rejection.Error

// Result is the outcome of decoding one record.
type Result struct {
	Outcome outcome.Outcome
	// RowCount is the number of rows that were appended to the block.
	RowCount int
	// Err is set if Outcome is outcome.DeadLettered.
	Err *Error
}

// Decoder appends records to its block. It is not safe for concurrent use.
type Decoder struct {
	// OnLargeRecord, if set, is called when the memory of a record's rows exceeds 1 MiB. It may block.
	OnLargeRecord func()

	rows rowAppender
}

// NewDecoder returns a decoder with an empty block of its own. It is cheap: the plan contains the
// compiled schemas, and buffers are allocated when first used.
func (p *Plan) NewDecoder() *Decoder {
	d := new(Decoder)
	d.rows.init(p, func() {
		if d.OnLargeRecord != nil {
			d.OnLargeRecord()
		}
	})
	return d
}

// Block returns the block that DecodeRecord appends to. The caller may truncate or reset it between records.
func (d *Decoder) Block() *columns.Block { return d.rows.block }

// DecodeRecord appends to the block those of a record's rows that are not in stored, which has the
// rows of the record's partition that the table contains, and may be nil. The block is unchanged
// unless the outcome is outcome.Loaded. Nothing of r is retained.
//
// An error means that the record's schema could not be fetched. The record then has no outcome: the
// caller must decode it again later, and must not commit its offset.
func (d *Decoder) DecodeRecord(ctx context.Context, r *record.Record, stored offset.Bitmap) (Result, error) {
	return d.rows.appendRecord(ctx, r, stored)
}

// DrainCounts reports and clears the counts of the records decoded so far. A name may be reported more than once.
func (d *Decoder) DrainCounts(to Counts) { d.rows.row.counters.drain(to) }
