package decode

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"loader/internal/decode/jsonscan"
)

// FuzzScanner checks that a loaded field, a skipped one and a JSON column all agree with
// encoding/json on what is valid.
func FuzzScanner(f *testing.F) {
	for _, cases := range valueCases() {
		for c := range slices.Chunk(cases, 2) {
			f.Add([]byte(c[0]))
		}
	}
	decoders := []*Decoder{
		newDecoder(f, "id UInt8; v String", Options{}),
		newDecoder(f, "id UInt8; _extra String", Options{}),
		newDecoder(f, "id UInt8; v.a.b String; w String; _extra String", Options{Map: map[string]string{"w": "v[1]"}}),
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) >= jsonscan.MaxDepth {
			return
		}
		valid := json.Valid(value)
		end, _ := jsonscan.Value(value, jsonscan.SkipSpace(value, 0), 0)
		if got := end >= 0 && jsonscan.SkipSpace(value, end) == len(value); got != valid {
			t.Fatalf("scanned as valid: %t", got)
		}
		r := newRecord(`{"id":1,"v":` + string(value) + `}`)
		for i, d := range decoders {
			d.Block().Reset(1 << 20)
			rows, err := decodeRows(t, d, r)
			encodeBlock(t, d.Block())
			if valid && err != nil && err.Reason != reasonKeyConflict || rows == 1 && !json.Valid(r.Value) {
				t.Fatalf("decoder %d: %d rows, %v", i, rows, err)
			}
			if extra := findExtra(d); len(extra) > 0 && !json.Valid(extra) {
				t.Fatalf("decoder %d: _extra is %s", i, extra)
			}
		}
		var text string
		if valid && json.Unmarshal(value, &text) == nil {
			if got := decoders[0].rows.row.columns[1].writer.text.Row(0); string(bytes.Runes(got)) != text {
				t.Fatalf("got %q, expected %q", got, text)
			}
		}
	})
}

// FuzzTypes checks that no value leaves a partial row in a column of any type, or loads if malformed.
func FuzzTypes(f *testing.F) {
	cases := valueCases()
	var decoders []*Decoder
	for i, columnType := range slices.Sorted(maps.Keys(cases)) {
		decoders = append(decoders, newDecoder(f, "v "+columnType+"; n.a Array(UInt8); n.b Array(String); _extra String", Options{}))
		for c := range slices.Chunk(cases[columnType], 2) {
			f.Add(uint8(i), c[0]+`,"n":[{"a":1}],"V":0`)
		}
	}
	f.Fuzz(func(t *testing.T, decoderIndex uint8, value string) {
		d, r := decoders[int(decoderIndex)%len(decoders)], newRecord(`{"v":`+value+`}`)
		d.Block().Reset(1 << 20)
		describeOutcome(t, d, r)
		if d.Block().RowCount() == 2 && !json.Valid(r.Value) {
			t.Fatal("loaded malformed JSON")
		}
	})
}
