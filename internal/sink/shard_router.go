package sink

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/columns"
	"loader/internal/delivery"
)

// shardRouter divides blocks among shards as the Distributed table would. It is safe for concurrent use.
type shardRouter struct {
	description *catalog.Description
	evaluator   *evaluator
	// slots has the index of each shard, repeated according to its weight.
	slots []int
	// blockPools has the reusable blocks of each shard.
	blockPools []chan *columns.Block
}

func newShardRouter(description *catalog.Description, evaluator *evaluator) *shardRouter {
	r := &shardRouter{description: description, evaluator: evaluator}
	for i, shard := range description.Shards {
		r.slots = append(r.slots, slices.Repeat([]int{i}, shard.Weight)...)
		r.blockPools = append(r.blockPools, make(chan *columns.Block, delivery.MaxIntents))
	}
	return r
}

// shardFunc receives a shard and its rows, which are nil if there are none. The rows are valid only during the call.
type shardFunc func(shardIndex int, shard catalog.Shard, rows *columns.Block) error

// forEachShard calls fn for all shards concurrently. block may be nil.
func (r *shardRouter) forEachShard(ctx context.Context, block *columns.Block, attempt delivery.Attempt, fn shardFunc) error {
	shards := r.description.Shards
	if len(shards) == 1 || block == nil {
		return catalog.ForEachShard(shards, func(i int, shard catalog.Shard) error { return fn(i, shard, block) })
	}
	// If a row may go to any shard, the whole block goes to one, which creates fewer parts.
	if slices.Contains([]string{"", "rand()", "rand32()", "rand64()"}, r.description.ShardingKey()) {
		selected := r.slots[attempt.Nonce%uint64(len(r.slots))]
		return catalog.ForEachShard(shards, func(i int, shard catalog.Shard) error {
			if i != selected {
				return fn(i, shard, nil)
			}
			return fn(i, shard, block)
		})
	}
	rowsByShard, err := r.assignShards(ctx, block)
	if err != nil {
		return err
	}
	return catalog.ForEachShard(shards, func(i int, shard catalog.Shard) error {
		if len(rowsByShard[i]) == 0 {
			return fn(i, shard, nil)
		}
		var rows *columns.Block
		select {
		case rows = <-r.blockPools[i]:
		default:
			rows = block.CloneEmpty()
		}
		rows.Gather(block, rowsByShard[i])
		err := fn(i, shard, rows)
		// The distribution varies, and no shard's block may retain the capacity of a whole batch.
		rows.Reset(2 * block.Size() / len(shards))
		r.blockPools[i] <- rows
		return err
	})
}

// assignShards returns the row indexes for each shard. The server evaluates the sharding key, and
// receives only the columns that the key reads.
func (r *shardRouter) assignShards(ctx context.Context, block *columns.Block) ([][]int32, error) {
	if err := r.checkKeyDeterministic(block); err != nil {
		return nil, err
	}
	key := r.description.ShardingKey()
	// Like the Distributed engine, this treats a signed key as unsigned, and as 32 bits unless it has 64.
	slotSQL := fmt.Sprintf("if(toTypeName(%s) LIKE '%%64%%', toUInt64(%[1]s), toUInt32(%[1]s)) %% %d", key, len(r.slots))
	rowsByShard := make([][]int32, len(r.description.Shards))
	for i := range rowsByShard {
		rowsByShard[i] = make([]int32, 0, block.RowCount()/len(rowsByShard)*9/8)
	}
	var slotIndexes proto.ColUInt32
	var rowCount int32
	sql := "SELECT materialize(" + chsql.Cast(slotSQL, "UInt32") + ") FROM __block"
	err := r.evaluator.queryBlock(ctx, r.evaluator.projector.project(block, key), sql, proto.Results{{Data: &slotIndexes}}, func() {
		for _, slotIndex := range slotIndexes {
			shardIndex := r.slots[slotIndex]
			rowsByShard[shardIndex] = append(rowsByShard[shardIndex], rowCount)
			rowCount++
		}
	})
	if err != nil {
		return nil, err
	}
	return rowsByShard, checkResultCount(int(rowCount), block.RowCount())
}

// nondeterministicCallPattern matches a call whose result differs between evaluations.
var nondeterministicCallPattern = regexp.MustCompile(`(?i)\b(now|today|yesterday|rand|generate|current|utc_?timestamp)\w*\(`)

// checkKeyDeterministic rejects a sharding key that reads a value which the insert would compute
// differently, because the row would be on another shard than its stored key implies.
func (r *shardRouter) checkKeyDeterministic(block *columns.Block) error {
	projector := r.evaluator.projector
	for _, c := range projector.listDependencies(block, r.description.ShardingKey()) {
		if projector.isComputed(block, c) && nondeterministicCallPattern.MatchString(c.Expr) {
			return catalog.NewIncompatibleTableError("the sharding key of %s reads column %s, whose %s differs each time; "+
				"send the field and add --require %[2]s, or shard by another key", r.description.Root.Source(), c.Name, c.Expr)
		}
	}
	return nil
}
