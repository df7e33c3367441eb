package repair

import (
	"encoding/hex"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// exportDeadLetters returns the output of dlq export.
func (r *route) exportDeadLetters(flags ...string) string {
	r.t.Helper()
	return r.MustRunLoader(r.BuildArgs("dlq export", flags...)...).Stdout
}

func (r *route) writeDeadLetterFile(text string) string {
	r.t.Helper()
	return testkit.WriteTempFile(r.t, "letters.jsonl", text)
}

// newRouteWithDeadLetters loads two good records, three with a bad id, and one that is not JSON.
func newRouteWithDeadLetters(t *testing.T) *route {
	t.Helper()
	r := newRoute(t, 2, plainTable)
	r.Produce(r.Topic, 0, `{"id":1}`, `{"id":"u-2"}`, `{"id":"u-3"}`, "oops")
	r.Produce(r.Topic, 1, `{"id":"u-4"}`, `{"id":5}`)
	r.runUntilDrained()
	return r
}

func TestListGroupsAndFilters(t *testing.T) {
	r := newRouteWithDeadLetters(t)
	r.runJSON(0, "dlq list").requireFields(fields{
		"open": 4, "resolved": 0, "groups.#": 2, "groups.0.column": "id", "groups.0.open": 3, "groups.0.reason": "expected an integer",
		"groups.1.column": "", "groups.1.sample.offset": 3, "groups.1.sample.value": "oops",
	})
	testkit.AssertContains(t, r.runText(0, "dlq list"), " id expected an integer\n", "At 0:3, ", "\n oops\n", "4 open, 0 resolved")
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	for filter, open := range map[string]int{
		"--column=ID": 3, "--reason=JSON object": 1, "--reason=nothing": 0,
		"--since=1h": 4, "--until=1h": 0, "--since=" + tomorrow: 0, "--until=" + tomorrow: 4,
	} {
		testkit.AssertEqual(t, filter, r.runJSON(0, "dlq list", filter).getInt("open"), open)
	}
	r.assertFails(1, "check --topic", "dlq list", "--topic", r.Topic+"-typo")
	r.assertFails(1, "check --table", "dlq list", "--table", "typo")
}

func TestExportEditReplay(t *testing.T) {
	r := newRouteWithDeadLetters(t)
	r.startRun().WaitForEvent("assigned")
	path := filepath.Join(t.TempDir(), "letters.jsonl")
	r.runJSON(0, "dlq export", "--column", "id", path).requireFields(fields{"exported": 3, "file": path})
	r.assertFails(1, "may contain edits", "dlq export", path)
	exported, err := os.ReadFile(path)
	testkit.Must(t, err)
	edited := r.writeDeadLetterFile(strings.NewReplacer(`"id":"u-2"`, `"id":2`, `"id":"u-4"`, `"id":4`).Replace(string(exported)))

	expected := fields{"records": 3, "rows": 2, "dead_lettered": 1, "still_failing.0.sample.offset": 2, "complete": true}
	r.runJSON(0, "dlq replay", "--dry-run", edited).requireFields(expected)
	r.assertRowsOnce(2)
	r.runJSON(0, "dlq replay", edited).requireFields(expected)
	testkit.AssertContains(t, r.runText(0, "dlq replay", edited), "rows loaded 0\n", "already in the table 2\n",
		"still failing 1\n", "1 id expected an integer", "At 0:2, ")
	testkit.AssertEqual(t, "positions",
		r.QueryRows("SELECT groupArray((id, _partition, _offset)) FROM (SELECT * FROM events ORDER BY id)")[0][0],
		"[(1,0,0),(2,0,1),(4,1,0),(5,1,1)]")

	r.runJSON(0, "dlq list").requireFields(fields{"open": 2, "resolved": 2})
	r.runJSON(0, "verify").requireFields(fields{"matching": 2, "resolved": 2, "dead_lettered": 2, "different": 0})
	r.runJSON(0, "status").requireFields(fields{"partitions.0.dead_letters": 2, "partitions.0.dead_letters_resolved": 1})
	r.runJSON(0, "dlq replay").requireFields(fields{"rows": 0, "already_loaded": 2, "dead_lettered": 2})
	r.runJSON(0, "backfill").requireFields(fields{"rows": 0, "already_loaded": 4})
	testkit.AssertEqual(t, "open dead letters", strings.Count(r.exportDeadLetters(), "\n"), 2)
	testkit.AssertEqual(t, "all dead letters", strings.Count(r.exportDeadLetters("--all"), "\n"), 4)
	testkit.AssertEqual(t, "dead letters", len(r.ConsumeDeadLetters()), 4)
	r.assertRowsOnce(4)
}

func TestReplayAfterSchemaChange(t *testing.T) {
	r := newRoute(t, 2, "(id UInt64, n UInt8) ENGINE = MergeTree ORDER BY id")
	r.Produce(r.Topic, 0, `{"id":1,"n":300}`, `{"id":2,"n":3}`, badEvent)
	r.Produce(r.Topic, 1, `[{"id":3,"n":1},{"id":4,"n":400}]`)
	r.runUntilDrained()
	r.alterTable("MODIFY COLUMN n UInt16")
	first, second := r.startCommand("dlq replay --output json --column n"), r.startCommand("dlq replay --output json --column n")
	testkit.AssertEqual(t, "rows", parseJSONResult(t, first.Wait(), 0).getInt("rows")+parseJSONResult(t, second.Wait(), 0).getInt("rows"), 3)
	r.assertRowsOnce(4)
	r.runJSON(0, "verify").requireFields(fields{"matching": 1, "resolved": 2, "dead_lettered": 1})
}

func TestReplayRejectsMalformedFileBeforeLoading(t *testing.T) {
	r := newRouteWithDeadLetters(t)
	line := strings.Replace(r.exportDeadLetters("--reason", "u-4"), `"id":"u-4"`, `"id":4`, 1)
	for message, corruption := range map[string][2]string{
		"line 2: invalid character":      {`"id":4`, `"id":4,`},
		`unknown field "valeu"`:          {`"value"`, `"valeu"`},
		"is from topic":                  {`"topic":"`, `"topic":"x`},
		"not UTF-8":                      {`"id":4`, "\"id\":4,\"note\":\"caf\xe9\""},
		"expected a time":                {`"timestamp":"`, `"timestamp":"x`},
		"offset cannot be a JSON string": {`"offset":0`, `"offset":"0"`},
		"ends at offset 2":               {`"offset":0`, `"offset":2`},
		"have different values":          {`"id":4`, `"id":6`},
	} {
		r.assertFails(1, message, "dlq replay", r.writeDeadLetterFile(line+strings.Replace(line, corruption[0], corruption[1], 1)))
	}
	r.assertRowsOnce(2)
	parseJSONResult(t, r.RunLoaderWithStdin("\ufeff"+line+"\r\n"+line, r.BuildArgs("dlq replay --output json -")...),
		0).requireFields(fields{"rows": 1})
}

func TestReplayPreservesEveryByte(t *testing.T) {
	r := newRoute(t, 1, "(id UInt8, note String, _key String, _headers Map(String, String)) ENGINE = MergeTree ORDER BY tuple()")
	testkit.Must(t, devstack.CreateTopic(t.Context(), r.Admin(), r.Topic+".dlq", 2, map[string]string{"max.message.bytes": "20000"}))
	randomBytes := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(randomBytes) // never fails
	newRecord := func(note string, key []byte) *kgo.Record {
		return &kgo.Record{
			Topic: r.Topic, Key: key, Value: []byte(`{"id":300,"note":` + note + `}`), Timestamp: time.Now().Add(-time.Hour),
			Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0, 0xfe}}, {Key: "dlq.topic", Value: []byte("theirs")}},
		}
	}
	r.ProduceRecords(
		newRecord("\"caf\xe9\"", []byte{0xff, 0}), newRecord(`{ "spaced" : 1.50 }`, nil), newRecord("\"\u009b\u202e<&>\u2028\"", []byte("k")),
		newRecord(`"`+hex.EncodeToString(randomBytes)+`"`, []byte("pieces")), newRecord(`"large key"`, randomBytes),
	)
	r.runJSON(0, "backfill").requireFields(fields{"dead_lettered": 5})
	if n := len(r.ConsumeDeadLetters()); n < 10 {
		t.Fatalf("%d records in the dead-letter topic, expected two fragmented dead letters", n)
	}
	exported := r.exportDeadLetters()
	r.alterTable("MODIFY COLUMN id UInt16")
	r.Exec("CREATE TABLE direct AS events")
	r.runJSON(0, "backfill", "--table", "direct").requireFields(fields{"rows": 5})
	for _, source := range [][]string{{r.writeDeadLetterFile(exported)}, nil} {
		r.Exec("TRUNCATE TABLE events")
		r.runJSON(0, "dlq replay", source...).requireFields(fields{"rows": 5})
		testkit.AssertEqual(t, "rows unlike those loaded directly",
			r.QueryInt("SELECT count() FROM (SELECT * FROM direct EXCEPT SELECT * FROM events)"), 0)
	}
}

