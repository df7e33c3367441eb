package load

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"loader/internal/check"
	"loader/internal/testkit"
)

const sample = `{"id":1,"v":[1],"color":"red"}

{"id":2,"v":[1,300]}
{
  "id": 3,
  "day": "2025-02-30"
}
{"id":4,
{"id":5,"color":"blue","user":{"age":3}}
`

func TestCheckReportsEachBadRecordAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, v Array(UInt8), day Date")
	r.Environ = []string{"LOADER_BROKERS="}
	fromFile := r.RunLoader("check", "--table", "t", testkit.WriteTempFile(t, "sample.jsonl", sample))
	testkit.AssertEqual(t, "exit code", fromFile.ExitCode, 3)
	testkit.AssertContains(t, fromFile.Stdout, "line 3: column v[1]: ", "`300`", "line 6: column day: ", "2025-02-30",
		"line 8: malformed JSON",
		"Fields that match no column:\n  color  2\n  user   1\n", "5 records: 2 good (2 rows), 3 bad")
	testkit.AssertEqual(t, "the result from standard input", r.RunLoaderWithStdin(sample, "check", "--table", "t"), fromFile)
	testkit.AssertEqual(t, "the result from -", r.RunLoaderWithStdin(sample, "check", "--table", "t", "-"), fromFile)
	testkit.AssertEqual(t, "rows", r.CountRows(), 0)

	var report check.Report
	testkit.Must(t, json.Unmarshal([]byte(r.RunLoaderWithStdin(sample, "check", "--table", "t", "--output", "json").Stdout), &report))
	first := report.Errors[0]
	testkit.AssertEqual(t, "the first error", []string{fmt.Sprint(first.Line), first.Column, first.Path, first.Value},
		[]string{"3", "v", "[1]", "300"})
	testkit.AssertEqual(t, "unknown fields", report.UnknownFields, []check.Count{{Name: "color", Count: 2}, {Name: "user", Count: 1}})
}

func TestCheckAcceptsCommonFileEncodings(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	const plain = "{\"id\":1}\n{\"id\":2}\n"
	for name, text := range map[string]string{
		"plain": plain, "no last line end": strings.TrimSpace(plain), "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\ufeff" + plain,
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00", "array": "[\n{\"id\":1},\n{\"id\":2}\n]\n",
	} {
		result := r.RunLoaderWithStdin(text, "check", "--table", "t")
		testkit.AssertEqual(t, name, result.ExitCode, 0)
		testkit.AssertContains(t, result.Stdout, "(2 rows), 0 bad")
	}
	assertFailure(t, r.RunLoader("check", "--table", "t", "absent.jsonl"), 1, "absent.jsonl")
	testkit.AssertContains(t, r.RunLoaderWithStdin("\n", "check", "--table", "t").Stderr, "no records")
	assertFailure(t, r.RunLoader("check"), 2, "--table is required")
}

func TestCheckExitsOnSignalWhileBlockedOnInput(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	path := filepath.Join(t.TempDir(), "pipe")
	testkit.Must(t, syscall.Mkfifo(path, 0o600))
	p := r.StartLoader("check", "--table", "t", path)
	var pipe *os.File
	testkit.WaitUntil(t, "the loader to open the pipe", func() bool {
		var err error
		pipe, err = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err == nil
	})
	defer pipe.Close()
	// This exceeds the pipe's capacity, so the loader is reading by the time the write returns.
	_, err := pipe.WriteString(strings.Repeat("\n", 512<<10))
	testkit.Must(t, err)
	assertFailure(t, p.Stop(), 1, "interrupted")
}

func TestCheckReadsRouteFromConfig(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32, name String")
	config := testkit.WriteTempFile(t, "routes.yaml",
		"listen: :9090\nroutes:\n  - {topic: a, table: t, map: {name: user.name}, require: [name]}\n  - {topic: b, table: other}\n")
	assertFailure(t, r.RunLoader("check", "--config", config), 2, "2 routes", "--topic")
	result := r.RunLoaderWithStdin("{\"id\":1,\"user\":{\"name\":\"a\"}}\n{\"id\":2}\n", "check", "--config", config, "--topic", "a")
	testkit.AssertEqual(t, "exit code", result.ExitCode, 3)
	testkit.AssertContains(t, result.Stdout, "line 2: column name", "1 good")
}
