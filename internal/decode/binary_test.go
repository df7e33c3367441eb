package decode

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"loader/internal/decode/framing"
	"loader/internal/record"
	"loader/internal/schemaid"
)

// fakeRegistry contains schemas by the text of their ids.
type fakeRegistry struct {
	schemas      map[string]*schemaid.Schema
	err          error
	requestCount atomic.Int32
}

func (r *fakeRegistry) Schema(_ context.Context, id schemaid.ID) (*schemaid.Schema, error) {
	r.requestCount.Add(1)
	if s := r.schemas[id.String()]; s != nil || r.err != nil {
		return s, r.err
	}
	return nil, schemaid.ErrUnknown
}

// newRegistryOptions returns options for a registry that has the texts as its schemas 1, 2 and so on.
func newRegistryOptions(format Format, texts ...string) (Options, *fakeRegistry) {
	r := &fakeRegistry{schemas: map[string]*schemaid.Schema{}}
	for i, text := range texts {
		r.schemas[fmt.Sprint(i+1)] = &schemaid.Schema{Type: format, Text: text}
	}
	return Options{Format: format, Schemas: r}, r
}

func withSchemaID(id int, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id))) + body
}

func withHeaders(value string, pairs ...string) *record.Record {
	r := newRecord(value)
	for pair := range slices.Chunk(pairs, 2) {
		r.Headers = r.Headers.Append(pair[0], []byte(pair[1]))
	}
	return r
}

// expectNoAllocations decodes valid records, once to fill the caches and then counting allocations.
func expectNoAllocations(t *testing.T, d *Decoder, records ...*record.Record) {
	t.Helper()
	if n := testing.AllocsPerRun(5, func() {
		d.Block().Truncate(0)
		for _, r := range records {
			if _, err := decodeRows(t, d, r); err != nil {
				t.Fatal(err)
			}
		}
	}); n != 0 {
		t.Errorf("%.100q: %v allocations", records[0].Value, n)
	}
}

// measureAllocatedBytes returns the fewest bytes that f allocates in a few runs, since the count covers the whole process.
func measureAllocatedBytes(prepare func() (f func())) uint64 {
	minimum := ^uint64(0)
	for range 3 {
		var before, after runtime.MemStats
		f := prepare()
		runtime.ReadMemStats(&before)
		f()
		runtime.ReadMemStats(&after)
		minimum = min(minimum, after.TotalAlloc-before.TotalAlloc)
	}
	return minimum
}

func TestSchemaIDs(t *testing.T) {
	const guid = "\x8f\x14\xe4\x5f\xce\xea\x46\x7f\xa0\xe6\x0c\x1b\x2d\x3e\x4f\x50"
	o, r := newRegistryOptions(Avro, avroRecord(`"int"`), avroRecord(`"string"`), `{"type":"nothing"}`)
	r.schemas["8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"] = r.schemas["1"]
	r.schemas["4"] = &schemaid.Schema{Type: Protobuf, Text: "message M {}"}
	r.schemas["5"] = &schemaid.Schema{Type: Avro, Text: avroRecord(`"int"`) + strings.Repeat(" ", 4<<20)}
	expectOutcomes(t, "v UInt8", o,
		withSchemaID(1, encodeLongs(7)), `7`, withSchemaID(2, encodeString("8")), `8`, "\x01"+guid+encodeLongs(9), `9`,
		withSchemaID(3, ""), `!schema 3 cannot be used`, withSchemaID(4, ""), `!needs --format protobuf`, withSchemaID(5, ""), `!larger than`,
		withSchemaID(6, ""), "!no such schema; got `schema 6`", ``, `!empty`, "\x00\x00", `!no schema id`, ` {"v":1}`, `!starts like JSON`)

	d := newDecoder(t, "v UInt8", o)
	expectOutcome(t, "number", describeOutcome(t, d, withHeaders(encodeLongs(0), framing.ValueSchemaHeader, withSchemaID(1, ""))), `0`)
	expectOutcome(t, "GUID", describeOutcome(t, d, withHeaders(encodeLongs(3), framing.ValueSchemaHeader, "\x01"+guid)), `3`)
	expectOutcome(t, "the key's", describeOutcome(t, d, withHeaders(withSchemaID(1, encodeLongs(4)), "__key_schema_id", withSchemaID(2, ""))),
		`4`)
	expectOutcome(t, "text", describeOutcome(t, d, withHeaders(encodeLongs(3), framing.ValueSchemaHeader, "1")), `!does not hold a schema id`)

	// The first record starts as a prefix does, but has none.
	o.SchemaFile = []byte("\ufeff" + avroRecord(`"int"`, `"float"`))
	expectOutcomes(t, "v UInt8", o, "\x00\x00\x00\x00\x01", `0`, withSchemaID(1, encodeLongs(7)), `7`)
	o.Schemas = nil
	expectOutcomes(t, "v UInt8", o, withSchemaID(1, encodeLongs(7)), `!use --schema-registry`)
}

