package verify

import (
	"cmp"
	"context"

	"loader/internal/offset"
	"loader/internal/sink"
	"loader/internal/stream"
)

// comparer is a merge join of decoded records and stored rows, both in order of position.
type comparer struct {
	digester    *sink.Digester
	validator   *sink.Validator
	deadLetters deadLetterIndex
	findings    *findingRecorder
	sampler     *sampler
	planner     *repairPlanner

	// stored is valid during compareWindow, and batch during compareBatch.
	stored *storedCursor
	batch  *evaluatedBatch
}

// compareWindow compares the stored rows in window with the batches that forEachBatch yields, which must cover window.
func (c *comparer) compareWindow(ctx context.Context, window offset.Ranges, forEachBatch func(func(*stream.Batch) error) error) error {
	c.stored = openStoredCursor(ctx, c.digester, window, c.sampler.layout)
	err := forEachBatch(func(batch *stream.Batch) error { return c.compareBatch(ctx, batch) })
	if err == nil {
		c.addRemainingOrphanRows()
	}
	return cmp.Or(err, c.stored.close())
}

func (c *comparer) compareBatch(ctx context.Context, batch *stream.Batch) (err error) {
	c.batch, err = evaluateBatch(ctx, c.digester, c.validator, batch, c.sampler.layout)
	if err != nil {
		return err
	}
	c.findings.addTombstones(batch.Counters.Tombstones)
	records := recordIterator{block: c.batch.block, withoutRows: c.batch.withoutRows}
	var current comparison
	for records.next(&current.decodedRecord) {
		if err := c.classifyRecord(ctx, &current); err != nil {
			return err
		}
		current = comparison{}
	}
	if c.stored.err != nil {
		return c.stored.err
	}
	hasNewLayout, err := c.sampler.findDifferingColumns(ctx, c.batch.block)
	if err != nil || !hasNewLayout {
		return err
	}
	return c.reopenCursor(ctx)
}

// reopenCursor reads the rest of the window in the sampler's current layout.
func (c *comparer) reopenCursor(ctx context.Context) error {
	unread := c.stored.listUnreadRanges()
	err := c.stored.close()
	if err == nil && len(unread) > 0 {
		c.stored = openStoredCursor(ctx, c.digester, unread, c.sampler.layout)
	}
	return err
}

// classifyRecord completes the comparison, and passes its finding to the report and the planner.
func (c *comparer) classifyRecord(ctx context.Context, record *comparison) error {
	record.hasDeadLetter, record.isPartial = c.deadLetters.findRecord(record.position)
	c.consumeStoredRows(record)
	finding := record.classify()
	isListed := c.findings.addRecord(finding, record.position)
	isPlanned, err := c.planner.addRecord(ctx, finding, record, c.batch)
	if !isListed || !isPlanned {
		c.findings.addUnlistedRecord()
	}
	return err
}

// consumeStoredRows advances the cursor past the record's position.
func (c *comparer) consumeStoredRows(record *comparison) {
	expectedRow := 0
	for ; ; c.stored.advance() {
		position, ok := c.stored.peek()
		if !ok || position.Compare(record.position) > 0 {
			break
		}
		if position != record.position {
			c.addOrphanRow(position)
			continue
		}
		row := c.stored.rowNumber()
		c.markMissingRows(record, expectedRow, row)
		record.isStored = true
		record.isDuplicated = record.isDuplicated || row < expectedRow
		expectedRow = row + 1
		c.compareRow(record, row)
	}
	c.markMissingRows(record, expectedRow, record.rowCount)
}

// markMissingRows records that the row numbers [from, to) are not stored.
func (c *comparer) markMissingRows(record *comparison, from, to int) {
	for row := from; row < min(to, record.rowCount); row++ {
		if c.batch.expired.Contains(record.firstRow + row) {
			record.isMissingExpiredRow = true
		} else {
			record.isMissingRow = true
		}
	}
}

// compareRow compares the cursor's row with the record's row of the same number. A dead letter may have
// been edited before its replay, so its differences are not sampled.
func (c *comparer) compareRow(record *comparison, row int) {
	if row >= record.rowCount {
		record.differs = true
		if !record.hasDeadLetter {
			c.sampler.addUnpairedRow(&record.decodedRecord, uint32(row))
		}
		return
	}
	index := record.firstRow + row
	record.hasStoredExpiredRow = record.hasStoredExpiredRow || c.batch.expired.Contains(index)
	if !c.batch.digests.Matches(index, c.stored.block.Digests, c.stored.index) {
		record.differs = true
		if !record.hasDeadLetter {
			c.sampler.addDifferingRow(c.batch.digests, index, c.stored.block.Digests, c.stored.index)
		}
	}
}

func (c *comparer) addOrphanRow(position offset.Position) {
	c.findings.addOrphanRow(position)
	c.planner.addOrphanRow()
}

// addRemainingOrphanRows counts the stored rows after the last record of a window.
func (c *comparer) addRemainingOrphanRows() {
	for position, ok := c.stored.peek(); ok; position, ok = c.stored.peek() {
		c.addOrphanRow(position)
		c.stored.advance()
	}
}
