package load

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestDefaults(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		columns, exclude string
		records          []string
		expressions      string
		expected         []string
	}{
		"other defaults, in any order": {
			columns: "c UInt32 DEFAULT b * 10, b UInt32 DEFAULT a + 1, a UInt8 DEFAULT 5",
			records: []string{``, `,"a":1`, `,"b":7`, `,"c":3,"a":null`}, expressions: "a, b, c",
			expected: []string{"5 | 6 | 60", "1 | 2 | 20", "5 | 7 | 70", "5 | 6 | 3"},
		},
		"materialized and alias": {
			columns: "a UInt8 DEFAULT 2, m UInt16 MATERIALIZED a * 2, l UInt16 ALIAS m + 1, d UInt32 DEFAULT m * 100 + l",
			records: []string{`,"m":99,"l":99`, `,"a":3`, `,"d":1`}, expressions: "m, l, d",
			expected: []string{"4 | 5 | 405", "6 | 7 | 607", "4 | 5 | 1"},
		},
		"ephemeral": {
			columns: "e String EPHEMERAL 'ff', bare UInt8 EPHEMERAL, d String DEFAULT concat(e, toString(bare)), m String MATERIALIZED upper(e)",
			records: []string{``, `,"e":"ab","bare":4`, `,"e":"cd","d":"own"`}, expressions: "d, m",
			expected: []string{"ff0 | FF", "ab4 | AB", "own | CD"},
		},
		"excluded": {
			columns: "x UInt8 DEFAULT 4, y UInt8, d UInt8 DEFAULT x + y + 1", exclude: "x,y",
			records: []string{`,"x":9,"y":9`, `,"d":1`}, expressions: "x, y, d",
			expected: []string{"4 | 0 | 5", "4 | 0 | 1"},
		},
		"positions": {
			columns: "_topic LowCardinality(String), _partition UInt32, _offset UInt64, " +
				"d String DEFAULT concat(toString(startsWith(_topic, 'test_')), '/', toString(_partition), '/', toString(_offset))",
			records: []string{`,"d":"own"`, ``}, expressions: "d", expected: []string{"own", "1/0/1"},
		},
		"tuple elements": {
			columns: "p Tuple(x UInt8, q Tuple(y String)) DEFAULT (7, tuple('z')), a UInt8 DEFAULT p.x, b String DEFAULT p.q.y, " +
				"c UInt8 DEFAULT p.1, d UInt8 DEFAULT `p.x`",
			records: []string{``, `,"p":{"x":1,"q":{"y":"w"}}`, `,"a":2,"b":"v","c":3,"d":4`}, expressions: "a, b, c, d",
			expected: []string{"7 | z | 7 | 7", "1 | w | 1 | 1", "2 | v | 3 | 4"},
		},
		"subcolumns": {
			columns: "j JSON(n UInt8), m Map(String, UInt8), a UInt8 DEFAULT j.n, b String DEFAULT j.s::String, " +
				"c Array(String) DEFAULT m.keys, d UInt8 DEFAULT m['k']",
			records: []string{`,"j":{"n":3,"s":"x"},"m":{"k":5}`, `,"a":1,"b":"y","c":[],"d":2`}, expressions: "a, b, c, d",
			expected: []string{"3 | x | ['k'] | 5", "1 | y | [] | 2"},
		},
		"lambdas whose parameter is a column's name": {
			columns: "x UInt8 DEFAULT 100, k UInt8 DEFAULT 2, v Array(UInt8), d Array(UInt16) DEFAULT arrayMap(x -> x * k, v), " +
				"s UInt16 DEFAULT arraySum(y -> y + x, v)",
			records: []string{`,"v":[1,2]`, `,"v":[3],"k":3,"x":1`, `,"d":[9],"s":9`}, expressions: "d, s",
			expected: []string{"[2,4] | 203", "[9] | 4", "[9] | 9"},
		},
		"a default that would throw for rows that have a value": {
			columns: "s String, n UInt8, a UInt32 DEFAULT toUInt32(s), b UInt32 DEFAULT intDiv(10, n), c UUID DEFAULT s2, s2 String, " +
				"l Array(UInt32) DEFAULT [toUInt32(s)]",
			records: []string{`,"s":"junk","n":0,"a":1,"b":2,"c":"00000000-0000-0000-0000-000000000001","l":[3]`,
				`,"s":"7","n":5,"s2":"00000000-0000-0000-0000-000000000002"`}, expressions: "a, b, right(toString(c), 1), l",
			expected: []string{"1 | 2 | 1 | [3]", "7 | 2 | 2 | [7]"},
		},
		"a throwing default that another reads": {
			columns: "s LowCardinality(String), a UInt32 DEFAULT toUInt32(s), b UInt32 DEFAULT toUInt32(s) + a",
			records: []string{`,"s":"junk","a":1,"b":2`, `,"s":"7"`, `,"s":"3","a":1`}, expressions: "a, b",
			expected: []string{"1 | 2", "7 | 14", "1 | 4"},
		},
		"throwing defaults that read one another": {
			columns: "s String, a UInt32 DEFAULT toUInt32(s), b UInt32 DEFAULT a + 1, c UInt32 DEFAULT intDiv(b, a), " +
				"n Nullable(UInt32) DEFAULT toUInt32(s), t Tuple(UInt32, String) DEFAULT (toUInt32(s), s), m Map(String, " +
				"UInt32) DEFAULT map('k', toUInt32(s))",
			records:     []string{`,"s":"junk","a":0,"c":9,"n":null,"t":[1,""],"m":{}`, `,"s":"1"`, `,"s":"junk","a":2,"n":4,"t":[1,""],"m":{}`},
			expressions: "a, b, c, n, t, m",
			expected:    []string{`0 | 1 | 9 | \N | (1,'') | {}`, "1 | 2 | 2 | 1 | (1,'1') | {'k':1}", "2 | 3 | 1 | 4 | (1,'') | {}"},
		},
		"a cast that would throw": {
			columns: "s LowCardinality(String), e Enum8('a' = 1, 'b' = 2) DEFAULT s, " +
				"l LowCardinality(String) DEFAULT toString(toIPv4(ip)), ip LowCardinality(String), j JSON DEFAULT text, text String",
			records: []string{`,"s":"junk","e":"a","l":"own","j":{}`, `,"s":"b","ip":"192.0.2.1","text":"{\"a\":1}"`}, expressions: "e, l, j",
			expected: []string{"a | own | {}", `b | 192.0.2.1 | {"a":1}`},
		},
		"a throwing default under a materialized column": {
			columns: "s String, m UInt32 MATERIALIZED toUInt32OrZero(s), l UInt32 ALIAS toUInt32(s), d UInt32 DEFAULT l + m, again UInt32 DEFAULT l",
			records: []string{`,"s":"junk","d":1,"again":2`, `,"s":"4"`}, expressions: "d, again", expected: []string{"1 | 2", "8 | 4"},
		},
		"aliases inside expressions": {
			columns: "a UInt32 DEFAULT (id + 1 AS next) * next, b UInt32 DEFAULT id IN (1, 2), " +
				"c String DEFAULT CASE WHEN id = 0 THEN 'zero' ELSE 'more' END",
			records: []string{``, ``, `,"a":0`}, expressions: "a, b, c", expected: []string{"1 | 0 | zero", "4 | 1 | more", "0 | 1 | more"},
		},
		"a nullable expression for a column that is not": {
			columns: "n Nullable(UInt8), d UInt8 DEFAULT n + 1",
			records: []string{`,"d":9`, `,"n":1`}, expressions: "d", expected: []string{"9", "2"},
		},
		"a random default is evaluated once": {
			columns: "u UUID DEFAULT generateUUIDv4(), same String DEFAULT toString(u), m String MATERIALIZED toString(u), " +
				"other UUID DEFAULT generateUUIDv4(1)",
			records: []string{``, ``}, expressions: "same = toString(u), m = same, u != other", expected: []string{"1 | 1 | 1", "1 | 1 | 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32, "+c.columns)
			var records []string
			for id, fields := range c.records {
				records = append(records, fmt.Sprintf(`{"id":%d%s}`, id, fields))
			}
			testkit.AssertEqual(t, "check's exit code",
				r.RunLoaderWithStdin(strings.Join(records, "\n"), "check", "--table", "t", "--exclude", c.exclude).ExitCode, 0)
			r.produce(records...)
			r.runUntilDrained("--exclude", c.exclude)
			r.assertRows(c.expressions, c.expected...)
			r.assertDeadLetters()
		})
	}
}

