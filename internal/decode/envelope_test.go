package decode

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"loader/internal/decode/debezium"
	"loader/internal/decode/framing"
)

// wrapInConnectEnvelope returns Kafka Connect's envelope for a struct whose one field, v, has the given schema.
func wrapInConnectEnvelope(field, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"v",` + field + `}]},"payload":{"v":` + value + `}}`
}

// connectCases gives a column, a field's schema, and pairs of a value and its outcome.
func connectCases() [][]string {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	named := func(name string) string { return `"type":"int64","name":"` + name + `"` }
	return [][]string{
		{"Nullable(Decimal(9, 2))", decimal, `"hQ=="`, `"-1.23"`, `"1234"`, `"-26588.24"`, `"\/w=="`, `"-0.01"`, `12.5`, `"12.50"`, `null`,
			`null`,
			`"12.5"`, `!column v: the value does not fit the record's own schema: expected base64`, `""`, `!base64`, `"f/////8="`, `!out of range`},
		{"String", decimal, `"hQ=="`, `"-1.23"`},
		{"Decimal(9, 2)", `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"`, `"hQ=="`, `!no scale`},
		{"Decimal(9, 2)", `"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},` +
			`{"field":"value","type":"bytes"}]`,
			`{"scale":1,"value":"DA=="}`, `"1.20"`, `{"value":"DA=="}`, `!scale and value`},
		{"String", `"type":"bytes"`, `"aGk="`, `"hi"`, `""`, `""`},
		{"UInt16", `"type":"string"`, `"1234"`, `1234`},
		{"Date32", named("org.apache.kafka.connect.data.Date"), `-1`, `"1969-12-31"`, `1.5`, `!whole number`, `9999999999`, `!whole number`},
		{"Time64(3)", named("org.apache.kafka.connect.data.Time"), `36900001`, `"10:15:00.001"`},
		{"DateTime64(3)", named("org.apache.kafka.connect.data.Timestamp"), `1740910500`, `"1970-01-21T03:35:10.5Z"`},
		{"DateTime64(9)", named("io.debezium.time.NanoTimestamp"), `5`, `"1970-01-01T00:00:00.000000005Z"`},
		{"DateTime", `"type":"string","name":"io.debezium.time.ZonedTimestamp"`, `"2025-03-02T11:15:00+01:00"`, `"2025-03-02T10:15:00Z"`},
		{"Map(String, UInt8)", `"type":"string","name":"io.debezium.data.Json"`, `"{\"a\":1}"`, `{"a":1}`},
		{"Array(Decimal(9, 2))", `"type":"array","items":{` + decimal + `}`, `["AQ==",null]`, `["0.01","0.00"]`, `{}`, `!an array`},
		{"Map(Int8, Decimal(9, 2))", `"type":"map","keys":{"type":"int8"},"values":{` + decimal + `}`,
			`[[7,"AQ=="],[8,"Ag=="]]`, `{"7":"0.01","8":"0.02"}`, `[[7]]`, `!a key and a value`},
		{"Map(String, Decimal(9, 2))", `"type":"map","keys":{"type":"string"},"values":{` + decimal + `}`, `{"k":"AQ=="}`, `{"k":"0.01"}`},
		{"UInt8", `"type":"integer"`, `1`, `!not a Kafka Connect schema`},
	}
}

func TestConnectValues(t *testing.T) {
	for _, c := range connectCases() {
		d := newDecoder(t, "v "+c[0], Options{Unwrap: Connect})
		for pair := range slices.Chunk(c[2:], 2) {
			r := newRecord(wrapInConnectEnvelope(c[1], pair[0]))
			expectOutcome(t, string(r.Value), describeOutcome(t, d, r), pair[1])
			if pair[1][0] != '!' {
				expectNoAllocations(t, d, r)
			}
		}
	}
}

func TestConnectEnvelope(t *testing.T) {
	expectOutcomes(t, "v Decimal(9, 2); _extra String", Options{Unwrap: Connect},
		"\ufeff{\n\"payload\": {\"v\": 1, \"w\": 2},\r\n\"schema\": null\n}\n", `"1.00" {"w": 2}`,
		`[{"payload":{"v":1}},{"payload":{"v":"2.5"}}]`, `"1.00"; "2.50"`,
		`{"payload":{"v":"1234"}}`, `!may be a decimal in base64`, `{"v":1}`, `!check --unwrap`, `{"schema":null,"payload":null}`, `!not null`,
		`{"schema":1,"payload":{}}`, `!an object as the record's schema`, `{"payload":{"v":1},"x":[}`, `!malformed`,
		`{"payload":{"v":1}} x`, `!malformed`,
		`{"payload":5}`, `!expected a JSON object`, ` `, `!empty`, "\x08\x96\x01", `!--format`)
}

