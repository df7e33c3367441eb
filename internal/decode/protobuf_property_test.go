package decode

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const allKindsSchema = `syntax = "proto3"; ` + protoImports + `
message All {
  int32 i32 = 1; int64 i64 = 2; uint32 u32 = 3; uint64 u64 = 4; sint32 s32 = 5; sint64 s64 = 6;
  fixed32 f32 = 7; fixed64 f64 = 8; sfixed32 sf32 = 9; sfixed64 sf64 = 10; float single = 11; double twice = 12;
  bool flag = 13; string text = 14; Kind kind = 28; optional int32 maybe = 16; optional string note = 17;
  oneof choice { int64 number = 18; string word = 19; Part part = 20; }
  repeated sint64 packed = 21; repeated fixed32 unpacked = 22 [packed = false]; repeated string texts = 23; repeated Part parts = 24;
  map<string, int64> by_name = 25; map<int32, Part> by_number = 26; map<bool, Kind> by_flag = 27;
  google.protobuf.Timestamp at = 15; google.protobuf.UInt64Value wrapped = 29; repeated google.protobuf.StringValue names = 1000;
}
message Part { int32 n = 1; string s = 2; repeated Kind kinds = 3; }
enum Kind { NONE = 0; SOME = 1; LESS = -1; }`

const (
	partColumn      = "Tuple(n Int32, s String, kinds Array(String))"
	allKindsColumns = "i32 Int32 DEFAULT; i64 Int64; u32 UInt32; u64 UInt64; s32 Int128; s64 Decimal(38, 2); f32 Float64; f64 String; " +
		"sf32 Int32; " +
		"sf64 Nullable(Int64); single Float32; twice Float64; flag Bool DEFAULT; text String DEFAULT; kind LowCardinality(String); " +
		"maybe Int32 DEFAULT; note Nullable(String); number Nullable(Int64); word Nullable(String); part " + partColumn + " DEFAULT; " +
		"packed Array(Int64); unpacked Array(UInt32); texts Array(String); parts.n Array(Int32); parts.s Array(String); " +
		"by_name Map(String, Int64); " +
		"by_number Map(Int32, " + partColumn + "); by_flag Map(Bool, String); at Nullable(DateTime64(9)); wrapped Nullable(UInt64); " +
		"names Array(String)"
)

func compileAllKindsMessage(t testing.TB) protoreflect.MessageDescriptor {
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"all.proto": allKindsSchema})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}).Compile(t.Context(), "all.proto")
	if err != nil {
		t.Fatal(err)
	}
	return files[0].Messages().Get(0)
}

// fillMessage sets about half of a message's fields.
func (g generator) fillMessage(m protoreflect.Message) protoreflect.Value {
	if m.Descriptor().Name() == "Timestamp" {
		proto.Merge(m.Interface(), timestamppb.New(time.Unix(g.randomInt(33), g.Int64N(1e9))))
		return protoreflect.ValueOfMessage(m)
	}
	for i := range m.Descriptor().Fields().Len() {
		switch f := m.Descriptor().Fields().Get(i); {
		case g.IntN(2) == 0:
		case f.IsMap():
			for range g.IntN(4) {
				m.Mutable(f).Map().Set(g.protoValue(f.MapKey()).MapKey(), g.protoValue(f.MapValue()))
			}
		case f.IsList():
			for range g.IntN(4) {
				m.Mutable(f).List().Append(g.protoValue(f))
			}
		default:
			m.Set(f, g.protoValue(f))
		}
	}
	return protoreflect.ValueOfMessage(m)
}

func (g generator) protoValue(f protoreflect.FieldDescriptor) protoreflect.Value {
	switch kind := f.Kind().String(); {
	case kind == "message":
		return g.fillMessage(dynamicpb.NewMessage(f.Message()))
	case kind == "enum":
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(g.IntN(4) - 1))
	case kind == "bool":
		return protoreflect.ValueOf(g.IntN(2) == 0)
	case kind == "string":
		return protoreflect.ValueOf(g.pick("", "a", "é\"", strings.Repeat("long", 40)))
	case kind == "float":
		return protoreflect.ValueOf(float32(g.NormFloat64()))
	case kind == "double":
		return protoreflect.ValueOf(g.NormFloat64())
	case kind == "uint32" || kind == "fixed32":
		return protoreflect.ValueOf(uint32(g.randomInt(32)))
	case kind == "uint64" || kind == "fixed64":
		return protoreflect.ValueOf(uint64(g.randomInt(64)))
	case strings.HasSuffix(kind, "32"):
		return protoreflect.ValueOf(int32(g.randomInt(32)))
	}
	return protoreflect.ValueOf(g.randomInt(64))
}

