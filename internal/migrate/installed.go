package migrate

import (
	"context"
	"fmt"

	"loader/internal/clickhouse"
	"loader/schema"
)

// installedSchema is the part of the built-in schema that a database has.
type installedSchema struct {
	// version is 0 if the database has none of the schema.
	version      int
	engineByName map[string]string
}

func (s installedSchema) hasObject(name string) bool { return s.engineByName[name] != "" }

func (s installedSchema) isDistributed(name string) bool {
	return s.engineByName[name] == "Distributed"
}

// fetchInstalledSchema reads the client's database, which counts as empty if it does not exist.
func fetchInstalledSchema(ctx context.Context, client *clickhouse.Client) (installedSchema, error) {
	installed := installedSchema{engineByName: map[string]string{}}
	rows, err := client.QueryRows(ctx, "SELECT name, engine FROM system.tables WHERE database = currentDatabase()")
	if clickhouse.IsUnknownDatabase(err) {
		return installed, nil
	}
	if err != nil {
		return installed, err
	}
	for _, row := range rows {
		installed.engineByName[row[0]] = row[1]
	}
	switch {
	case installed.hasObject(schema.VersionView):
		rows, err := client.QueryRows(ctx, "SELECT max(version) FROM "+schema.VersionView)
		if err != nil {
			return installed, err
		}
		installed.version = int(rows[0].Int(0))
	case installed.hasObject("audit_events_hourly_mv"):
		installed.version = 1
	}
	return installed, nil
}

func (s installedSchema) checkUpgradable(layout schema.Layout) error {
	if s.version > schema.Version {
		return fmt.Errorf("the schema in %s is version %d, and this loader knows only up to %d; use a newer loader",
			layout.Database, s.version, schema.Version)
	}
	for _, name := range ListEventTables() {
		if s.isDistributed(name) && layout.Cluster == "" {
			return fmt.Errorf("%s.%s is a Distributed table; give --cluster", layout.Database, name)
		}
		if !s.isDistributed(name) && s.hasObject(name) && layout.Cluster != "" {
			return fmt.Errorf("%s.%s is a %s table, which --cluster does not convert; migrate another database, and backfill it",
				layout.Database, name, s.engineByName[name])
		}
	}
	return nil
}

// hasStaleSummaries reports whether saga_summaries may have outlived its events or missed some.
func (s installedSchema) hasStaleSummaries() bool {
	isComplete := s.hasObject(schema.SagaEvents) && s.hasObject("saga_summaries") && s.hasObject("saga_summaries_mv")
	return s.version == schema.Version && !isComplete
}

// CheckSchemaVersion returns an error if the client's database does not have the report views of schema.Version.
func CheckSchemaVersion(ctx context.Context, client *clickhouse.Client) error {
	installed, err := fetchInstalledSchema(ctx, client)
	if err == nil && installed.version < schema.Version {
		return fmt.Errorf("database %s lacks the views for reports, or this user may not read them; run `loader migrate`", client.Database)
	}
	return err
}
