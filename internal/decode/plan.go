// Package decode converts Kafka records to rows, by a plan that is compiled from the table. It
// allocates nothing for a record that loads, and does no I/O except through Options.Schemas.
// docs/input.md, docs/binary-input.md and docs/envelopes.md have the rules.
//
// A record passes through these components:
//
//   - An envelope.Unwrapper finds the payloads, unless the record is JSON without an envelope.
//   - rowAppender (rows.go) splits each payload into rows, and determines the record's outcome.
//   - jsonTraversal (json_*.go) or treeTraversal (tree_*.go) reads the values of one row. The two share
//     a rowState, and delegate the uncommon cases to fieldRouter and tupleDecoder.
//   - metadataWriter fills the columns whose values are outside the row.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"loader/internal/columns"
	"loader/internal/table"
)

// Plan describes how to load one table. It is safe for concurrent use.
type Plan struct {
	bindings []table.ColumnBinding
	columns  []*columnSpec
	groups   []*nestedGroup

	rootPaths       pathIndex
	wholeRowColumns []int // the indexes of the columns that are mapped to $
	// reservedNames are the names of the columns that a key of the same name does not fill.
	reservedNames map[string]bool

	emptyRowBytes                int
	maxRecordBytes, maxRowsBytes int

	unwrappers unwrapperFactory
}

// Bindings lists the columns of the table that a block fills, in the table's order.
func (p *Plan) Bindings() []table.ColumnBinding { return slices.Clone(p.bindings) }

// NewBlock returns an empty block with the plan's columns.
func (p *Plan) NewBlock() *columns.Block {
	block, _ := newColumnStates(p.columns)
	return block
}

// positionBytes is the size of a row's partition, offset and row number.
const positionBytes = 4 + 8 + 4

// Compile plans the loading of t.
func Compile(t *table.Table, o Options) (*Plan, error) {
	o.Format, o.Unwrap = cmp.Or(o.Format, JSON), cmp.Or(o.Unwrap, NoEnvelope)
	o, err := o.resolveFormerNames(t)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(o.validateEncoding(), o.validateColumnNames(t)); err != nil {
		return nil, err
	}
	o.Map, err = addEnvelopeMappings(t, &o)
	if err != nil {
		return nil, err
	}
	c := planCompiler{table: t, options: &o, plan: &Plan{
		reservedNames:  map[string]bool{},
		emptyRowBytes:  positionBytes,
		maxRecordBytes: cmp.Or(o.MaxRecordSize, math.MaxInt),
		maxRowsBytes:   cmp.Or(o.MaxRowsSize, math.MaxInt),
	}}
	if err := c.addColumns(); err != nil {
		return nil, err
	}
	c.addNestedGroups()
	c.addExclusions()
	c.indexPaths()
	c.plan.unwrappers, err = newUnwrapperFactory(t, &o, c.plan.columns)
	if err != nil {
		return nil, err
	}
	return c.plan, nil
}

// planCompiler contains what is needed only while a plan is built.
type planCompiler struct {
	table   *table.Table
	options *Options
	plan    *Plan
	paths   []fieldPath // from the row's object
}

func (c *planCompiler) addColumns() error {
	p, blockIndex := c.plan, columns.RowColumn+1
	for i := range c.table.Columns {
		column := &c.table.Columns[i]
		if isComputed(column) || c.options.excludes(column.Name) || isBatchConstant(column.Name) {
			p.reservedNames[column.Name] = true
			continue
		}
		if binding, ok := findPositionBinding(column.Name); ok {
			p.bindings = append(p.bindings, binding)
			p.reservedNames[column.Name] = true
			continue
		}
		spec, err := c.compileColumn(column)
		if err != nil {
			return fmt.Errorf("column %s: %w", column.Name, err)
		}
		if spec.isMapped || spec.isMetadataColumn {
			p.reservedNames[column.Name] = true
		}
		binding := table.ColumnBinding{Column: column.Name, Type: spec.typeInfo.wireType, Index: blockIndex, Present: -1}
		blockIndex++
		if spec.hasDefault {
			binding.Present = blockIndex
			blockIndex++
			p.emptyRowBytes++
		}
		p.emptyRowBytes += spec.typeInfo.emptyBytes
		p.columns, p.bindings = append(p.columns, spec), append(p.bindings, binding)
	}
	if len(p.columns) == 0 {
		return errors.New("the table has no column to load: each is computed, a position or named by --exclude")
	}
	return nil
}

// compileColumn returns the specification of the plan's next column, and adds the paths to it.
func (c *planCompiler) compileColumn(column *table.Column) (*columnSpec, error) {
	info, err := compileColumnType(column, cmp.Or(c.table.Zone, time.UTC), c.options.Units)
	if err != nil {
		return nil, err
	}
	source := findSource(column.Name)
	spec := &columnSpec{
		name: column.Name, typeInfo: info, source: source, isMetadataColumn: source != fromBody,
		hasDefault:  hasDefault(column),
		rejectsZero: column.InPartitionKeyOrTTL && info.isInstant() && !info.isNullable,
	}
	isDeclaredRequired := slices.Contains(c.options.Require, column.Name) || strings.Contains(column.Comment, table.RequiredMark)
	spec.isRequired = isDeclaredRequired || spec.rejectsZero && !spec.hasDefault
	spec.rejectsBlank = spec.isRequired && info.acceptsEmpty

	index := len(c.plan.columns)
	if mapping, ok := c.options.Map[column.Name]; ok {
		if err := c.applyMapping(spec, index, mapping); err != nil {
			return nil, fmt.Errorf("--map path %q: %w", mapping, err)
		}
	} else if source == fromBody {
		c.paths = append(c.paths, listNamePaths(column, index)...)
	}
	if required := spec.source.checkType(info); required != "" {
		return nil, fmt.Errorf("its type is %s, but what fills it needs %s: change the type, or use --exclude %s",
			column.Type, required, column.Name)
	}
	return spec, nil
}

func (c *planCompiler) indexPaths() {
	var keyed []fieldPath
	for _, path := range c.paths {
		if len(path.segments) == 0 {
			c.plan.wholeRowColumns = append(c.plan.wholeRowColumns, path.target.index)
		} else {
			keyed = append(keyed, path)
		}
	}
	c.plan.rootPaths = newPathIndex(keyed)
}
