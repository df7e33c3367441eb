package decode

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/decode/debezium"
	"loader/internal/decode/framing"
	"loader/internal/record"
	"loader/internal/schemaid"
	"loader/internal/table"
)

func TestDeleteWithUnreliableKeyIsRejected(t *testing.T) {
	const (
		postgres = `"connector":"postgresql","lsn":8`
		rejected = "!column tenant: the delete may have a made-up value"
		byID     = `{"id":1}`
	)
	definition := newTable("id UInt8; tenant String; bucket UInt8 MATERIALIZED; deleted UInt8")
	definition.Columns[2] = table.Column{Name: "bucket", Type: "UInt8", Kind: table.Materialized, Expr: "length(tenant)"}
	o, _ := newRegistryOptions(Avro, `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`)
	o.Format, o.Unwrap, definition.Deleted = JSON, Debezium, "deleted"
	for _, definition.ReplacingKey = range []string{"tenant, id", "cityHash64(bucket), id"} {
		p := mustCompile(t, definition, o)
		for _, c := range []struct{ event, key, expected string }{
			{changeEvent("d", `{"id":1,"tenant":""}`, postgres), byID, rejected},
			{changeEvent("d", `{"id":1,"tenant":null,"status":"new"}`, postgres), `{"schema":{},"payload":` + byID + `}`, rejected},
			{changeEvent("d", `{"id":1,"Tenant":0,"at":"1970-01-01T00:00:00.000000Z","status":"new"}`, postgres), withSchemaID(1, encodeLongs(1)),
				rejected},
			{changeEvent("d", `{"id":1,"tenant":"00000000-0000-0000-0000-000000000000"}`, postgres), byID, rejected},
			{changeEvent("d", `{"id":1,"tenant":"main","name":null}`, postgres), byID, rejected}, // No schema tells it from a default.
			{changeEvent("d", `{"id":1,"tenant":"a","name":"Ada","note":null}`, postgres), byID, `1 "a" 1`},
			{changeEvent("d", `{"id":1,"tenant":"a"}`, postgres), byID, `1 "a" 1`},
			{changeEvent("d", `{"id":0,"tenant":"a"}`, postgres), withSchemaID(1, encodeLongs(0)), `0 "a" 1`},
			{changeEvent("d", `{"id":1,"tenant":""}`, postgres), `{"tenant":"","id":1}`, `1 "" 1`},
			{changeEvent("d", `{"id":1,"tenant":"","name":"Ada","age":36}`, postgres), byID, `1 "" 1`},
			{changeEvent("d", `{"id":1,"tenant":""}`, postgres), "", `1 "" 1`}, // A table with no key logs whole rows.
			{changeEvent("d", `{"id":1,"tenant":""}`, `"connector":"mysql"`), byID, `1 "" 1`},
			{changeEvent("c", `{"id":1,"tenant":""}`, postgres), byID, `1 "" 0`},
		} {
			r := newRecord(c.event)
			r.Key = []byte(c.key)
			expectOutcome(t, c.event+" with key "+c.key, describeOutcome(t, p.NewDecoder(), r), c.expected)
		}
	}
}

