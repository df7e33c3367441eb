package testkit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
)

// Route is an Env whose loaders read one topic into one table.
type Route struct {
	*Env
	Topic, Table, Group string
}

// NewRoute returns a route with the loader's default consumer group. It creates neither the topic nor the table.
func (e *Env) NewRoute(topic, table string) *Route {
	return &Route{Env: e, Topic: topic, Table: table, Group: "loader." + e.Database + "." + table}
}

// BuildArgs returns the arguments for a command such as "dlq list". It adds the route's --topic
// and --table unless flags contains them.
func (r *Route) BuildArgs(command string, flags ...string) []string {
	args := strings.Fields(command)
	if !slices.Contains(flags, "--topic") {
		args = append(args, "--topic", r.Topic)
	}
	if !slices.Contains(flags, "--table") {
		args = append(args, "--table", r.Table)
	}
	return append(args, flags...)
}

// CountRows returns the number of rows in the table.
func (r *Route) CountRows() int {
	r.t.Helper()
	return r.QueryInt("SELECT count() FROM " + r.Table)
}

// ConsumeDeadLetters returns the records in the route's default dead-letter topic.
func (r *Route) ConsumeDeadLetters() []*kgo.Record {
	r.t.Helper()
	return r.Consume(r.Topic + ".dlq")
}

// WaitForDrain waits until the group's commits reach the topic's current end offsets. If loaders
// is not empty, the test fails as soon as all of them have exited without reaching those offsets.
func (r *Route) WaitForDrain(loaders ...*Process) {
	r.t.Helper()
	if len(loaders) == 0 {
		r.WaitUntilDrained(r.Group, r.Topic)
		return
	}
	end, err := devstack.FetchEndOffsets(r.t.Context(), r.Admin(), r.Topic)
	Must(r.t, err)
	WaitUntil(r.t, fmt.Sprint("the commits to reach ", end), func() bool {
		// The order matters: a loader may commit and exit between the two reads.
		isRunning := slices.ContainsFunc(loaders, (*Process).IsRunning)
		isDrained := r.FetchCommits(r.Group, r.Topic).HasReached(end)
		if !isDrained && !isRunning {
			r.t.Fatal("every loader exited before the topic was drained")
		}
		return isDrained
	})
}

// WaitForRetryReason waits until `loader status` shows that the group is waiting for that reason.
func (r *Route) WaitForRetryReason(reason string) {
	r.t.Helper()
	WaitUntil(r.t, "loader status to show "+reason, func() bool {
		_, shown, _ := strings.Cut(r.MustRunLoader(r.BuildArgs("status")...).Stdout, "Waiting: ")
		return strings.Contains(shown, reason)
	})
}
