package security

import (
	"fmt"
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestRecordValuesAreNotLogged(t *testing.T) {
	t.Parallel()
	e := testkit.New(t)
	e.Exec(`CREATE TABLE t (id UInt32, e Enum8('a' = 1), m Map(UInt8, UInt8), checked String,
		parsed String DEFAULT '0', viewed String DEFAULT '0',
		n UInt8 MATERIALIZED toUInt8(parsed), CONSTRAINT short CHECK length(checked) < 3) ENGINE = MergeTree ORDER BY id`)
	e.Exec("CREATE TABLE sums (n UInt8) ENGINE = MergeTree ORDER BY n")
	e.Exec("CREATE MATERIALIZED VIEW `the view` TO sums AS SELECT toUInt8(viewed) AS n FROM t")
	e.MustRunLoader("migrate", "--table", "t")
	r := newRouteForTable(t, e, "t")
	p := r.startRun()
	// Only the first dead letter of a batch is logged, so each record is in a separate batch.
	var records []string
	for _, form := range []string{`{"checked":"%s"}`, `{"parsed":"%s"}`, `{"id":"%s"}`, `{"e":"%s"}`, `{"m":{"%s":1}}`, `{"id":1,%s`, `%s`} {
		records = append(records, fmt.Sprintf(form, secretMarker))
		r.Produce(r.Topic, 0, records[len(records)-1])
		r.WaitForDrain()
	}
	deadLetters := r.ConsumeDeadLetters()
	if len(deadLetters) != len(records) ||
		!strings.Contains(testkit.Header(deadLetters[1], "dlq.error"), "Cannot parse string '"+secretMarker) {
		t.Fatalf("expected %d dead letters, with the server's complete message: %v", len(records), deadLetters)
	}
	if checked := r.RunLoaderWithStdin(records[1], "check"); !strings.Contains(checked.Stdout, "Cannot parse string '"+secretMarker) {
		t.Errorf("the output of check is missing the server's complete message:\n%s", checked.Stdout)
	}

	r.Produce(r.Topic, 0, `{"viewed":"`+secretMarker+`","other":"`+secretMarker+`"}`)
	reason := []string{"CANNOT_PARSE_TEXT", "`the view`", "code 6"}
	p.waitForReason(reason...)
	testkit.WaitUntil(t, "the reason in `loader status`", func() bool {
		status := r.MustRunLoader("status", "--output", "json")
		assertNoSecret(t, status.Stdout+status.Stderr)
		return testkit.ContainsAll(status.Stdout, reason...)
	})
	commits, err := r.Admin().FetchOffsets(t.Context(), r.Group)
	testkit.Must(t, err)
	assertNoSecret(t, fmt.Sprint(commits))
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/cmdline", "/debug/vars"} {
		if page := p.listen.FetchBody(path); !strings.HasPrefix(page, "404") {
			t.Errorf("%s is served: %s", path, page)
		}
	}
	r.Exec("DROP VIEW `the view`")
	r.WaitForDrain()
	p.stopAndCheck()
	if !testkit.ContainsAll(p.Log(), reason...) {
		t.Errorf("the log is missing %q", reason)
	}
}