func TestControlCharactersInRecordsAreEscaped(t *testing.T) {
	r := newRoute(t, 1, plainTable)
	r.Produce(r.Topic, 0, "\x1b[2J\x07\r\t\xff\u009b\u202e", "{\"id\":\"\u009b31m\x7f\u202e\U000e0041\"}", "")
	r.runUntilDrained()
	for _, command := range []string{"dlq list", "dlq list --output json", "dlq export", "dlq replay", "dlq replay --output json"} {
		result := r.MustRunLoader(r.BuildArgs(command)...)
		text := result.Stdout + result.Stderr
		testkit.AssertContains(t, text, `\u009b`)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !strconv.IsPrint(c) }) {
			t.Errorf("%s printed %q", command, text)
		}
	}
	r.runJSON(0, "dlq replay", r.writeDeadLetterFile(r.exportDeadLetters())).requireFields(fields{"dead_lettered": 3, "tombstones": 0})
}

func TestDeadLettersOfRecreatedTopic(t *testing.T) {
	r := newRouteWithDeadLetters(t)
	_, err := r.Admin().DeleteTopic(t.Context(), r.Topic)
	testkit.Must(t, err)
	testkit.WaitUntil(t, "the new topic", func() bool { return devstack.CreateTopic(t.Context(), r.Admin(), r.Topic, 1, nil) == nil })
	producer := r.NewKafkaClient()
	for _, value := range buildEvents(100, 105) {
		testkit.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: r.Topic, Value: []byte(value)}).FirstErr())
	}
	r.startRun()
	testkit.WaitUntil(t, "the new records", func() bool { return r.CountRows() == 7 })
	r.WaitForDrain()

	r.runJSON(0, "dlq list").requireFields(fields{"open": 4, "resolved": 0})
	edited := r.writeDeadLetterFile(strings.ReplaceAll(r.exportDeadLetters("--column", "id"), `"id":"u-`, `"id":"`))
	r.runJSON(0, "dlq replay",
		edited).requireFields(fields{
		"rows": 2, "dead_lettered": 1, "still_failing.0.reason": "the topic no longer has the dead letter's partition",
	})
	r.runJSON(0, "dlq replay", edited).requireFields(fields{"rows": 0, "already_loaded": 2})
	r.runJSON(0, "dlq list").requireFields(fields{"open": 2, "resolved": 2})
	r.runJSON(0, "verify").requireFields(fields{"records": 5, "matching": 5})
	r.assertRowsOnce(9)
}

