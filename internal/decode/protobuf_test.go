package decode

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"loader/internal/decode/framing"
	"loader/internal/schemaid"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
)

func encodeVarint(v uint64) string { return string(binary.AppendUvarint(nil, v)) }

func numberField(number int, v int64) string {
	return encodeVarint(uint64(number)<<3) + encodeVarint(uint64(v))
}

func bytesField(number int, parts ...string) string {
	body := strings.Join(parts, "")
	return encodeVarint(uint64(number)<<3|2) + encodeVarint(uint64(len(body))) + body
}

const protoImports = `import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
	import "google/protobuf/wrappers.proto";
	import "google/protobuf/struct.proto"; `

func TestProtobufValues(t *testing.T) {
	const (
		start = protoImports + `import "google/type/date.proto"; import "google/type/timeofday.proto"; import "confluent/type/decimal.proto";
			message M { `
		end = ` } enum E { NEW = 0; PAID = 5; }`
	)
	n, b := numberField, bytesField
	deep := func(levels int) (value string) {
		for range levels {
			value = b(1, value)
		}
		return value
	}
	for _, c := range [][]string{ // a column, fields, and pairs of a message and its expectation
		{"UInt8 DEFAULT", "int32 v = 1;", "", `0`, n(1, 1) + n(1, 2), `2`, n(1, 256), `!column v: out of range`, n(1, -1), `!out of range`,
			n(1, 1<<32), `!more than 32 bits`, b(1, "x"), `!wire type`, "\x08", `!too early`, n(2, 1), `!another message type`,
			n(1, 1) + "\x00", `!malformed`},
		{"UInt8 DEFAULT", "optional int32 v = 1;", "", `!no field matches`, n(1, 0), `0`},
		{"UInt8 DEFAULT; w UInt8", "optional int32 v = 1; int32 w = 2;", "", `default 0`},
		{"String DEFAULT", "string v = 1;", "", `""`, b(1, "a") + b(1, "b"), `"b"`, "\x0a\x02a", `!too early`},
		{"Nullable(Bool)", "bool v = 1;", "", `false`, n(1, 2), `true`},
		{"Nullable(UUID)", "string v = 1;", "", `null`},
		{"UInt64", "uint64 v = 300;", n(300, -1), `18446744073709551615`},
		{"Int64", "uint64 v = 1;", n(1, math.MinInt64), `!out of range`},
		{"Int32", "sint32 v = 1;", n(1, 3), `-2`, n(1, 1<<32), `!more than 32 bits`},
		{"Int64", "sfixed32 v = 1;", "\x0d\xfe\xff\xff\xff", `-2`, "\x0d\xfe", `!too early`},
		{"String", "bytes v = 1;", b(1, "\xff"), "\"\xff\""},
		{"String", "E v = 1;", "", `"NEW"`, n(1, 5), `"PAID"`, n(1, 6), `"6"`},
		{"Int8", "E v = 1;", n(1, 5), `5`, n(1, -6), `-6`},
		{"Enum8('new' = 5, 'paid' = 6)", "E v = 1;", "", `"new"`, n(1, 5), `"paid"`, n(1, 6), `!no name for the number`},
		{"Nullable(UInt8); w String DEFAULT", "oneof o { int32 v = 1; string w = 2; }", n(1, 0), `0 default`, n(1, 1) + b(2, ""), `null ""`},
		{"Array(UInt8) DEFAULT", "repeated int32 v = 1;", "", `[]`, b(1, "\x01\x02") + n(1, 3), `[1,2,3]`, b(1, "\x80") + n(1, 3), `!too early`,
			n(1, 300), `!v[0]`},
		{"Map(Int8, String)", "map<sint32, string> v = 1;", b(1, n(1, 1), b(2, "a")) + b(1) + b(1, b(2, "b"), n(1, 1)), `{"0":"","-1":"b"}`},
		{"Map(String, Tuple(a UInt8))", "message P { int32 a = 1; } map<string, P> v = 1;", b(1, b(1, "k")), `{"k":[0]}`},
		{"Tuple(a UInt8, b UInt8) DEFAULT", "message P { int32 a = 1; int32 b = 2; } P v = 1;", b(1), `[0,0]`, b(1, n(1, 1)) + b(1, n(2, 2)),
			`[1,2]`},
		{"UInt8; _extra String", "int32 v = 1; int64 w = 2;", n(1, 1) + n(9, 1), `1 {"w":0,"#unknown":["SAE="]}`},
		{"Nullable(Int64); w Bool", "google.protobuf.Int64Value v = 1; bool w = 2;", "", `null false`, b(1), `0 false`, b(1, n(1, -4)),
			`-4 false`},
		{"DateTime DEFAULT; w Bool", "google.protobuf.Timestamp v = 1; bool w = 2;", "", `default false`},
		{"DateTime64(9)", "google.protobuf.Timestamp v = 1;", b(1, n(1, -1), n(2, 5)), `"1969-12-31T23:59:59.000000005Z"`,
			b(1, n(1, 7), n(2, 5)) + b(1, n(1, 9)), `"1970-01-01T00:00:09.000000005Z"`, b(1) + "\x08\x01", `!wire type`,
			b(1, "\x08") + "\x01", `!too early`,
			b(1, n(1, 1), n(2, 1e9)), `!out of range`, b(1, n(2, -1)), `!out of range`, b(1, n(1, 1740910500123)), `!out of range`},
		{"Int64", "google.protobuf.Timestamp v = 1;", b(1, n(1, 5)), `!needs a Date`},
		{"Decimal(9, 3)", "google.protobuf.Duration v = 1;", b(1, n(2, -5e7)), `"-0.050"`, b(1, n(1, 1), n(2, -1)), `!out of range`},
		{"Time64(3)", "google.protobuf.Duration v = 1;", b(1, n(1, -61), n(2, -5e8)), `"-00:01:01.500"`},
		{"String", "google.protobuf.Duration v = 1;", b(1, n(1, 1), n(2, 5e8)), `"1.5s"`},
		{"Date", "google.type.Date v = 1;", b(1, n(1, 2025), n(2, 3), n(3, 2)), `"2025-03-02"`,
			b(1, n(1, 2025), n(2, 2), n(3, 30)), `!expected a date`},
		{"Time", "google.type.TimeOfDay v = 1;", b(1, n(1, 10), n(2, 15)), `"10:15:00"`, b(1, n(2, 60)), `!out of range`},
		{"Decimal(9, 2)", "confluent.type.Decimal v = 1;", b(1, b(1, "\x85"), n(3, 2)), `"-1.23"`, b(1), `"0.00"`},
		{"JSON", "google.protobuf.Struct v = 1;", b(1, b(1, b(1, "k"), b(2, b(6, b(1, n(1, 0)), b(1, b(3, "s")))))), `{"k":[null,"s"]}`},
		{"UInt8", "M m = 1; int32 v = 2;", deep(127), `0`, deep(128), `!deeper than 128`},

		{"UInt8 DEFAULT; w UInt8 DEFAULT; x String",
			`optional int32 v = 1; optional int32 w = 2 [default = 7]; optional string x = 3 [default = "d"];`, "", `default 7 "d"`},
		{"Tuple(a UInt8)", "required group V = 1 { optional int32 a = 2; }", "\x0b" + n(2, 4) + "\x0c", `[4]`, "\x0b" + n(2, 4), `!too early`,
			"", `!requires the field`},
	} {
		syntax := `syntax = "proto3"; `
		if strings.Contains(c[1], "default") || strings.Contains(c[1], "required") {
			syntax = `syntax = "proto2"; `
		}
		o, _ := newRegistryOptions(Protobuf, syntax+start+c[1]+end)
		d := newDecoder(t, "v "+c[0], o)
		for pair := range slices.Chunk(c[2:], 2) {
			r := newRecord(withSchemaID(1, "\x00"+pair[0]))
			expectOutcome(t, c[1]+" into "+c[0], describeOutcome(t, d, r), pair[1])
			if pair[1][0] != '!' {
				expectNoAllocations(t, d, r)
			}
		}
	}
}