func TestCloudEvents(t *testing.T) {
	const attributes = `"specversion":"1.0","id":"e1","time":"2025-03-02T10:15:00Z","tenant":7`
	const columns = "id UInt8; ce_id String; ce_time DateTime; tenant UInt8; ce_subject Nullable(String)"
	const row = `1 "e1" "2025-03-02T10:15:00Z" 7 null`
	headers := []string{"ce_specversion", "1.0", "ce_id", "e1", "CE_Time", "2025-03-02T10:15:00Z", "ce_tenant", "7"}
	event := func(data string) string { return "{" + attributes + "," + data + "}" }
	encoded := func(data string) string {
		return event(`"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"`)
	}
	o := Options{Unwrap: CloudEvents, Map: map[string]string{"tenant": "envelope:tenant"}}
	expectOutcomes(t, columns, o, event(`"data":{"id":1}`), row, event(`"data":"{\"id\":1}"`), row, encoded(`{"id":1}`), row,
		"["+encoded(`{"id":1}`)+","+event(`"data":[{"id":1}]`)+"]", row+"; "+row,
		event(`"data":{"id":300}`), `!column id: out of range`, event(`"data":null`), `!no data`, event(`"data":{},"data_base64":""`), `!both`,
		event(`"data_base64":"?"`), `!not base64`, `{"id":1}`, `!check --unwrap`,
		`{"specversion":"1.0","time":"soon","data":{"id":1}}`, `!column ce_time`)
	d := newDecoder(t, columns, o)
	expectOutcome(t, "binary", describeOutcome(t, d, withHeaders(`{"id":1}`, headers...)), row)
	structured := withHeaders(event(`"data":{"id":1}`), "ce_specversion", "1.0", "Content-Type", "application/CloudEvents+json; charset=UTF-8")
	expectOutcome(t, "structured", describeOutcome(t, d, structured), row)
	expectNoAllocations(t, d, structured, withHeaders(`{"id":1}`, headers...), newRecord(encoded(`{"id":1}`)))

	o.Format, o.SchemaFile = Avro, []byte(`{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`)
	expectOutcomes(t, columns, o, encoded(encodeLongs(1)), row, encodeLongs(1), `!check --unwrap`)
	expectOutcome(t, "binary Avro", describeOutcome(t, newDecoder(t, columns, o), withHeaders(encodeLongs(1), headers...)), row)
}

// newDebeziumDecoder returns a decoder for a ReplacingMergeTree(version, deleted) that starts with the given columns.
func newDebeziumDecoder(t testing.TB, spec, versionType string, o Options) *Decoder {
	t.Helper()
	definition := newTable(spec + "; version " + versionType + "; deleted UInt8")
	definition.Version, definition.Deleted, o.Unwrap = "version", "deleted", Debezium
	p := mustCompile(t, definition, o)
	return p.NewDecoder()
}

func changeEvent(op, row, source string) string {
	images := `"before":{"id":99},"after":` + row
	if op == "d" {
		images = `"before":` + row + `,"after":null`
	}
	return `{` + images + `,"source":{` + source + `},"op":"` + op + `"}`
}

func TestDebeziumOperations(t *testing.T) {
	d := newDebeziumDecoder(t, "id UInt8; _op String; db String; was Nullable(UInt8)", "UInt64",
		Options{Map: map[string]string{"db": "envelope:source.db", "was": "envelope:before.id"}})
	for pair := range slices.Chunk([]string{
		"c", `1 "c" "shop" 99 50 0`, "u", `1 "u" "shop" 99 50 0`, "r", `1 "r" "shop" 99 49 0`, "d", `1 "d" "shop" 1 50 1`,
		"t", `!truncated`, "m", `!not a change`, "x", `!check --unwrap`,
	}, 2) {
		event := changeEvent(pair[0], `{"id":1}`, `"db":"shop","lsn":50`)
		for _, text := range []string{event, `{"schema":{"type":"struct","fields":[]},"payload":` + event + `}`, withSchemaID(1, event)} {
			expectOutcome(t, text, describeOutcome(t, d, newRecord(text)), pair[1])
			if pair[1][0] != '!' {
				expectNoAllocations(t, d, newRecord(text))
			}
		}
	}
	expectOutcomes(t, "id UInt8", Options{Unwrap: Debezium}, changeEvent("u", `{"id":1}`, ""), `1`,
		changeEvent("d", `{"id":1}`, ""), `!look like an insert`,
		changeEvent("u", `null`, ""), `!event's after`, `{"id":1}`, `!check --unwrap`, changeEvent("c", `{"id":"AQ=="}`, ""), `!base64`)

	definition := newTable("id UInt8; at DateTime")
	definition.Version = "at"
	if _, err := Compile(definition, Options{Unwrap: Debezium}); err == nil || !strings.Contains(err.Error(), "--map at=at") {
		t.Errorf("got %v", err)
	}
}

