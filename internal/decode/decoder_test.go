package decode

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"loader/internal/record"
	"loader/internal/table"
)

func TestRecordShapes(t *testing.T) {
	deep := func(n int) string { return `{"id":1,"x":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	expectOutcomes(t, "id UInt8", Options{MaxRecordSize: 400},
		"\ufeff{\r\n \"id\" : 1\r\n}\r\n", `1`, `{"id":2} {"id":3}`, `2; 3`, `[{"id":4}, {"id":5}]`, `4; 5`,
		`{"id":6} {"id":"x"}`, `!column id`, ``, `!empty`, " \n", `!empty`, `{ }`, `!empty`, `[]`, `!empty`, `[1]`, `!an object`,
		`{"other":1}`, `!no field matches`, `{"id":7} x`, `!malformed`, `{"id":8,"x":[1,}`, `!malformed`, `{"id":9`, `!ends too early`,
		`{"id":1,}`, `!malformed`, `42`, `!expected a JSON object`, "{\x00\"\x00i\x00", `!UTF-16`, "\xff\xfe{\x00", `!UTF-16`,
		"\x00\x00\x00\x00\x07\x02", `!binary`, "\x08\x96\x01", `!binary`, deep(127), `1`, deep(128), `!deeper than 128`,
		deep(200), `!--max-record-size`)
}

func TestKeys(t *testing.T) {
	expectOutcomes(t, "tenant_id UInt8; payload_json String; _extra String", Options{},
		`{"TenantID":5,"Payload":[]}`, `5 "[]"`, `{"tenant\u005fid":3}`, `3 ""`,
		`{"tenantId":1,"tenant_id":2}`, `2 "" {"tenantId":1}`, `{"tenant_id":2,"tenant-id":1}`, `2 "" {"tenant-id":1}`,
		`{"tenantId":"x","TenantId":1,"tenant_id":2}`, `2 "" {"tenantId":"x","TenantId":1}`,
		`{"payload":1,"payload_json":2}`, `0 "2" {"payload":1}`, `{"tenantId":"x"}`, `!column tenant_id: expected an integer`,
		`{"tenant_id":1,"tenant_id":1}`, `!two keys`, `{"tenantId":1,"TenantId":1}`, `!two keys`,
		`{"tenant_id":1} {"TENANTID":2,"tenant_id":3}`, `1 ""; 3 "" {"TENANTID":2}`)
	expectOutcomes(t, "user_id UInt8; userId UInt8; Событие UInt8", Options{},
		`{"userId":1,"событие":2}`, `0 1 2`, `{"USERID":1}`, `!both user_id and userId`)
	expectOutcomes(t, "offset UInt8; _offset UInt64; day UInt8 MATERIALIZED; Day UInt8; no UInt8; _extra String",
		Options{Exclude: []string{"no"}},
		`{"offset":1,"_offset":2,"day":3,"no":4,"_extra":5}`, `1 0 {"_offset":2,"day":3,"_extra":5}`)
}

func TestNestedFields(t *testing.T) {
	expectOutcomes(t, "user.name String; user.home.city String; _extra String", Options{},
		`{"User":{"name":"n","age":3,"home":{"city":"c","zip":1}},"z":0}`, `"n" "c" {"User":{"age":3,"home":{"zip":1}},"z":0}`,
		`{"user":{"home.city":"c"}}`, `"" "c"`, `{"user":{"name":"a"},"user.name":"b"}`, `"b" "" {"user":{"name":"a"}}`,
		`{"user":null}`, `"" ""`, `{"user":5,"user.name":"n"}`, `"n" "" {"user":5}`)
	expectOutcomes(t, "user String; user.name String; t Tuple(a UInt8); _extra String", Options{},
		`{"user":{"name":"n","age":3}}`, `"{\"name\":\"n\",\"age\":3}" "n" [0]`,
		`{"t":{"a":1,"b":2}}`, `"" "" [1] {"t":{"a":1,"b":2}}`)
	expectOutcomes(t, "n.a Array(UInt8); n.b Array(String); _extra String", Options{},
		`{"n":[{"a":1,"B":"x"},{"a":2}]}`, `[1,2] ["x",""]`, `{"n":{"a":[1],"b":["x"]}}`, `[1] ["x"]`, `{"n.b":["x","y"]}`, `[0,0] ["x","y"]`,
		`{"n":[{"a":1,"c":2}]}`, `[1] [""] {"n":[{"a":1,"c":2}]}`, `{"n.a":[1],"n.b":[]}`, `!equal lengths`,
		`{"n":[{"a":300}]}`, `!column n.a[0].a: out of range`, `{"n":[{"a":1}],"n.a":[2]}`, `!both as an array of objects`)
}

func TestMapping(t *testing.T) {
	expectOutcomes(t, "a UInt8; b UInt8; c UInt8; payload_json String; _extra String",
		Options{Map: map[string]string{"a": "$.payload.user_id", "b": "list[1].v", "c": `m["x.y"]`}},
		`{"Payload":{"userId":1,"k":2},"m":{"x.y":3},"a":9}`, `1 0 3 "{\"userId\":1,\"k\":2}" {"a":9}`,
		`{"list":[0,{"v":2}]}`, `0 2 0 "" {"list":[0,{"v":2}]}`)
	expectOutcomes(t, "id UInt8; raw String; _extra String", Options{Map: map[string]string{"raw": "$"}},
		`[{"id":1},{"x":2}]`, `1 "{\"id\":1}"; 0 "{\"x\":2}"`)
}

func TestKafkaColumns(t *testing.T) {
	d := newDecoder(t, "id UInt8; h UInt8; l Array(UInt8); k UInt8; at Int64; _key Nullable(String); _timestamp Nullable(DateTime64(3)); "+
		"_headers Map(String, String); _headers.name Array(String); _headers.value Array(Nullable(String))",
		Options{Map: map[string]string{"h": "header:N", "l": "header:list", "k": "kafka:key", "at": "kafka:timestamp"}})
	r := newRecord(`{"id":1}`)
	expectOutcome(t, "bare", describeOutcome(t, d, r), `1 0 [] 0 0 null null {} [] []`)
	r.Key, r.Timestamp = []byte("7"), 1500
	r.Headers = record.Headers(nil).Append("N", []byte("2")).Append("n", nil).Append("LIST", []byte("[3]"))
	expectOutcome(t, "full", describeOutcome(t, d, r),
		`1 2 [3] 7 1500 "7" "1970-01-01T00:00:01.5Z" {"N":"2","n":"","LIST":"[3]"} ["N","n","LIST"] ["2",null,"[3]"]`)
	if n := testing.AllocsPerRun(5, func() {
		d.Block().Truncate(0)
		if _, err := decodeRows(t, d, r); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
	r.Headers = r.Headers.Append("N", []byte("x"))
	expectOutcome(t, "bad header", describeOutcome(t, d, r), `!column h: expected an integer`)
}

func TestAbsentAndRequired(t *testing.T) {
	expectOutcomes(t, "id UInt8 REQUIRED; a UInt8 DEFAULT; n Nullable(UInt8) DEFAULT; s String DEFAULT", Options{},
		`{"id":0}`, `0 default default default`, `{"id":1,"a":null,"n":null,"s":""}`, `1 default null ""`,
		`{"id":1,"a":0,"n":"","s":null}`, `1 0 null default`, `{"a":1}`, `!column id: required`, `{"id":""}`, `!required`)
	expectOutcomes(t, "at DateTime64(3) PARTITION_KEY; day Date DEFAULT PARTITION_KEY; v UInt8", Options{Require: []string{"v"}},
		`{"at":"2025-03-02","v":1}`, `"2025-03-02T00:00:00Z" default 1`, `{"v":1}`, `!column at: required`, `{"at":0,"v":1}`, `!must not be 0`,
		`{"at":"0001-01-01T00:00:00Z","v":1}`, `!out of range`, `{"at":"2025-03-02","day":"1970-01-01","v":1}`, `!column day: must not be 0`,
		`{"at":"2025-03-02"}`, `!column v: required`)
}

func TestDateFromEpochUsesServerZone(t *testing.T) {
	definition := newTable("d Date; t DateTime")
	definition.Zone = time.FixedZone("", 14*3600)
	p := mustCompile(t, definition, Options{})
	expectOutcome(t, "zone", describeOutcome(t, p.NewDecoder(), newRecord(`{"d":1740910500,"t":"2025-03-02 14:00:00"}`)),
		`"2025-03-03" "2025-03-02T00:00:00Z"`)
}

func TestRowsSizeIsBounded(t *testing.T) {
	expectOutcomes(t, "a Array(FixedString(100)); b FixedString(200)", Options{MaxRowsSize: 1000},
		`{"a":[`+strings.Repeat("1,", 20)+`1]}`, `!--memory-limit`, strings.Repeat(`{"b":1}`, 5), `!--memory-limit`)
}

func TestCounts(t *testing.T) {
	d := newDecoder(t, "id UInt8; z UInt8; n Nullable(UInt8); d UInt8 DEFAULT; u.a UInt8; _key String", Options{})
	describeOutcome(t, d, newRecord(`{"id":1,"x":1,"u":{"a":1,"b":2}}`))
	describeOutcome(t, d, newRecord(`{"y":1,"id":"bad"}`))
	expectOutcome(t, "counts", drainCounts(d), "map[defaulted d:2 unknown u.b:2 unknown x:2 zeroed z:2]")
	expectOutcome(t, "drained", drainCounts(d), "map[]")

	for i := range 2 * maxUnknownKeys {
		text := fmt.Sprintf(`{"k%d":1,"id":1,"u":{"j%[1]d":1,"a":2,"id":3}}`, i)
		d.Block().Truncate(0)
		expectOutcome(t, text, describeOutcome(t, d, newRecord(text)), "1 0 null default 2 \"\"")
	}
	counts := countMap{}
	d.DrainCounts(counts)
	if len(counts) > maxUnknownKeys+3 || counts["unknown "] == 0 {
		t.Errorf("%d names, %d unnamed", len(counts), counts["unknown "])
	}
}

func TestErrorFields(t *testing.T) {
	_, err := decodeRows(t, newDecoder(t, "v Array(Tuple(lo UInt8))", Options{}), newRecord("{\"v\":[{\"lo\":\"\x7fsecret\"}]}"))
	expected := Error{Column: "v", Path: "[0].lo", Value: "\"\x7fsecret\"", Reason: "expected an integer", At: 12}
	if err == nil || *err != expected || strings.Contains(err.Error(), "\x7f") {
		t.Errorf("got %#v", err)
	}
}

func TestCompile(t *testing.T) {
	p := mustCompile(t, newTable("_topic String; a LowCardinality(UInt8) DEFAULT; m UInt8 MATERIALIZED; _offset UInt64; "+
		"j Map(LowCardinality(String), JSON)"), Options{})
	expected := []table.ColumnBinding{
		{Column: "a", Type: "UInt8", Index: 3, Present: 4},
		{Column: "_offset", Type: "UInt64", Index: 1, Present: -1},
		{Column: "j", Type: "Map(LowCardinality(String), String)", Index: 5, Present: -1},
	}
	if !slices.Equal(p.Bindings(), expected) {
		t.Errorf("got %v", p.Bindings())
	}

	one := func(key, value string) map[string]string { return map[string]string{key: value} }
	for _, c := range []struct {
		spec     string
		o        Options
		expected string
	}{
		{"v Array(Variant(String, UInt8))", Options{}, "--exclude v"},
		{"v AggregateFunction(quantiles(0.5), UInt8)", Options{}, "--exclude v"},
		{"v DateTime('Nowhere/Land')", Options{}, "unknown time zone"},
		{"v UInt8; _headers String", Options{}, "Map(String, String)"},
		{"v UInt8", Options{Exclude: []string{"v"}}, "no column to load"},
		{"v UInt8", Options{Require: []string{"V"}}, "did you mean v?"},
		{"v UInt8; m UInt8 MATERIALIZED", Options{Map: one("m", "x")}, "server computes it"},
		{"v UInt8; _key String", Options{Map: one("_key", "x")}, "fills this column itself"},
		{"v UInt8", Options{Map: one("v", "a..b")}, "expected a key"},
		{"v UInt8", Options{Map: one("v", "a[x]")}, "expected an index"},
		{"v UInt8", Options{Map: one("v", "kafka:value")}, "kafka:key"},
		{"v UInt8", Options{Units: one("v", "ms")}, "needs a date or a time"},
		{"v Date", Options{Units: one("v", "weeks")}, "s, ms, us, ns or days"},
	} {
		if _, err := Compile(newTable(c.spec), c.o); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s: got %v, expected %s", c.spec, err, c.expected)
		}
	}
}

func TestSplitRecord(t *testing.T) {
	for _, expected := range [][]string{
		{"\ufeff{\n}\n", "\n", "  \r\n", "[\n{\"a\":1},\n{\"a\":2}\n] x\n", "{\"a\":1}"},
		{"{\"a\":\n", "{\"a\":1}\n", "oops\n  more\n\n", "{\n \"a\": x\n}\n", "{\"a\":\n"},
		{"[\n", "{\"a\":1}\n"},
	} {
		scanner := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(strings.Join(expected, ""))))
		scanner.Split(SplitRecord)
		var got []string
		for scanner.Scan() {
			got = append(got, scanner.Text())
		}
		if !slices.Equal(got, expected) || scanner.Err() != nil {
			t.Errorf("got %q, %v; expected %q", got, scanner.Err(), expected)
		}
	}
}

func TestSplitRecordLimitsRescansOfLongValue(t *testing.T) {
	text := "[\n" + strings.Repeat("{\"a\":1},\n", 1<<19) + "{}]\n"
	data := append(make([]byte, 0, 2*len(text)), text...)
	if advance, _, _ := SplitRecord(data, false); advance != 0 {
		t.Error("scanned before the buffer was full")
	}
	if advance, _, _ := SplitRecord(slices.Clip(data), false); advance != len(text) {
		t.Errorf("advanced %d of %d", advance, len(text))
	}
}
