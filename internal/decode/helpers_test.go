package decode

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/columns"
	"loader/internal/record"
	"loader/internal/table"
	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// newTable builds a table from "name Type; name Type". A type may be followed by PARTITION_KEY, REQUIRED,
// DEFAULT or MATERIALIZED.
func newTable(spec string) *table.Table {
	t := &table.Table{Zone: time.UTC}
	for text := range strings.SplitSeq(spec, "; ") {
		var c table.Column
		c.Name, c.Type, _ = strings.Cut(text, " ")
		c.Type, c.InPartitionKeyOrTTL = strings.CutSuffix(c.Type, " PARTITION_KEY")
		if rest, ok := strings.CutSuffix(c.Type, " REQUIRED"); ok {
			c.Type, c.Comment = rest, table.RequiredMark
		}
		for _, kind := range []table.Kind{table.Default, table.Materialized} {
			if rest, ok := strings.CutSuffix(c.Type, " "+string(kind)); ok {
				c.Type, c.Kind, c.Expr = rest, kind, "1"
			}
		}
		t.Columns = append(t.Columns, c)
	}
	return t
}

func mustCompile(t testing.TB, definition *table.Table, o Options) *Plan {
	t.Helper()
	p, err := Compile(definition, o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newDecoder(t testing.TB, spec string, o Options) *Decoder {
	t.Helper()
	return mustCompile(t, newTable(spec), o).NewDecoder()
}

func newRecord(text string) *record.Record { return &record.Record{Value: []byte(text), Timestamp: -1} }

// decodeRows decodes a record of which the table contains no row, and returns its row count or its rejection.
func decodeRows(t testing.TB, d *Decoder, r *record.Record) (rowCount int, _ *Error) {
	result, err := d.DecodeRecord(context.Background(), r, nil)
	if err != nil {
		t.Errorf("%q: %v", r.Value, err)
	}
	return result.RowCount, result.Err
}

// encodeBlock returns all of a block's bytes, and fails if its columns differ in length.
func encodeBlock(t testing.TB, b *columns.Block) string {
	t.Helper()
	var out proto.Buffer
	for i := range b.Columns() {
		if rows := b.Input(i).Rows(); rows != b.RowCount() {
			t.Fatalf("column %d has %d rows of %d", i, rows, b.RowCount())
		}
		b.Input(i).EncodeColumn(&out)
	}
	return string(out.Buf)
}

// findExtra returns the _extra of the block's first row, or nil if there is no such row or column.
func findExtra(d *Decoder) []byte {
	for _, c := range d.rows.row.columns {
		if c.source == fromExtra && d.Block().RowCount() > 0 {
			return c.writer.text.Row(0)
		}
	}
	return nil
}

// describeOutcome decodes a record twice, and returns its rows as text, or "!" and its error. A value that
// receives its DEFAULT is shown as "default".
func describeOutcome(t *testing.T, d *Decoder, r *record.Record) string {
	t.Helper()
	var results [2]string
	for round := range results {
		before, start := encodeBlock(t, d.Block()), d.Block().RowCount()
		count, err := decodeRows(t, d, r)
		after := encodeBlock(t, d.Block())
		if err != nil {
			if after != before {
				t.Errorf("%s: the failed record changed the block", r.Value)
			}
			results[round] = "!" + err.Error()
			continue
		}
		var rows []string
		for row := start; row < start+count; row++ {
			var values []string
			for _, s := range d.rows.row.columns {
				switch {
				case s.present != nil && s.present.Row(row)[0] == 0:
					values = append(values, "default")
				case s.source == fromExtra:
					values = append(values, string(s.writer.text.Row(row)))
				default:
					values = append(values, string(new(valueFormatter).appendJSON(nil, s.writer, row)))
				}
			}
			rows = append(rows, strings.TrimSpace(strings.Join(values, " ")))
		}
		results[round] = strings.Join(rows, "; ")
	}
	if results[0] != results[1] {
		t.Errorf("%s: first %s, then %s", r.Value, results[0], results[1])
	}
	return results[0]
}

// expectOutcome compares an outcome with the expected rows, or with "!" and a part of the expected error.
func expectOutcome(t *testing.T, input, got, expected string) {
	t.Helper()
	part, expectsError := strings.CutPrefix(expected, "!")
	if expectsError && (!strings.HasPrefix(got, "!") || !strings.Contains(got, part)) || !expectsError && got != expected {
		t.Errorf("%s:\n got %s\nwant %s", input, got, expected)
	}
}

// expectOutcomes runs pairs of a record and its expected outcome through one decoder.
func expectOutcomes(t *testing.T, spec string, o Options, pairs ...string) {
	t.Helper()
	d := newDecoder(t, spec, o)
	for pair := range slices.Chunk(pairs, 2) {
		expectOutcome(t, spec+" <- "+pair[0], describeOutcome(t, d, newRecord(pair[0])), pair[1])
	}
}

type countMap map[string]int

func (c countMap) Zeroed(column string, n int)    { c["zeroed "+column] += n }
func (c countMap) Defaulted(column string, n int) { c["defaulted "+column] += n }
func (c countMap) Unknown(field string, n int)    { c["unknown "+field] += n }

func drainCounts(d *Decoder) string {
	c := countMap{}
	d.DrainCounts(c)
	return fmt.Sprint(map[string]int(c))
}
