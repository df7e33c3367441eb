package sink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
	"loader/internal/columns"
	"loader/internal/delivery"
	"loader/internal/table"
)

// projector builds the SQL that turns the columns of a block into the columns of the table. Inserts,
// validation, recovery and digests all use it, so they agree on every value. It is immutable.
type projector struct {
	table    *table.Table
	bindings map[string]table.ColumnBinding
	source   topicSource
	// inputPrefix starts the name of every input column, and of no column of the table.
	inputPrefix string
}

func newProjector(t *table.Table, bindings []table.ColumnBinding, source topicSource) *projector {
	p := &projector{table: t, bindings: map[string]table.ColumnBinding{}, source: source, inputPrefix: "__in"}
	for slices.ContainsFunc(t.Columns, func(c table.Column) bool { return strings.HasPrefix(c.Name, p.inputPrefix) }) {
		p.inputPrefix += "_"
	}
	for _, binding := range bindings {
		p.bindings[binding.Column] = binding
	}
	return p
}

// projection presents a block to one query as the rows that the table would store.
type projection struct {
	// withClause defines each column that the query needs, under the column's own name.
	withClause string
	// input has only the columns of block that the query needs.
	input       proto.Input
	block       *columns.Block
	isSent      map[int]bool
	inputPrefix string
}

// addInput adds a column of the block to the query's input, and returns its name in the query.
func (p *projection) addInput(index int) string {
	name := p.inputPrefix + strconv.Itoa(index)
	if !p.isSent[index] {
		p.isSent[index] = true
		p.input = append(p.input, proto.InputColumn{Name: name, Data: p.block.Input(index)})
	}
	return name
}

// isComputed reports whether the server supplies the value of c in any row of the block.
func (p *projector) isComputed(block *columns.Block, c *table.Column) bool {
	binding, isBound := p.bindings[c.Name]
	return !isBound || binding.Present >= 0 && block.ContainsZero(binding.Present)
}

// listDependencies returns the columns that the server reads to evaluate exprs on the block.
func (p *projector) listDependencies(block *columns.Block, exprs ...string) []*table.Column {
	return p.table.ListDependencies(func(c *table.Column) bool { return p.isComputed(block, c) }, exprs...)
}

// project defines the columns that exprs need.
func (p *projector) project(block *columns.Block, exprs ...string) *projection {
	result := &projection{block: block, isSent: map[int]bool{}, inputPrefix: p.inputPrefix}
	var definitions []string
	evaluated := slices.Clone(exprs)
	for _, c := range p.listDependencies(block, exprs...) {
		isComputed := p.isComputed(block, c)
		if isComputed {
			evaluated = append(evaluated, c.Expr)
		}
		definitions = append(definitions, p.buildValueSQL(result, c, isComputed)+" AS "+chsql.Name(c.Name))
	}
	definitions = append(definitions, p.defineSubcolumns(strings.Join(evaluated, ", "))...)
	if len(definitions) > 0 {
		result.withClause = "WITH " + strings.Join(definitions, ", ") + " "
	}
	return result
}

// buildValueSQL returns the value of c in the column's type, and adds the inputs that the value reads.
func (p *projector) buildValueSQL(to *projection, c *table.Column, isComputed bool) string {
	value, isConstant := p.source.formatConstant(c)
	binding, isBound := p.bindings[c.Name]
	switch {
	case isConstant:
	case isBound && isComputed:
		isPresent := to.addInput(binding.Present)
		value = fmt.Sprintf("if(%s, %s, %s)", isPresent, chsql.Cast(to.addInput(binding.Index), c.Type), chsql.Cast(c.Expr, c.Type))
	case isBound:
		value = to.addInput(binding.Index)
		// Analyzing a cast takes the server 0.1 ms, even if the cast does nothing.
		if string(to.block.Input(binding.Index).Type()) == c.Type {
			return value
		}
	case c.Expr != "":
		value = c.Expr
	default:
		value = "defaultValueOfTypeName(" + chsql.String(c.Type) + ")"
	}
	return chsql.Cast(value, c.Type)
}

// defineSubcolumns defines each subcolumn that sql names in one pair of quotes, as in `p.x`. The
// server resolves such a name against a table, but not against an alias.
func (p *projector) defineSubcolumns(sql string) []string {
	var definitions []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(chsql.Names(sql)))) {
		parent, _, hasParent := strings.CutLast(name, ".")
		if !hasParent || p.table.Column(name) != nil || !strings.Contains(sql, chsql.Name(name)) {
			continue
		}
		for hasParent && p.table.Column(parent) == nil {
			parent, _, hasParent = strings.CutLast(parent, ".")
		}
		if hasParent {
			path := chsql.String(name[len(parent)+1:])
			definitions = append(definitions, fmt.Sprintf("getSubcolumn(%s, %s) AS %s", chsql.Name(parent), path, chsql.Name(name)))
		}
	}
	return definitions
}

// projectInsert returns the projection, the column list and the SELECT list of an insert into shardTable.
func (p *projector) projectInsert(
	shardTable *table.Table, block *columns.Block, batchID delivery.BatchID,
) (result *projection, names, values []string) {
	for i, c := range p.table.Columns {
		_, isBound := p.bindings[c.Name]
		_, isConstant := p.source.formatConstant(&p.table.Columns[i])
		if (isBound || isConstant) && shardTable.Column(c.Name) != nil {
			names = append(names, chsql.Name(c.Name))
		}
	}
	result = p.project(block, names...)
	values = slices.Clone(names)
	if shardTable.Column(table.Batch) != nil {
		names = append(names, table.Batch)
		values = append(values, formatBatchID(batchID))
	}
	return result, names, values
}

func formatBatchID(id delivery.BatchID) string { return fmt.Sprintf("toUInt64(%d)", id) }

// rowSelection is a SELECT of rows for a table, with the external table that the SELECT reads.
type rowSelection struct {
	// columns are the quoted names of the table's columns that sql yields, in order.
	columns []string
	sql     string
	// input is the external table __block, or nil. inputBytes is an upper bound of its size.
	input      proto.Input
	inputBytes int
}

// newQuery returns the query for a statement that contains the selection.
func (s rowSelection) newQuery(statement string) ch.Query {
	query := ch.Query{Body: statement}
	if s.input != nil {
		query.ExternalTable, query.ExternalData = "__block", s.input
	}
	return query
}
