package load

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// typeCase is a type with a sent and a stored value, the type's zero value, and a DEFAULT expression with its result.
type typeCase struct{ typ, sent, stored, zero, expr, defaulted string }

func listTypeFamilies() map[string][]typeCase {
	const id, nilID = "61f0c404-5cb3-11e7-907b-a6006ad3dba0", "00000000-0000-0000-0000-000000000000"
	const max256 = "115792089237316195423570985008687907853269984665640564039457584007913129639935"
	return map[string][]typeCase{
		"numbers": {
			{typ: "Int8", sent: `-128`, stored: "-128", zero: "0", expr: "id + 1", defaulted: "2"},
			{typ: "UInt256", sent: max256, stored: max256, zero: "0", expr: "7", defaulted: "7"},
			{typ: "Int128", sent: `"-5"`, stored: "-5", zero: "0", expr: "-id", defaulted: "-1"},
			{typ: "Float32", sent: `0.1`, stored: "0.1", zero: "0", expr: "id / 4", defaulted: "0.25"},
			{typ: "Float64", sent: `"-Infinity"`, stored: "-inf", zero: "0", expr: "nan", defaulted: "nan"},
			{typ: "Decimal(9, 2)", sent: `19.99`, stored: "19.99", zero: "0", expr: "1.5", defaulted: "1.5"},
			{typ: "Decimal(76, 30)", sent: `"-1.000000000000000000000000000001"`, stored: "-1.000000000000000000000000000001",
				zero: "0", expr: "'0.1'", defaulted: "0.1"},
			{typ: "Bool", sent: `true`, stored: "true", zero: "false", expr: "id = 1", defaulted: "true"},
		},
		"text": {
			{typ: "String", sent: `"a\u00e9"`, stored: "aé", zero: "", expr: `'it''s \\ ? {x:y} $1'`, defaulted: `it's \ ? {x:y} $1`},
			{typ: "FixedString(2)", sent: `"ab"`, stored: "ab", zero: "", expr: "'zz'", defaulted: "zz"},
			{typ: "UUID", sent: `"` + id + `"`, stored: id, zero: nilID, expr: "'" + id + "'", defaulted: id},
			{typ: "IPv4", sent: `"192.0.2.7"`, stored: "192.0.2.7", zero: "0.0.0.0", expr: "'192.0.2.1'", defaulted: "192.0.2.1"},
			{typ: "IPv6", sent: `"2001:db8::1"`, stored: "2001:db8::1", zero: "::", expr: "'::1'", defaulted: "::1"},
			{typ: `Enum8('it''s' = -1, 'a, b)' = 2, 'c\\d' = 3)`, sent: `"c\\d"`, stored: `c\d`, zero: "it's", expr: "'a, b)'", defaulted: "a, b)"},
			{typ: "Enum16('lo' = 300, 'hi' = 1000)", sent: `1000`, stored: "hi", zero: "lo", expr: "1000", defaulted: "hi"},
		},
		"times": {
			{typ: "Date", sent: `"2025-03-02"`, stored: "2025-03-02", zero: "1970-01-01", expr: "'2020-01-01'", defaulted: "2020-01-01"},
			{typ: "Date32", sent: `"1901-02-03"`, stored: "1901-02-03", zero: "1970-01-01", expr: "toDate32('1950-01-01') + id",
				defaulted: "1950-01-02"},
			{typ: "DateTime('Asia/Tokyo')", sent: `"2025-03-02T00:00:00Z"`, stored: "2025-03-02 09:00:00",
				zero: "1970-01-01 09:00:00", expr: "'2020-01-01 01:02:03'", defaulted: "2020-01-01 01:02:03"},
			{typ: "DateTime64(9, 'UTC')", sent: `1740910500123456789`, stored: "2025-03-02 10:15:00.123456789",
				zero: "1970-01-01 00:00:00.000000000", expr: "toDateTime(60, 'UTC')", defaulted: "1970-01-01 00:01:00.000000000"},
			{typ: "DateTime64(3, 'UTC')", sent: `"0001-01-01T00:00:00Z"`, stored: "0001-01-01 00:00:00.000",
				zero: "1970-01-01 00:00:00.000", expr: "'1960-01-01 00:00:00.5'", defaulted: "1960-01-01 00:00:00.500"},
			{typ: "Time", sent: `"-100:02:03"`, stored: "-100:02:03", zero: "00:00:00", expr: "'01:02:03'", defaulted: "01:02:03"},
			{typ: "Time64(3)", sent: `"10:15:00.25"`, stored: "10:15:00.250", zero: "00:00:00.000", expr: "'01:02:03.5'", defaulted: "01:02:03.500"},
		},
		"wrappers": {
			{typ: "Nullable(Int32)", sent: `5`, stored: "5", zero: `\N`, expr: "9", defaulted: "9"},
			{typ: "Nullable(String)", sent: `null`, stored: `\N`, zero: `\N`, expr: "'d'", defaulted: "d"},
			{typ: "Nullable(Enum8('a' = 1, 'b' = 2))", sent: `"b"`, stored: "b", zero: `\N`, expr: "NULL", defaulted: `\N`},
			{typ: "LowCardinality(String)", sent: `"x"`, stored: "x", zero: "", expr: "'d'", defaulted: "d"},
			{typ: "LowCardinality(Nullable(String))", sent: `"x"`, stored: "x", zero: `\N`, expr: "nullIf('d', '')", defaulted: "d"},
			{typ: "LowCardinality(FixedString(2))", sent: `"de"`, stored: "de", zero: "", expr: "'fr'", defaulted: "fr"},
			{typ: "LowCardinality(UUID)", sent: `"` + id + `"`, stored: id, zero: nilID, expr: "'" + id + "'", defaulted: id},
			{typ: "SimpleAggregateFunction(sum, UInt64)", sent: `3`, stored: "3", zero: "0", expr: "1", defaulted: "1"},
			{typ: "SimpleAggregateFunction(anyLast, Nullable(String))", sent: `"x"`, stored: "x", zero: `\N`, expr: "'d'", defaulted: "d"},
			{typ: "SimpleAggregateFunction(groupUniqArrayArray, Array(String))", sent: `["x"]`, stored: "['x']", zero: "[]",
				expr: "['d']", defaulted: "['d']"},
			{typ: "SimpleAggregateFunction(sumMap, Tuple(Array(UInt8), Array(UInt64)))", sent: `[[1],[2]]`, stored: "([1],[2])",
				zero: "([],[])", expr: "([3], [4])", defaulted: "([3],[4])"},
		},
		"collections": {
			{typ: "Array(Array(Nullable(UInt8)))", sent: `[[1,null],[]]`, stored: "[[1,NULL],[]]", zero: "[]", expr: "[[id]]", defaulted: "[[1]]"},
			{typ: "Array(LowCardinality(String))", sent: `["a","b","a"]`, stored: "['a','b','a']", zero: "[]", expr: "['d']", defaulted: "['d']"},
			{typ: "Array(Enum8('a' = 1, 'b' = 2))", sent: `["b"]`, stored: "['b']", zero: "[]", expr: "['a']", defaulted: "['a']"},
			{typ: "Map(LowCardinality(String), Array(UInt8))", sent: `{"k":[1]}`, stored: "{'k':[1]}", zero: "{}",
				expr: "map('d', [2])", defaulted: "{'d':[2]}"},
			{typ: "Map(UInt16, Tuple(a String, b Date))", sent: `{"7":{"b":"2025-03-02","a":"x"}}`, stored: "{7:('x','2025-03-02')}",
				zero: "{}", expr: "map()", defaulted: "{}"},
			{typ: "Map(Enum8('a' = 1, 'b' = 2), Bool)", sent: `{"b":true}`, stored: "{'b':true}", zero: "{}", expr: "map('a', false)",
				defaulted: "{'a':false}"},
			{typ: "Map(UUID, IPv4)", sent: `{"` + id + `":"192.0.2.7"}`, stored: "{'" + id + "':'192.0.2.7'}", zero: "{}",
				expr: "map()", defaulted: "{}"},
			{typ: "Array(LowCardinality(Nullable(FixedString(1))))", sent: `["a",null]`, stored: "['a',NULL]", zero: "[]",
				expr: "[NULL]", defaulted: "[NULL]"},
			{typ: "Tuple(UInt8, String)", sent: `[1,"x"]`, stored: "(1,'x')", zero: "(0,'')", expr: "(2, 'd')", defaulted: "(2,'d')"},
			{typ: "Tuple(`2` UInt8, `1` UInt8)", sent: `{"1":10,"2":20}`, stored: "(20,10)", zero: "(0,0)", expr: "(3, 4)", defaulted: "(3,4)"},
			{typ: "Tuple(`a b` LowCardinality(String), c Tuple(d Nullable(Bool)))", sent: `{"c":{"d":true},"a b":"x"}`,
				stored: "('x',(true))", zero: "('',(NULL))", expr: "('d', tuple(false))", defaulted: "('d',(false))"},
			{typ: "Array(Tuple(k String, v Decimal(9, 2)))", sent: `[{"k":"a","v":1.5}]`, stored: "[('a',1.5)]", zero: "[]",
				expr: "[('d', 2)]", defaulted: "[('d',2)]"},
		},
		"geo": {
			{typ: "Point", sent: `[1.5,2]`, stored: "(1.5,2)", zero: "(0,0)", expr: "(3, 4)", defaulted: "(3,4)"},
			{typ: "Ring", sent: `[[1,2],[3,4]]`, stored: "[(1,2),(3,4)]", zero: "[]", expr: "[(5, 6)]", defaulted: "[(5,6)]"},
			{typ: "LineString", sent: `[[1,2]]`, stored: "[(1,2)]", zero: "[]", expr: "[(5, 6)]", defaulted: "[(5,6)]"},
			{typ: "MultiLineString", sent: `[[[1,2]]]`, stored: "[[(1,2)]]", zero: "[]", expr: "[[(5, 6)]]", defaulted: "[[(5,6)]]"},
			{typ: "Polygon", sent: `[[[1,2]]]`, stored: "[[(1,2)]]", zero: "[]", expr: "[[(5, 6)]]", defaulted: "[[(5,6)]]"},
			{typ: "MultiPolygon", sent: `[[[[1,2]]]]`, stored: "[[[(1,2)]]]", zero: "[]", expr: "[[[(5, 6)]]]", defaulted: "[[[(5,6)]]]"},
		},
		"json": {
			{typ: "JSON", sent: `{"a":{"b":1},"d":"2025-02-30"}`, stored: `{"a":{"b":1},"d":"2025-02-30"}`, zero: "{}",
				expr: `'{"d":1}'`, defaulted: `{"d":1}`},
			{typ: "JSON(n UInt8, SKIP s)", sent: `{"n":"7","s":1}`, stored: `{"n":7}`, zero: `{"n":0}`, expr: `'{"n":1}'`, defaulted: `{"n":1}`},
			{typ: "Nullable(JSON)", sent: `{"a":1}`, stored: `{"a":1}`, zero: `\N`, expr: `'{"d":1}'`, defaulted: `{"d":1}`},
			{typ: "Array(JSON)", sent: `[{"a":1}]`, stored: `['{"a":1}']`, zero: "[]", expr: `['{"d":1}']`, defaulted: `['{"d":1}']`},
			{typ: "Map(String, JSON)", sent: `{"k":{"a":1}}`, stored: `{'k':'{"a":1}'}`, zero: "{}", expr: "map()", defaulted: "{}"},
			{typ: "Tuple(j JSON, n UInt8)", sent: `{"j":{"a":1},"n":2}`, stored: `('{"a":1}',2)`, zero: "('{}',0)",
				expr: `('{"d":1}', 3)`, defaulted: `('{"d":1}',3)`},
		},
	}
}

