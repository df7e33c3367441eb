package decode

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	avrolib "github.com/twmb/avro"
)

// avroType is a random schema with a column for it. Its values come in the library's form and as JSON.
type avroType struct {
	schema, column string
	value          func() (any, string)
}

// randomInt returns a number of any size up to the given bits, sign included.
func (g generator) randomInt(bits int) int64 { return int64(g.Uint64()) >> (64 - bits + g.IntN(bits)) }

func (g generator) avroLeaf() avroType {
	// Many of these are too narrow, so that the rejections are compared too.
	number := g.pick("Int64", "UInt64", "Int32", "UInt8", "Int128", "UInt256", "Decimal(18, 2)", "Decimal(76, 10)", "Float32", "Float64",
		"String")
	instant := g.pick("DateTime", "DateTime64(3)", "DateTime64(9, 'Asia/Tokyo')", "DateTime64(6, 'Europe/Paris')", "Date", "Date32", "String")
	quoted := func(v any, text string) (any, string) { return v, strconv.Quote(text) }
	switch g.IntN(9) {
	case 0:
		bits := 32 << g.IntN(2)
		return avroType{map[int]string{32: `"int"`, 64: `"long"`}[bits], number, func() (any, string) {
			v := g.randomInt(bits)
			return v, fmt.Sprint(v)
		}}
	case 1:
		return avroType{`"double"`, g.pick("Float64", "String", "Decimal(38, 9)", "Int64"), func() (any, string) {
			v := float64(g.randomInt(50)) / math.Pow10(g.IntN(4))
			return v, strconv.FormatFloat(v, 'f', -1, 64)
		}}
	case 2:
		scale := g.IntN(4)
		base := g.pick(`"bytes"`, fmt.Sprintf(`"fixed","name":"F%d","size":20`, g.Uint64()))
		return avroType{fmt.Sprintf(`{"type":%s,"logicalType":"decimal","precision":40,"scale":%d}`, base, scale), number, func() (any, string) {
			v := big.NewRat(g.randomInt(64), int64(math.Pow10(scale)))
			v.Mul(v, big.NewRat(g.randomInt(64>>g.IntN(6)), 1))
			return v, v.FloatString(scale)
		}}
	case 3, 4:
		unit, local := g.IntN(3), g.pick("", "local-")
		return avroType{logicalType("long", local+"timestamp-"+[]string{"millis", "micros", "nanos"}[unit]), instant, func() (any, string) {
			v := time.Unix(g.randomInt(34), g.Int64N(1e9)).UTC().Truncate(time.Duration(math.Pow10(6 - 3*unit)))
			if local != "" {
				return quoted(v, v.Format("2006-01-02T15:04:05.999999999"))
			}
			return quoted(v, v.Format(time.RFC3339Nano))
		}}
	case 5:
		return avroType{logicalType("int", "date"), instant, func() (any, string) {
			v := time.Unix(g.randomInt(19)*86400, 0).UTC()
			return quoted(v, v.Format(time.DateOnly))
		}}
	case 6:
		return avroType{`"boolean"`, g.pick("Bool", "UInt8", "String"), func() (any, string) {
			v := g.IntN(2) == 0
			return v, fmt.Sprint(v)
		}}
	case 7:
		schema := fmt.Sprintf(`{"type":"enum","name":"E%d","symbols":["A","B"]}`, g.Uint64())
		return avroType{schema, g.pick("Enum8('B' = 0, 'A' = 1)", "LowCardinality(String)"), func() (any, string) {
			v := g.pick("A", "B")
			return quoted(v, v)
		}}
	}
	return avroType{`"string"`, g.pick("String", "LowCardinality(String)", "FixedString(200)"), func() (any, string) {
		v := joinGenerated(g.IntN(1<<g.IntN(8)), "", func(int) string { return g.pick("a", "é", "\"", "\n", "😀") })
		text, _ := json.Marshal(v)
		return v, string(text)
	}}
}

func (g generator) avroType(depth int) avroType {
	if depth == 0 {
		leaf := g.avroLeaf()
		if g.IntN(3) > 0 {
			return leaf
		}
		if leaf.column[0] != 'L' && g.IntN(3) > 0 {
			leaf.column = "Nullable(" + leaf.column + ")"
		}
		return avroType{g.pick(`["null",`+leaf.schema+`]`, `[`+leaf.schema+`,"null"]`), leaf.column, func() (any, string) {
			if g.IntN(3) == 0 {
				return nil, "null"
			}
			return leaf.value()
		}}
	}
	a := g.avroType(depth - 1)
	switch g.IntN(3) {
	case 0:
		return avroType{`{"type":"array","items":` + a.schema + `}`, "Array(" + a.column + ")", func() (any, string) {
			items := make([]any, g.IntN(3))
			return items, "[" + joinGenerated(len(items), ",", func(i int) (text string) {
				items[i], text = a.value()
				return text
			}) + "]"
		}}
	case 1: // of at most one entry, since the library picks their order
		return avroType{`{"type":"map","values":` + a.schema + `}`, "Map(String, " + a.column + ")", func() (any, string) {
			entries := map[string]any{}
			return entries, "{" + joinGenerated(g.IntN(2), "", func(int) (text string) {
				entries["k"], text = a.value()
				return `"k":` + text
			}) + "}"
		}}
	}
	b := g.avroType(g.IntN(depth))
	schema := fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`, g.Uint64(), a.schema,
		b.schema)
	return avroType{schema, "Tuple(b " + b.column + ", A " + a.column + ")", func() (any, string) {
		x, xText := a.value()
		y, yText := b.value()
		return map[string]any{"a": x, "b": y}, `{"a":` + xText + `,"b":` + yText + `}`
	}}
}

func TestAvroMatchesEquivalentJSON(t *testing.T) {
	g, loaded, rejected := generator{rand.New(rand.NewPCG(9, 1))}, 0, 0
	for range 400 {
		v := g.avroType(g.IntN(4))
		schema := avroRecord(v.schema)
		o, _ := newRegistryOptions(Avro, schema)
		writer, subject, reference := avrolib.MustParse(schema), newDecoder(t, "v "+v.column, o), newDecoder(t, "v "+v.column, Options{})
		for range 20 {
			value, text := v.value()
			encoded, err := writer.Encode(map[string]any{"v": value})
			if err != nil {
				t.Fatalf("%s: %v", schema, err)
			}
			_, got := decodeRows(t, subject, newRecord(withSchemaID(1, string(encoded))))
			_, expected := decodeRows(t, reference, newRecord(`{"v":`+text+`}`))
			if (got == nil) != (expected == nil) || got != nil && got.Reason != expected.Reason ||
				encodeBlock(t, subject.Block()) != encodeBlock(t, reference.Block()) {
				t.Fatalf("%s into %s: %s: got %v, expected %v", v.schema, v.column, text, got, expected)
			}
			loaded++
			if got != nil {
				rejected++
			}
			if _, err := decodeRows(t, subject, newRecord(withSchemaID(1, string(encoded[:g.IntN(len(encoded))])))); err == nil {
				t.Fatalf("%s: loaded a part of %s", v.schema, text)
			}
		}
	}
	if rejected < loaded/20 || rejected > loaded/2 {
		t.Errorf("%d of %d records were rejected", rejected, loaded)
	}
}
