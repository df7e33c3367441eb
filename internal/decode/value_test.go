package decode

import (
	"slices"
	"strings"
	"testing"
)

// valueCases gives, for each type, pairs of a value and its outcome.
func valueCases() map[string][]string {
	const id = `"8f14e45fceea467fa0e60c1b2d3e4f50"`
	const sampleTime = `"2025-03-02T10:15:00Z"`
	return map[string][]string{
		"UInt8": {
			`255`, `255`, `256`, `!out of range for UInt8: expected 0 to 255`, `-1`, `!out of range`, `-0`, `0`,
			`" +007 "`, `7`, `1.0`, `1`, `1e2`, `100`, `2500e-2`, `25`, `1.5`, `!fraction`, `"12abc"`, `!expected an integer`,
			`true`, `1`, `""`, `0`, `null`, `0`, `01`, `!malformed`, `-`, `!malformed`, `1.`, `!malformed`, `[1]`, `!expected an integer`,
			`"0x10"`, `!expected`, `"1_0"`, `!expected`, `0e999999999999999999999`, `0`, `1e999999999999999999999`, `!out of range`,
		},
		"Int64": {
			`-9223372036854775808`, `-9223372036854775808`, `9223372036854775808`, `!out of range`,
			`12345678`, `12345678`, `-123456789012`, `-123456789012`, `18446744073709551617`, `!out of range`,
		},
		"Int128":          {`-170141183460469231731687303715884105728`, `"-170141183460469231731687303715884105728"`, `1.8e38`, `!out of range`},
		"Nullable(Int16)": {`""`, `null`, `null`, `null`, `"-1"`, `-1`, `nul`, `!malformed`},
		"Float32": {`0.5`, `5e-01`, `1e39`, `!out of range`, `1e-60`, `!out of range`, `"-Infinity"`, `"-Inf"`, `"nan"`, `"NaN"`,
			`true`, `!expected a number`},
		"Float64": {`0.1`, `1e-01`, `1e999`, `!out of range`, `"0x1p2"`, `!expected`, `1` + strings.Repeat("0", 900) + `e-900`, `1e+00`},
		"Decimal(9, 2)": {`"19.990"`, `"19.99"`, `-0.07`, `"-0.07"`, `1.255`, `!lose digits`, `42949673.00`, `!out of range`,
			`"1,5"`, `!expected`},
		"Bool": {`"No"`, `false`, `"TRUE"`, `true`, `1`, `true`, `"0"`, `false`, `2`, `!expected true`},
		"Enum8('ok' = 3, 'OK' = 4, 'Été' = -2, '200' = 5, '3' = 6)": {
			`"OK"`, `"OK"`, `"Ok"`, `!labels`, `"éTÉ"`, `"Été"`, `4`, `"OK"`, `200`, `"200"`, `3`, `!ambiguous`, `"3"`, `"3"`, `9`, `!labels`,
			`null`, `"Été"`,
		},
		"UUID": {
			`"8F14E45F-CEEA-467F-A0E6-0C1B2D3E4F50"`, id, id, id, `"{8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50}"`, id,
			`"URN:uuid:8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"`, id, `"8f14e45f-ceea-467f-a0e6-0c1b2d3e4f5g"`, `!UUID`,
			`"8f14e45f-ceea-467f-a0e6-0c1b2d3e4f500"`, `!UUID`, `5`, `!UUID`,
		},
		"IPv4": {`"::ffff:192.0.2.7"`, `"192.0.2.7"`, `"192.0.2.07"`, `!IPv4`, `"::1"`, `!IPv4`, `"192.0.2.1000"`, `!IPv4`,
			`"192.0.2.7:80"`, `!IPv4`},
		"IPv6": {`"192.0.2.7"`, `"::ffff:192.0.2.7"`, `"2001:DB8::1"`, `"2001:db8::1"`, `"fe80::1%eth0"`, `!zone`, `"192.0.2.300"`, `!IPv6`},
		"String": {
			`"\u043c\ud83d\ude00\/"`, `"м😀/"`, `"cut \ud83d"`, "\"cut \ufffd\"", "\"\xff\"", "\"\xff\"", `"\u12"`, `!malformed`,
			"\"a\nb\"", `!control character`,
			`{"b": [1.50,"}"]}`, `"{\"b\": [1.50,\"}\"]}"`, `12345678901234567890123`, `"12345678901234567890123"`, `null`, `""`,
		},
		"FixedString(3)": {`"EU"`, `"EU\u0000"`, `"EURO"`, `!at most 3 bytes`, `978`, `"978"`},
		"DateTime64(3, 'Europe/Paris')": {
			sampleTime, sampleTime, `"2025-03-02t10:15z"`, sampleTime, `"2025/3/2 11:15"`, sampleTime, `"2025-03-02 11:15:00"`, sampleTime,
			`"20250302T101500Z"`, sampleTime,
			`"2025-03-02T15:45:00+05:30"`, sampleTime, `"2025-03-02T09:15:00-0100"`, sampleTime, `"2025-03-02 11:15:00+01"`, sampleTime,
			`"2025-03-02 10:15:00 UTC"`, sampleTime, `"2025-03-02 11:15:00 +0100 CET m=+0.001"`, sampleTime, `"2025-03-02 14:15:00 +0400 +04"`,
			sampleTime,
			`"2025-03-02T11:15+01:00[Europe/Paris]"`, sampleTime, `"Sun, 02 Mar 2025 10:15:00 GMT"`, sampleTime, `"March 2, 2025 11:15 AM"`,
			sampleTime,
			`"Sun Mar  2 10:15:00 UTC 2025"`, sampleTime, `"02/Mar/2025:10:15:00 +0000"`, sampleTime, `"Sun Mar 02 2025 11:15:00 GMT+0100 (CET)"`,
			sampleTime,
			`1740910500`, sampleTime, `"1740910500000"`, sampleTime, `1740910500000000`, sampleTime, `1.7409105e18`, sampleTime, `0`,
			`"1970-01-01T00:00:00Z"`,
			`"2025-03-02T10:15:00,1239Z"`, `"2025-03-02T10:15:00.123Z"`, `"1969-12-31T23:59:59.9999Z"`, `"1969-12-31T23:59:59.999Z"`,
			`"2025-03-02"`, `"2025-03-01T23:00:00Z"`, `"2024-02-29T00:00:00Z"`, `"2024-02-29T00:00:00Z"`,
			`"02/03/2025"`, `!ambiguous`, `"2100-02-29T00:00:00Z"`, `!no such date`, `"2016-12-31T23:59:60Z"`, `!leap second`,
			`"2025-03-30 02:30:00"`, `!skips`, `"2025-10-26 02:30:00"`, `!repeats`, `"2025-03-30 03:00:00"`, `"2025-03-30T01:00:00Z"`,
			`"2025-03-02 10:15:00 EST"`, `!zone's name`, `"2025-03-02T24:00:00Z"`, `!time of day`, `"Mon, 02 Mar 2025"`, `!day of the week`,
			`20250302`, `!--time-unit`, `"soon"`, `!expected a time`, `"0000-06-01"`, `!out of range`,
		},
		"DateTime64(9)": {`"2262-04-11T23:47:16.854775808Z"`, `!out of range`, `"2500-01-01"`, `!out of range`,
			`"1600-01-01"`, `!out of range`},
		"DateTime": {`"1969-12-31T23:59:59Z"`, `!out of range`, `"2107-01-01"`, `!out of range`,
			`1740910500999`, sampleTime},
		"DateTime('America/Sao_Paulo')": {`"2018-11-04"`, `"2018-11-04T03:00:00Z"`},
		"Date": {`"2025-03-02T23:30:00-08:00"`, `"2025-03-02"`, `1740910500`, `"2025-03-02"`,
			`"2150-01-01"`, `!out of range`},
		"Date32": {`"1900-01-01"`, `"1900-01-01"`, `"1899-12-31"`, `!out of range`, `"2300-01-01"`, `!out of range`},
		"Time64(3)": {`"-100:02:03.45"`, `"-100:02:03.450"`, `"1000:00:00"`, `!out of range`, `"10:60:00"`, `!expected`,
			`0`, `"00:00:00.000"`, `5`, `!unit`},
		"Array(Array(Nullable(UInt8)))": {`[[1,null,""],null,[ ]]`, `[[1,null,null],[],[]]`, `[[1],[2,300]]`, `!column v[1][1]: out of range`,
			`[[1],]`, `!malformed`, `1`, `!an array`},
		"Map(UInt8, String)": {`{"1":"a", "2":null}`, `{"1":"a","2":""}`, `{"x":"a"}`, `!a key of the map`, `[]`, `!an object`},
		"Map(String, UInt8)": {`{"a\n":-1}`, `!column v["a\n"]: out of range`},
		"Array(Tuple(lo Int8, hi_mark Int8))": {
			`[{"hiMark":2,"lo":1},[3,4],{"lo":5},null]`, `[[1,2],[3,4],[5,0],[0,0]]`, `[{"LO":"x","lo":1}]`, `[[1,0]]`,
			`[{"lo":1,"lo":2}]`, `!two keys`, `[{"LO":1,"Lo":2}]`, `!two keys`, `[[1]]`, `!2 elements`, `[[1,2,3]]`, `!2 elements`,
			`[[1,2],{"Lo":999}]`, `!column v[1].lo: out of range`,
		},
		"Nested(a UInt8, b String)": {
			`{"a":[1,2],"b":["x","y"]}`, `[[1,"x"],[2,"y"]]`, `{"a":[1],"b":null}`, `[[1,""]]`, `[{"b":"x"}]`, `[[0,"x"]]`,
			`{"a":[1],"b":[]}`, `!equal lengths`,
		},
		"JSON": {`{"a":"\ud83d\\ud83d\ud83d\ude00"}`, `{"a":"\ufffd\\ud83d\ud83d\ude00"}`, `null`, `{}`, `[1]`, `!an object`},
		"JSON(max_dynamic_paths=8, a.b DateTime, n Array(UInt8), SKIP x)": {
			`{"a":{"b":1740910500000,"c":1},"n":["1"]}`, `{"a":{"b":` + sampleTime + `,"c":1},"n":[1]}`,
			`{"a.b":"2025-02-30"}`, `!column v.a.b: no such date`, `{"n":[300]}`, `!column v.n[0]: out of range`,
		},
	}
}

