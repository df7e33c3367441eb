package verify

import (
	"context"
	"fmt"
	"slices"

	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/sink"
	"loader/internal/table"
)

const (
	// maxSamples bounds the samples of each column, and of each kind of row without a decoded row.
	maxSamples = 3
	// literalBudgetBytes is shared by the values of one query. A difference that lies beyond a
	// value's share is reported, but its excerpt is the start of the value.
	literalBudgetBytes = 4 << 20
)

// sampler finds the columns that differ, and samples their values.
//
// Its layout hashes the columns that are known to differ separately from the others. A row then needs
// a search only if it differs in a new column, so the number of searches is bounded by the number
// of columns, however many rows differ.
type sampler struct {
	table     *table.Table
	digester  *sink.Digester
	layout    sink.DigestLayout
	differing map[string]bool
	// searchedParts are the indexes of the layout's parts whose columns are not in differing.
	searchedParts []int
	// remainingSearches also bounds searches that find nothing, as when the table changes concurrently.
	remainingSearches int
	// pendingRows are the indexes of the current batch's rows that differ in one of searchedParts.
	pendingRows []int32
	samples     []Sample
	// failedSamples are stored rows whose record fails, and surplusSamples those whose record has fewer rows.
	failedSamples, surplusSamples []Sample
}

func newSampler(t *table.Table, digester *sink.Digester) *sampler {
	s := &sampler{table: t, digester: digester, differing: map[string]bool{}, remainingSearches: len(digester.ListComparedColumns())}
	s.updateLayout()
	return s
}

// updateLayout reports whether the columns are divided among the parts differently than before.
func (s *sampler) updateLayout() (hasChanged bool) {
	previous := s.layout
	s.layout = s.digester.BuildCompactLayout(s.differing)
	s.searchedParts = nil
	for i, part := range s.layout {
		if len(part) > 0 && !s.differing[part[0].Name] {
			s.searchedParts = append(s.searchedParts, i)
		}
	}
	return !slices.EqualFunc(previous, s.layout, func(a, b []table.Column) bool { return len(a) == len(b) })
}

// addDifferingRow takes a row of the current batch that differs from a stored row.
func (s *sampler) addDifferingRow(decoded sink.Digests, decodedRow int, stored sink.Digests, storedRow int) {
	if len(s.pendingRows) > 0 && s.pendingRows[len(s.pendingRows)-1] == int32(decodedRow) {
		return
	}
	if slices.ContainsFunc(s.searchedParts, func(part int) bool { return decoded.DiffersInPart(part, decodedRow, stored, storedRow) }) {
		s.pendingRows = append(s.pendingRows, int32(decodedRow))
	}
}

// addUnpairedRow takes a stored row for which its record has no decoded row.
func (s *sampler) addUnpairedRow(record *decodedRecord, row uint32) {
	isFailed := record.outcome == outcome.DeadLettered
	samples := &s.surplusSamples
	if isFailed {
		samples = &s.failedSamples
	}
	position := sink.RowPosition{Position: record.position, Row: row}
	if len(*samples) == maxSamples || slices.ContainsFunc(*samples, func(other Sample) bool { return other.RowPosition == position }) {
		return
	}
	reason := fmt.Sprintf("the record has only %d row(s)", record.rowCount)
	if isFailed {
		reason = "the record does not load: " + excerptText(record.errorMessage, 0)
	}
	*samples = append(*samples, Sample{RowPosition: position, Reason: reason})
}

// findDifferingColumns searches the pending rows, which are those of block. If it reports a new
// layout, digests in the previous one are no longer comparable.
func (s *sampler) findDifferingColumns(ctx context.Context, block *columns.Block) (hasNewLayout bool, err error) {
	rows := s.pendingRows
	s.pendingRows = nil
	if len(rows) == 0 || s.remainingSearches == 0 {
		return false, nil
	}
	s.remainingSearches--
	pending := block.CloneEmpty()
	pending.Gather(block, rows)
	cells, err := s.findDifferingCells(ctx, pending)
	if err != nil || len(cells) == 0 {
		return false, err
	}
	maxBytes := max(literalBudgetBytes/len(cells), 2*maxExcerptBytes)
	decoded, err := s.digester.FormatDecodedCells(ctx, pending, cells, maxBytes)
	if err != nil {
		return false, err
	}
	stored, err := s.digester.FormatStoredCells(ctx, cells, maxBytes)
	if err != nil {
		return false, err
	}
	for i, cell := range cells {
		s.differing[cell.Column.Name] = true
		sample := Sample{RowPosition: cell.RowPosition, Column: cell.Column.Name}
		sample.Stored, sample.Decoded = excerptPair(stored[i], decoded[i])
		s.samples = append(s.samples, sample)
	}
	return s.updateLayout(), nil
}

// findDifferingCells compares the block with the table in each column that is not known to differ,
// and returns up to maxSamples cells for each, grouped by column.
func (s *sampler) findDifferingCells(ctx context.Context, block *columns.Block) ([]sink.Cell, error) {
	var layout sink.DigestLayout
	for _, c := range s.digester.ListComparedColumns() {
		if !s.differing[c.Name] {
			layout = append(layout, []table.Column{c})
		}
	}
	decoded, err := s.digester.DigestBlock(ctx, block, layout)
	if err != nil {
		return nil, err
	}
	var ranges offset.Ranges
	rowIndexes := make(map[sink.RowPosition]int, block.RowCount())
	for i := range block.RowCount() {
		position := block.Position(i)
		rowIndexes[sink.RowPosition{Position: position, Row: block.RowNumber(i)}] = i
		ranges = ranges.Extend(position.AsRange())
	}
	cells := make([][]sink.Cell, len(layout))
	err = s.digester.ScanStored(ctx, ranges, layout, func(stored sink.StoredDigests) error {
		for storedRow := range stored.Offsets {
			position := sink.RowPosition{Position: stored.Position(storedRow), Row: stored.Rows[storedRow]}
			decodedRow, isPending := rowIndexes[position]
			if !isPending {
				continue
			}
			for part := range layout {
				cell := sink.Cell{RowPosition: position, Column: &layout[part][0], StoredHash: stored.Digests[part][storedRow]}
				differs := decoded.DiffersInPart(part, decodedRow, stored.Digests, storedRow)
				if differs && len(cells[part]) < maxSamples && !slices.Contains(cells[part], cell) {
					cells[part] = append(cells[part], cell)
				}
			}
		}
		return nil
	})
	return slices.Concat(cells...), err
}

func (s *sampler) listDifferingColumns() []string {
	names := []string{}
	for _, c := range s.table.Columns {
		if s.differing[c.Name] {
			names = append(names, c.Name)
		}
	}
	return names
}

// collectSamples reads the values of the rows without a decoded row, and returns every sample.
func (s *sampler) collectSamples(ctx context.Context) ([]Sample, error) {
	samples := append([]Sample{}, s.samples...)
	unpaired := slices.Concat(s.failedSamples, s.surplusSamples)
	if len(unpaired) == 0 {
		return samples, nil
	}
	cells := make([]sink.Cell, len(unpaired))
	for i, sample := range unpaired {
		cells[i].RowPosition = sample.RowPosition
	}
	stored, err := s.digester.FormatStoredCells(ctx, cells, 2*maxExcerptBytes)
	if err != nil {
		return nil, err
	}
	for i, sample := range unpaired {
		sample.Stored = excerptText(stored[i], 0)
		samples = append(samples, sample)
	}
	return samples, nil
}
