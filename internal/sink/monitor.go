package sink

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/delivery"
)

// maxPartCountAge is how long a part count serves as a lower bound. Counting is the expensive half of
// FetchTableState, and a low count errs only toward treating a token as evicted.
const maxPartCountAge = 5 * time.Second

// Monitor reads the server state that the delivery protocol needs. It is not safe for concurrent use.
type Monitor struct {
	client      *clickhouse.Client
	description *catalog.Description
	detector    *catalog.ChangeDetector
	finished    *FinishedInserts
	// partCounts has the last count of each shard.
	partCounts []partCount
}

type partCount struct {
	value     int64
	fetchedAt time.Time
}

func newMonitor(client *clickhouse.Client, d *catalog.Description, detector *catalog.ChangeDetector, finished *FinishedInserts) *Monitor {
	return &Monitor{client: client, description: d, detector: detector, finished: finished, partCounts: make([]partCount, len(d.Shards))}
}

// FetchTableState implements delivery.Table. It returns catalog.ErrSchemaChanged if the description
// is out of date. For several shards, it returns the most conservative values and the earliest clock.
func (m *Monitor) FetchTableState(ctx context.Context, exact bool) (delivery.TableState, error) {
	if m.description.IsSharded {
		if _, err := m.detector.CheckChain(ctx, m.description.Root); err != nil {
			return delivery.TableState{}, err
		}
		if err := m.detector.CheckTopology(ctx, m.description); err != nil {
			return delivery.TableState{}, err
		}
	}
	states := make([]delivery.TableState, len(m.description.Shards))
	err := catalog.ForEachShard(m.description.Shards, func(i int, shard catalog.Shard) (err error) {
		states[i], err = m.fetchShardState(ctx, shard.Chain, &m.partCounts[i], exact)
		return err
	})
	merged := states[0]
	for _, state := range states[1:] {
		merged = mergeTableStates(merged, state)
	}
	return merged, err
}

func mergeTableStates(a, b delivery.TableState) delivery.TableState {
	if b.Now.Before(a.Now) {
		a.Now = b.Now
	}
	if b.ServerStart.After(a.ServerStart) {
		a.ServerStart = b.ServerStart
	}
	if a.ViewChainHash != 0 || b.ViewChainHash != 0 {
		a.ViewChainHash = (a.ViewChainHash*31 + b.ViewChainHash) | 1
	}
	a.InsertedPartCount += b.InsertedPartCount
	a.DeduplicationWindow = min(a.DeduplicationWindow, b.DeduplicationWindow)
	// An age of 0 means no limit.
	ageA, ageB := a.DeduplicationWindowAge, b.DeduplicationWindowAge
	a.DeduplicationWindowAge = min(cmp.Or(ageA, ageB), cmp.Or(ageB, ageA))
	return a
}

func (m *Monitor) fetchShardState(ctx context.Context, chain *catalog.Chain, parts *partCount, exact bool) (delivery.TableState, error) {
	if chain.HasViews() && (exact || time.Since(parts.fetchedAt) > maxPartCountAge) {
		count, err := sumBlockNumbers(ctx, chain.DeriveClient(m.client), chain.StorageTables...)
		if err != nil {
			return delivery.TableState{}, err
		}
		*parts = partCount{value: count, fetchedAt: time.Now()}
	}
	clock, err := m.detector.CheckChain(ctx, chain)
	if err != nil {
		return delivery.TableState{}, err
	}
	state := delivery.TableState{
		Now: clock.Now, ServerStart: clock.Now.Add(-clock.Uptime),
		ViewChainHash: chain.ViewHash, InsertedPartCount: parts.value, DeduplicationWindow: math.MaxInt64,
	}
	for _, s := range chain.StorageTables {
		if s.IsMergeTree() {
			state.DeduplicationWindow = min(state.DeduplicationWindow, s.Setting(s.DeduplicationWindowSetting()))
		}
		age := time.Duration(s.Setting("replicated_deduplication_window_seconds")) * time.Second
		if s.IsReplicated() && (state.DeduplicationWindowAge == 0 || age < state.DeduplicationWindowAge) {
			state.DeduplicationWindowAge = age
		}
	}
	return state, nil
}

// sumBlockNumbers returns a number that grows with each inserted part. A non-replicated table has one
// sequence of block numbers, and a replicated table has one for each partition.
func sumBlockNumbers(ctx context.Context, server *clickhouse.Client, tables ...catalog.StorageTable) (int64, error) {
	var selects []string
	for _, s := range tables {
		from := " FROM system.parts" + chsql.WhereTable(s.Database, "table", s.Name)
		if s.IsReplicated() {
			selects = append(selects, "SELECT max(max_block_number) + 1 AS n"+from+" GROUP BY partition_id")
		} else {
			selects = append(selects, "SELECT max(max_block_number) AS n"+from)
		}
	}
	row, err := server.QueryMetadataRow(ctx, "SELECT sum(n) FROM ("+strings.Join(selects, " UNION ALL ")+")")
	if err != nil {
		return 0, err
	}
	return row.Int(0), nil
}

// CountViewParts returns, by catalog.ViewState.Key, a number that grows with each part that is inserted
// into the target of an included view. It omits the targets for which one server cannot determine that number.
func (m *Monitor) CountViewParts(ctx context.Context, include func(key string) bool) (map[string]int64, error) {
	counts := map[string]int64{}
	for i, shard := range m.description.Shards {
		for _, view := range shard.Views {
			key := catalog.FormatViewKey(i, view)
			if !include(key) || !view.Target.IsMergeTree() || view.Target.IsReplicated() {
				continue
			}
			count, err := sumBlockNumbers(ctx, shard.DeriveClient(m.client), view.Target)
			if err != nil {
				return nil, err
			}
			counts[key] = count
		}
	}
	return counts, nil
}
