package reports

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/testkit"
)

const noRequest = "00000000-0000-0000-0000-000000000000"

type auditEvent struct {
	Tenant   uint64    `json:"tenant_id"`
	Time     time.Time `json:"event_time"`
	Type     string    `json:"event_type"`
	Actor    uint64    `json:"actor_id"`
	Resource string    `json:"resource_id"`
	Request  string    `json:"request_id"`
	Trace    string    `json:"trace_id"`
	Payload  string    `json:"payload_json"`
}

// listSpecialStrings returns strings that need quoting in SQL literals, lists and parameters, or escaping on a terminal.
func listSpecialStrings() []string {
	return []string{`it's`, `a\`, `\N`, `') OR 1 --`, "x,y", "tab\tline\nend", "{id:String}", "\x1b[2J\u202e", "ü 日本", " padded "}
}

// generateAuditEvents returns distinct events, and the rows that a relay delivers for them.
func (s *fixture) generateAuditEvents(r *rand.Rand, n int) (events, rows []auditEvent) {
	var anonymous []auditEvent
	for i := range n {
		e := auditEvent{Tenant: pickRandom[uint64](r, 1, 1, 2, 1<<64-1), Time: s.hoursAgo(r.IntN(200)).Add(time.Duration(i) * time.Millisecond),
			Type: pickRandom(r, "login", "login", "login", "read", "read", "it's"), Actor: r.Uint64N(5),
			Resource: pickRandom(r, listSpecialStrings()...), Request: generateUUID(r), Trace: fmt.Sprint("t", r.IntN(50))}
		switch r.IntN(10) {
		case 0: // Two identical events without a request ID, which both count.
			e.Request, e.Trace = noRequest, ""
			anonymous = append(anonymous, e, e)
		case 1: // One request changes two fields at once.
			events = append(events, e)
			e.Payload = "other"
			fallthrough
		default:
			events = append(events, e)
		}
	}
	return append(events, anonymous...), append(duplicateAndShuffle(r, events), anonymous...)
}

func filterSlice[T any](all []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !matches(item) })
}

func (s *fixture) checkAudit(events, rows []auditEvent) {
	t := s.t
	t.Helper()
	// Both ends of the range are the times of events.
	slices.SortStableFunc(events, func(a, b auditEvent) int { return b.Time.Compare(a.Time) })
	matching := filterSlice(events, func(e auditEvent) bool { return e.Tenant == 1 })
	until, since := matching[len(matching)/10].Time, matching[len(matching)/2].Time
	inRange := func(e auditEvent) bool { return !e.Time.Before(since) && e.Time.Before(until) }
	span := []string{"--since", formatTime(since), "--until", formatTime(until)}

	type count struct {
		Type   string `json:"event_type"`
		Events int
		Share  millionths
	}
	var top []count
	matching = filterSlice(matching, inRange)
	for _, name := range []string{"login", "read", "it's"} {
		n := len(filterSlice(matching, func(e auditEvent) bool { return e.Type == name }))
		top = append(top, count{name, n, toMillionths(float64(n) / float64(len(matching)))})
	}
	slices.SortFunc(top, func(a, b count) int { return cmp.Or(b.Events-a.Events, cmp.Compare(a.Type, b.Type)) })
	testkit.AssertEqual(t, "top", s.RunLoaderJSON[struct {
		Types []count `json:"event_types"`
	}](append([]string{"audit", "top", "--tenant", "1", "--limit", "2"}, span...)...).Types, top[:2])

	// The rollup counts rows, in whole hours.
	expected, got := map[time.Time]int{}, map[time.Time]int{}
	for _, e := range rows {
		if hour := e.Time.Truncate(time.Hour); e.Tenant == 2 && e.Type != "read" && hour.Add(time.Hour).After(since) && hour.Before(until) {
			expected[hour]++
		}
	}
	hours := s.RunLoaderJSON[struct {
		Hours []struct {
			Hour   time.Time
			Events int
		}
	}](append([]string{"audit", "hourly", "--tenant", "2", "--event-type", "login,it's"}, span...)...).Hours
	for i, h := range hours {
		testkit.AssertEqual(t, "consecutive hours", h.Hour, hours[0].Hour.Add(time.Duration(i)*time.Hour))
		if h.Events > 0 {
			got[h.Hour] = h.Events
		}
	}
	testkit.AssertEqual(t, "hourly", got, expected)

	checkSearch := func(limit int, matches func(auditEvent) bool, flags ...string) {
		t.Helper()
		expected := filterSlice(filterSlice(events, inRange), matches)
		got := s.RunLoaderJSON[struct {
			Events []auditEvent
			More   bool
		}](slices.Concat([]string{"audit", "search", "--limit", fmt.Sprint(limit)}, span, flags)...)
		assertEqualLists(t, fmt.Sprintf("search %q", flags), got.Events, expected[:min(limit, len(expected))])
		testkit.AssertEqual(t, "more", got.More, len(expected) > limit)
		testkit.AssertEqual(t, "the model has a match", len(expected) > 0, true)
	}
	request := filterSlice(matching, func(e auditEvent) bool { return e.Request != noRequest })[0].Request
	checkSearch(7, func(e auditEvent) bool { return e.Tenant == 1<<64-1 }, "--tenant", "18446744073709551615")
	checkSearch(1000, func(e auditEvent) bool { return e.Tenant <= 2 && e.Actor == 3 && e.Type == "login" }, "--tenant", "1, 2",
		"--actor", "3", "--event-type", "login")
	checkSearch(1000, func(e auditEvent) bool { return e.Request == request }, "--request",
		strings.ToUpper(strings.ReplaceAll(request, "-", "")))
	checkSearch(1000, func(e auditEvent) bool { return e.Trace == "t1" || e.Trace == "t2" }, "--trace", "t1", "--trace", "t2")
	var flags []string
	for _, text := range listSpecialStrings()[1:] {
		flags = append(flags, "--resource", text)
	}
	checkSearch(1000, func(e auditEvent) bool { return e.Resource != listSpecialStrings()[0] }, flags...)
}