func TestJSONWithSchemaIDPrefix(t *testing.T) {
	expectOutcomes(t, "id UInt8", Options{},
		withSchemaID(7, `{"id":1}`), `1`, withSchemaID(0x7b7b7b7b, ` [{"id":2}]`), `2`, "\x01"+strings.Repeat("g", 16)+`{"id":3}`, `3`,
		withSchemaID(7, `{"id":300}`), `!out of range for UInt8: expected 0 to 255; got `+"`300`"+` at byte 11`,
		withSchemaID(7, `{"id":`), `!ends too early`,
		withSchemaID(7, encodeString("text")), `!--format avro`, withSchemaID(7, "{\x02\x04"), `!--format avro`,
		withSchemaID(7, ""), `!--format avro`,
		"\x0a\x03abc", `!--format`, "\x0a{abc\x10\x01", `!--format`, "Obj\x01", `!container file`)
}

func TestEachSchemaIsCompiledOnce(t *testing.T) {
	const versions = 100
	var texts []string
	var records []*record.Record
	for i := range versions {
		texts = append(texts, fmt.Sprintf(`{"type":"record","name":"R","fields":[{"name":"n%d","type":"int"},{"name":"v","type":"int"}]}`, i))
		records = append(records, newRecord(withSchemaID(i+1, encodeLongs(-1, int64(i)))))
	}
	o, r := newRegistryOptions(Avro, texts...)
	plan := mustCompile(t, newTable("v UInt8; _extra String"), o)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			d := plan.NewDecoder()
			for i, r := range records {
				expectOutcome(t, texts[i], describeOutcome(t, d, r), fmt.Sprintf(`%d {"n%[1]d":-1}`, i))
			}
		})
	}
	workers.Wait()
	expectNoAllocations(t, plan.NewDecoder(), records...)
	if requestCount := r.requestCount.Load(); requestCount != versions {
		t.Errorf("%d schema requests", requestCount)
	}
}

func TestDeclaredSizesAreNotPreallocated(t *testing.T) {
	const proto = `syntax = "proto3"; message M { string s = 1; repeated int32 v = 2; M m = 3; }`
	filler := strings.Repeat("\x00", 1<<16)
	for _, size := range []int64{1 << 17, 1 << 30, 1<<63 - 1} {
		for _, c := range []struct {
			format        Format
			schema, value string
		}{
			{Avro, avroRecord(`"string"`), encodeLongs(size)},
			{Avro, avroRecord(`{"type":"bytes","logicalType":"decimal","precision":9}`), encodeLongs(size)},
			{Avro, avroRecord(`{"type":"array","items":"int"}`), encodeLongs(size)},
			{Avro, avroRecord(`{"type":"array","items":"null"}`), encodeLongs(size)},
			{Avro, avroRecord(`{"type":"array","items":"int"}`), encodeLongs(-size, size)},
			{Avro, avroRecord(`{"type":"map","values":"null"}`), encodeLongs(size)},
			{Avro, avroRecord(`{"type":"map","values":"null"}`), encodeLongs(1, size)},
			{Protobuf, proto, "\x0a" + encodeVarint(uint64(size))},
			{Protobuf, proto, "\x12" + encodeVarint(uint64(size))},
			{Protobuf, proto, "\x1a" + encodeVarint(uint64(size))},
			{Protobuf, proto, "\x22" + encodeVarint(uint64(size))},
		} {
			plan := mustCompile(t, newTable("v String"), Options{Format: c.format, SchemaFile: []byte(c.schema)})
			r := newRecord(c.value + filler)
			if n := measureAllocatedBytes(func() func() {
				d := plan.NewDecoder()
				return func() {
					if _, err := decodeRows(t, d, r); err == nil {
						t.Errorf("%s: loaded %q", c.schema, c.value)
					}
				}
			}); n > uint64(len(r.Value)) {
				t.Errorf("%s: %q took %d bytes", c.schema, c.value, n)
			}
		}
	}
}

