// Package migrate changes ClickHouse schemas: it creates and upgrades the built-in tables of package
// schema, and prepares any table for exactly-once loading.
package migrate

import (
	"context"
	"slices"
	"time"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/wait"
	"loader/schema"
)

// Options configure the migration of the built-in schema.
type Options struct {
	// Cluster, if set, selects Replicated tables on each of its servers, with Distributed tables over them.
	Cluster string
	// RebuildSagas derives saga_summaries from saga_events again.
	RebuildSagas bool
}

// ListEventTables returns the names of the built-in tables that the loader inserts into.
func ListEventTables() []string { return []string{schema.AuditEvents, schema.SagaEvents} }

// NeedsSchema reports whether tableName is a built-in table that ApplySchema must create or upgrade first.
func NeedsSchema(ctx context.Context, client *clickhouse.Client, tableName string, options Options) bool {
	database, name := client.SplitName(tableName)
	if database != client.Database || !slices.Contains(ListEventTables(), name) {
		return false
	}
	installed, err := fetchInstalledSchema(ctx, client)
	if err != nil {
		return false // PrepareTable reports the error.
	}
	if installed.isDistributed(name) && options.Cluster == "" && !options.RebuildSagas {
		return false // Without the cluster name, the table can be prepared but not upgraded.
	}
	hasOtherVersion := installed.version != 0 && installed.version != schema.Version
	return options.RebuildSagas || !installed.hasObject(name) || hasOtherVersion
}

// ApplySchema upgrades the client's database to schema.Version. Every statement is idempotent, so it
// may be interrupted, and may run concurrently with loaders and with other migrations.
func ApplySchema(ctx context.Context, client *clickhouse.Client, options Options) error {
	layout := schema.Layout{Cluster: options.Cluster, Database: client.Database}
	installed, err := fetchInstalledSchema(ctx, client)
	if err != nil {
		return err
	}
	if err := installed.checkUpgradable(layout); err != nil {
		return err
	}
	if err := ensureDatabase(ctx, client, layout); err != nil {
		return err
	}
	plan := layout.BuildPlan(installed.version, options.RebuildSagas || installed.hasStaleSummaries())
	if err := execAll(ctx, client, plan.Tables); err != nil {
		return err
	}
	if plan.FillsSummaries {
		if err := waitForSagaInserts(ctx, client, options.Cluster); err != nil {
			return err
		}
	}
	return execAll(ctx, client, plan.Finish)
}

func execAll(ctx context.Context, client *clickhouse.Client, statements []string) error {
	for _, sql := range statements {
		if err := client.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// ensureDatabase needs the CREATE DATABASE grant only if the database may be missing on some server.
func ensureDatabase(ctx context.Context, client *clickhouse.Client, layout schema.Layout) error {
	_, err := client.QueryRows(ctx, "SELECT 1")
	if !clickhouse.IsUnknownDatabase(err) && layout.Cluster == "" {
		return err
	}
	return client.WithDatabase("system").Exec(ctx, layout.CreateDatabaseSQL())
}

// waitForSagaInserts waits for the inserts into saga_events that are running when it is called. An insert
// that started before the materialized view existed bypasses the view, so the fill must see its rows.
func waitForSagaInserts(ctx context.Context, client *clickhouse.Client, cluster string) error {
	processes := "system.processes"
	if cluster != "" {
		processes = "clusterAllReplicas(" + chsql.String(cluster) + ", system.processes)"
	}
	from := "(SELECT 1 FROM " + processes + " WHERE query_kind IN ('Insert', 'AsyncInsertFlush')" +
		" AND position(query, 'saga_events') > 0 AND position(query, 'saga_summaries') = 0" +
		" AND (current_database = {database:String} OR position(query, {database:String}) > 0) AND elapsed * 1000 >= {ms:UInt64})"
	startedAt := time.Now()
	for {
		elapsed := clickhouse.UintParam("ms", uint64(time.Since(startedAt).Milliseconds()))
		running, err := client.Select[struct{}](ctx, from, clickhouse.StringParam("database", client.Database), elapsed)
		if err != nil || len(running) == 0 {
			return err
		}
		if err := wait.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
