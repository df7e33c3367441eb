package sink

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/table"
)

// ViewFailures has the records of an attempt that the table contains and that views reject.
type ViewFailures struct {
	// Rejections states for each record which tables contain it after ReinsertForViews, and which do not.
	Rejections map[offset.Position]Rejection
	// missingByView has the records that do not reach the target of each view.
	missingByView map[string]map[offset.Position]bool
}

// listExclusions returns the records to omit from each pass of a re-insert: none, then those of each
// view, smallest set first, and finally those of all views.
func (v ViewFailures) listExclusions() [][]offset.Position {
	passes := [][]offset.Position{nil}
	addPass := func(excluded []offset.Position) {
		if !slices.ContainsFunc(passes, func(pass []offset.Position) bool { return slices.Equal(pass, excluded) }) {
			passes = append(passes, excluded)
		}
	}
	for _, missing := range v.missingByView {
		addPass(slices.SortedFunc(maps.Keys(missing), offset.Position.Compare))
	}
	addPass(slices.SortedFunc(maps.Keys(v.Rejections), offset.Position.Compare))
	slices.SortFunc(passes, func(a, b []offset.Position) int { return len(a) - len(b) })
	return passes
}

func (v ViewFailures) addResults(results []stageResult) {
	for _, result := range results {
		name := result.stage.String()
		if v.missingByView[name] == nil {
			v.missingByView[name] = map[offset.Position]bool{}
		}
		maps.Copy(v.missingByView[name], result.missing)
		for position, cause := range result.causes {
			present := listTargetNames(results, func(other stageResult) bool { return !other.missing[position] })
			absent := listTargetNames(results, func(other stageResult) bool { return other.missing[position] })
			v.Rejections[position] = Rejection{Reason: result.formatReason(cause), Detail: formatPlacement(present, absent) + ": " + cause.Detail()}
		}
	}
}

// FindViewFailures passes the rows of an attempt through temporary copies of the view targets.
func (r *Recovery) FindViewFailures(ctx context.Context, rows InDoubtRows, controls ControlsFunc) (ViewFailures, error) {
	failures := ViewFailures{Rejections: map[offset.Position]Rejection{}, missingByView: map[string]map[offset.Position]bool{}}
	var mu sync.Mutex // serializes the shards, and thus the calls of controls
	err := r.router.forEachShard(ctx, rows.Expired, rows.Attempt, func(_ int, shard catalog.Shard, expired *columns.Block) error {
		mu.Lock()
		defer mu.Unlock()
		box, err := openSandbox(ctx, r.client, r.router.description, shard.Chain)
		if err != nil {
			return err
		}
		defer box.close()
		records, err := copyRecords(ctx, box, r.projector.source, r.selectAttemptRows(shard.Chain, rows.Attempt, expired))
		if err != nil {
			return err
		}
		search := isolator{sandbox: box, records: records, loadControls: cacheControls(ctx, r.projector, shard.Table, controls)}
		results, err := search.testStages(ctx, false)
		failures.addResults(results)
		return err
	})
	return failures, err
}

// copyRecords copies rows, which must include the position columns, into the sandbox, so that the table is read only once.
func copyRecords(ctx context.Context, box *sandbox, source topicSource, rows rowSelection) (recordSet, error) {
	if err := box.exec(ctx, rows.newQuery("CREATE TEMPORARY TABLE __records ENGINE = Memory AS "+rows.sql)); err != nil {
		return recordSet{}, err
	}
	const positionSQL = "toInt32(" + table.Partition + "), toInt64(" + table.Offset + ")"
	var partitions proto.ColInt32
	var offsets proto.ColInt64
	var set recordSet
	err := box.exec(ctx, ch.Query{
		Body:   "SELECT DISTINCT " + positionSQL + " FROM __records ORDER BY 1, 2",
		Result: proto.Results{{Data: &partitions}, {Data: &offsets}},
		OnResult: func(context.Context, proto.Block) error {
			for i := range offsets {
				set.positions = append(set.positions, source.partition(partitions[i]).At(offsets[i]))
			}
			return nil
		},
	})
	set.selectRows = func(positions []offset.Position) rowSelection {
		partitions, offsets = partitions[:0], offsets[:0]
		for _, position := range positions {
			partitions = append(partitions, position.Partition)
			offsets = append(offsets, position.Offset)
		}
		return rowSelection{
			columns: rows.columns,
			sql:     "SELECT * FROM __records WHERE (" + positionSQL + ") IN __block",
			input:   proto.Input{{Name: "partition", Data: &partitions}, {Name: "offset", Data: &offsets}},
		}
	}
	return set, err
}
