package decode

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"loader/internal/decode/debezium"
	"loader/internal/table"
)

// expectInBothTraversals receives triples of a row, its outcome and its unknown fields. It decodes each as JSON
// text and, through an envelope, as a tree.
func expectInBothTraversals(t *testing.T, definition *table.Table, o Options, triples ...string) {
	t.Helper()
	for unwrap, template := range map[Unwrap]string{NoEnvelope: "ROW", Connect: `{"payload":ROW}`} {
		o.Unwrap = unwrap
		p := mustCompile(t, definition, o)
		d := p.NewDecoder()
		for triple := range slices.Chunk(triples, 3) {
			r := newRecord(strings.Replace(template, "ROW", triple[0], 1))
			expectOutcome(t, string(r.Value), describeOutcome(t, d, r), triple[1])
			counts := countMap{}
			d.DrainCounts(counts)
			var unknownFields []string
			for name := range counts {
				field, isUnknown := strings.CutPrefix(name, "unknown ")
				if isUnknown {
					unknownFields = append(unknownFields, field)
				}
			}
			slices.Sort(unknownFields)
			expectOutcome(t, "unknown fields of "+string(r.Value), strings.Join(unknownFields, " "), triple[2])
			if !strings.HasPrefix(triple[1], "!") {
				expectNoAllocations(t, d, r)
				drainCounts(d)
			}
		}
	}
}

func expectCompileError(t *testing.T, definition *table.Table, o Options, part string) {
	t.Helper()
	_, err := Compile(definition, o)
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%+v: got %v, expected %q", o, err, part)
	}
}

func TestExcludedFieldIsDiscardedInAnySpelling(t *testing.T) {
	expectInBothTraversals(t, newTable("id UInt8; e_mail String; card_json String; user.phone String; _key String; _extra String"),
		Options{Exclude: []string{"e_mail", "card_json", "user.phone", "_key"}},
		`{"id":1,"e_mail":"x","eMail":"x","E-MAIL":{"a":"x"},"e\u006dail":"x"}`, `1`, "",
		`{"id":1,"card":"x","cardJson":"x","key":2}`, `1 {"key":2}`, "key",
		`{"id":1,"user.phone":"x","User":{"Phone":"x"}}`, `1`, "",
		`{"id":1,"user":{"phone":"x","age":3},"other":{"phone":4}}`, `1 {"user":{"age":3},"other":{"phone":4}}`, "other user.age",
		`{"id":1,"user":[{"phone":"x","age":3}]}`, `1 {"user":[{"age":3}]}`, "user",
		`{"email":"x"}`, `!no field matches`, "")
}

func TestExcludedNestedMemberIsDiscarded(t *testing.T) {
	definition := newTable("id UInt8; n.a Array(UInt8); n.secret Array(String); _extra String")
	expectInBothTraversals(t, definition, Options{Exclude: []string{"n.secret"}},
		`{"id":1,"n":[{"a":2,"Secret":"x"}]}`, `1 [2]`, "",
		`{"id":1,"n":{"a":[2],"secret":["x"]}}`, `1 [2]`, "",
		`{"id":1,"n":[{"a":2,"secret":"x","b":3}]}`, `1 [2] {"n":[{"a":2,"b":3}]}`, "n.b")
	expectInBothTraversals(t, definition, Options{Exclude: []string{"n.a", "n.secret"}}, `{"id":1,"n":[{"a":2,"secret":"x"},{"a":3}]}`, `1`,
		"")
}

func TestExcludedFieldIsRemovedFromEnclosingValue(t *testing.T) {
	const row = `{"id":1,"user":{"email":"x", "age":3}}`
	o := Options{Exclude: []string{"user.email"}}
	for columnType, expected := range map[string]string{
		"String": `1 "{\"age\":3}"`, "JSON": `1 {"age":3}`, "Map(String, UInt8)": `1 {"age":3}`, "Tuple(age UInt8)": `1 [3]`,
	} {
		expectInBothTraversals(t, newTable("id UInt8; user "+columnType+"; user.email String; _extra String"), o, row, expected, "")
	}
	o.Map = map[string]string{"first": "user[0]"}
	expectInBothTraversals(t, newTable("first JSON; user.email Array(String); _extra String"), o,
		`{"user":[{"email":"x","age":3},{"email":"x"}]}`, `{"age":3} {"user":[{"age":3},{}]}`, "")
	o.Map = map[string]string{"raw": "$"}
	expectInBothTraversals(t, newTable("raw JSON; user.email String"), o,
		row, `{"id":1,"user":{"age":3}}`, "", `{"id": 1}`, `{"id": 1}`, "")

	changes := newDebeziumDecoder(t, "id UInt8; email String; old JSON; _extra String", "UInt64",
		Options{Exclude: []string{"email"}, Map: map[string]string{"old": "envelope:before"}})
	expectOutcome(t, "before", describeOutcome(t, changes,
		newUpdateRecord(`{"id":1,"email":"x"}`, `{"id":1,"email":"`+debezium.Placeholder+`"}`)), `1 {"id":1}  8 0`)
}