func TestAuditReportsEqualTheModel(t *testing.T) {
	s := newMigratedFixture(t)
	events, rows := s.generateAuditEvents(rand.New(rand.NewPCG(*seed, 2)), 1500)
	loadEvents(s, "audit_events", rows, 3)
	s.checkAudit(events, rows)

	week := len(filterSlice(events, func(e auditEvent) bool { return e.Tenant == 2 && s.now.Sub(e.Time) < 7*24*time.Hour }))
	testkit.AssertEqual(t, "events in the default range",
		len(s.RunLoaderJSON[struct{ Events []auditEvent }]("audit", "search", "--tenant", "2", "--limit", "9999").Events), week)
}

func TestAuditReportsTextOutput(t *testing.T) {
	s := newMigratedFixture(t)
	assertContainsWords(t, s.MustRunLoader("audit", "top", "--tenant", "1").Stdout, "No event in the range matches", "no recent events")
	hour := s.now.Truncate(time.Hour).Add(-5 * time.Hour)
	newEvent := func(at time.Time, kind string) auditEvent {
		return auditEvent{Tenant: 1, Time: at, Type: kind, Actor: 7, Resource: "\x1b[2J\n", Request: noRequest}
	}
	// The last is from a clock that is far ahead, and must not make the table appear up to date.
	loadEvents(s, "audit_events",
		[]auditEvent{newEvent(hour, "login"), newEvent(hour, "login"), newEvent(hour.Add(2*time.Hour), "a\tb"),
			newEvent(hour.Add(72*time.Hour), "login")}, 1)

	assertContainsWords(t, s.MustRunLoader("audit", "top", "--tenant", "1").Stdout, `login 2 66.7% a\tb 1 33.3%`,
		"The newest event is ", "the loader is behind")
	testkit.AssertEqual(t, "newest event", s.RunLoaderJSON[struct {
		Newest time.Time `json:"newest_event"`
	}]("audit", "hourly").Newest, hour.Add(2*time.Hour))
	formatHour := func(h int) string { return hour.Add(time.Duration(h) * time.Hour).Format("2006-01-02 15:04") }
	assertContainsWords(t, s.MustRunLoader("audit", "hourly").Stdout,
		fmt.Sprintf("%s 2 %s %s 0 %s 1 %s %s 0", formatHour(0), strings.Repeat("█", 50), formatHour(1), formatHour(2),
			strings.Repeat("█", 25), formatHour(3)))
	assertContainsWords(t, s.MustRunLoader("audit", "search", "--actor", "7").Stdout, formatHour(2)+`:00.000 1 7 a\tb \x1b[2J - - -`)

	paris := hour.Add(time.Hour).In(time.FixedZone("", 3600))
	for _, since := range []string{formatHour(1), paris.Format(time.RFC3339), paris.Format("2006-01-02t15:04:05.000-0700"),
		fmt.Sprint(paris.UnixMilli()), "4h30m"} {
		testkit.AssertEqual(t, "events since "+since,
			len(s.RunLoaderJSON[struct{ Events []auditEvent }]("audit", "search", "--tenant", "1", "--since", since).Events), 1)
	}
	for args, message := range map[string]string{
		"audit top":                                  "--tenant is required",
		"audit search":                               "at least one of",
		"audit search --request 12":                  "expected UUIDs",
		"audit hourly --since 02/03/2025":            "--since: expected a time",
		"audit hourly --since 1h --until 2h":         "must be before",
		"audit hourly --since 1900-01-01":            "between 1971 and 2100",
		"audit top --tenant 1 --limit 100001":        "--limit must be",
		"saga stats --stuck-after soon":              "expected a duration",
		"saga stuck --tenant 18446744073709551616":   "expected non-negative integers",
		"saga failed --failed-on RefundFailed,,Lost": "expected names",
	} {
		assertFailure(t, s.RunLoader(strings.Fields(args)...), 2, message)
	}
}