func TestReplayLargerThanMemoryLimit(t *testing.T) {
	r := newRoute(t, 2, "(id Int8, note String) ENGINE = MergeTree ORDER BY tuple()")
	value := `{"id":300,"note":"` + strings.Repeat("x", 8000) + `"}`
	for p := range 2 {
		r.Produce(r.Topic, p, strings.Fields(strings.Repeat(value+" ", 800))...)
	}
	r.runJSON(0, "backfill").requireFields(fields{"dead_lettered": 1600})
	r.alterTable("MODIFY COLUMN id Int16")
	r.runJSON(0, "dlq replay", "--memory-limit", "64MiB").requireFields(fields{"records": 1600, "rows": 1600})
	r.runJSON(0, "verify").requireFields(fields{"resolved": 1600})
}

func TestRecordsThatTheServerRejects(t *testing.T) {
	r := newRoute(t, 1,
		"(id UInt64, note String, n UInt8 MATERIALIZED toUInt8(note), CONSTRAINT small CHECK id < 100) ENGINE = MergeTree ORDER BY id")
	r.Produce(r.Topic, 0, `{"id":1,"note":"1"}`, `{"id":200,"note":"2"}`, `{"id":3,"note":"three"}`, `{"id":4,"note":"4"}`)
	r.runJSON(0, "backfill", "--dry-run").requireFields(fields{"rows": 2, "dead_lettered": 2})
	r.runJSON(0, "backfill").requireFields(fields{"rows": 2, "dead_lettered": 2})
	r.runJSON(0, "backfill").requireFields(fields{"rows": 0, "already_loaded": 2, "dead_lettered": 2})
	r.runJSON(0, "verify").requireFields(fields{"matching": 2, "dead_lettered": 2})
	r.runJSON(0, "dlq replay").requireFields(fields{"rows": 0, "dead_lettered": 2, "still_failing.#": 2})
	r.Exec("ALTER TABLE events DROP CONSTRAINT small")
	r.runJSON(0, "dlq replay").requireFields(fields{"rows": 1, "dead_lettered": 1})
	r.runJSON(0, "dlq replay", r.writeDeadLetterFile(strings.ReplaceAll(r.exportDeadLetters(), "three", "3"))).requireFields(fields{"rows": 1})
	r.runJSON(0, "verify").requireFields(fields{"matching": 2, "resolved": 2})
	testkit.AssertEqual(t, "dead letters", len(r.ConsumeDeadLetters()), 2)
}
