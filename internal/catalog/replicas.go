package catalog

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
)

// optionalHostTimeout bounds a query to a host that may be down and whose result is not required.
const optionalHostTimeout = 3 * time.Second

// Replication is the Keeper metadata of a table with a Replicated engine.
type Replication struct {
	KeeperName, Path string
	ReplicaCount     int
}

// FetchReplication reads system.replicas. It demotes a host that has no Keeper session.
func FetchReplication(ctx context.Context, client *clickhouse.Client, chain *Chain) (Replication, error) {
	source := chain.Source()
	row, err := chain.DeriveClient(client).QueryMetadataRow(ctx,
		"SELECT zookeeper_name, zookeeper_path, total_replicas FROM system.replicas"+chsql.WhereTable(source.Database, "table", source.Name))
	if err != nil {
		return Replication{}, err
	}
	if row.Int(2) == 0 {
		client.Demote(chain.Host)
		message := fmt.Sprintf("%s at %s has lost its connection to Keeper", source, chain.Host)
		return Replication{}, &clickhouse.ServerError{Code: proto.ErrTableIsReadOnly, Message: message}
	}
	return Replication{KeeperName: row[0], Path: row[1], ReplicaCount: int(row.Int(2))}, nil
}

// fetchStorageID returns a value that is equal for two tables that share their rows.
func fetchStorageID(ctx context.Context, client *clickhouse.Client, chain *Chain) (string, error) {
	if chain.Source().HasReplicatedEngine() {
		replication, err := FetchReplication(ctx, client, chain)
		return replication.KeeperName + ":" + replication.Path, err
	}
	serverID, err := fetchServerID(ctx, chain.DeriveClient(client))
	return serverID + " " + chain.SQLName(), err
}

func fetchServerID(ctx context.Context, server *clickhouse.Client) (string, error) {
	row, err := server.QueryMetadataRow(ctx, "SELECT "+ServerIDSQL)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// ServerRegistry records the server on which each non-replicated table was first seen. A route keeps
// one across its sessions. The zero value is ready for use, and it is safe for concurrent use.
type ServerRegistry struct {
	mu            sync.Mutex
	serverByTable map[string]string
}

// register records serverID for a table that has none, and returns the recorded value.
func (r *ServerRegistry) register(tableKey, serverID string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serverByTable == nil {
		r.serverByTable = map[string]string{}
	}
	if r.serverByTable[tableKey] == "" {
		r.serverByTable[tableKey] = serverID
	}
	return r.serverByTable[tableKey]
}

// checkSingleServer rejects a host list that leads to several servers if the table is not replicated.
// After a failover, recovery would query a table that never had the rows.
func (r *ServerRegistry) checkSingleServer(ctx context.Context, client *clickhouse.Client, chain *Chain) error {
	source := chain.Source()
	if len(chain.Replicas.Hosts) == 1 || source.IsReplicated() || !source.IsMergeTree() {
		return nil
	}
	hostList := strings.Join(chain.Replicas.Hosts, ",")
	for _, host := range chain.Replicas.Hosts {
		timeout := optionalHostTimeout
		if host == chain.Host {
			timeout = clickhouse.MetadataTimeout
		}
		hostCtx, cancel := context.WithTimeout(ctx, timeout)
		serverID, err := fetchServerID(hostCtx, chain.DeriveClient(client).WithHosts(host))
		cancel()
		if err != nil && host == chain.Host {
			return err
		}
		if err == nil && r.register(hostList+" "+source.SQLName(), serverID) != serverID {
			return NewIncompatibleTableError("%s is not replicated, so %s do not have the same rows; name one server, or use a Replicated table",
				source, hostList)
		}
	}
	return nil
}
