package formats

import (
	"strings"
	"testing"
)

// newCapturedRoute produces the records that Debezium's connectors wrote for testdata/captured.sql.
func newCapturedRoute(t *testing.T, set, format, columns string) *route {
	t.Helper()
	r := newRouteWithTable(t, "("+columns+", version UInt64, deleted UInt8) ENGINE = ReplacingMergeTree(version, deleted) ORDER BY id",
		"--format", format, "--schema-registry", startRegistryFromFile(t, "captured-schemas.jsonl").URL(), "--unwrap", "debezium",
		"--delivery", "at-least-once")
	r.produce(readFixture(t, set)...)
	return r
}

func TestCapturedDatabaseTypes(t *testing.T) {
	t.Parallel()
	// Each is a column's name, its type and its value in the one row that remains.
	common := [][3]string{
		{"id", "Int32", "1"}, {"price", "Decimal(12, 2)", "-1234.56"}, {"d", "Float64", "1e300"}, {"name", "String", "crème 🍮"},
		{"u", "UUID", "8f14e45f-ceea-467f-a0e6-0c1b2d3e4f50"}, {"j", "String", `{"a": [1, 2.50]}`},
		{"born", "Date32", "1969-12-31"}, {"qty", "UInt8", "4"},
	}
	for database, specific := range map[string][][3]string{
		"postgres": {
			{"big", "Int64", "9223372036854775807"}, {"free", "Decimal(38, 10)", "0.000123"}, {"cash", "Decimal(19, 2)", "12.34"},
			{"r", "Float32", "0.1"},
			{"at", "DateTime64(6, 'UTC')", "2025-03-02 10:15:00.123456"}, {"at3", "DateTime64(3, 'UTC')", "1975-01-01 00:00:00.123"},
			{"atz", "DateTime64(6, 'UTC')", "2025-03-02 08:15:00.123456"}, {"t", "String", "23:59:59.500000"}, {"ip", "IPv4", "10.1.2.3"},
			{"tags", "Array(Nullable(String))", "['a',NULL,'c d']"}, {"prices", "Array(Decimal(6, 2))", "[1.5,-2]"},
			{"ats", "Array(DateTime('UTC'))", "['2025-03-02 10:15:00']"}, {"h", "Map(String, Nullable(UInt8))", "{'a':1,'b':NULL}"},
			{"pt", "Tuple(x Float64, y Float64)", "(1,2)"},
		},
		"mariadb": {
			{"ui", "UInt32", "4294967295"}, {"flag", "Bool", "true"}, {"dt", "DateTime('UTC')", "1975-01-01 10:00:00"},
			{"dt6", "DateTime64(6, 'UTC')", "2025-03-02 10:15:00.123456"}, {"ts", "DateTime64(3, 'UTC')", "2025-03-02 10:15:00.123"},
			{"t", "String", "-100:00:01.500000"}, {"y", "UInt16", "2025"}, {"e", "Enum8('b' = 1, 'a' = 2)", "b"},
		},
	} {
		var columns, values []string
		for _, c := range append(specific, common...) {
			columns, values = append(columns, c[0]+" "+c[1]), append(values, c[2])
		}
		for _, format := range []string{"json", "avro"} {
			t.Run(database+" "+format, func(t *testing.T) {
				t.Parallel()
				r := newCapturedRoute(t, database+"-"+format, format, strings.Join(columns, ", "))
				r.runCommand(0, r.buildArgs("backfill"), "rows loaded 4")
				r.assertRows("SELECT * EXCEPT (version, deleted) FROM t FINAL", strings.Join(values, " | "))
			})
		}
	}
}

// The update of row 182 was open during the snapshot, so its position is below the snapshot's. The
// rest deletes rows, creates them again and shifts keys onto each other.
func TestPostgreSQLTableWithConcurrentWritesIsReplicated(t *testing.T) {
	t.Parallel()
	r := newCapturedRoute(t, "postgres-busy", "avro", "id Int32, n Int64")
	r.runCommand(0, r.buildArgs("backfill", "--to", "0:8"), "rows loaded 8")
	r.assertRows("SELECT n FROM t FINAL WHERE id = 182", "1")
	for _, repeatFlags := range [][]string{nil, {"--group", r.Group + ".again", "--from", "earliest", "--to", "0:12"}} {
		r.runCommand(0, r.buildArgs("backfill", repeatFlags...), "dead-lettered 0")
		r.assertRows("SELECT id, n FROM t FINAL ORDER BY id", "11 | 99", "12 | 13", "13 | 14", "14 | 15", "182 | 2", "400 | 3", "1000 | 1")
	}
}

// PostgreSQL logged only the id of each deleted row, and the connector substituted a zero for u.
func TestDeleteWithoutSortingKeyIsDeadLettered(t *testing.T) {
	t.Parallel()
	r := newRouteWithTable(t, "(id Int32, u UUID COMMENT 'loader:immutable', version UInt64, deleted UInt8) "+
		"ENGINE = ReplacingMergeTree(version, deleted) ORDER BY (u, id)",
		"--format", "avro", "--schema-registry", startRegistryFromFile(t, "captured-schemas.jsonl").URL(), "--unwrap", "debezium",
		"--delivery", "at-least-once")
	records := readFixture(t, "postgres-busy")
	for _, record := range records {
		record.Key = []byte(`{"id":1}`) // Only the field name is used.
	}
	r.produce(records...)
	r.runCommand(0, r.buildArgs("backfill"), "dead-lettered 7")
	r.runCommand(0, r.buildArgs("dlq list"), "column u", "REPLICA IDENTITY FULL")
}

// Rows 1 and 5 change their status, and row 3 its time within one day.
func TestSortingKeyUpdateLeavesOneRow(t *testing.T) {
	t.Parallel()
	newRouteWithFixture := func(set string) *route {
		r := newRouteWithTable(t, "(id Int32, status String, created DateTime, version UInt64, deleted UInt8) "+
			"ENGINE = ReplacingMergeTree(version, deleted) ORDER BY (status, toDate(created), id)", "--unwrap", "debezium",
			"--delivery", "at-least-once")
		r.produce(readFixture(t, set)...)
		return r
	}
	r := newRouteWithFixture("postgres-whole")
	for _, repeatFlags := range [][]string{nil, {"--group", r.Group + ".again", "--from", "earliest", "--to", "0:14"}} {
		r.runCommand(0, r.buildArgs("backfill", repeatFlags...), "dead-lettered 0")
		r.assertRows("SELECT id, status FROM t FINAL ORDER BY id", "1 | paid", "3 | new", "5 | new")
	}
	r = newRouteWithFixture("postgres-dflt")
	r.runCommand(0, r.buildArgs("backfill"), "dead-lettered 8")
	r.runCommand(0, r.buildArgs("dlq list"), "the update has no before")
}
