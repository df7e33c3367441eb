package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/table"
)

const distributedEngine = "Distributed"

// Distributed has the arguments of a Distributed engine.
type Distributed struct {
	// Database is empty if each shard uses its default database.
	Cluster, Database, Table, ShardingKey string
	// Local is the underlying table on the same server, or nil if that server is not a shard.
	Local *StorageTable
}

// fetchDistributed returns nil for any other engine. It gives t the ReplacingMergeTree columns of the local table.
func fetchDistributed(ctx context.Context, server *clickhouse.Client, row systemTablesRow, t *table.Table) (*Distributed, error) {
	arguments := append(row.listEngineArguments(), "") // The sharding key is optional.
	if row.Engine != distributedEngine || len(arguments) < 4 {
		return nil, nil
	}
	d := &Distributed{
		Cluster: chsql.Unquote(arguments[0]), Database: chsql.Unquote(arguments[1]), Table: chsql.Unquote(arguments[2]),
		ShardingKey: arguments[3],
	}
	// Most servers that have the Distributed table are also a shard.
	local, err := fetchSystemTablesRow(ctx, server, QualifiedName{cmp.Or(d.Database, row.Database), d.Table})
	if errors.Is(err, ErrNoTable) {
		return d, nil
	}
	if err != nil {
		return nil, err
	}
	applyReplacingEngine(t, local)
	d.Local = &local.StorageTable
	return d, nil
}

// ClusterShard is one shard in system.clusters.
type ClusterShard struct {
	Replicas
	Weight int
}

var macroPattern = regexp.MustCompile(`\{(\w+)\}`)

// FetchTopology reads the cluster of a Distributed table from the server that described the table.
func FetchTopology(ctx context.Context, client *clickhouse.Client, d *Description) ([]ClusterShard, error) {
	server := d.Root.DeriveClient(client)
	clusterSQL := chsql.String(d.Distributed.Cluster)
	for _, macro := range macroPattern.FindAllStringSubmatch(d.Distributed.Cluster, -1) {
		clusterSQL = fmt.Sprintf("replaceAll(%s, '%s', getMacro('%s'))", clusterSQL, macro[0], macro[1])
	}
	rows, err := server.QueryMetadataRows(ctx, "SELECT shard_num, shard_weight, host_name, port, default_database "+
		"FROM system.clusters WHERE cluster = "+clusterSQL+" ORDER BY shard_num, replica_num")
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s reads cluster %q, which is not defined on %s", d.Root.Source(), d.Distributed.Cluster, d.Root.Host)
	}
	var shards []ClusterShard
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			shards = append(shards, ClusterShard{Database: cmp.Or(d.Distributed.Database, row[4], "default"), Weight: int(row.Int(1))})
		}
		last := &shards[len(shards)-1]
		last.Hosts = append(last.Hosts, server.ResolveClusterAddress(row[2], row[3]))
	}
	return shards, nil
}

// DescribeWithShards describes a table and the servers that store its rows. Exactly-once delivery inserts
// into and queries those servers directly: an insert that a Distributed table forwards has no deadline,
// and a forwarded query may reach a stale replica. With atLeastOnce, it is equivalent to Describe.
func DescribeWithShards(
	ctx context.Context, client *clickhouse.Client, name string, atLeastOnce bool, servers *ServerRegistry,
) (*Description, error) {
	d, err := Describe(ctx, client, name)
	if err != nil || atLeastOnce {
		return d, err
	}
	if d.Distributed == nil {
		return d, servers.checkSingleServer(ctx, client, d.Root)
	}
	shards, err := describeShards(ctx, client, d, servers)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(shards, func(s Shard) bool { return s.Weight > 0 }) {
		return nil, fmt.Errorf("every shard of cluster %q has weight 0", d.Distributed.Cluster)
	}
	merged, err := mergeShardSchemas(d.Root, shards)
	if err != nil {
		return nil, err
	}
	return &Description{Table: merged, Root: d.Root, Distributed: d.Distributed, Shards: shards, IsSharded: true}, nil
}