func TestBatchThatNeedsNoDefaultSendsNoFlags(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, v String DEFAULT 'fallback'")
	p := r.startRun()
	for _, record := range []string{`{"id":0,"v":"sent"}`, `{"id":1}`} {
		r.produce(record)
		r.waitForCommits(p)
	}
	var inserts []string
	testkit.WaitUntil(t, "both inserts in the query log", func() bool {
		r.Exec("SYSTEM FLUSH LOGS query_log")
		inserts = r.QueryLines("SELECT query LIKE '%fallback%', query LIKE '% UInt8%' FROM system.query_log WHERE type = 'QueryFinish' " +
			"AND query_kind = 'Insert' AND current_database = currentDatabase() ORDER BY query_start_time_microseconds")
		return len(inserts) >= 2
	})
	testkit.AssertEqual(t, "whether each insert has the expression, and flags", inserts, []string{"0 | 0", "1 | 1"})
}

func TestLongChainOfDefaults(t *testing.T) {
	t.Parallel()
	columns := "id UInt32, c0 UInt64 DEFAULT 1"
	for i := 1; i <= 40; i++ {
		columns += fmt.Sprintf(", c%d UInt64 DEFAULT c%d + 1", i, i-1)
	}
	r := newRoute(t, columns)
	r.produce(`{"id":0}`, `{"id":1,"c30":100}`)
	r.runUntilDrained()
	r.assertRows("c40", "41", "110")
}

