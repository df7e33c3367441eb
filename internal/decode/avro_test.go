package decode

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"loader/internal/schemaid"

	avrolib "github.com/twmb/avro"
)

// avroRecord returns the schema of a record whose fields v, w, x and so on have the given types.
func avroRecord(types ...string) string {
	return `{"type":"record","name":"R","fields":[` + joinGenerated(len(types), ",", func(i int) string {
		return fmt.Sprintf(`{"name":"%c","type":%s}`, 'v'+i, types[i])
	}) + `]}`
}

func logicalType(base, name string) string {
	return `{"type":"` + base + `","logicalType":"` + name + `"}`
}

func avroFileOptions(schema string) Options { return Options{Format: Avro, SchemaFile: []byte(schema)} }

func encodeLongs(numbers ...int64) string {
	var b []byte
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return string(b)
}

func encodeString(text string) string { return encodeLongs(int64(len(text))) + text }

func encodeFloat(v float32) string {
	return string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(v)))
}
func encodeDouble(v float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)))
}

type avroCase struct {
	column, field string
	pairs         []string // of a value and its expectation
}

func avroCases() []avroCase {
	const (
		id     = "\x8f\x14\xe4\x5f\xce\xea\x46\x7f\xa0\xe6\x0c\x1b\x2d\x3e\x4f\x50"
		money  = `{"type":"bytes","logicalType":"decimal","precision":40,"scale":3}`
		uuid   = `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`
		enum   = `{"type":"enum","name":"E","symbols":["NEW","PAID","LOST"]}`
		ints   = `{"type":"array","items":"int"}`
		pair   = `{"type":"record","name":"P","fields":[{"name":"Lo","type":"int"},{"name":"hi","type":["null","string"]}]}`
		linked = `{"type":"record","name":"L","fields":[{"name":"n","type":["null","L"]}]}`
	)
	millis := logicalType("long", "timestamp-millis")
	newCase := func(column, field string, pairs ...string) avroCase { return avroCase{column, field, pairs} }
	return []avroCase{
		newCase("UInt8", `"int"`, encodeLongs(255), `255`, encodeLongs(256), `!column v: out of range for UInt8`,
			encodeLongs(-1), `!out of range`,
			encodeLongs(1<<31), `!more than 32 bits`, "\x80", `!ends too early`, encodeLongs(1, 1), `!bytes are left`),
		newCase("Int64", `"long"`, encodeLongs(math.MinInt64), `-9223372036854775808`, strings.Repeat("\xff", 9)+"\x02", `!longer than 64 bits`),
		newCase("Bool", `"boolean"`, "\x01", `true`, "\x02", `!neither 0 nor 1`),
		newCase("Float32", `"double"`, encodeDouble(0.5), `5e-01`, encodeDouble(1e39), `!out of range`, encodeDouble(1e-60), `!out of range`,
			encodeDouble(math.NaN()), `"NaN"`, "1234", `!too early`),
		newCase("Int64", `"double"`, encodeDouble(1<<62), `4611686018427387904`, encodeDouble(1.5), `!fraction`,
			encodeDouble(math.Inf(1)), `!expected an integer`, encodeDouble(1e19), `!out of range`),
		newCase("Decimal(9, 2)", `"float"`, encodeFloat(0.1), `"0.10"`, encodeFloat(0.125), `!lose digits`),
		newCase("String", `"float"`, encodeFloat(0.1), `"0.1"`),
		newCase("Decimal(9, 2)", money, encodeString("\x04\xce"), `"1.23"`, encodeString("\xff\xff\xfb\x32"), `"-1.23"`,
			encodeString("\x04\xcf"), `!lose digits`,
			encodeString("\x7f\xff\xff\xff\xff\xff\xff\xff\xff\xf0"), `!`, encodeString(""), `!no bytes`,
			encodeString(strings.Repeat("1", 1025)), `!longer than 1024`),
		newCase("String", money, encodeString("\xfb\x32"), `"-1.230"`, encodeString("\x01"+strings.Repeat("\x00", 8)), `"18446744073709551.616"`),
		newCase("UInt8", `{"type":"fixed","name":"D","size":2,"logicalType":"decimal","precision":4,"scale":2}`, "\x00\xc8", `2`,
			"\x00\xc9", `!fraction`),
		newCase("Decimal(9, 2)", logicalType("bytes", "big-decimal"), encodeString(encodeString("\x0c")+encodeLongs(-1)), `"120.00"`,
			encodeString(encodeString("\x0c")), `!`,
			encodeString(encodeString("\x0c")+encodeLongs(math.MinInt32)), `!out of range`),
		newCase("Decimal(9, 2)", `"bytes"`, encodeString("12"), `!expected a`),
		newCase("String", `"bytes"`, encodeString("\x00\xff"), "\"\\u0000\xff\"", encodeLongs(-1), `!negative`, encodeLongs(2)+"a", `!too early`),
		newCase("UUID", uuid, id, `"8f14e45fceea467fa0e60c1b2d3e4f50"`),
		newCase("String", uuid, id, `"8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"`),
		newCase("IPv6", `"bytes"`, encodeString("\xc0\x00\x02\x07"), `"::ffff:192.0.2.7"`, encodeString("12345"), `!IPv6`),
		// The next field's bytes could be mistaken for the rest of the address.
		newCase("IPv4", `"string"},{"name":"w","type":"string"`, encodeString("192.0.2.1")+encodeString(strings.Repeat("1", 24)), `"192.0.2.1"`,
			encodeString("192.0.2.1")+encodeString(strings.Repeat("1", 30)), `"192.0.2.1"`,
			encodeString("192.0.2.")+encodeString(strings.Repeat("1", 25)), `!IPv4`),
		newCase("Nullable(UUID)", logicalType("string", "uuid"), encodeString(""), `null`, encodeString("x"), `!expected a UUID`),
		newCase("Enum8('paid' = 5, 'NEW' = 7)", enum, encodeLongs(0), `"NEW"`, encodeLongs(1), `"paid"`, encodeLongs(2), `!labels`,
			encodeLongs(3), `!no such symbol`),
		newCase("UInt8 DEFAULT", `["null","int","string"]`, encodeLongs(0), `default`, encodeLongs(1, 4), `4`,
			encodeLongs(2)+encodeString("5"), `5`, encodeLongs(-1), `!no such branch`),

		// Unit detection would misread or reject each of these.
		newCase("DateTime64(3)", millis, encodeLongs(1740910500), `"1970-01-21T03:35:10.5Z"`, encodeLongs(-1), `"1969-12-31T23:59:59.999Z"`,
			encodeLongs(math.MaxInt64), `!out of range`),
		newCase("DateTime64(3)", logicalType("long", "timestamp-micros"), encodeLongs(1740910500123), `"1970-01-21T03:35:10.5Z"`,
			encodeLongs(-1), `"1969-12-31T23:59:59.999Z"`),
		newCase("DateTime64(9)", logicalType("long", "timestamp-nanos"), encodeLongs(5), `"1970-01-01T00:00:00.000000005Z"`),
		newCase("DateTime64(3)", `"long","logicalType":"timestamp-millis"`, encodeLongs(1740910500), `"1970-01-21T03:35:10.5Z"`),
		newCase("DateTime64(3)", `["null","long"],"logicalType":"timestamp-millis"`, encodeLongs(1, 1740910500), `"1970-01-21T03:35:10.5Z"`),
		newCase("Decimal(9, 2)", `"bytes","logicalType":"decimal","precision":4,"scale":1`, encodeString("\x0c"), `"1.20"`),
		newCase("DateTime64(6)", `{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, encodeLongs(5),
			`"1970-01-01T00:00:00.000005Z"`),
		newCase("DateTime64(3)", logicalType("long", "unheard-of"), encodeLongs(1740910500), `"2025-03-02T10:15:00Z"`,
			encodeLongs(5), `!--time-unit`),
		newCase("DateTime('Europe/Paris')", logicalType("long", "local-timestamp-millis"), encodeLongs(1740910500000), `"2025-03-02T09:15:00Z"`,
			encodeLongs(1761445800000), `!repeats`),
		newCase("DateTime PARTITION_KEY", millis, encodeLongs(0), `!must not be 0`, encodeLongs(-1000), `!out of range`),
		newCase("Int64", millis, encodeLongs(1500), `1500`),
		newCase("String", millis, encodeLongs(1500), `"1970-01-01T00:00:01.5Z"`),
		newCase("Float64", millis, encodeLongs(1500), `!needs a Date`),
		newCase("Date", logicalType("int", "date"), encodeLongs(20149), `"2025-03-02"`, encodeLongs(-1), `!out of range`,
			encodeLongs(65536), `!out of range`),
		newCase("Time", logicalType("long", "time-micros"), encodeLongs(36900_900_000), `"10:15:00"`, encodeLongs(-1_500_000), `"-00:00:01"`,
			encodeLongs(1<<60), `!out of range`),
		newCase("DateTime", logicalType("int", "time-millis"), encodeLongs(1740910500), `!time of day`),

		newCase("Array(UInt8)", ints, encodeLongs(0), `[]`, encodeLongs(2, 1, 2, -1, 1, 3, 0), `[1,2,3]`,
			encodeLongs(2, 1, 300, 0), `!column v[1]: out of range`,
			encodeLongs(-1, 2, 3, 0), `!size that it states`, encodeLongs(1, 1), `!too early`, encodeLongs(math.MinInt64, 0), `!more items`),
		newCase("Tuple(UInt8, String)", ints, encodeLongs(2, 1, 2, 0), `[1,"2"]`, encodeLongs(1, 1, 0), `!2 elements`),
		newCase("UInt8", ints, encodeLongs(0), `!expected an integer`),
		newCase("Array(Nullable(UInt8))", `{"type":"array","items":"null"}`, encodeLongs(2, 0), `[null,null]`,
			encodeLongs(1000, 1000, 0), `!take no bytes`),
		newCase("Map(UInt8, String)", `{"type":"array","items":{"type":"record","name":"MapEntry","fields":[{"name":"key","type":["null",`+
			`"int"]},{"name":"value","type":"string"}]}}`,
			encodeLongs(1, 1, 7)+encodeString("x")+encodeLongs(0), `{"7":"x"}`, encodeLongs(0), `{}`,
			encodeLongs(1, 1, 256)+encodeString("x")+encodeLongs(0), `!out of range`,
			encodeLongs(1, 0)+encodeString("x")+encodeLongs(0), `!expected`),
		newCase("Map(UInt8, String)", ints, encodeLongs(1, 7, 0), `!expected`),
		newCase("Map(UInt8, String)", `{"type":"map","values":"int"}`, encodeLongs(1)+encodeString("1")+encodeLongs(2, 0), `{"1":"2"}`,
			encodeLongs(1)+encodeString("k")+encodeLongs(2, 0), `!a key of the map`),
		newCase("Tuple(hi String, lo UInt8, no UInt8)", pair, encodeLongs(1, 1)+encodeString("a"), `["a",1,0]`,
			encodeLongs(300, 0), `!column v.lo`, encodeLongs(1, 2), `!column v.hi: the union`),
		newCase("Nested(lo UInt8, hi String)", `{"type":"array","items":`+pair+`}`, encodeLongs(2, 1, 0, 2, 0, 0), `[[1,""],[2,""]]`),
		newCase("String", pair, encodeLongs(1, 1)+encodeString("\""), `"{\"Lo\":1,\"hi\":\"\\\"\"}"`),
		newCase("JSON(Lo UInt8)", pair, encodeLongs(1, 0), `{"Lo":1,"hi":null}`, encodeLongs(300, 0), `!out of range`),
		newCase("JSON", `"string"`, encodeString(`{"a":1}`), `{"a":1}`, encodeString(`{"a":1} x`), `!column v: malformed`),
		newCase("UInt8", linked, strings.Repeat("\x02", 126)+"\x00", `!expected an integer`,
			strings.Repeat("\x02", 127)+"\x00", `!deeper than 128`),
		newCase("String", `"R"`, "\x00", `!deeper than 128`),
	}
}

func TestAvroValues(t *testing.T) {
	for _, c := range avroCases() {
		o := avroFileOptions(avroRecord(c.field))
		expectOutcomes(t, "v "+c.column, o, c.pairs...)
		d := newDecoder(t, "v "+c.column, o)
		for pair := range slices.Chunk(c.pairs, 2) {
			if pair[1][0] != '!' {
				expectNoAllocations(t, d, newRecord(pair[0]))
			}
		}
	}
}

func TestAvroRows(t *testing.T) {
	const user = `{"type":"record","name":"U","fields":[{"name":"name","type":"string"},{"name":"age","type":"int","default":"wrong"}]}`
	o := avroFileOptions(avroRecord(user, `{"type":"array","items":"U"}`, `"bytes"`))
	value := encodeString("n") + encodeLongs(3, 1) + encodeString("m") + encodeLongs(4, 0) + encodeString("\xff")
	expectOutcomes(t, "v.name String; w.age Array(UInt8); w.name Array(String); absent UInt8 DEFAULT; _extra String", o,
		value, `"n" [4] ["m"] default {"v":{"age":3},"x":"/w=="}`)
	expectOutcomes(t, "other UInt8", o, value, `!no field matches`, value[:5], "!field `w.name`: the record ends")
	o.Map = map[string]string{"age": "w[0].age", "all": "$"}
	expectOutcomes(t, "age UInt8; all String", o, value,
		`4 "{\"v\":{\"name\":\"n\",\"age\":3},\"w\":[{\"name\":\"m\",\"age\":4}],\"x\":\"/w==\"}"`)

	expectOutcomes(t, "v UInt8", avroFileOptions(`["string",{"type":"array","items":`+avroRecord(`"int"`)+`},"R"]`),
		encodeLongs(1, 2, 5, 6, 0), `5; 6`, encodeLongs(2, 7), `7`, encodeLongs(1, 0), `!empty array`,
		encodeLongs(1, 2, 5, 300, 0), `!out of range`, encodeLongs(0, 0), `!an object`)
	expectOutcomes(t, "user_id UInt8; _extra String", avroFileOptions(`{"type":"map","values":"int"}`),
		encodeLongs(2)+encodeString("userId")+encodeLongs(300)+encodeString("user_id")+encodeLongs(1, 0), `1 {"userId":300}`,
		encodeLongs(2)+encodeString("userId")+encodeLongs(1)+encodeString("UserId")+encodeLongs(1, 0), `!two keys`)

	schema := avroRecord(`"int"`)
	marked, err := avrolib.MustParse(schema).AppendSingleObject(nil, map[string]any{"v": 5})
	if err != nil {
		t.Fatal(err)
	}
	expectOutcomes(t, "v UInt8", avroFileOptions(schema), string(marked), `5`)
}

func TestAvroSchemaUnitOverridesOption(t *testing.T) {
	o := avroFileOptions(avroRecord(logicalType("long", "timestamp-millis"), `"long"`))
	o.Units = map[string]string{"v": "s", "w": "s"}
	expectOutcomes(t, "v DateTime; w DateTime", o, encodeLongs(5000, 5), `"1970-01-01T00:00:05Z" "1970-01-01T00:00:05Z"`)
}

func TestAvroReferences(t *testing.T) {
	const country = `{"type":"enum","name":"Country","namespace":"geo","symbols":["FR","JP"]}`
	o, r := newRegistryOptions(Avro, avroRecord(`"geo.Place"`, `"geo.Country"`), `["geo.Place"]`)
	r.schemas["1"].References = []schemaid.Reference{
		{Name: "geo.Country", Text: country}, {Name: "duplicate", Text: country},
		{Name: "geo.Place", Text: `{"type":"record","name":"geo.Place","fields":[{"name":"w","type":"Country"}]}`},
	}
	r.schemas["2"].References = r.schemas["1"].References
	expectOutcomes(t, "v.w String; w String", o, withSchemaID(1, encodeLongs(1, 0)), `"JP" "FR"`, withSchemaID(2, encodeLongs(0, 1)),
		`"" "JP"`)
}

func TestAvroZeroByteValuesAreBounded(t *testing.T) {
	// Each level doubles the values, to 2^60 in all.
	schema := `{"type":"record","name":"N0","fields":[]}`
	for i := range 60 {
		schema = fmt.Sprintf(`{"type":"record","name":"N%d","fields":[{"name":"a","type":%s},{"name":"b","type":"N%d"}]}`, i+1, schema, i)
	}
	expectOutcomes(t, "v UInt8", avroFileOptions(avroRecord(`"int"`, schema)), encodeLongs(1), `!far more values`)

	o := avroFileOptions(avroRecord(`"int"`, `{"type":"array","items":"int"}`))
	o.MaxRowsSize = 1 << 20
	expectOutcomes(t, "v UInt8", o, encodeLongs(1, 1<<16)+strings.Repeat("\x00", 1<<16+1), `!--memory-limit`)
}

// FuzzAvro checks that no bytes leave a partial row, and that the library reads whatever loads.
func FuzzAvro(f *testing.F) {
	var decoders []*Decoder
	const singleObjectMarker = "\xc3\x01"
	var oracles []*avrolib.Schema
	for i, c := range avroCases() {
		schema := avroRecord(c.field)
		o := avroFileOptions(schema)
		o.Map = map[string]string{"all": "$"}
		decoders = append(decoders, newDecoder(f, "v "+c.column+"; all JSON", o))
		// The canonical form has no logical types, whose limits are each library's own.
		oracles = append(oracles, avrolib.MustParse(string(avrolib.MustParse(schema).Canonical())))
		for pair := range slices.Chunk(c.pairs, 2) {
			f.Add(uint8(i), pair[0])
		}
	}
	f.Fuzz(func(t *testing.T, decoderIndex uint8, value string) {
		i := int(decoderIndex) % len(decoders)
		decoders[i].Block().Reset(1 << 20)
		got := describeOutcome(t, decoders[i], newRecord(value))
		if strings.Contains(got, "column all: malformed") {
			t.Fatal(got)
		}
		if got[0] != '!' && !strings.HasPrefix(value, singleObjectMarker) {
			if rest, err := oracles[i].Decode([]byte(value), new(any)); err != nil || len(rest) > 0 {
				t.Fatalf("loaded %s, but the library leaves %d bytes: %v", got, len(rest), err)
			}
		}
	})
}

func TestAvroSchemasAreParsedLeniently(t *testing.T) {
	for _, decimal := range []string{
		`"type":{"type":"bytes","logicalType":"decimal","scale":2}`,
		`"type":{"type":"bytes","logicalType":"decimal","precision":1,"scale":2}`,
		`"type":{"type":"bytes","logicalType":"decimal","precision":"9","scale":"2"}`,
		`"type":{"type":"bytes","logicalType":"decimal","connect.parameters":{"scale":"2"}}`,
		`"type":{"type":"bytes","x":1},"logicalType":"decimal","precision":9,"scale":2,"order":"ASCENDING","aliases":["v"]`,
	} {
		schema := "/* A license,\n \"quoted\". */\n" + `{"type":"record","name":"R","namespace":null,"doc":"http://a/*\"",` +
			"// a note\n" + `"fields":[{"name":"v",` + decimal + `}]}`
		expectOutcomes(t, "v String", avroFileOptions(schema), encodeString("\x04\xd2"), `"12.34"`)
	}
}