func describeShards(ctx context.Context, client *clickhouse.Client, d *Description, servers *ServerRegistry) ([]Shard, error) {
	topology, err := FetchTopology(ctx, client, d)
	if err != nil {
		return nil, err
	}
	shards := make([]Shard, len(topology))
	storageIDs := make([]string, len(topology))
	err = ForEachShard(topology, func(i int, s ClusterShard) error {
		local, err := DescribeTable(ctx, s.DeriveClient(client), QualifiedName{s.Database, d.Distributed.Table})
		if err != nil {
			return err
		}
		if err := servers.checkSingleServer(ctx, client, local.Root); err != nil {
			return err
		}
		shards[i] = Shard{Chain: local.Root, Weight: s.Weight}
		storageIDs[i], err = fetchStorageID(ctx, client, local.Root)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, id := range storageIDs {
		// The second shard's insert would be deduplicated against that of the first.
		if first := slices.Index(storageIDs, id); first < i {
			return nil, NewIncompatibleTableError("shards %d and %d of %s are the same table; correct cluster %q, or the replicas' paths",
				first+1, i+1, d.Root.Source(), d.Distributed.Cluster)
		}
	}
	return shards, nil
}

// mergeShardSchemas combines a Distributed table with its shards, so that a record yields the same row
// as an insert through that table would. Schemas differ while an ALTER propagates through the cluster,
// so a difference in columns is an error that can be retried.
func mergeShardSchemas(root *Chain, shards []Shard) (*table.Table, error) {
	first := shards[0]
	for i, shard := range shards {
		if !hasSameRules(shard.Table, first.Table) {
			return nil, fmt.Errorf("%s has other columns, constraints, TTL or time zone on shard %d than on shard 1; make them the same",
				shard.Source(), i+1)
		}
	}
	merged := *first.Table
	merged.Database, merged.Name, merged.Engine = root.Table.Database, root.Table.Name, root.Table.Engine
	merged.Columns = slices.Clone(merged.Columns)
	for i, c := range merged.Columns {
		if root.Table.Column(c.Name) == nil && c.Kind != table.Alias {
			merged.Columns[i].Kind = table.Materialized // No record can fill this column.
		}
	}
	for _, c := range root.Table.Columns {
		if !mergeColumn(&merged, c) {
			return nil, fmt.Errorf("column %s %s of %s is missing, or of another type, in %s; make them the same",
				c.Name, c.Type, root.Source(), first.Source())
		}
	}
	for _, c := range root.Table.Constraints {
		if !slices.Contains(merged.Constraints, c) {
			return nil, NewIncompatibleTableError("constraint %s of %s is not on %s, which the loader writes to; add it there",
				c.Name, root.Source(), first.Source())
		}
	}
	return &merged, nil
}

func hasSameRules(a, b *table.Table) bool {
	return slices.EqualFunc(a.Columns, b.Columns, table.Column.HasSameDefinition) && slices.Equal(a.Constraints, b.Constraints) &&
		a.TTLPredicate == b.TTLPredicate && a.Zone.String() == b.Zone.String()
}

// mergeColumn applies a column of the Distributed table to merged, and reports whether the two are compatible.
func mergeColumn(merged *table.Table, distributed table.Column) bool {
	local := merged.Column(distributed.Name)
	switch {
	case local == nil && !distributed.IsWritable():
		// The column is not stored, but the sharding key or a DEFAULT expression may read it.
		merged.Columns = append(merged.Columns, distributed)
		return true
	case local == nil || local.Type != distributed.Type:
		return false
	case distributed.Kind == table.Default && local.Kind != table.Materialized && local.Kind != table.Alias:
		local.Kind, local.Expr = distributed.Kind, distributed.Expr
	}
	if !strings.Contains(local.Comment, distributed.Comment) {
		local.Comment += " " + distributed.Comment
	}
	return true
}

// ForEachShard calls fn for all shards concurrently, waits for every call, and returns the error with the lowest index.
func ForEachShard[S Shard | ClusterShard](shards []S, fn func(index int, shard S) error) error {
	if len(shards) == 1 {
		return fn(0, shards[0])
	}
	errs := make([]error, len(shards))
	var group sync.WaitGroup
	for i, shard := range shards {
		group.Go(func() {
			if err := fn(i, shard); err != nil {
				errs[i] = fmt.Errorf("shard %d: %w", i+1, err)
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}
