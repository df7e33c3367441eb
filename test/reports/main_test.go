// Package reports checks the audit and saga reports, through the binary, against a model in Go that
// shares nothing with the views.
package reports

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"loader/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// fixture is a database, with the reference time of its events.
type fixture struct {
	*testkit.Env
	t   *testing.T
	now time.Time
}

// newFixture runs the binary without the race detector, which would take longer to start than a report takes.
func newFixture(t *testing.T, options ...testkit.Option) *fixture {
	t.Helper()
	return &fixture{testkit.New(t, append(options, testkit.WithoutRaceDetector())...), t, time.Now().UTC().Truncate(time.Millisecond)}
}

func newMigratedFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	s := newFixture(t)
	s.MustRunLoader("migrate")
	return s
}

// hoursAgo returns the time that is hours plus 30 minutes before now. With --stuck-after in whole hours,
// no result then depends on the test's duration.
func (s *fixture) hoursAgo(hours int) time.Time {
	return s.now.Add(-time.Duration(hours)*time.Hour - 30*time.Minute)
}

// loadEvents sends events through Kafka and the loader, in about batchCount batches.
func loadEvents[T any](s *fixture, table string, events []T, batchCount int) {
	s.t.Helper()
	topic := s.CreateTopic(1, nil)
	for part := range slices.Chunk(encodeEvents(s.t, events), len(events)/batchCount+1) {
		s.Produce(topic, 0, part...)
	}
	s.MustRunLoader("backfill", "--topic", topic, "--table", table, "--batch-rows", fmt.Sprint(len(events)/batchCount+1))
}

func encodeEvents[T any](t *testing.T, events []T) (texts []string) {
	t.Helper()
	for _, e := range events {
		text, err := json.Marshal(e)
		testkit.Must(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

// duplicateAndShuffle returns the events as an outbox relay may deliver them: some repeated, in any order.
func duplicateAndShuffle[T any](r *rand.Rand, events []T) []T {
	all := slices.Clone(events)
	for range len(events) / 4 {
		all = append(all, pickRandom(r, all...))
	}
	r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func pickRandom[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func generateUUID(r *rand.Rand) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint64()>>16)
}

func formatTime(t time.Time) string { return t.Format(time.RFC3339Nano) }

// assertEqualLists reports only the first difference.
func assertEqualLists[T any](t *testing.T, description string, got, expected []T) {
	t.Helper()
	for i := range min(len(got), len(expected)) {
		if !reflect.DeepEqual(got[i], expected[i]) {
			testkit.AssertEqual(t, fmt.Sprint(description, ", row ", i), got[i], expected[i])
			break
		}
	}
	testkit.AssertEqual(t, description+", rows", len(got), len(expected))
}

// assertContainsWords ignores column widths.
func assertContainsWords(t *testing.T, text string, parts ...string) {
	t.Helper()
	testkit.AssertContains(t, testkit.CollapseWhitespace(text), parts...)
}

func assertFailure(t *testing.T, r testkit.Result, code int, parts ...string) {
	t.Helper()
	testkit.AssertEqual(t, "exit code after "+r.Stderr, r.ExitCode, code)
	assertContainsWords(t, r.Stderr, parts...)
}