// Each type is sent in row 0 and absent from row 1, in one column with a DEFAULT and one without.
func TestEveryTypeFamily(t *testing.T) {
	t.Parallel()
	for family, cases := range listTypeFamilies() {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			columns, fields := "id UInt32", `{"id":0`
			for i, c := range cases {
				columns += fmt.Sprintf(", p%d %s, d%[1]d %[2]s DEFAULT %s", i, c.typ, c.expr)
				fields += fmt.Sprintf(`,"p%d":%s,"d%[1]d":%[2]s`, i, c.sent)
			}
			r := newRoute(t, columns)
			records := []string{fields + "}", `{"id":1}`}
			testkit.AssertContains(t, r.RunLoaderWithStdin(strings.Join(records, "\n"), "check", "--table", "t").Stdout, "2 good")
			r.produce(records...)
			r.runUntilDrained()
			r.assertDeadLetters()
			for i, c := range cases {
				got := r.QueryLines(fmt.Sprintf("SELECT toString(p%d), toString(d%[1]d) FROM t ORDER BY id", i))
				testkit.AssertEqual(t, c.typ, got, []string{c.stored + " | " + c.stored, c.zero + " | " + c.defaulted})
			}
		})
	}
}

func TestTypesThatNeedSettings(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec(`CREATE TABLE t (id UInt32, a LowCardinality(UInt16) DEFAULT 9, b LowCardinality(Nullable(Date)), c Array(LowCardinality(Float64)),
		f FixedString(300), n Nested(k String, v Nested(x UInt8)) DEFAULT [('d', [])]) ENGINE = MergeTree ORDER BY id
		SETTINGS allow_suspicious_low_cardinality_types = 1, allow_suspicious_fixed_string_types = 1, flatten_nested = 0`)
	e.MustRunLoader("migrate", "--table", "t")
	r := newRouteForTable(t, e, "t", 1)
	r.produce(`{"id":0,"a":1,"b":"2025-03-02","c":[1.5],"f":"x","n":[{"k":"a","v":[{"x":1}]}]}`, `{"id":1}`)
	r.runUntilDrained()
	r.assertRows("a, b, c, f, n", "1 | 2025-03-02 | [1.5] | x | [('a',[(1)])]", `9 | \N | [] |  | [('d',[])]`)
}