func TestExcludedFieldStillFillsMappedColumn(t *testing.T) {
	expectInBothTraversals(t, newTable("email String; contact String; user JSON; user.age UInt8; _extra String"),
		Options{Exclude: []string{"email", "user"}, Map: map[string]string{"contact": "email"}},
		`{"email":"a","user":{"age":3,"name":"x"}}`, `"a" 3`, "")

	computed := newTable("id UInt8; size UInt8 DEFAULT; _extra String")
	computed.Columns[1].Expr = "JSONLength(_extra, 'size')"
	expectInBothTraversals(t, computed, Options{Exclude: []string{"size"}}, `{"id":1,"size":[2]}`, `1 {"size":[2]}`, "size")
}

func TestExcludedFieldIsDiscardedInBinaryFormats(t *testing.T) {
	const columns = "id UInt8; email String; user String; user.phone String; _extra String"
	avro := avroFileOptions(`{"type":"record","name":"R","fields":[{"name":"id","type":"int"},{"name":"Email","type":"string"},
		{"name":"user","type":{"type":"record","name":"U","fields":[{"name":"phone","type":"string"},{"name":"age","type":"int"}]}}]}`)
	protobuf, _ := newRegistryOptions(Protobuf,
		`syntax = "proto3"; message R { int32 id = 1; string email = 2; U user = 3; } message U { string phone = 1; int32 age = 2; }`)
	for value, o := range map[string]Options{
		encodeLongs(1) + encodeString("x") + encodeString("x") + encodeLongs(3):                                           avro,
		withSchemaID(1, "\x00"+numberField(1, 1)+bytesField(2, "x")+bytesField(3, bytesField(1, "x"), numberField(2, 3))): protobuf,
	} {
		o.Exclude = []string{"email", "user.phone"}
		d := newDecoder(t, columns, o)
		expectOutcome(t, string(o.Format), describeOutcome(t, d, newRecord(value)), `1 "{\"age\":3}"`)
		expectOutcome(t, string(o.Format), drainCounts(d), "map[]")
		expectNoAllocations(t, d, newRecord(value))
	}
}

func TestUnsafeExclusionsAreRejected(t *testing.T) {
	definition := newTable("id UInt8; needed String REQUIRED; at DateTime PARTITION_KEY; days UInt8 PARTITION_KEY; version UInt64; " +
		"deleted UInt8; tenant String; " +
		"bucket UInt8 MATERIALIZED; region UInt8 PARTITION_KEY; seen Nullable(DateTime) PARTITION_KEY; loaded DateTime DEFAULT PARTITION_KEY")
	definition.Version, definition.Deleted, definition.ReplacingKey = "version", "deleted", "bucket, id"
	definition.TTLPredicate, definition.Column("bucket").Expr = "at + toIntervalDay(days) <= now()", "length(tenant)"
	for column, part := range map[string]string{
		"needed": "loader:required", "at": "partition key or TTL", "days": "partition key or TTL",
		"version": "engine's version", "deleted": "is_deleted", "id": "would be merged", "tenant": "would be merged",
	} {
		expectCompileError(t, definition, Options{Exclude: []string{column}}, part)
	}
	definition.Column("version").Kind, definition.Column("version").Expr = table.Default, "now()"
	_, err := Compile(definition, Options{Exclude: []string{"version", "bucket", "region", "seen", "loaded"}})
	if err != nil {
		t.Error(err)
	}
}

// FuzzExclusions checks that no object in a stored row keeps an excluded key.
func FuzzExclusions(f *testing.F) {
	const columns = "id UInt8; user String; user.email String; n.a Array(UInt8); n.email Array(String); first String; _extra String"
	o := Options{Exclude: []string{"user.email", "n.email"}, Map: map[string]string{"first": "n[0].a"}}
	plain := newDecoder(f, columns, o)
	o.Unwrap = Connect
	wrapped := newDecoder(f, columns, o)
	f.Add(`{"id":1,"user":{"email":"x","b":[{}]},"User":[[{"Email":1,"c":2}]]}`)
	f.Add(`{"n":[{"a":1,"email":"x","b":2},{"e_mail":null}],"N":{"email":["x"],"z":1},"n.email":[]}`)
	f.Fuzz(func(t *testing.T, row string) {
		for d, value := range map[*Decoder]string{plain: row, wrapped: `{"payload":` + row + `}`} {
			d.Block().Reset(1 << 20)
			result := describeOutcome(t, d, newRecord(value))
			if strings.HasPrefix(result, "!") {
				continue
			}
			extra := findExtra(d)
			if len(extra) > 0 && (!json.Valid(extra) || hasExcludedEmail(extra, "")) {
				t.Errorf("%s has _extra %s", value, extra)
			}
		}
	})
}

func hasExcludedEmail(text []byte, path string) bool {
	var elements []json.RawMessage
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &elements) == nil {
		return slices.ContainsFunc(elements, func(element json.RawMessage) bool { return hasExcludedEmail(element, path) })
	}
	if json.Unmarshal(text, &members) != nil {
		return false
	}
	for key, value := range members {
		inner := path + "." + normalizeName(key)
		if inner == ".user.email" || inner == ".n.email" || hasExcludedEmail(value, inner) {
			return true
		}
	}
	return false
}
