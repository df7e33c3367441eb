package reports

import (
	_ "embed"
	"math/rand/v2"
	"strings"
	"testing"

	"loader/internal/testkit"
)

// version1 is the schema of the first release.
//
//go:embed testdata/version1.sql
var version1 string

func splitStatements(script string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n")
}

func newVersion1Fixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	s := newFixture(t)
	for _, sql := range splitStatements(version1) {
		s.Exec(sql)
	}
	return s
}

func (s *fixture) listTableDefinitions() (all []string) {
	for _, row := range s.QueryRows("SELECT replaceAll(create_table_query, currentDatabase(), '') FROM system.tables " +
		"WHERE database = currentDatabase() ORDER BY name") {
		all = append(all, row[0])
	}
	return all
}

func TestInterruptedMigrationUpgradesVersion1(t *testing.T) {
	s, r := newVersion1Fixture(t), rand.New(rand.NewPCG(*seed, 5))
	sagas := s.generateSagas(r, 600)
	rows := s.simulateRedelivery(r, sagas)
	events, auditRows := s.generateAuditEvents(r, 1500)
	loadEvents(s, "saga_events", rows[:len(rows)/2], 2)
	loadEvents(s, "audit_events", auditRows, 1)
	assertFailure(t, s.RunLoader("saga", "stats"), 1, "run `loader migrate`")

	const stored = "SELECT table, name, hash_of_all_files FROM system.parts WHERE database = currentDatabase() AND active " +
		"AND table != 'saga_summaries' ORDER BY ALL"
	s.Exec("SYSTEM STOP MERGES saga_events")
	s.Exec("SYSTEM STOP MERGES audit_events")
	s.Exec("SYSTEM STOP MERGES audit_events_hourly")
	before, proxy := s.QueryRows(stored), s.NewProxy()
	for _, statement := range []string{"CREATE MATERIALIZED VIEW IF NOT EXISTS saga", "ALTER TABLE", "INSERT INTO",
		"VIEW saga_stuck", "VIEW loader_schema"} {
		proxy.Disconnect(statement)
		assertFailure(t, s.RunLoader("migrate", "--clickhouse", proxy.URL), 1)
		assertFailure(t, s.RunLoader("saga", "stats"), 1, "run `loader migrate`")
	}
	s.MustRunLoader("migrate")
	assertEqualLists(t, "parts", s.QueryRows(stored), before)

	fresh := newFixture(t)
	fresh.MustRunLoader("migrate")
	assertEqualLists(t, "definitions", s.listTableDefinitions(), fresh.listTableDefinitions())

	loadEvents(s, "saga_events", rows[len(rows)/2:], 1)
	s.checkSagaReports(listSagaQueries()[0], sagas, 10_000)
	s.checkAudit(events, auditRows)
}

// An insert that began before the summaries had their view does not write to them.
func TestMigrateWaitsForARunningInsert(t *testing.T) {
	s, r := newVersion1Fixture(t), rand.New(rand.NewPCG(*seed, 6))
	topic, proxy := s.CreateTopic(1, nil), s.NewProxy()
	s.Produce(topic, 0, encodeEvents(t, buildSaga(r, "late", s.hoursAgo(1), 0, buildFailedCompensation()...))...)
	insert := proxy.DelayData("INSERT INTO")
	backfill := s.StartLoader("backfill", "--topic", topic, "--table", "saga_events", "--clickhouse", proxy.URL)
	insert.Wait()

	migrationProxy := s.NewProxy()
	migrationProxy.RunCallback("system.processes", func() {})
	secondPoll := migrationProxy.RunCallback("system.processes", func() {})
	migration := s.StartLoader("migrate", "--clickhouse", migrationProxy.URL)
	secondPoll.Wait()
	insert.Release()
	testkit.AssertEqual(t, "exit codes", []int{backfill.Wait().ExitCode, migration.Wait().ExitCode}, []int{0, 0})
	testkit.AssertEqual(t, "counts", s.RunLoaderJSON[counts]("saga", "stats"), counts{Failed: 1})
}

func TestMigrateRebuildsSummariesAndChecksVersion(t *testing.T) {
	s, r := newMigratedFixture(t), rand.New(rand.NewPCG(*seed, 7))
	loadEvents(s, "saga_events", append(buildSaga(r, "kept", s.hoursAgo(1), 0, buildFailedCompensation()...),
		buildSaga(r, "erased", s.hoursAgo(1), 0, buildFailedCompensation()...)...), 1)
	summaries := "SELECT name FROM system.parts WHERE database = currentDatabase() AND table = 'saga_summaries'"
	before := s.QueryRows(summaries)
	s.MustRunLoader("migrate")
	testkit.AssertEqual(t, "summaries after a repeat", s.QueryRows(summaries), before)

	s.Exec("DELETE FROM saga_events WHERE saga_id = 'erased'")
	for range 2 {
		s.MustRunLoader("migrate", "--rebuild-sagas")
		testkit.AssertEqual(t, "counts", s.RunLoaderJSON[counts]("saga", "stats"), counts{Failed: 1})
	}

	assertFailure(t, s.RunLoader("migrate", "--cluster", "main"), 1, "is a MergeTree table, which --cluster does not convert")
	s.Exec("CREATE OR REPLACE VIEW loader_schema AS SELECT 99 AS version")
	assertFailure(t, s.RunLoader("migrate"), 1, "version 99", "use a newer loader")
	testkit.AssertEqual(t, "version", s.QueryInt("SELECT version FROM loader_schema"), 99)
}
