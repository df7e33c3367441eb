package decode

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/table"
	"loader/internal/testkit"
)

const permissiveSettings = " SETTINGS allow_suspicious_low_cardinality_types = 1, enable_time_time64_type = 1, flatten_nested = 0"

func quoteSQLString(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s) + "'"
}

// createAndLoadTable creates a table, and sends it the records through a decoder, a batch block and ch-go.
func createAndLoadTable(t *testing.T, env *testkit.Env, name, columnsSQL string, records []string, compression ch.Compression) {
	t.Helper()
	env.Exec("CREATE TABLE " + name + " (" + columnsSQL + ") ENGINE = Memory" + permissiveSettings)
	zone, err := time.LoadLocation(env.QueryRows("SELECT timezone()")[0][0])
	if err != nil {
		t.Fatal(err)
	}
	definition := &table.Table{Zone: zone}
	for _, row := range env.QueryRows("SELECT name, type FROM system.columns WHERE database = currentDatabase() AND " +
		"table = '" + name + "' ORDER BY position") {
		definition.Columns = append(definition.Columns, table.Column{Name: row[0], Type: row[1]})
	}
	plan := mustCompile(t, definition, Options{})
	d, block := plan.NewDecoder(), plan.NewBlock()
	for chunk := range slices.Chunk(records, 1+len(records)/5) {
		for _, text := range chunk {
			if _, err := decodeRows(t, d, newRecord(text[:len(text)-1])); err == nil {
				t.Fatalf("%s: accepted without its last byte", text)
			}
			if _, err := decodeRows(t, d, newRecord(text)); err != nil {
				t.Fatalf("%s: %s: %v", columnsSQL, text, err)
			}
		}
		block.Append(d.Block(), 0, len(chunk)/2)
		block.Append(d.Block(), len(chunk)/2, len(chunk))
		d.Block().Reset(1 << 20)
	}

	var input proto.Input
	var structure, casts []string
	for i, in := range plan.Bindings() {
		column := fmt.Sprint("c", in.Index)
		input = append(input, proto.InputColumn{Name: column, Data: block.Input(in.Index)})
		structure = append(structure, column+" "+in.Type)
		casts = append(casts, "CAST("+column+", "+quoteSQLString(definition.Columns[i].Type)+")")
	}
	address, err := url.Parse(env.URL)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := address.User.Password()
	conn, err := ch.Dial(t.Context(), ch.Options{
		Address: env.SQL.Addr(), Database: env.Database, User: address.User.Username(), Password: password, Compression: compression,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	body := "INSERT INTO " + name + " SELECT " + strings.Join(casts, ", ") +
		" FROM input(" + quoteSQLString(strings.Join(structure, ", ")) + ")" + permissiveSettings + ", async_insert = 0 FORMAT Native"
	if err := conn.Do(t.Context(), ch.Query{Body: body, Input: input}); err != nil {
		t.Fatalf("%s: %v", body, err)
	}
}

func TestMatchesServerParserOnRandomTables(t *testing.T) {
	env := testkit.New(t)
	for seed := range uint64(60) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		definition, records := g.randomTable(6, 25)
		expected := env.QueryRows("SELECT * FROM format(JSONEachRow, " + quoteSQLString(definition) + ", " + quoteSQLString(strings.Join(records,
			"\n")) +
			") ORDER BY id" + permissiveSettings + ", date_time_input_format = 'best_effort', max_query_size = 100000000")
		for _, compression := range []ch.Compression{ch.CompressionDisabled, ch.CompressionLZ4} {
			name := fmt.Sprintf("t_%d_%d", seed, compression)
			createAndLoadTable(t, env, name, definition, records, compression)
			got := env.QueryRows("SELECT * FROM " + name + " ORDER BY id")
			if len(got) != len(records) {
				t.Fatalf("seed %d: %d rows of %d", seed, len(got), len(records))
			}
			for i := range expected {
				if !slices.Equal(got[i], expected[i]) {
					t.Fatalf("seed %d: %s\n%s\n got %q\nwant %q", seed, definition, records[i], got[i], expected[i])
				}
			}
		}
	}
}

// A value in a typed path of a JSON column must come out as it does in a column of that type.
func TestTypedPathsAreReadExactly(t *testing.T) {
	env := testkit.New(t)
	for seed := range uint64(150) {
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		v := g.randomType(int(seed%3), true)
		var records []string
		for range 20 {
			value := v.value()
			records = append(records, `{"v":`+value+`,"j":{"x":1,"a":{"b":`+value+`}}}`)
		}
		name := fmt.Sprint("t_", seed)
		createAndLoadTable(t, env, name, "v "+v.name+", j JSON(a.b "+v.name+", SKIP y, SKIP REGEXP 'z,(.*)')", records, ch.CompressionDisabled)
		rows := env.QueryRows("SELECT v, j.a.b FROM " + name)
		if i := slices.IndexFunc(rows, func(row []string) bool { return row[0] != row[1] }); i >= 0 || len(rows) != len(records) {
			t.Errorf("seed %d: %s: %d rows; column and path contain %q", seed, v.name, len(rows), rows[max(i, 0)])
		}
	}
}

func TestDictionariesAtEveryKeyWidth(t *testing.T) {
	env := testkit.New(t)
	for i, size := range []int{255, 256, 257, 65535, 65536, 65537} {
		var records []string
		for id := range size + 100 {
			key := fmt.Sprintf(`"k%d"`, id%size)
			nullable := key
			if id > size && id%2 == 0 {
				nullable = "null"
			}
			records = append(records, fmt.Sprintf(`{"id":%d,"s":%s,"n":%s,"a":[%[2]s],"e":[]}`, id, key, nullable))
		}
		name := fmt.Sprint("t_", size)
		createAndLoadTable(t, env, name, "id UInt32, s LowCardinality(String), n LowCardinality(Nullable(String)), "+
			"a Array(LowCardinality(String)), e Array(LowCardinality(String))", records, ch.Compression(i%2))
		correctCount := env.QueryInt(fmt.Sprintf("SELECT countIf(s = concat('k', toString(id %% %d)) AND a = [s] AND empty(e) AND "+
			"if(id > %[1]d AND id %% 2 = 0, n IS NULL, n = s)) FROM %s", size, name))
		if correctCount != len(records) {
			t.Errorf("%d entries: %d correct rows of %d", size, correctCount, len(records))
		}
	}
}

func TestServerStoresBoundaryValues(t *testing.T) {
	env := testkit.New(t)
	for i, c := range []struct{ columnType, value, expected string }{
		{"Date", `"2149-06-06"`, "2149-06-06"},
		{"Date32", `"1900-01-01"`, "1900-01-01"},
		{"Date32", `"2299-12-31"`, "2299-12-31"},
		{"DateTime('UTC')", `"2106-02-07 06:28:15"`, "2106-02-07 06:28:15"},
		{"DateTime64(3, 'UTC')", `"1900-01-01 00:00:00.001"`, "1900-01-01 00:00:00.001"},
		{"DateTime64(8, 'UTC')", `"2299-12-31 23:59:59.999999999"`, "2299-12-31 23:59:59.99999999"},
		{"DateTime64(9, 'UTC')", `"2262-04-11 23:47:16.854775807"`, "2262-04-11 23:47:16.854775807"},
		{"DateTime64(9, 'UTC')", `"1677-09-21 00:12:44"`, "1677-09-21 00:12:44.000000000"},
		{"DateTime64(3, 'UTC')", `"0001-01-01 00:00:00.001"`, "0001-01-01 00:00:00.001"},
		{"DateTime64(7, 'UTC')", `"9999-12-31 23:59:59.9999999"`, "9999-12-31 23:59:59.9999999"},
		{"DateTime64(0, 'Europe/Paris')", `"2500-07-01 12:00:00"`, "2500-07-01 12:00:00"},
		{"DateTime64(0, 'Europe/Paris')", `"1500-07-01 12:00:00"`, "1500-07-01 12:00:00"},
		{"JSON(t DateTime64(3, 'UTC'))", `{"t":"0001-01-01"}`, `{"t":"0001-01-01 00:00:00.000"}`},
		{"JSON(f Float64, g Float32)", `{"f":"-inf","g":"NaN"}`, `{"f":null,"g":null}`},
		{"Time64(3)", `"-999:59:59.999"`, "-999:59:59.999"},
		{"SimpleAggregateFunction(sum, UInt64)", `7`, "7"},
		{"SimpleAggregateFunction(groupArrayArray(3), Array(String))", `["a"]`, "['a']"},
		{"MultiPolygon", `[[[[1,2],[3,4.5]]]]`, "[[[(1,2),(3,4.5)]]]"},
		{"Nested(a UInt8, b String)", `{"b":["x"],"a":[1]}`, "[(1,'x')]"},
		{"Nullable(JSON)", `null`, `\N`},
		{"Array(JSON)", `[{"a":"\ud83d"},null]`, "['{\"a\":\"\ufffd\"}','{}']"},
		{"Map(String, Tuple(j JSON))", `{"k":{"j":{"a":1}}}`, `{'k':('{"a":1}')}`},
		{"JSON(t DateTime('UTC'))", `{"t":1735689600123}`, `{"t":"2025-01-01 00:00:00"}`},
		{"JSON(t DateTime('UTC'), `a b` String)", `{"t":0,"a b":1.50}`, `{"a b":"1.50","t":"1970-01-01 00:00:00"}`},
		{"JSON(t DateTime64(3, 'UTC'))", `{"t":"1969-12-31T23:59:59.5Z"}`, `{"t":"1969-12-31 23:59:59.500"}`},
	} {
		name := fmt.Sprint("t_", i)
		createAndLoadTable(t, env, name, "v "+c.columnType, []string{`{"v":` + c.value + `}`}, ch.CompressionDisabled)
		if got := env.QueryRows("SELECT v FROM " + name)[0][0]; got != c.expected {
			t.Errorf("%s <- %s: got %s, expected %s", c.columnType, c.value, got, c.expected)
		}
	}
}
