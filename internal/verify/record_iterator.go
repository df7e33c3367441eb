package verify

import (
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/outcome"
)

// decodedRecord is a record that is not a tombstone, with the outcome that loading it has.
type decodedRecord struct {
	position offset.Position
	outcome  outcome.Outcome
	// firstRow and rowCount locate the record's rows in the block.
	firstRow, rowCount int
	// errorMessage is set if outcome is outcome.DeadLettered.
	errorMessage string
}

// recordIterator merges the records of a block with the records that have no rows. Both must be in
// order of position.
type recordIterator struct {
	block       *columns.Block
	nextRow     int
	withoutRows []decodedRecord
}

// next sets record to the next record, or returns false after the last one.
func (it *recordIterator) next(record *decodedRecord) bool {
	rowCount := it.block.RowCount()
	hasRows := it.nextRow < rowCount
	var position offset.Position
	if hasRows {
		position = it.block.Position(it.nextRow)
	}
	if len(it.withoutRows) > 0 && (!hasRows || it.withoutRows[0].position.Compare(position) < 0) {
		*record = it.withoutRows[0]
		it.withoutRows = it.withoutRows[1:]
		return true
	}
	if !hasRows {
		return false
	}
	end := it.nextRow + 1
	for end < rowCount && it.block.Position(end) == position {
		end++
	}
	*record = decodedRecord{position: position, outcome: outcome.Loaded, firstRow: it.nextRow, rowCount: end - it.nextRow}
	it.nextRow = end
	return true
}