func TestValues(t *testing.T) {
	for columnType, cases := range valueCases() {
		d := newDecoder(t, "v "+columnType, Options{})
		for c := range slices.Chunk(cases, 2) {
			// The paths that read a word at a time apply only away from the record's end.
			for _, padding := range []string{"", strings.Repeat(" ", 40)} {
				expectOutcome(t, columnType+" <- "+c[0], describeOutcome(t, d, newRecord(`{"v":`+c[0]+`}`+padding)), c[1])
			}
		}
	}
}

func TestValuesDoNotAllocate(t *testing.T) {
	all := valueCases()
	all["Array(LowCardinality(Nullable(String)))"] = []string{`["a",null,"b"]`, ""}
	for columnType, cases := range all {
		d := newDecoder(t, "v "+columnType+"; absent UInt8 DEFAULT; _extra String; _timestamp DateTime", Options{})
		for c := range slices.Chunk(cases, 2) {
			// A float of hundreds of digits is the one exception.
			if strings.HasPrefix(c[1], "!") || len(c[0]) > 700 {
				continue
			}
			r := newRecord(`{"V":` + c[0] + `,"other":[1]}`)
			allocations := testing.AllocsPerRun(5, func() {
				d.Block().Reset(1 << 20)
				if _, err := decodeRows(t, d, r); err != nil {
					t.Fatal(err)
				}
			})
			if allocations != 0 {
				t.Errorf("%s <- %s: %v allocations", columnType, c[0], allocations)
			}
		}
	}
}

func TestTimeUnits(t *testing.T) {
	expectOutcomes(t, "a DateTime64(3); b Date32; c Time64(3); d Array(DateTime)",
		Options{Units: map[string]string{"a": "us", "b": "days", "c": "ms", "d": "s"}},
		`{"a":-1,"b":-1,"c":61001,"d":[5]}`, `"1969-12-31T23:59:59.999Z" "1969-12-31" "00:01:01.001" ["1970-01-01T00:00:05Z"]`,
		`{"b":1.5}`, `!whole number of days`,
		`{"d":[1740910500000]}`, `!out of range`)
}

// Debezium's ExtractNewRecordState marks a delete in this way.
func TestIntegerAcceptsQuotedBoolean(t *testing.T) {
	expectOutcomes(t, "__deleted UInt8", Options{}, `{"__deleted":"true"}`, `1`, `{"__deleted":"False"}`, `0`,
		`{"__deleted":"yes"}`, `!expected an integer`)
}
