package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const threeRoutes = `
brokers: [a:1, b:2]
Memory_Limit: 1GiB
flush-interval: 2s
batch-rows: 10
from: latest
require: id
map: {shared: s}
routes:
  - &first
    topic: one
    table: t
    batchRows: 20
    accept-data-loss: yes
    require: [x]
    map:
      a,b: c["d,e"]
  - <<: *first
    topic: two
    map: {own: o}
  - {topic: three, table: u}
`

func TestRoutesInheritDefaultsAndAreIndependent(t *testing.T) {
	config, routes, err := loadFile(t, threeRoutes, "--flush-interval", "3s")
	if err != nil {
		t.Fatal(err)
	}
	if process := config.Process; fmt.Sprint(process.Kafka.Brokers) != "[a:1 b:2]" || process.Memory.Limit != 1<<30 {
		t.Errorf("brokers %v, memory limit %d", process.Kafka.Brokers, process.Memory.Limit)
	}
	for i, expected := range []string{
		`one t 20 true [id x] map[a,b:c["d,e"] shared:s]`,
		"two t 20 true [id x] map[own:o shared:s]",
		"three u 10 false [id] map[shared:s]",
	} {
		route := routes[i]
		loading, decoding := route.Loading, route.Decoding
		got := fmt.Sprint(route.Topic, " ", route.Table, " ", loading.BatchRows, loading.AcceptDataLoss,
			decoding.RequiredColumns, decoding.ColumnPaths)
		if got != expected || loading.FlushInterval != 3*time.Second || !route.From.IsSet() {
			t.Errorf("route %d is %s every %s, expected %s every 3s", i, got, loading.FlushInterval, expected)
		}
	}
}

func TestRouteReplacesInheritedMapEntry(t *testing.T) {
	const file = "time-unit: {at: s}\nroutes:\n- {topic: a, table: t, map: {c: own}, time-unit: {at: ms}}\n- {topic: b, table: t}"
	_, routes, err := loadFile(t, file, "--map", "c=shared")
	if err != nil {
		t.Fatal(err)
	}
	first, second := routes[0].Decoding, routes[1].Decoding
	got := fmt.Sprint(first.ColumnPaths, first.TimeUnits, second.ColumnPaths, second.TimeUnits)
	if got != "map[c:own] map[at:ms] map[c:shared] map[at:s]" {
		t.Errorf("got %s", got)
	}
}

func TestMappingValueIsNotSplitAtCommas(t *testing.T) {
	_, routes, err := loadFile(t, `map: {a: "x,b=y"}`)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(routes[0].Decoding.ColumnPaths); got != "map[a:x,b=y]" {
		t.Errorf("got %s", got)
	}
}

func TestIgnoreFromAppliesToTopLevelAndRoutes(t *testing.T) {
	for _, content := range []string{"{topic: a, table: t, from: latest}", "routes: [{topic: a, table: t, from: latest}]"} {
		config, options := parseFlags(t)
		config.File = writeFile(t, content)
		options.IgnoreFrom = true
		if route, err := config.LoadSingleRoute(options); err != nil || route.From.IsSet() {
			t.Errorf("%s: got %+v, %v", content, route, err)
		}
	}
}

// A sidecar's file also serves the backfill job, and status and verify.
func TestOtherCommandsAcceptEveryKeyOfRun(t *testing.T) {
	for _, setting := range new(Run).Settings() {
		if _, _, err := loadFile(t, fmt.Sprintf("%s: %q", setting.Name, setting.Value)); err != nil {
			t.Error(err)
		}
	}
}

func TestFileErrorsOmitPasswords(t *testing.T) {
	for _, content := range []string{
		"kafka-password: *s3cret", "topic: a\n---\nkafka-password: *s3cret", "kafka-password: !s3cret", "kafka-password: &s3cret",
		"kafka-password: @s3cret", "kafka-password: [s3cret]", "kafka-password: {s3cret}", "kafka-password: s3cret: x",
		"kafka-password:s3cret", "kafka-password=s3cret: x", "{kafka-password:s3cret}", "{kafka-password: a,s3cret}",
		"kafka-pasword: s3cret", "routes: [{kafka-password: s3cret}]", `kafka-password: "s3cret\q"`,
	} {
		if _, _, err := loadFile(t, content); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestFileErrorsIncludeLineNumber(t *testing.T) {
	for content, expected := range map[string]string{
		"# nothing\n":                       "empty",
		"- a\n":                             "line 1: expected keys and values",
		"table: t\nborkers: a\n":            `line 2: unknown key "borkers"; did you mean "brokers"?`,
		"rotues: []\n":                      `did you mean "routes"?`,
		"something-else: 1\n":               "keys are the names of flags",
		"routes:\n- topic: a\n  tabel: t\n": `line 3: unknown key "tabel"; did you mean "table"?`,
		"routes:\n- brokers: a\n":           `line 2: "brokers" is for the whole process`,
		"routes:\n- listen: a\n":            `line 2: "listen" is for the whole process`,
		"routes:\n- topic: a\n":             "line 2: a route needs a topic and a table",
		"routes: {topic: a}\n":              "line 1: routes must be a list",
		"dlq-topic: a\ndlq_topic: b\n":      `line 2: "dlq_topic" was already set on line 1`,
		"map:\n  a: x\n  a: y\n":            `line 3: map: "a" was already set on line 2`,
		"map:\n- c=x\n- c=y\n":              `line 3: map: "c" is given twice`,
		"require:\n- a\n- [b]\n":            "line 3: require: expected a value",
		"\nflush-interval: 5\n":             "line 2: flush-interval: expected a duration",
		"topic: [a, b]\n":                   "line 1: topic: expected a value",
		"topic:\n":                          "line 1: topic: expected a value",
		"topic: a\n---\ntopic: b\n":         "a second document",
		"topic: a\n---\n---\ntopic: [\n":    "line 4",
		"routes:\n\t- topic: a\n":           "not tabs",
		"topic: a\n\ttable: b\n":            "line 2",
	} {
		_, _, err := loadFile(t, content)
		assertErrorContains(t, content, err, expected)
	}
}