// TestDebeziumVersionsIncrease lists events in the order in which each must replace the one before.
func TestDebeziumVersionsIncrease(t *testing.T) {
	binlog := func(file, pos, row int) string {
		return fmt.Sprintf(`"file":"my.bin.%06d","pos":%d,"row":%d`, file, pos, row)
	}
	lsn := func(commit, change string, serial int) string {
		return fmt.Sprintf(`"commit_lsn":"00000027:00000758:%s","change_lsn":"00000027:00000758:%s","event_serial_no":%d`, commit, change, serial)
	}
	mysql := []string{"r", binlog(9, 154, 0), "u", binlog(9, 154, 0), "u", binlog(9, 154, 4095), "d", binlog(9, 1<<32-1, 0), "c",
		binlog(10, 4, 0)}
	for _, c := range []struct {
		column string
		events []string
	}{
		{"UInt64", []string{
			"r", `"lsn":1000,"sequence":"[null,\"1000\"]"`,
			"u", `"lsn":990,"sequence":"[null,\"990\"]"`, // from a transaction that was open during the snapshot
			"r", `"lsn":1280,"sequence":"[\"1100\",\"1280\"]"`, "u", `"lsn":1280`, "d", `"lsn":9007199254740992`, "c", `"lsn":9007199254740993`,
		}},
		{"Int64", []string{"r", `"lsn":null,"snapshot":"incremental"`, "u", `"lsn":8`}},
		{"UInt64", mysql},
		{"UInt128", append(mysql, "u", binlog(10, 4, 4096), "u", binlog(10, 1<<32, 0))},
		{"UInt256", []string{"r", `"commit_lsn":"00000027:00000758:0003","change_lsn":null`, "d", lsn("0003", "0002", 1), "c",
			lsn("0003", "0002", 2), "u", lsn("000a", "0001", 1)}},
	} {
		d := newDebeziumDecoder(t, "id UInt8", c.column, Options{})
		var last []byte
		for event := range slices.Chunk(c.events, 2) {
			r := newRecord(changeEvent(event[0], `{"id":1}`, event[1]))
			r.Offset = int64(d.Block().RowCount())
			_, err := decodeRows(t, d, r)
			if err != nil {
				t.Fatalf("%s: %v", event, err)
			}
			version := slices.Clone(d.rows.row.columns[1].writer.fixed.Row(d.Block().RowCount() - 1))
			slices.Reverse(version)
			if slices.Compare(version, last) <= 0 {
				t.Errorf("%s: version %x follows %x", event, version, last)
			}
			last = version
		}
	}
	d := newDebeziumDecoder(t, "id UInt8", "UInt64", Options{})
	for source, expected := range map[string]string{
		binlog(1, 1<<32, 0): `!UInt128`, binlog(1<<20-1, 1<<32-1, 0): `!UInt128`, binlog(1<<20, 4, 0): `!UInt128`,
		lsn("0003", "0002", 1): `!UInt256`, `"scn":"5"`: `!kafka:offset`, `"lsn":-5`: `!no position`,
	} {
		expectOutcome(t, source, describeOutcome(t, d, newRecord(changeEvent("u", `{"id":1}`, source))), expected)
	}
	r := newRecord(changeEvent("u", `{"id":1}`, ""))
	r.Offset = 41
	expectOutcome(t, "offset", describeOutcome(t,
		newDebeziumDecoder(t, "id UInt8", "UInt64", Options{Map: map[string]string{"version": "kafka:offset"}}), r), `1 41 0`)
}