func TestDefaultThatAlwaysThrowsRejectsOnlyRowsThatNeedIt(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, v UInt8 DEFAULT throwIf(true, 'v is needed')")
	r.produce(`{"id":0,"v":1}`, `{"id":1}`, `{"id":2,"v":2}`)
	r.runUntilDrained()
	r.assertRows("id, v", "0 | 1", "2 | 2")
	r.assertDeadLetters(1)
}

func TestRecordsThatOnlyTheServerRejects(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, s String DEFAULT '1', d UInt32 DEFAULT toUInt32(s), n UInt8 DEFAULT 1, m UInt8 MATERIALIZED intDiv(10, n), "+
		"j JSON, CONSTRAINT small CHECK id < 100")
	records := []string{`{"id":0}`, `{"id":1,"s":"junk"}`, `{"id":2,"s":"junk","d":5}`, `{"id":3,"n":0}`, `{"id":400}`,
		`{"id":5,"j":{"a":1,"a":2}}`, `[{"id":6},{"id":600}]`, `{"id":7}`}
	checked := r.RunLoaderWithStdin(strings.Join(records, "\n"), "check", "--table", "t")
	testkit.AssertEqual(t, "check's exit code", checked.ExitCode, 3)
	testkit.AssertContains(t, checked.Stdout, "line 2: column d", "line 4: column m", "line 5: column id: constraint small",
		"line 6: column j", "line 7:", "3 good (3 rows), 5 bad")
	r.produce(records...)
	r.runUntilDrained()
	r.assertRows("id, d", "0 | 1", "2 | 5", "7 | 1")
	r.assertDeadLetters(1, 3, 4, 5, 6)
	for _, deadLetter := range r.ConsumeDeadLetters() {
		testkit.AssertEqual(t, "stage", testkit.Header(deadLetter, "dlq.stage"), "insert")
	}
}