func (g generator) encodeRandomMessage(t testing.TB, d protoreflect.MessageDescriptor) string {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(g.fillMessage(dynamicpb.NewMessage(d)).Message().Interface())
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

// protobufOracle compares the decoder with Google's library, whose JSON goes through the JSON rules.
type protobufOracle struct {
	message            protoreflect.MessageDescriptor
	subject, reference *Decoder
}

func newProtobufOracle(t testing.TB) protobufOracle {
	o, _ := newRegistryOptions(Protobuf, allKindsSchema)
	return protobufOracle{compileAllKindsMessage(t), newDecoder(t, allKindsColumns, o), newDecoder(t, allKindsColumns, Options{})}
}

// decodeRow returns a record's columns in a form that ignores the order of a map, or nil if it is rejected.
func (protobufOracle) decodeRow(t *testing.T, d *Decoder, value string) (columns []any) {
	d.Block().Reset(1 << 20)
	if describeOutcome(t, d, newRecord(value))[0] == '!' {
		return nil
	}
	for _, s := range d.rows.row.columns {
		parser, column := json.NewDecoder(strings.NewReader(string(new(valueFormatter).appendJSON(nil, s.writer, 0)))), new(any)
		parser.UseNumber()
		if parser.Decode(column) != nil {
			t.Fatalf("column %s is not JSON", s.name)
		}
		columns = append(columns, s.present == nil || s.present.Row(0)[0] == 1, *column)
	}
	return columns
}

// compare fails if a message loads as anything but what the library reads, and reports whether it loads.
func (o protobufOracle) compare(t *testing.T, value string) bool {
	got := o.decodeRow(t, o.subject, withSchemaID(1, "\x00"+value))
	if got == nil {
		return false
	}
	m := dynamicpb.NewMessage(o.message)
	if err := proto.Unmarshal([]byte(value), m); err != nil {
		if !strings.Contains(err.Error(), "UTF-8") { // the loader keeps such bytes, as it does in JSON
			t.Fatalf("%q loads, but the library says %v", value, err)
		}
		return true
	}
	text, err := protojson.MarshalOptions{EmitDefaultValues: true, UseProtoNames: true}.Marshal(m)
	if expected := o.decodeRow(t, o.reference, string(text)); !reflect.DeepEqual(got, expected) {
		t.Fatalf("%q, which is %s (%v):\n got %v\nwant %v", value, text, err, got, expected)
	}
	return true
}

func TestProtobufMatchesReferenceLibrary(t *testing.T) {
	g, o := generator{rand.New(rand.NewPCG(9, 2))}, newProtobufOracle(t)
	for range 300 {
		// Concatenated messages merge into one.
		value := joinGenerated(1+g.IntN(2), "", func(int) string { return g.encodeRandomMessage(t, o.message) })
		if !o.compare(t, value) {
			t.Fatalf("%q: %s", value, describeOutcome(t, o.subject, newRecord(withSchemaID(1, "\x00"+value))))
		}
		expectNoAllocations(t, o.subject, newRecord(withSchemaID(1, "\x00"+value)))
		corrupted := []byte(value)
		corrupted[g.IntN(len(corrupted))] ^= 1 << g.IntN(8)
		o.compare(t, string(corrupted))
		o.compare(t, value[:g.IntN(len(value))])
	}
}

func FuzzProtobuf(f *testing.F) {
	g, o := generator{rand.New(rand.NewPCG(9, 3))}, newProtobufOracle(f)
	for range 10 {
		f.Add(g.encodeRandomMessage(f, o.message))
	}
	f.Fuzz(func(t *testing.T, value string) { o.compare(t, value) })
}
