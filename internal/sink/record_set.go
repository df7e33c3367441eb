package sink

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/table"
)

// recordSet has records of which any subset can be inserted into a sandbox.
type recordSet struct {
	positions []offset.Position // sorted
	// The result of selectRows is valid until its next call.
	selectRows func([]offset.Position) rowSelection
}

// newBlockRecordSet returns the records of a block, for inserts into a copy of shardTable.
func newBlockRecordSet(projector *projector, shardTable *table.Table, block *columns.Block) recordSet {
	rowsByRecord := map[offset.Position][]int32{}
	for row := range block.RowCount() {
		position := block.Position(row)
		rowsByRecord[position] = append(rowsByRecord[position], int32(row))
	}
	scratch := block.CloneEmpty()
	selectRows := func(positions []offset.Position) rowSelection {
		selected := block
		if len(positions) < len(rowsByRecord) {
			selected = scratch
			scratch.Truncate(0)
			for _, position := range positions {
				scratch.Gather(block, rowsByRecord[position])
			}
		}
		p, names, values := projector.projectInsert(shardTable, selected, 0)
		p.addInput(columns.RowColumn) // An external table needs at least one column.
		sql := p.withClause + "SELECT " + strings.Join(values, ", ") + " FROM __block"
		return rowSelection{columns: names, sql: sql, input: p.input, inputBytes: selected.Size()}
	}
	return recordSet{positions: slices.SortedFunc(maps.Keys(rowsByRecord), offset.Position.Compare), selectRows: selectRows}
}

// ControlsFunc returns control records: records other than those under test, decoded by the same plan.
// A view that accepts no record of either set is broken, and no record is rejected because of that view.
type ControlsFunc func(context.Context) (*columns.Block, error)

// cacheControls returns a function that calls controls at most once, or nil if controls is nil.
func cacheControls(ctx context.Context, projector *projector, shardTable *table.Table, controls ControlsFunc) func() (recordSet, error) {
	if controls == nil {
		return nil
	}
	return sync.OnceValues(func() (recordSet, error) {
		block, err := controls(ctx)
		if err != nil {
			return recordSet{}, err
		}
		return newBlockRecordSet(projector, shardTable, block), nil
	})
}
