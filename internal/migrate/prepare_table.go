package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/table"
)

const (
	positionIndexName = "_positions"
	// deduplicationWindow is the number of tokens that a prepared table retains. It is the default of a Replicated table.
	deduplicationWindow = 10000
)

// ApplyFunc runs or prints one statement. server is a client of the one host that needs the statement.
type ApplyFunc func(server *clickhouse.Client, sql string) error

// PrepareTable runs the statements of PlanTable.
func PrepareTable(ctx context.Context, client *clickhouse.Client, name string) error {
	return PlanTable(ctx, client, name, func(server *clickhouse.Client, sql string) error { return server.Exec(ctx, sql) })
}

// PlanTable calls apply with each statement that a table needs for exactly-once loading. No statement
// rewrites data, and a prepared table needs none. Neither settings nor Distributed tables are
// replicated, so PlanTable visits every server of the table.
func PlanTable(ctx context.Context, client *clickhouse.Client, name string, apply ApplyFunc) error {
	d, err := catalog.Describe(ctx, client, name)
	if err != nil {
		return err
	}
	if d.Distributed != nil {
		return planDistributedTable(ctx, client, d, apply)
	}
	source := d.Root.Source()
	if !source.HasReplicatedEngine() {
		client = d.Root.DeriveClient(client)
	}
	return planOnEachHost(ctx, client, source.QualifiedName, false, apply)
}

func planDistributedTable(ctx context.Context, client *clickhouse.Client, d *catalog.Description, apply ApplyFunc) error {
	// An incompatible Distributed table is reported before any shard changes.
	if err := checkPreparable(d); err != nil {
		return err
	}
	shards, err := catalog.FetchTopology(ctx, client, d)
	if err != nil {
		return err
	}
	var clients []*clickhouse.Client
	for _, shard := range shards {
		replicas := shard.DeriveClient(client)
		clients = append(clients, replicas)
		localName := catalog.QualifiedName{Database: shard.Database, Name: d.Distributed.Table}
		if err := planOnEachHost(ctx, replicas, localName, false, apply); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(shards, func(s catalog.ClusterShard) bool { return slices.Contains(s.Hosts, d.Root.Host) }) {
		clients = append(clients, d.Root.DeriveClient(client))
	}
	// The Distributed table is last, because it must never have a column that a shard does not have.
	for _, replicas := range clients {
		if err := planOnEachHost(ctx, replicas, d.Root.Source().QualifiedName, true, apply); err != nil {
			return err
		}
	}
	return nil
}

func planOnEachHost(ctx context.Context, client *clickhouse.Client, name catalog.QualifiedName, skipMissing bool, apply ApplyFunc) error {
	for _, host := range client.Hosts {
		server := client.WithHosts(host)
		d, err := catalog.DescribeTable(ctx, server, name)
		if skipMissing && errors.Is(err, catalog.ErrNoTable) {
			continue
		}
		if err != nil {
			return err
		}
		if err := checkPreparable(d); err != nil {
			return err
		}
		for _, sql := range buildAlterStatements(d) {
			if err := apply(server, sql); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkPreparable(d *catalog.Description) error {
	// The engines behind a Distributed table are checked on each shard.
	if d.Distributed == nil || d.Root.HasViews() {
		if err := d.CheckEngines(); err != nil {
			return err
		}
	}
	if err := d.CheckTypes(); err != nil {
		return err
	}
	for _, position := range catalog.ListPositionColumns() {
		if c := d.Column(position.Name); c != nil && c.Name != table.Batch && !c.IsWritable() {
			return catalog.NewIncompatibleTableError("column %s of %s is %s, but the loader must fill it; rename it",
				c.Name, d.Root.Source(), c.Kind)
		}
	}
	return nil
}

func buildAlterStatements(d *catalog.Description) []string {
	var statements, commands []string
	for _, position := range catalog.ListPositionColumns() {
		if d.Column(position.Name) == nil {
			commands = append(commands, "ADD COLUMN IF NOT EXISTS "+position.Name+" "+position.Declaration)
		}
	}
	if d.Distributed == nil && !slices.Contains(d.Root.IndexNames, positionIndexName) {
		commands = append(commands,
			fmt.Sprintf("ADD INDEX IF NOT EXISTS %s (%s, %s) TYPE minmax GRANULARITY 1", positionIndexName, table.Offset, table.Batch))
	}
	if len(commands) > 0 {
		statements = append(statements, "ALTER TABLE "+d.SQLName()+"\n    "+strings.Join(commands, ",\n    "))
	}
	for _, s := range d.Root.StorageTables {
		if sql := buildSettingsStatement(s); sql != "" {
			statements = append(statements, sql)
		}
	}
	return statements
}

// buildSettingsStatement returns the ALTER for the settings that exactly-once loading needs, or "" if the table has them all.
func buildSettingsStatement(s catalog.StorageTable) string {
	var assignments []string
	if s.NeedsDeduplicationWindow() {
		assignments = append(assignments, fmt.Sprintf("%s = %d", s.DeduplicationWindowSetting(), deduplicationWindow))
	}
	for _, name := range []string{"fsync_after_insert", "fsync_part_directory"} {
		if s.Setting(name) == 0 {
			assignments = append(assignments, name+" = 1")
		}
	}
	if !s.IsMergeTree() || len(assignments) == 0 {
		return ""
	}
	return "ALTER TABLE " + s.SQLName() + "\n    MODIFY SETTING " + strings.Join(assignments, ", ")
}

// PrepareViewTargets sets a deduplication window on each view target that has none, provided that
// the table itself is prepared. It returns the names of the changed targets.
func PrepareViewTargets(ctx context.Context, client *clickhouse.Client, d *catalog.Description) (changed []string, err error) {
	if d.CheckEngines() != nil || d.CheckPositions() != nil {
		return nil, nil
	}
	for _, shard := range d.Shards {
		for _, target := range shard.ViewTargets() {
			if !target.NeedsDeduplicationWindow() || shard.Source().NeedsDeduplicationWindow() {
				continue
			}
			// Settings are not replicated. Another replica is prepared when the loader fails over to it.
			if err := shard.DeriveClient(client).Exec(ctx, buildSettingsStatement(target)); err != nil {
				return changed, fmt.Errorf("setting a deduplication window on %s: %w", target, err)
			}
			changed = append(changed, target.String())
		}
	}
	return changed, nil
}
