package catalog

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/table"
)

// Describe reads the definition of [database.]name from one of the client's hosts. It does not
// describe the shards of a Distributed table.
func Describe(ctx context.Context, client *clickhouse.Client, name string) (*Description, error) {
	database, name := client.SplitName(name)
	return DescribeTable(ctx, client, QualifiedName{database, name})
}

// DescribeTable is Describe for a parsed name.
func DescribeTable(ctx context.Context, client *clickhouse.Client, name QualifiedName) (*Description, error) {
	server, err := client.PinHost(ctx)
	if err != nil {
		return nil, err
	}
	// The fingerprint is read first, so that the next check detects a concurrent change.
	row, err := fetchSystemTablesRow(ctx, server, name)
	if err != nil {
		return nil, err
	}
	chain := &Chain{
		StorageTables: []StorageTable{row.StorageTable},
		Host:          server.Hosts[0],
		Replicas:      Replicas{Hosts: client.Hosts, Database: client.Database},
	}
	if chain.Table, err = fetchTable(ctx, server, row); err != nil {
		return nil, err
	}
	chain.IndexNames = listIndexNames(row.Elements)
	distributed, err := fetchDistributed(ctx, server, row, chain.Table)
	if err != nil {
		return nil, err
	}
	if err := chain.collectViews(ctx, server, row); err != nil {
		return nil, err
	}
	if err := chain.fetchColumnChanges(ctx, server); err != nil {
		return nil, err
	}
	// A quorum from the user's profile takes precedence. Shared engines need none.
	chain.NeedsQuorum = row.insertQuorum == "0" && slices.ContainsFunc(chain.StorageTables, func(s StorageTable) bool {
		return s.HasReplicatedEngine() || s.Engine == distributedEngine
	})
	if err := applyServerSettings(ctx, server, chain.StorageTables); err != nil {
		return nil, err
	}
	return &Description{Table: chain.Table, Root: chain, Distributed: distributed, Shards: []Shard{{Chain: chain, Weight: 1}}}, nil
}

func fetchTable(ctx context.Context, server *clickhouse.Client, row systemTablesRow) (*table.Table, error) {
	zone, err := time.LoadLocation(row.timeZone)
	if err != nil {
		return nil, fmt.Errorf("loading the server's time zone: %w", err)
	}
	columns, err := server.QueryMetadataRows(ctx, "SELECT name, type, default_kind, default_expression, comment FROM system.columns"+
		chsql.WhereTable(row.Database, "table", row.Name)+" AND comment != "+chsql.String(PlaceholderComment)+" ORDER BY position")
	if err != nil {
		return nil, err
	}
	t := &table.Table{
		Database: row.Database, Name: row.Name, Engine: row.Engine, PartitionKey: row.partitionKey, SortingKey: row.sortingKey, Zone: zone,
	}
	for _, c := range columns {
		t.Columns = append(t.Columns, table.Column{Name: c[0], Type: c[1], Kind: table.Kind(c[2]), Expr: c[3], Comment: c[4]})
	}
	applyElements(t, row.Elements)
	applyTTL(t, row.engineClauses)
	applyReplacingEngine(t, row)
	return t, nil
}

// collectViews adds the views that read source and their targets, recursively.
func (c *Chain) collectViews(ctx context.Context, server *clickhouse.Client, source systemTablesRow) error {
	for _, dependent := range source.dependents {
		pair := chsql.Split(chsql.Inside(dependent))
		view, err := fetchSystemTablesRow(ctx, server, QualifiedName{chsql.Unquote(pair[0]), chsql.Unquote(pair[1])})
		if errors.Is(err, ErrNoTable) {
			return fmt.Errorf("view %s reads %s, but cannot be described; grant SHOW TABLES on it", dependent, source.QualifiedName)
		}
		if err != nil {
			return err
		}
		isVisited := slices.ContainsFunc(c.Views, func(other View) bool { return other.Object.QualifiedName == view.QualifiedName })
		if view.Engine != "MaterializedView" || isVisited {
			continue
		}
		target, err := fetchViewTarget(ctx, server, view)
		if err != nil {
			return err
		}
		c.addView(view, source.StorageTable, target.StorageTable)
		if err := c.collectViews(ctx, server, target); err != nil {
			return err
		}
	}
	return nil
}

func fetchViewTarget(ctx context.Context, server *clickhouse.Client, view systemTablesRow) (systemTablesRow, error) {
	name := QualifiedName{view.Database, ".inner_id." + view.UUID}
	header, _, _ := chsql.Cut(view.createSQL, " (")
	if _, explicitName, isExplicit := chsql.Cut(header, " TO "); isExplicit {
		name.Database, name.Name = server.SplitName(explicitName)
	}
	target, err := fetchSystemTablesRow(ctx, server, name)
	if errors.Is(err, ErrNoTable) {
		return target, fmt.Errorf("view %s writes to %s, which is missing or hidden; grant SHOW TABLES on it, create it, or drop the view",
			view.QualifiedName, name)
	}
	return target, err
}

func (c *Chain) addView(view systemTablesRow, source, target StorageTable) {
	_, query, _ := chsql.Cut(view.createSQL, " AS ")
	_, _, isGrouped := chsql.Cut(query, " GROUP BY ")
	c.HasUngroupedView = c.HasUngroupedView || !isGrouped
	c.Views = append(c.Views, View{Object: view.StorageTable, Source: source, Target: target, Query: view.selectSQL})
	c.ViewHash = crc32.Update(c.ViewHash, crc32.IEEETable, []byte(view.String()+">"+target.String()+";")) | 1
	if !slices.ContainsFunc(c.StorageTables, func(s StorageTable) bool { return s.QualifiedName == target.QualifiedName }) {
		c.StorageTables = append(c.StorageTables, target)
	}
}

// applyServerSettings gives each table the server's value of each relevant setting that the table does not set.
func applyServerSettings(ctx context.Context, server *clickhouse.Client, tables []StorageTable) error {
	rows, err := server.QueryMetadataRows(ctx,
		"SELECT name, value FROM system.merge_tree_settings WHERE name LIKE '%deduplication_window%' OR name LIKE 'fsync%'")
	if err != nil {
		return err
	}
	for i := range tables {
		settings := map[string]string{}
		for _, row := range rows {
			settings[row[0]] = row[1]
		}
		maps.Copy(settings, tables[i].settings)
		tables[i].settings = settings
	}
	return nil
}
