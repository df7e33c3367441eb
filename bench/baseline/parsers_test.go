package main

import (
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"testing"

	"github.com/go-faster/jx"
	"github.com/valyala/fastjson"

	"loader/bench/sample"
	"loader/internal/workload"
)

// BenchmarkJSONParsers compares other JSON parsers with the loader's decoder on the same audit events.
// The other parsers do less work: none writes to a column, and jx and fastjson convert no values.
func BenchmarkJSONParsers(b *testing.B) {
	chunk := sample.NewWorkloadChunk(b, workload.Audit())
	var jxDecoder jx.Decoder
	var fastjsonParser fastjson.Parser
	for _, parser := range []struct {
		name  string
		parse func([]byte) error
	}{
		{"encoding-json", func(text []byte) error { return json.Unmarshal(text, new(workload.AuditEvent)) }},
		{"encoding-json-v2", func(text []byte) error { return jsonv2.Unmarshal(text, new(workload.AuditEvent)) }},
		{"jx-walk", func(text []byte) error {
			jxDecoder.ResetBytes(text)
			return jxDecoder.ObjBytes(func(d *jx.Decoder, _ []byte) error { return d.Skip() })
		}},
		{"fastjson-walk", func(text []byte) error {
			_, err := fastjsonParser.ParseBytes(text)
			return err
		}},
	} {
		b.Run(parser.name, func(b *testing.B) {
			decoder := chunk.Plan.NewDecoder()
			decodeChunk := func() { chunk.DecodeRecords(b, decoder, sample.ChunkRecordCount) }
			parseChunk := func() {
				for i := range chunk.Records {
					if err := parser.parse(chunk.Records[i].Value); err != nil {
						b.Fatal(err)
					}
				}
			}
			sample.CompareParsers(b, sample.Parser{Name: "loader", ParseChunk: decodeChunk}, sample.Parser{Name: "parser", ParseChunk: parseChunk})
		})
	}
}