func TestFlattenedNested(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, n Nested(k LowCardinality(String), `v w` Nullable(UInt8)), "+
		"`m.a` Array(UInt8), `m.b` Array(String) DEFAULT arrayMap(x -> toString(x), m.a), size UInt8 DEFAULT length(`n.k`)")
	r.produce(`{"id":0,"n":[{"k":"a","v w":1},{"k":"b"}],"m":{"a":[1,2]}}`, `{"id":1,"n.k":["c"],"n.v w":[3],"m":[{"a":4,"b":"x"}]}`,
		`{"id":2,"n":{"k":["a"],"v w":[1,2]}}`, `{"id":3}`)
	r.runUntilDrained()
	r.assertRows("n.k, `n.v w`, m.a, m.b, size", "['a','b'] | [1,NULL] | [1,2] | ['1','2'] | 2",
		"['c'] | [3] | [4] | ['x'] | 1", "[] | [] | [] | [] | 0")
	r.assertDeadLetters(2)
}

func TestSpecialCharactersInColumnNames(t *testing.T) {
	t.Parallel()
	names := []string{"select", "a b", "a`b", `a\b`, "a'b", `a"b`, "größe", "1", "x.y", "x", "a,b)", "{p:String}", "__in3",
		"__in4", "NULL", "true", "inf", "%s", "input", "t", "a\tb", "--"}
	columns, fields := "id UInt32", `{"id":0`
	var quoted, sent, defaulted []string
	for i, name := range names {
		quoted = append(quoted, "`"+strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name)+"`")
		columns += fmt.Sprintf(", %s String DEFAULT 'd%d'", quoted[i], i)
		fields += fmt.Sprintf(`,%q:"s%d"`, name, i)
		sent, defaulted = append(sent, fmt.Sprint("s", i)), append(defaulted, fmt.Sprint("d", i))
	}
	r := newRoute(t, columns)
	r.produce(fields+"}", `{"id":1}`)
	r.runUntilDrained()
	r.assertRows("concatWithSeparator(' ', "+strings.Join(quoted, ", ")+")", strings.Join(sent, " "), strings.Join(defaulted, " "))
}