func TestFormatOptions(t *testing.T) {
	const two = `syntax = "proto3"; package p; message A { int32 v = 1; } message B { int32 v = 2; }`
	for expected, o := range map[string]Options{
		"expected json, avro or protobuf":    {Format: "xml"},
		"expected none, connect":             {Unwrap: "soap"},
		"needs --schema-registry":            {Format: Avro},
		"--schema needs --format":            {SchemaFile: []byte("{}")},
		"--message needs":                    {Format: Avro, SchemaFile: []byte("{}"), Message: "A"},
		"--schema: it is not JSON":           {Format: Avro, SchemaFile: []byte(two)},
		"neither a FileDescriptorSet":        {Format: Protobuf, SchemaFile: []byte("{}")},
		"name one of its messages: p.A, p.B": {Format: Protobuf, SchemaFile: []byte(two)},
		"braces nest deeper":                 {Format: Protobuf, SchemaFile: []byte(strings.Repeat("message A {", 1<<16))},
		"--unwrap cloudevents or":            {Map: map[string]string{"v": "envelope:id"}},
		"with --unwrap debezium":             {Map: map[string]string{"v": "debezium:version"}},
		"64 bits or more":                    {Unwrap: Debezium, Map: map[string]string{"v": "debezium:version"}},
	} {
		if _, err := Compile(newTable("v UInt8"), o); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
	for _, name := range []string{"B", "p.B", ".p.B"} {
		expectOutcomes(t, "v UInt8", Options{Format: Protobuf, SchemaFile: []byte(two), Message: name}, "\x10\x05", `5`)
	}
}

func TestInvalidSchemaErrorBecomesReason(t *testing.T) {
	o, r := newRegistryOptions(Avro)
	r.err = fmt.Errorf("it lacks a reference: %w", schemaid.ErrUnknown)
	expectOutcomes(t, "v UInt8", o, withSchemaID(1, encodeLongs(1)), `!it lacks a reference`)
}

func TestRegistryOutageIsRetriedAndUnknownSchemaIsDeadLettered(t *testing.T) {
	o, r := newRegistryOptions(Avro, avroRecord(`"int"`))
	d, outage := newDecoder(t, "v UInt8", o), errors.New("connection refused")
	r.err = outage
	result, err := d.DecodeRecord(t.Context(), newRecord(withSchemaID(1, encodeLongs(5))), nil)
	if !errors.Is(err, outage) || result != (Result{}) || d.Block().RowCount() != 0 {
		t.Fatalf("during the outage: %+v, %v", result, err)
	}
	r.err = nil
	expectOutcome(t, "after the outage", describeOutcome(t, d, newRecord(withSchemaID(1, encodeLongs(5)))), `5`)
	expectOutcome(t, "unknown id", describeOutcome(t, d, newRecord(withSchemaID(2, encodeLongs(5)))), `!no such schema`)
	r.err = outage
	expectOutcome(t, "cached schema", describeOutcome(t, d, newRecord(withSchemaID(1, encodeLongs(6)))), `6`)
}
