package sink

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/delivery"
)

// IsInsertRunning implements delivery.Table.
func (m *Monitor) IsInsertRunning(ctx context.Context, attempt delivery.Attempt) (bool, error) {
	isRunning := make([]bool, len(m.description.Shards))
	err := catalog.ForEachShard(m.description.Shards, func(i int, shard catalog.Shard) (err error) {
		if !m.finished.contains(attempt, i) {
			isRunning[i], err = isRunningOnAnyReplica(ctx, m.client, shard.Chain, attempt)
		}
		return err
	})
	return slices.Contains(isRunning, true), err
}

// isRunningOnAnyReplica probes every replica, because query IDs are local to a server. A replica that
// is down or behind a load balancer cannot be probed, and has ended the attempt after twice its timeout.
func isRunningOnAnyReplica(ctx context.Context, client *clickhouse.Client, chain *catalog.Chain, attempt delivery.Attempt) (bool, error) {
	serverCount, hosts := 1, []string{chain.Host}
	if chain.Source().IsReplicated() {
		serverCount, hosts = math.MaxInt, chain.Replicas.Hosts
	}
	if chain.Source().HasReplicatedEngine() {
		replication, err := catalog.FetchReplication(ctx, client, chain)
		if err != nil {
			return false, err
		}
		serverCount = replication.ReplicaCount
	}
	var now time.Time
	probedServers := map[string]bool{}
	for _, host := range hosts {
		serverID, serverTime, err := probeQueryID(ctx, chain.DeriveClient(client), host, attempt.Token())
		switch {
		case clickhouse.ErrorCode(err) == proto.ErrQueryWithSameIDIsAlreadyRunning, err == nil && attempt.CanStartAt(serverTime):
			return true, nil
		case err == nil:
			probedServers[serverID] = true
			now = serverTime
		case host == chain.Host:
			return false, err
		}
	}
	if remaining := attempt.Deadline().Add(2 * attempt.Timeout).Sub(now); len(probedServers) < serverCount && remaining > 0 {
		message := fmt.Sprintf("not every replica of %s can be queried for a running insert, so the insert's timeout must pass, in %s",
			chain.Source(), remaining.Round(time.Second))
		return false, &clickhouse.ServerError{Code: proto.ErrUnknownStatusOfInsert, Message: message}
	}
	return false, nil
}

// probeQueryID runs a query under queryID. A server rejects an ID that is in use, so the probe needs no grant.
func probeQueryID(ctx context.Context, client *clickhouse.Client, host, queryID string) (serverID string, now time.Time, err error) {
	var serverIDs proto.ColStr
	var times proto.ColInt64
	err = client.Probe(ctx, host, ch.Query{
		Body:     "SELECT " + catalog.ServerIDSQL + ", toUnixTimestamp64Milli(now64(3))",
		QueryID:  queryID,
		Settings: clickhouse.NewSettings("replace_running_query", "0"),
		Result:   proto.Results{{Data: &serverIDs}, {Data: &times}},
		OnResult: func(context.Context, proto.Block) error {
			if len(times) > 0 {
				serverID, now = serverIDs.Row(0), time.UnixMilli(times[0])
			}
			return nil
		},
	})
	return serverID, now, err
}
