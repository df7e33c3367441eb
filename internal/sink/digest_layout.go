package sink

import (
	"slices"

	"loader/internal/columns"
	"loader/internal/table"
)

// DigestLayout lists the columns that each part of a digest covers. A column whose DEFAULT
// expression may supply the value is always in a separate part.
type DigestLayout [][]table.Column

// isCompared reports whether a column stores the decoded value for as long as its row exists.
func (p *projector) isCompared(c table.Column) bool {
	binding, isBound := p.bindings[c.Name]
	return isBound && binding.Index > columns.RowColumn && !c.Expires && c.Kind != table.Ephemeral
}

// isOptional reports whether the DEFAULT expression of a loaded column may supply its value.
func (p *projector) isOptional(c table.Column) bool { return p.bindings[c.Name].Present >= 0 }

// ListComparedColumns returns the columns that digests cover, in the table's order.
func (d *Digester) ListComparedColumns() []table.Column {
	return slices.DeleteFunc(slices.Clone(d.description.Columns), func(c table.Column) bool { return !d.projector.isCompared(c) })
}

// HasUncomparedColumns reports whether digests omit a column that some decoding settings could fill.
func (d *Digester) HasUncomparedColumns() bool {
	identifiers := []string{table.Topic, table.TopicID, table.Partition, table.Offset, table.Row, table.Batch}
	return slices.ContainsFunc(d.description.Columns, func(c table.Column) bool {
		return c.Kind != table.Materialized && c.Kind != table.Alias && !slices.Contains(identifiers, c.Name) && !d.projector.isCompared(c)
	})
}

// BuildCompactLayout returns the layout with the fewest parts in which the columns of separated
// share parts only with each other.
func (d *Digester) BuildCompactLayout(separated map[string]bool) DigestLayout {
	layout := DigestLayout{nil}
	var separatedPart []table.Column
	for _, c := range d.ListComparedColumns() {
		switch {
		case d.projector.isOptional(c):
			layout = append(layout, []table.Column{c})
		case separated[c.Name]:
			separatedPart = append(separatedPart, c)
		default:
			layout[0] = append(layout[0], c)
		}
	}
	if len(separatedPart) > 0 {
		layout = append(layout, separatedPart)
	}
	return layout
}
