package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/table"
)

// Digester hashes and formats decoded rows and stored rows for comparison. The server processes both,
// so there is only one implementation of each. A Digester is safe for concurrent use.
type Digester struct {
	client      *clickhouse.Client
	description *catalog.Description
	projector   *projector
	evaluator   *evaluator
}

// Digests are row hashes, indexed by the part of a DigestLayout and then by row. In a decoded row,
// the hash of a part is 0 if the server supplies its value.
type Digests [][]uint64

// Matches reports whether decoded row i matches stored row j.
func (decoded Digests) Matches(i int, stored Digests, j int) bool {
	for part := range decoded {
		if decoded.DiffersInPart(part, i, stored, j) {
			return false
		}
	}
	return true
}

// DiffersInPart reports whether decoded row i and stored row j differ in the columns of one part.
func (decoded Digests) DiffersInPart(part, i int, stored Digests, j int) bool {
	return decoded[part][i] != 0 && decoded[part][i] != stored[part][j]
}

// HasAllValues reports whether decoded row i has a value for every compared column.
func (decoded Digests) HasAllValues(i int) bool {
	return !slices.ContainsFunc(decoded, func(hashes []uint64) bool { return hashes[i] == 0 })
}

// columnSQLFunc returns a SQL expression for a column.
type columnSQLFunc func(table.Column) string

// buildHashSQL returns a hash of the columns' values that is never 0.
func buildHashSQL(part []table.Column, buildValue columnSQLFunc) string {
	arguments := []string{"0"} // A part may have no column.
	for _, c := range part {
		expr := buildValue(c)
		switch {
		case strings.Contains(c.Type, "JSON"): // The layout of paths varies between the table's parts.
			expr = "tuple(toString(" + expr + "))"
		case strings.Contains(c.Type, "Nullable"): // A NULL argument would make the hash NULL.
			expr = "tuple(" + expr + ")"
		case strings.HasPrefix(c.Type, "LowCardinality"): // This hashes the dictionary, not each row.
			expr = "cityHash64(" + expr + ")"
		}
		arguments = append(arguments, expr)
	}
	return "bitOr(cityHash64(" + strings.Join(arguments, ", ") + "), 1)"
}

// buildDigestSQL returns a SELECT list with one hash for each part. buildIsPresent is called for each optional column.
func (d *Digester) buildDigestSQL(layout DigestLayout, buildValue, buildIsPresent columnSQLFunc) string {
	hashes := make([]string, len(layout))
	for i, part := range layout {
		hash := buildHashSQL(part, buildValue)
		if len(part) == 1 && d.projector.isOptional(part[0]) {
			hash = fmt.Sprintf("if(%s, %s, 0)", buildIsPresent(part[0]), hash)
		}
		hashes[i] = "materialize(" + chsql.Cast(hash, "UInt64") + ")"
	}
	return strings.Join(hashes, ", ")
}

// newDecodedValueFunc returns a function that adds a column to the input of p, and casts it to the table's type.
func (d *Digester) newDecodedValueFunc(p *projection) columnSQLFunc {
	return func(c table.Column) string { return chsql.Cast(p.addInput(d.projector.bindings[c.Name].Index), c.Type) }
}

func buildStoredValueSQL(c table.Column) string { return chsql.Name(c.Name) }

func newDigestResults(partCount int) ([]proto.ColUInt64, proto.Results) {
	hashes, results := make([]proto.ColUInt64, partCount), make(proto.Results, partCount)
	for i := range hashes {
		results[i].Data = &hashes[i]
	}
	return hashes, results
}

// DigestBlock hashes the rows of a block.
func (d *Digester) DigestBlock(ctx context.Context, block *columns.Block, layout DigestLayout) (Digests, error) {
	digests := make(Digests, len(layout))
	if block.RowCount() == 0 {
		return digests, nil
	}
	p := d.projector.project(block)
	selectList := d.buildDigestSQL(layout, d.newDecodedValueFunc(p), func(c table.Column) string {
		return p.addInput(d.projector.bindings[c.Name].Present)
	})
	hashes, results := newDigestResults(len(layout))
	err := d.evaluator.queryBlock(ctx, p, "SELECT "+selectList+" FROM __block", results, func() {
		for i := range digests {
			digests[i] = append(digests[i], hashes[i]...)
		}
	})
	if err != nil {
		return nil, err
	}
	return digests, checkResultCount(len(digests[0]), block.RowCount())
}

// StoredDigests has the positions and the digests of some stored rows, ordered by position.
type StoredDigests struct {
	topic            string
	Partitions, Rows []uint32
	Offsets          []uint64
	Digests          Digests
}

// Position returns the position of the record of row i.
func (s *StoredDigests) Position(i int) offset.Position {
	return offset.Position{Topic: s.topic, Partition: int32(s.Partitions[i]), Offset: int64(s.Offsets[i])}
}

// ScanStored passes the stored rows in the ranges to fn, ordered by position. fn may retain its argument.
func (d *Digester) ScanStored(ctx context.Context, ranges offset.Ranges, layout DigestLayout, fn func(StoredDigests) error) error {
	if d.description.IsSharded {
		syncAllReplicas(ctx, d.client, d.description.Shards)
	}
	source := d.projector.source
	selectList := d.buildDigestSQL(layout, buildStoredValueSQL, func(table.Column) string { return "1" })
	var partitions, rowNumbers proto.ColUInt32
	var offsets proto.ColUInt64
	hashes, results := newDigestResults(len(layout))
	return deriveSyncedClient(d.client, d.description.Root).Do(ctx, ch.Query{
		Body: fmt.Sprintf("SELECT toUInt32(%s), toUInt64(%s), toUInt32(%s), %s FROM %s WHERE %s ORDER BY 1, 2, 3",
			table.Partition, table.Offset, table.Row, selectList, d.description.SQLName(), source.buildRangePredicate(d.description.Table, ranges)),
		// By default the server sorts whole rows and hashes them afterward, which takes ten times the memory.
		Settings: clickhouse.NewSettings("query_plan_execute_functions_after_sorting", "0"),
		Result:   append(proto.Results{{Data: &partitions}, {Data: &offsets}, {Data: &rowNumbers}}, results...),
		OnResult: func(context.Context, proto.Block) error {
			stored := StoredDigests{
				topic: source.topic, Partitions: slices.Clone(partitions), Rows: slices.Clone(rowNumbers), Offsets: slices.Clone(offsets),
				Digests: make(Digests, len(hashes)),
			}
			for i := range hashes {
				stored.Digests[i] = slices.Clone(hashes[i])
			}
			return fn(stored)
		},
	}, clickhouse.QueryOptions{})
}
