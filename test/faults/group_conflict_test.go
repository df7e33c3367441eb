package faults

import (
	"strings"
	"testing"

	"loader/internal/testkit"
)

func TestSecondGroupIsRejected(t *testing.T) {
	r := newTableRoute(t, nil, createIDTable, strings.Replace(createIDTable, " t ", " other ", 1))
	first := r.startLoader()
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 0, 100)...)
	r.WaitForDrain()
	for _, command := range []string{"run", "backfill"} {
		result := r.RunLoader(r.buildArgs(command, "--group", r.Database+".a")...)
		testkit.AssertEqual(t, "exit code of "+command, result.ExitCode, 1)
		testkit.AssertContains(t, result.Stderr, "is already loading", "--group "+r.Group)
	}

	// Another table may load the same topic.
	r.MustRunLoader("migrate", "--table", "other")
	r.MustRunLoader("backfill", "--topic", r.Topic, "--table", "other")
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":%d}`, 100, 200)...)
	r.WaitForDrain()

	// Once the first group has stopped, another may take over.
	testkit.AssertEqual(t, "exit code of the first group", first.Stop().ExitCode, 0)
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":%d}`, 200, 300)...)
	r.Group = r.Database + ".a"
	r.startLoader("--group", r.Group)
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 300, "other": 100})
}

func TestOnlyOneOfTwoConcurrentGroupsLoads(t *testing.T) {
	r := newTableRoute(t, nil, createIDTable)
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 0, 100)...)
	loaders := map[string]*testkit.Process{}
	for _, group := range []string{r.Database + ".a", r.Database + ".b"} {
		loaders[group] = r.startLoader("--group", group)
	}
	testkit.WaitUntil(t, "a conflict", func() bool {
		return strings.Contains(loaders[r.Database+".a"].Log()+loaders[r.Database+".b"].Log(), "is already loading")
	})
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":%d}`, 100, 200)...)
	testkit.WaitUntil(t, "the last rows", func() bool { return r.QueryInt("SELECT uniqExact(id) FROM t") == 200 })
	for _, p := range loaders {
		p.Stop()
	}
	r.assertRowsOnce(map[string]int{"t": 200})
}
