package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/clickhouse"
)

// ErrSchemaChanged reports that a description is out of date.
var ErrSchemaChanged = errors.New("the table's definition has changed")

const (
	fingerprintSQL = "cityHash64(uuid, metadata_modification_time, create_table_query, arraySort(dependencies_table))"
	// fastFingerprintSQL costs the server less, but misses an ALTER within one second of the previous one.
	fastFingerprintSQL = "cityHash64(uuid, metadata_modification_time, arraySort(dependencies_table))"
)

// ServerClock is a server's time and uptime.
type ServerClock struct {
	Now    time.Time
	Uptime time.Duration
}

// ChangeDetector compares the chains of a description with the servers. It is safe for concurrent use.
type ChangeDetector struct {
	client *clickhouse.Client

	mu sync.Mutex
	// fastFingerprints has the sum of fastFingerprintSQL for each chain for which that expression suffices.
	fastFingerprints map[*Chain]uint64
}

// NewChangeDetector returns a detector that derives its clients from client.
func NewChangeDetector(client *clickhouse.Client) *ChangeDetector {
	return &ChangeDetector{client: client, fastFingerprints: map[*Chain]uint64{}}
}

// CheckChain returns ErrSchemaChanged if any table or view of the chain has changed. The same query reads the server's clock.
func (d *ChangeDetector) CheckChain(ctx context.Context, chain *Chain) (ServerClock, error) {
	objects := chain.listObjects()
	d.mu.Lock()
	expected, isFast := d.fastFingerprints[chain]
	d.mu.Unlock()
	var times proto.ColInt64
	var uptimes proto.ColUInt32
	var fingerprints, fastFingerprints proto.ColUInt64
	selectList := fastFingerprintSQL
	results := proto.Results{{Data: &times}, {Data: &uptimes}, {Data: &fingerprints}}
	if !isFast {
		selectList = fingerprintSQL + ", " + fastFingerprintSQL
		results = append(results, proto.ResultColumn{Data: &fastFingerprints})
		for _, object := range objects {
			expected += object.fingerprint
		}
	}
	var clock ServerClock
	var actual, actualFast uint64
	// This query runs twice for each batch, so it has no subquery and no aggregation.
	err := chain.DeriveClient(d.client).QueryMetadata(ctx, ch.Query{
		Body: "SELECT toUnixTimestamp64Milli(now64(3)), uptime(), " + selectList + " FROM system.tables WHERE " +
			buildNameCondition("name", objects),
		Result: results,
		OnResult: func(context.Context, proto.Block) error {
			for i, fingerprint := range fingerprints {
				clock = ServerClock{Now: time.UnixMilli(times[i]), Uptime: time.Duration(uptimes[i]) * time.Second}
				actual += fingerprint
			}
			for _, fingerprint := range fastFingerprints {
				actualFast += fingerprint
			}
			return nil
		},
	})
	if err != nil {
		return ServerClock{}, err
	}
	if actual != expected {
		return ServerClock{}, ErrSchemaChanged
	}
	if !isFast && areModificationTimesReliable(objects, clock.Now) {
		d.mu.Lock()
		d.fastFingerprints[chain] = actualFast
		d.mu.Unlock()
	}
	return clock, nil
}

// CheckTopology returns ErrSchemaChanged if the cluster of a sharded table has other shards, replicas or weights.
func (d *ChangeDetector) CheckTopology(ctx context.Context, description *Description) error {
	topology, err := FetchTopology(ctx, d.client, description)
	if err != nil {
		return err
	}
	isSame := func(current ClusterShard, described Shard) bool {
		return current.Weight == described.Weight && slices.Equal(current.Hosts, described.Replicas.Hosts)
	}
	if !slices.EqualFunc(topology, description.Shards, isSame) {
		return ErrSchemaChanged
	}
	return nil
}

// listObjects returns each table and each view of the chain once.
func (c *Chain) listObjects() []StorageTable {
	objects := slices.Clone(c.StorageTables)
	for _, view := range c.Views {
		// A view can also be the target of another view, or the table that is loaded.
		if !slices.ContainsFunc(objects, func(s StorageTable) bool { return s.QualifiedName == view.Object.QualifiedName }) {
			objects = append(objects, view.Object)
		}
	}
	return objects
}

// areModificationTimesReliable reports whether every change to the objects after now will change a modification time.
func areModificationTimesReliable(objects []StorageTable, now time.Time) bool {
	const margin = 3 * time.Second
	return !slices.ContainsFunc(objects, func(s StorageTable) bool {
		return s.IsReplicated() || s.modifiedAt.Unix() <= 0 || now.Sub(s.modifiedAt) < margin
	})
}