func TestProtobufMessageIndexes(t *testing.T) {
	o, r := newRegistryOptions(Protobuf, `syntax = "proto3"; import "other.proto"; import "validate/validate.proto";
		message A { int32 a = 1 [(validate.rules).int32.gt = 0]; }
		message B { map<string, int32> m = 2; message C { int32 c = 1; } other.D d = 1; }`)
	r.schemas["1"].References = []schemaid.Reference{{Name: "other.proto",
		Text: `syntax = "proto3"; package other; message D { int32 n = 1; }`}}
	one := numberField(1, 1)
	expectOutcomes(t, "a UInt8; c UInt8; d.n UInt8", o,
		withSchemaID(1, encodeLongs(0)+one), `1 0 0`, withSchemaID(1, encodeLongs(1, 0)+one), `1 0 0`, withSchemaID(1, encodeLongs(2, 1, 0)+one),
		`0 1 0`,
		withSchemaID(1, encodeLongs(1, 1)+bytesField(1, one)), `0 0 1`,
		withSchemaID(1, encodeLongs(1, 2)), `!name no message`, withSchemaID(1, encodeLongs(1<<40)), `!name no message`,
		withSchemaID(1, ""), `!name no message`)
	d := newDecoder(t, "c UInt8", o)
	expectOutcome(t, "header", describeOutcome(t, d, withHeaders(one, framing.ValueSchemaHeader, withSchemaID(1, encodeLongs(2, 1, 0)))), `1`)
	expectOutcome(t, "all zeros", describeOutcome(t, d, withHeaders("", framing.ValueSchemaHeader, withSchemaID(1, encodeLongs(2, 1, 0)))),
		`0`)
}

func TestProtobufDescriptors(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(compileAllKindsMessage(t).ParentFile())
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	if err != nil {
		t.Fatal(err)
	}
	expectOutcomes(t, "i32 UInt8", Options{Format: Protobuf, SchemaFile: set, Message: "All"},
		numberField(1, 7), `7`, "", `!empty`, withSchemaID(1, "\x00"), `!use --schema-registry`)

	encoded, err := proto.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	o, _ := newRegistryOptions(Protobuf, base64.StdEncoding.EncodeToString(encoded))
	expectOutcomes(t, "i32 UInt8", o, withSchemaID(1, "\x00"+numberField(1, 7)), `7`)
}

// FuzzSchemas checks that no schema, with any record, makes the decoder panic.
func FuzzSchemas(f *testing.F) {
	for _, c := range avroCases() {
		f.Add(avroRecord(c.field), c.pairs[0])
	}
	f.Add(allKindsSchema, numberField(1, 7))
	f.Add(`message M { repeated E v = 1; message E { option map_entry = true; optional string key = 1; optional M value = 2; } }`,
		bytesField(1))
	f.Fuzz(func(t *testing.T, schema, value string) {
		for format, indexes := range map[Format]string{Avro: "", Protobuf: "\x00"} {
			o, _ := newRegistryOptions(format, schema)
			o.MaxRowsSize = 1 << 20
			describeOutcome(t, newDecoder(t, "v String; i32 UInt8; _extra String", o), newRecord(withSchemaID(1, indexes+value)))
		}
	})
}
