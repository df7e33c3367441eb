package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/wait"
)

// deriveSyncedClient returns a client of the chain's host whose queries see every part that any replica has committed.
func deriveSyncedClient(client *clickhouse.Client, chain *catalog.Chain) *clickhouse.Client {
	server := chain.DeriveClient(client)
	if !chain.Source().IsReplicated() {
		return server
	}
	return server.WithPreQuery("SYSTEM SYNC REPLICA " + chain.SQLName() + " LIGHTWEIGHT")
}

// waitForQuorum waits for the parts that have not reached their quorum. An insert that timed out leaves
// such a part, and ClickHouse discards it if its only replica then fails, so its rows do not count as stored.
func waitForQuorum(ctx context.Context, client *clickhouse.Client, chain *catalog.Chain) error {
	source := chain.Source()
	if !source.HasReplicatedEngine() {
		return nil
	}
	replication, err := catalog.FetchReplication(ctx, client, chain)
	if err != nil {
		return err
	}
	sql := "SELECT name FROM system.zookeeper WHERE path = " + chsql.String(replication.Path+"/quorum/parallel")
	if replication.KeeperName != "default" {
		sql += " AND zookeeperName = " + chsql.String(replication.KeeperName)
	}
	sql += " AND name IN (SELECT name FROM system.parts" + chsql.WhereTable(source.Database, "table", source.Name) + " AND active)"
	initial, err := deriveSyncedClient(client, chain).QueryRows(ctx, sql)
	if err != nil {
		return err
	}
	startedAt := time.Now()
	for pending := initial; len(pending) > 0; {
		if time.Since(startedAt) > clickhouse.MetadataTimeout {
			message := fmt.Sprintf("too few replicas of %s have part %s", source, pending[0][0])
			return &clickhouse.ServerError{Code: proto.ErrTooFewLiveReplicas, Message: message}
		}
		if err := wait.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		if pending, err = chain.DeriveClient(client).QueryMetadataRows(ctx, sql); err != nil {
			return err
		}
		// Later parts belong to other loaders.
		pending = slices.DeleteFunc(pending, func(part clickhouse.Row) bool {
			return !slices.ContainsFunc(initial, func(other clickhouse.Row) bool { return other[0] == part[0] })
		})
	}
	return nil
}

// syncAllReplicas prepares a read through a Distributed table, which may select any available replica of each shard.
func syncAllReplicas(ctx context.Context, client *clickhouse.Client, shards []catalog.Shard) {
	for _, shard := range shards {
		if !shard.Source().IsReplicated() {
			continue
		}
		for _, host := range shard.Replicas.Hosts {
			// The Distributed table does not select a replica that is down.
			_, _ = deriveSyncedClient(client, shard.Chain).WithHosts(host).QueryRows(ctx, "SELECT 1")
		}
	}
}