func TestDebeziumPlaceholdersAreNeverStored(t *testing.T) {
	const text = `"` + debezium.Placeholder + `"`
	numbers := strings.ReplaceAll(fmt.Sprint([]byte(debezium.Placeholder)), " ", ", ")
	event := func(op, value string) string { return changeEvent(op, `{"id":1,"v":`+value+`}`, `"lsn":8`) }
	stored, extra, unused := newDebeziumDecoder(t, "id UInt8; v String", "UInt64", Options{}),
		newDebeziumDecoder(t, "id UInt8; _extra String", "UInt64", Options{}), newDebeziumDecoder(t, "id UInt8", "UInt64", Options{})
	for _, value := range []string{
		text, `[` + text + `]`, `{` + text + `:` + text + `}`, fmt.Sprintf("%q", `{`+text+`:`+text+`}`), numbers,
		fmt.Sprintf(`"%x"`, debezium.Placeholder),
		`"` + base64.StdEncoding.EncodeToString([]byte(debezium.Placeholder)) + `"`, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`,
	} {
		expectOutcome(t, value, describeOutcome(t, stored, newRecord(event("u", value))), `!column v: the event has a placeholder`)
		expectOutcome(t, value, describeOutcome(t, extra, newRecord(event("c", value))), "!field `v`: the event has a placeholder")
		expectOutcome(t, value, describeOutcome(t, unused, newRecord(event("u", value))), `1 8 0`)
		expectOutcome(t, value, describeOutcome(t, stored, newRecord(event("d", value))), `1 "" 8 1`)
	}
	for _, value := range []string{`"see ` + debezium.Placeholder + `"`, `[95,95]`, `[]`, `{}`, numbers[:len(numbers)-1] + ",1]"} {
		if got := describeOutcome(t, stored, newRecord(event("u", value))); got[0] == '!' {
			t.Errorf("%s: %s", value, got)
		}
	}

	const schema = `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},{"name":"v","type":"bytes"}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"S","fields":[{"name":"lsn","type":["null","long"]}]}},
		{"name":"op","type":"string"}]}`
	d := newDebeziumDecoder(t, "id UInt8; v String", "UInt64", avroFileOptions(schema))
	update := newRecord(encodeLongs(0, 1, 1) + encodeString("a") + encodeLongs(1, 8) + encodeString("u"))
	expectOutcome(t, "Avro", describeOutcome(t, d, update), `1 "a" 8 0`)
	expectOutcome(t, "Avro", describeOutcome(t, d, newRecord(encodeLongs(0, 1, 1)+encodeString(debezium.Placeholder)+encodeLongs(1,
		8)+encodeString("u"))), `!column v: the event has a placeholder`)
	expectOutcome(t, "Avro", describeOutcome(t, d,
		newRecord(encodeLongs(1, 1)+encodeString(debezium.Placeholder)+encodeLongs(0, 1, 8)+encodeString("d"))), `1 "" 8 1`)
	expectNoAllocations(t, d, update)
}

func TestSecondEnvelopeIsRejected(t *testing.T) {
	expectOutcomes(t, "id UInt8", Options{Unwrap: Connect}, `{"payload":{"id":1}} {"payload":{"id":2}}`, `!one envelope or an array`,
		`{"payload":x}`, `!cannot stand here`)
}

// FuzzEnvelopes checks that no record leaves a partial row, or loads if it is malformed.
func FuzzEnvelopes(f *testing.F) {
	const columns = "id UInt8; v Map(String, Decimal(9, 2)); v.a String; ce_id String; _extra String"
	decoders := []*Decoder{
		newDecoder(f, columns, Options{Unwrap: Connect}),
		newDecoder(f, "v String", Options{Unwrap: Connect}),
		newDecoder(f, columns, Options{Unwrap: CloudEvents}),
		newDebeziumDecoder(f, columns, "UInt256", Options{Map: map[string]string{"ce_id": "envelope:source.a[1]"}}),
	}
	for _, c := range connectCases() {
		f.Add(wrapInConnectEnvelope(c[1], c[2]))
	}
	f.Add(`[{"specversion":"1.0","id":"e","data":{"id":1}},{"specversion":"1.0","data_base64":"eyJpZCI6MX0="}]`)
	f.Add(changeEvent("d", `{"id":1,"v":["`+debezium.Placeholder+`"]}`, `"file":"b.01","pos":4,"row":0,"a":[1,2]`))
	f.Add(changeEvent("r", `{"id":1,"v":{"a":1}}`, `"commit_lsn":"00000027:00000758:0003","sequence":"[null,1]"`))
	f.Fuzz(func(t *testing.T, value string) {
		for i, d := range decoders {
			d.Block().Reset(1 << 20)
			r := newRecord(value)
			describeOutcome(t, d, r)
			if d.Block().RowCount() > 0 && !json.Valid(r.Value[framing.FindJSONStart(r.Value):]) {
				t.Fatalf("decoder %d loaded malformed JSON", i)
			}
		}
	})
}