func TestDeleteWithSourceDefaultsIsRejected(t *testing.T) {
	const (
		rejected = "!column tenant: the delete may have a made-up value"
		connect  = `{"type":"struct","fields":[{"field":"before","type":"struct","fields":[{"field":"id","type":"int32"},
			{"field":"tenant","type":"string","default":"main"},{"field":"qty","type":"int32","default":7},
			{"field":"day","type":"int32","name":"io.debezium.time.Date","default":20000}]}]}`
		avro = `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"int"},{"name":"tenant","type":"string","default":"main"},{"name":"qty","type":"int","default":7},
			{"name":"day","type":{"type":"int","logicalType":"date"},"default":20000}]}]},
			{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"}]}},
			{"name":"op","type":"string"}]}`
	)
	definition := newTable("id UInt8; tenant String; deleted UInt8")
	definition.Deleted, definition.ReplacingKey = "deleted", "tenant, id"
	byRegistry, _ := newRegistryOptions(Avro, avro)
	for _, c := range []struct {
		tenant   string
		qty, day int64
		expected string
	}{{"main", 7, 20000, rejected}, {"main", 8, 20001, `1 "main" 1`}, {"other", 7, 20000, `1 "other" 1`}} {
		row := fmt.Sprintf(`{"id":1,"tenant":%q,"qty":%d,"day":%d}`, c.tenant, c.qty, c.day)
		binary := encodeLongs(1, 1) + encodeString(c.tenant) + encodeLongs(c.qty, c.day) + encodeString("postgresql") + encodeString("d")
		for value, o := range map[string]Options{
			`{"schema":` + connect + `,"payload":` + changeEvent("d", row, `"connector":"postgresql"`) + `}`: {},
			withSchemaID(1, binary): byRegistry,
			binary:                  {Format: Avro, SchemaFile: []byte(avro)},
		} {
			o.Unwrap = Debezium
			p := mustCompile(t, definition, o)
			r := newRecord(value)
			r.Key = []byte(`{"id":1}`)
			expectOutcome(t, fmt.Sprintf("%s as %.20q", row, value), describeOutcome(t, p.NewDecoder(), r), c.expected)
		}
	}
}

// newReplacingDecoder decodes for a ReplacingMergeTree(version, deleted) with the given sorting key.
func newReplacingDecoder(t *testing.T, spec, key string, o Options, change ...func(*table.Table)) *Decoder {
	t.Helper()
	definition := newTable(spec + "; version UInt64; deleted UInt8")
	definition.Version, definition.Deleted, definition.ReplacingKey, o.Unwrap = "version", "deleted", key, Debezium
	for _, f := range change {
		f(definition)
	}
	p := mustCompile(t, definition, o)
	return p.NewDecoder()
}

func newUpdateRecord(before, after string) *record.Record {
	r := newRecord(`{"op":"u","source":{"connector":"postgresql","lsn":8},"before":` + before + `,"after":` + after + `}`)
	r.Key = []byte(`{"id":1}`)
	return r
}

func TestSortingKeyUpdateDeletesOldRow(t *testing.T) {
	const (
		spec         = "id UInt8; state String"
		a, b         = `{"id":1,"state":"a"}`, `{"id":1,"state":"b"}`
		changedKey   = `1 "a" 7 1; 1 "b" 8 0`
		unchangedKey = `1 "b" 8 0`
		unknown      = "!column state: the update has no before"
	)
	byState := newReplacingDecoder(t, spec, "state, id", Options{})
	immutable := newReplacingDecoder(t, spec, "state, id", Options{}, func(t *table.Table) { t.Columns[1].Comment = debezium.ImmutableMark })
	derived := newReplacingDecoder(t, spec+"; size UInt8 DEFAULT", "size, id", Options{},
		func(t *table.Table) { t.Columns[2].Expr = "length(state)" })
	withoutDeletedColumn := newReplacingDecoder(t, spec, "state, id", Options{}, func(t *table.Table) { t.Deleted = "" })
	nested := newReplacingDecoder(t, spec, "state, id", Options{Map: map[string]string{"state": "doc.states[0]"}})
	for i, c := range []struct {
		d                       *Decoder
		before, after, expected string
	}{
		{byState, a, b, changedKey},
		{byState, b, b, unchangedKey},
		{byState, `{"id":1,"state":null}`, `{"id":1,"state":"null"}`, `1 "" 7 1; 1 "null" 8 0`},
		{byState, a, `{"id":1}`, `1 "a" 7 1; 1 "" 8 0`},
		{byState, `{"id":256,"state":"a"}`, b, "!column id: in the update's before"},
		{byState, `null`, b, unknown},
		{immutable, `null`, b, unchangedKey},
		{derived, a, b, `1 "a" default 7 1; 1 "b" default 8 0`},
		{nested, `{"id":1,"doc":{"states":["a"]}}`, `{"id":1,"doc":{"states":["b"]}}`, changedKey},
		{withoutDeletedColumn, a, b, "!column state: the update changes this column of the sorting key"},
		{withoutDeletedColumn, b, b, unchangedKey},
		{newReplacingDecoder(t, spec, "id", Options{}), a, b, unchangedKey},
		{newReplacingDecoder(t, spec, "id", Options{}), `null`, b, unchangedKey},
		{newReplacingDecoder(t, spec, "state, id, version", Options{}), a, b, unchangedKey}, // a log of changes
	} {
		r := newUpdateRecord(c.before, c.after)
		expectOutcome(t, fmt.Sprint(i), describeOutcome(t, c.d, r), c.expected)
		if c.expected[0] != '!' {
			expectNoAllocations(t, c.d, r)
		}
	}
}