// The insert repeats each type several times, so it is far longer than the table's own definition.
func TestWideTable(t *testing.T) {
	t.Parallel()
	labels := make([]string, 4000)
	for i := range labels {
		labels[i] = fmt.Sprintf("'a_rather_long_label_%d' = %[1]d", i)
	}
	columns := "id UInt32, e Enum16(" + strings.Join(labels, ", ") + ") DEFAULT 7"
	for i := range 600 {
		columns += fmt.Sprintf(", column_%d UInt32 DEFAULT %[1]d", i)
	}
	r := newRoute(t, columns)
	r.produce(`{"id":0,"e":"a_rather_long_label_3999","column_599":1}`, `{"id":1}`)
	r.runUntilDrained()
	r.assertRows("e, column_598, column_599", "a_rather_long_label_3999 | 598 | 1", "a_rather_long_label_7 | 598 | 599")
}

func TestKafkaMetadataColumns(t *testing.T) {
	t.Parallel()
	at := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	for name, c := range map[string]struct {
		columns, expressions string
		expected             []string
	}{
		"map": {"_key String, _headers Map(String, String)", "hex(_key), _headers", []string{"6BFF | {'a':'1','b':''}", " | {}"}},
		"arrays": {"_key Nullable(String), _headers Nested(name String, value String)", "hex(_key), _headers.name, _headers.value",
			[]string{"6BFF | ['a','b'] | ['1','']", `\N | [] | []`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32, "+c.columns)
			r.ProduceRecords(
				&kgo.Record{Topic: r.Topic, Timestamp: at, Key: []byte("k\xff"), Value: []byte(`{"id":0,"_key":"body"}`),
					Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b"}}},
				&kgo.Record{Topic: r.Topic, Timestamp: at.Add(-time.Second), Value: []byte(`{"id":1}`)})
			r.runUntilDrained()
			r.assertRows(c.expressions, c.expected...)
			r.assertRows("toUnixTimestamp64Milli(_timestamp)", fmt.Sprint(at.UnixMilli()), fmt.Sprint(at.UnixMilli()-1000))
		})
	}
}

func TestServerTimeZoneOverridesHostTimeZone(t *testing.T) {
	t.Parallel()
	e := testkit.New(t, testkit.WithDedicatedClickHouse(devstack.ClickHouseOptions{TimeZone: "America/New_York"}))
	e.Environ = []string{"TZ=Asia/Tokyo"}
	r := createRoute(t, e, "t",
		"id UInt32, at DateTime, utc DateTime('UTC'), day Date, derived Date DEFAULT toDate(at), j JSON(at DateTime)", "")
	r.produce(`{"id":0,"at":"2025-01-01 22:00:00","utc":"2025-01-01 22:00:00","day":1735786800,"j":{"at":"2025-01-01 22:00:00"}}`,
		`{"id":1,"at":"2025-03-09 02:30:00"}`)
	r.runUntilDrained()
	r.assertRows("toUnixTimestamp(at), toUnixTimestamp(utc), day, derived, toUnixTimestamp(j.at)",
		"1735786800 | 1735768800 | 2025-01-01 | 2025-01-01 | 1735786800")
	r.assertDeadLetters(1)
}

func TestUnsupportedTypesNeedExclude(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, v Variant(UInt8, String), d Dynamic, a AggregateFunction(sum, UInt64), kept String DEFAULT 'server'")
	r.produce(`{"id":0,"v":1,"d":2,"a":3,"kept":"sent"}`)
	assertFailure(t, r.RunLoader(r.buildRunArgs()...), 1, "column v", "Variant", "--exclude v")
	assertFailure(t, r.RunLoader(r.buildRunArgs("--exclude", "v,d")...), 1, "column a", "AggregateFunction", "--exclude a")
	r.runUntilDrained("--exclude", "v,d", "--exclude", "a,kept")
	r.assertRows("isNull(v), isNull(d), finalizeAggregation(a), kept", "1 | 1 | 0 | server")
}
