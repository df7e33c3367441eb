package sink

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/table"
)

// RowPosition identifies one row of a record.
type RowPosition struct {
	offset.Position
	Row uint32 `json:"row"`
}

// Cell identifies one value of a row.
type Cell struct {
	RowPosition
	// Column is nil for the whole row: every compared column, with its name.
	Column *table.Column
	// StoredHash selects among the stored copies of the row. It is the digest of Column alone.
	StoredHash uint64
}

// buildLiteralSQL returns the first maxBytes of a cell as a SQL literal, in which NULL differs
// from 'NULL'. The server quotes values only inside a composite type.
func (d *Digester) buildLiteralSQL(cell Cell, buildValue columnSQLFunc, maxBytes int) string {
	buildLiteral := func(c table.Column) string {
		return fmt.Sprintf("substring(substring(toString(tuple(%s)), 2, -1), 1, %d)", buildValue(c), maxBytes)
	}
	if cell.Column != nil {
		return buildLiteral(*cell.Column)
	}
	arguments := []string{"''", "''"}
	separator := ""
	for _, c := range d.ListComparedColumns() {
		arguments = append(arguments, chsql.String(separator+c.Name+" = "), buildLiteral(c))
		separator = ", "
	}
	return fmt.Sprintf("substring(concat(%s), 1, %d)", strings.Join(arguments, ", "), maxBytes)
}

func (p RowPosition) buildConditionSQL(partitionSQL, offsetSQL, rowSQL string) string {
	return fmt.Sprintf("%s = %d AND %s = %d AND %s = %d", partitionSQL, p.Partition, offsetSQL, p.Offset, rowSQL, p.Row)
}

// buildSelectSQL selects one row for each of the aggregates, in their order.
func buildSelectSQL(aggregates []string) string {
	return "SELECT CAST(ifNull(arrayJoin([" + strings.Join(aggregates, ", ") + "]), ''), 'String')"
}

// FormatDecodedCells returns the first maxBytes of each cell of the block, as a SQL literal.
func (d *Digester) FormatDecodedCells(ctx context.Context, block *columns.Block, cells []Cell, maxBytes int) ([]string, error) {
	p := d.projector.project(block)
	buildValue := d.newDecodedValueFunc(p)
	aggregates := make([]string, len(cells))
	for i, cell := range cells {
		condition := cell.buildConditionSQL(p.addInput(columns.PartitionColumn), p.addInput(columns.OffsetColumn), p.addInput(columns.RowColumn))
		aggregates[i] = fmt.Sprintf("anyIf(%s, %s)", d.buildLiteralSQL(cell, buildValue, maxBytes), condition)
	}
	var result proto.ColStr
	var literals []string
	err := d.evaluator.queryBlock(ctx, p, buildSelectSQL(aggregates)+" FROM __block", proto.Results{{Data: &result}}, func() {
		for i := range result.Rows() {
			literals = append(literals, result.Row(i))
		}
	})
	if err != nil {
		return nil, err
	}
	return literals, checkResultCount(len(literals), len(cells))
}

// FormatStoredCells returns the first maxBytes of each cell of the table, as a SQL literal. A cell
// that was deleted or changed after it was hashed is "".
func (d *Digester) FormatStoredCells(ctx context.Context, cells []Cell, maxBytes int) ([]string, error) {
	aggregates := make([]string, len(cells))
	records := make(offset.Ranges, len(cells))
	for i, cell := range cells {
		condition := cell.buildConditionSQL(table.Partition, table.Offset, table.Row)
		if cell.Column != nil {
			condition += fmt.Sprintf(" AND %s = %d", buildHashSQL([]table.Column{*cell.Column}, buildStoredValueSQL), cell.StoredHash)
		}
		aggregates[i] = fmt.Sprintf("anyIf(%s, %s)", d.buildLiteralSQL(cell, buildStoredValueSQL, maxBytes), condition)
		records[i] = cell.AsRange()
	}
	sql := buildSelectSQL(aggregates) + " AS __literal FROM " + d.description.SQLName() +
		" WHERE " + d.projector.source.buildRangePredicate(d.description.Table, records)
	rows, err := deriveSyncedClient(d.client, d.description.Root).QueryRows(ctx, sql)
	if err != nil {
		return nil, err
	}
	literals := make([]string, len(rows))
	for i, row := range rows {
		literals[i] = row[0]
	}
	return literals, checkResultCount(len(literals), len(cells))
}
