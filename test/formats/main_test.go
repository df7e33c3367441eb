// Package formats tests Avro, Protobuf, envelopes and the schema registry through the binary, on
// records that other implementations wrote. See testdata/README.md.
package formats

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// readJSONLines decodes each line of the named files in testdata.
func readJSONLines[T any](t *testing.T, names ...string) (all []T) {
	t.Helper()
	for _, name := range names {
		text, err := os.ReadFile("testdata/" + name)
		testkit.Must(t, err)
		for line := range bytes.Lines(text) {
			all = append(all, *new(T))
			testkit.Must(t, json.Unmarshal(line, &all[len(all)-1]))
		}
	}
	return all
}

// readFixture returns the records of the named set.
func readFixture(t *testing.T, set string) (records []*kgo.Record) {
	t.Helper()
	for _, line := range readJSONLines[struct {
		Set        string
		Key, Value []byte
		Headers    []kgo.RecordHeader
	}](t, "python.jsonl", "java.jsonl", "captured.jsonl") {
		if line.Set == set {
			records = append(records, &kgo.Record{Key: line.Key, Value: line.Value, Headers: line.Headers})
		}
	}
	if len(records) == 0 {
		t.Fatalf("no records in set %s", set)
	}
	return records
}

// startRegistry starts a registry that contains the fixtures' schemas.
func startRegistry(t *testing.T) *devstack.Registry { return startRegistryFromFile(t, "schemas.jsonl") }

func startRegistryFromFile(t *testing.T, file string) *devstack.Registry {
	t.Helper()
	r := devstack.StartRegistry(nil)
	t.Cleanup(r.Close)
	for _, s := range readJSONLines[sr.SubjectSchema](t, file) {
		r.SeedSchema(s.Subject, s.Version, s.ID, s.Schema)
	}
	return r
}

// route is a topic of one partition, the table t, and the flags for every command.
type route struct {
	*testkit.Route
	t     *testing.T
	flags []string
}

// newRoute creates a migrated MergeTree table, whose columns must include id.
func newRoute(t *testing.T, columns string, flags ...string) *route {
	t.Helper()
	r := newRouteWithTable(t, "("+columns+") ENGINE = MergeTree ORDER BY id", flags...)
	r.MustRunLoader("migrate", "--table", "t")
	return r
}

func newRouteWithTable(t *testing.T, definition string, flags ...string) *route {
	t.Helper()
	e := testkit.New(t)
	e.Exec("CREATE TABLE t " + definition)
	return &route{e.NewRoute(e.CreateTopic(1, nil), "t"), t, flags}
}

func (r *route) produce(records ...*kgo.Record) {
	r.t.Helper()
	for _, record := range records {
		record.Topic = r.Topic
	}
	r.ProduceRecords(records...)
}

// buildArgs puts the route's flags between a command's words and its additional flags.
func (r *route) buildArgs(command string, flags ...string) []string {
	return r.BuildArgs(command, slices.Concat([]string{"--flush-interval", "20ms"}, r.flags, flags)...)
}

// runCommand runs the loader, and requires the exit code and that the output contains parts. Each run of
// white space in the output counts as one space.
func (r *route) runCommand(code int, args []string, parts ...string) testkit.Result {
	r.t.Helper()
	result := r.RunLoader(args...)
	text := testkit.CollapseWhitespace(result.Stdout + result.Stderr)
	if result.ExitCode != code || !testkit.ContainsAll(text, parts...) {
		r.t.Fatalf("%q: exit code %d and %s; expected %d and %q", args, result.ExitCode, text, code, parts)
	}
	return result
}

// drainAndStop waits for a running loader to commit the whole topic, and stops it.
func (r *route) drainAndStop(p *testkit.Process) {
	r.t.Helper()
	r.WaitForDrain(p)
	if result := p.Stop(); result.ExitCode != 0 {
		r.t.Fatalf("exit code %d", result.ExitCode)
	}
}

// assertRows compares a query's result with rows whose values are joined by " | ".
func (r *route) assertRows(query string, expected ...string) {
	r.t.Helper()
	got := r.QueryLines(query)
	if !slices.Equal(got, expected) {
		r.t.Errorf("%s:\n%s\nexpected:\n%s", query, strings.Join(got, "\n"), strings.Join(expected, "\n"))
	}
}

// assertDeadLetters compares the dead letters with expected, which maps each offset to a substring of its error.
func (r *route) assertDeadLetters(expected map[int]string) {
	r.t.Helper()
	deadLetters := r.ConsumeDeadLetters()
	for _, deadLetter := range deadLetters {
		offset, err := strconv.Atoi(testkit.Header(deadLetter, "dlq.offset"))
		testkit.Must(r.t, err)
		if part, found := expected[offset]; !found || !strings.Contains(testkit.Header(deadLetter, "dlq.error"), part) {
			r.t.Errorf("offset %d is dead-lettered: %s; expected %q", offset, testkit.Header(deadLetter, "dlq.error"), part)
		}
	}
	if len(deadLetters) != len(expected) {
		r.t.Errorf("%d dead letters, expected %v", len(deadLetters), expected)
	}
}

func (r *route) writeFile(data []byte) string {
	r.t.Helper()
	return testkit.WriteTempFile(r.t, "file", data)
}

// encodeLengthPrefixed returns the records as kcat -f '%R%s' prints them.
func encodeLengthPrefixed(records ...*kgo.Record) (data []byte) {
	for _, r := range records {
		size := int32(len(r.Value))
		if r.Value == nil {
			size = -1
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(size)), r.Value...)
	}
	return data
}
