// Package catalog reads a table's definition from ClickHouse: its columns, the views that it feeds,
// its shards and its renamed columns. A description is a plain value that holds no connection.
package catalog

import (
	"hash/crc32"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/delivery"
	"loader/internal/table"
)

// Description is a logical table and the shards that store its rows. It must not change once it is shared.
type Description struct {
	// Table has the rules by which a record becomes a row. If IsSharded is set, they combine those of
	// the Distributed table with those of the shards.
	*table.Table
	// Root is the table that the user named.
	Root *Chain
	// Distributed is nil unless Root is a Distributed table.
	Distributed *Distributed
	// Shards are the tables that receive inserts. Unless IsSharded is set, Root is the only one.
	Shards []Shard
	// IsSharded is set if inserts bypass a Distributed table and go directly to its shards.
	IsSharded bool
}

// Shard is a table that receives inserts, and its weight in the cluster.
type Shard struct {
	*Chain
	Weight int
}

// Chain is a table with everything that an insert into it writes, as one server describes it.
type Chain struct {
	Table *table.Table
	// StorageTables has the table itself, then the target of each view.
	StorageTables []StorageTable
	// Views has each materialized view after the view that writes its source.
	Views []View
	// ViewHash identifies the names that are part of the views' deduplication tokens. It is 0 without views.
	ViewHash uint32
	// HasUngroupedView is set if a view has no GROUP BY.
	HasUngroupedView bool
	// NeedsQuorum is set if inserts must request a majority of replicas.
	NeedsQuorum bool
	// RenamesHidden is set if the user may not read system.mutations, so that no column has FormerNames.
	RenamesHidden bool
	// IndexNames lists the table's data-skipping indexes.
	IndexNames []string

	// Host is the server that gave this description, and Replicas is the host list that it was selected from.
	Host     string
	Replicas Replicas

	columnChanges []ColumnChange
}

// Replicas are the hosts that have the same table, and the default database of connections to them.
type Replicas struct {
	Hosts    []string
	Database string
}

// DeriveClient returns a client of the replicas that shares the pool and the credentials of base.
func (r Replicas) DeriveClient(base *clickhouse.Client) *clickhouse.Client {
	return base.WithDatabase(r.Database).WithHosts(r.Hosts...)
}

// DeriveClient returns a client of Host that shares the pool and the credentials of base.
func (c *Chain) DeriveClient(base *clickhouse.Client) *clickhouse.Client {
	return base.WithDatabase(c.Replicas.Database).WithHosts(c.Host)
}

// Source returns the table at the start of the chain.
func (c *Chain) Source() StorageTable { return c.StorageTables[0] }

// ViewTargets returns the tables that the views write.
func (c *Chain) ViewTargets() []StorageTable { return c.StorageTables[1:] }

// HasViews reports whether a materialized view reads the table.
func (c *Chain) HasViews() bool { return len(c.Views) > 0 }

// SQLName returns the quoted full name of the table.
func (c *Chain) SQLName() string { return c.Source().SQLName() }

// SQLName returns the quoted full name of the logical table.
func (d *Description) SQLName() string { return d.Root.SQLName() }

// HasViews reports whether an insert also writes to the target of a materialized view.
func (d *Description) HasViews() bool { return slices.ContainsFunc(d.Shards, Shard.HasViews) }

// ShardingKey returns the sharding expression of a Distributed table, or "".
func (d *Description) ShardingKey() string {
	if d.Distributed == nil {
		return ""
	}
	return d.Distributed.ShardingKey
}

// DeleteSQL returns the start of a statement that deletes rows on every shard.
func (d *Description) DeleteSQL() string {
	sql := "DELETE FROM " + d.Shards[0].SQLName()
	if d.IsSharded {
		sql += " ON CLUSTER " + chsql.String(d.Distributed.Cluster)
	}
	return sql
}

// Destination identifies the table of the first shard.
func (d *Description) Destination() delivery.Destination {
	source := d.Shards[0].Source()
	hasUUID := strings.Trim(source.UUID, "0-") != "" // A table in an Ordinary database has none.
	hash := fnv.New64a()
	if hasUUID {
		hash.Write([]byte(source.UUID))
	} else {
		hash.Write([]byte(source.SQLName()))
	}
	destination := delivery.Destination{Table: hash.Sum64() | 1}
	if !source.IsReplicated() || !hasUUID {
		destination.Server = crc32.ChecksumIEEE([]byte(source.serverName))
	}
	return destination
}

// ViewState is the version of one materialized view on one shard.
type ViewState struct {
	// Key is unique among the views of all shards.
	Key, Name, UUID string
	// Fingerprint changes with every CREATE or ALTER of the view. ModifiedAt is the time of the last one,
	// truncated to seconds, and ModifiedSinceStart is set if the server has not restarted since.
	Fingerprint        uint64
	ModifiedAt         time.Time
	ModifiedSinceStart bool
}

// FormatViewKey returns the ViewState.Key of a view on the shard with the given index.
func FormatViewKey(shardIndex int, view View) string {
	return strconv.Itoa(shardIndex) + " " + view.Object.SQLName()
}

// ListViews returns the views that an insert passes through.
func (d *Description) ListViews() []ViewState {
	var states []ViewState
	for i, shard := range d.Shards {
		for _, view := range shard.Views {
			object := view.Object
			states = append(states, ViewState{
				Key: FormatViewKey(i, view), Name: object.String(), UUID: object.UUID, Fingerprint: object.fingerprint,
				ModifiedAt: object.modifiedAt, ModifiedSinceStart: object.modifiedSinceStart,
			})
		}
	}
	return states
}
