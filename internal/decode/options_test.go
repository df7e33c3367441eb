package decode

import "testing"

func TestRequiredColumnRejectsBlankText(t *testing.T) {
	const rejected = "!column v: required, but absent, null or empty"
	for _, columnType := range []string{"String", "LowCardinality(String)", "Nullable(String)", "LowCardinality(Nullable(String))",
		"String DEFAULT"} {
		expectInBothTraversals(t, newTable("v "+columnType), Options{Require: []string{"v"}},
			`{"v":""}`, rejected, "", `{"V":""}`, rejected, "", `{"v":" \t\u00a0"}`, rejected, "",
			`{"v":" a "}`, `" a "`, "", `{"v":0}`, `"0"`, "")
	}
	expectInBothTraversals(t, newTable("v FixedString(2) REQUIRED"), Options{}, `{"v":""}`, rejected, "", `{"v":"ab"}`, `"ab"`, "")
	expectInBothTraversals(t, newTable("v Enum8('' = 0, 'a' = 1) REQUIRED"), Options{}, `{"v":""}`, rejected, "", `{"v":"a"}`, `"a"`, "")
	expectInBothTraversals(t, newTable("v String"), Options{}, `{"v":""}`, `""`, "")

	const columns = "id UInt8; v String REQUIRED"
	avro := newDecoder(t, columns, avroFileOptions(`{"type":"record","name":"R","fields":[{"name":"id","type":"int"},{"name":"v",`+
		`"type":"string"}]}`))
	expectOutcome(t, "Avro", describeOutcome(t, avro, newRecord(encodeLongs(1)+encodeString(""))), rejected)
	expectOutcome(t, "Avro", describeOutcome(t, avro, newRecord(encodeLongs(1)+encodeString("a"))), `1 "a"`)
	o, _ := newRegistryOptions(Protobuf, `syntax = "proto3"; message R { int32 id = 1; string v = 2; }`)
	expectOutcome(t, "Protobuf", describeOutcome(t, newDecoder(t, columns, o), newRecord(withSchemaID(1, "\x00"+numberField(1, 1)))), rejected)
	for _, path := range []string{"header:v", "kafka:key"} {
		r := withHeaders(`{"id":1}`, "v", "")
		r.Key = []byte{}
		expectOutcome(t, path, describeOutcome(t, newDecoder(t, columns, Options{Map: map[string]string{"v": path}}), r), rejected)
	}

	changes := newDebeziumDecoder(t, columns, "UInt64", Options{})
	expectOutcome(t, "insert", describeOutcome(t, changes, newRecord(changeEvent("c", `{"id":1,"v":""}`, `"lsn":8`))), rejected)
	expectOutcome(t, "delete", describeOutcome(t, changes, newRecord(changeEvent("d", `{"id":1,"v":""}`, `"lsn":8`))), `1 "" 8 1`)
}

func TestUnknownPathPrefixIsRejected(t *testing.T) {
	definition := newTable("v String")
	for _, path := range []string{"const:x", "Header:x", "headers:a.b", ":x"} {
		expectCompileError(t, definition, Options{Map: map[string]string{"v": path}},
			"expected header:, kafka:, envelope: or debezium:; for a field whose name has a colon, write $."+path)
	}
	for _, path := range []string{"$.dc:title", `["dc:title"]`, "a.dc:title"} {
		expectOutcomes(t, "v String", Options{Map: map[string]string{"v": path}}, `{"dc:title":"x","a":{"dc:title":"x"}}`, `"x"`)
	}
}