func TestRecordKeyFieldsInEveryFormat(t *testing.T) {
	const rejected, loaded = "!column state: the update has no before", `1 "b" 8 0`
	o, r := newRegistryOptions(Avro, `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`)
	r.schemas["2"] = &schemaid.Schema{Type: Protobuf,
		Text: `syntax = "proto3"; message Key { int32 id = 1; } message Wide { int32 id = 1; string state = 2; }`}
	o.Format = JSON
	d := newReplacingDecoder(t, "id UInt8; state String", "state, id", o)
	for _, c := range []struct{ key, header, expected string }{
		{`{"schema":{},"payload":{"id":1}}`, "", rejected}, {`{"schema":{},"payload":{"id":1,"state":"b"}}`, "", loaded},
		{withSchemaID(1, encodeLongs(1)), "", rejected}, {encodeLongs(1), withSchemaID(1, ""), rejected},
		{withSchemaID(2, "\x00\x08\x01"), "", rejected}, {withSchemaID(2, encodeLongs(1, 1)+"\x08\x01"), "", loaded},
		{`{"schema":{},"payload":1}`, "", loaded}, {"1", "", loaded}, {"", "", loaded}, {withSchemaID(3, ""), "", loaded},
	} {
		event := newUpdateRecord(`null`, `{"id":1,"state":"b"}`)
		event.Key = []byte(c.key)
		if c.header != "" {
			event.Headers = event.Headers.Append(framing.KeySchemaHeader, []byte(c.header))
		}
		expectOutcome(t, c.key, describeOutcome(t, d, event), c.expected)
	}
}

func TestDeleteWithDefaultVersionIsRejected(t *testing.T) {
	d := newReplacingDecoder(t, "id UInt8", "id", Options{Map: map[string]string{"version": "revision"}})
	for row, expected := range map[string]string{
		`{"id":1,"revision":0}`: "!column version: the delete may have a made-up value",
		`{"id":1,"revision":5}`: "1 5 1",
	} {
		r := newRecord(changeEvent("d", row, `"connector":"postgresql"`))
		r.Key = []byte(`{"id":1}`)
		expectOutcome(t, row, describeOutcome(t, d, r), expected)
	}
}

func TestUpdateWithUnchangedToastArrayIsRejected(t *testing.T) {
	const row = `{"id":1,"v":null}`
	floats := newReplacingDecoder(t, "id UInt8; v Array(Float32)", "id", Options{})
	expectOutcome(t, "floats", describeOutcome(t, floats, newUpdateRecord(`null`, row)),
		"!column v: the update's null may stand for a large array")
	expectOutcome(t, "with before", describeOutcome(t, floats, newUpdateRecord(row, row)), "1 [] 8 0")
	expectOutcome(t, "texts", describeOutcome(t, newReplacingDecoder(t, "id UInt8; v Array(String)", "id", Options{}),
		newUpdateRecord(`null`, row)), "1 [] 8 0")

	const schema = `{"type":"struct","fields":[{"field":"after","type":"struct","fields":[
		{"field":"v","type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}}]}]}`
	days := newUpdateRecord(`null`, `{"id":1,"v":`+strings.ReplaceAll(fmt.Sprint([]byte(debezium.Placeholder)), " ", ",")+`}`)
	days.Value = []byte(`{"schema":` + schema + `,"payload":` + string(days.Value) + `}`)
	expectOutcome(t, "dates", describeOutcome(t, newReplacingDecoder(t, "id UInt8; v Array(Date)", "id", Options{}), days),
		"!column v: the event has a placeholder")
}
