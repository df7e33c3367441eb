package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/columns"
	"loader/internal/delivery"
)

// ErrStartDeadlineExceeded reports an insert that reached the server after its deadline, and wrote
// nothing. Its text is sent in the statement and matched in the server's error.
var ErrStartDeadlineExceeded = errors.New("the insert reached ClickHouse after its deadline")

// TimeoutError reports an insert that did not finish within its timeout. The insert may have written rows.
type TimeoutError struct{ Timeout time.Duration }

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("an insert did not finish within %s, so the next has a longer timeout; if this recurs, "+
		"look for a slow view or for rows in many table partitions, or raise --insert-timeout", e.Timeout)
}

// Inserter writes blocks. It is safe for concurrent use.
type Inserter struct {
	client    *clickhouse.Client
	projector *projector
	router    *shardRouter
	detector  *catalog.ChangeDetector
	finished  *FinishedInserts
}

// Insert writes the block as one attempt, with one statement for each shard that receives rows. A
// server does not start the statement after the attempt's deadline. catalog.ErrSchemaChanged means
// that the rows were written, and may need a repair.
func (in *Inserter) Insert(ctx context.Context, block *columns.Block, attempt delivery.Attempt) error {
	return in.router.forEachShard(ctx, block, attempt, func(shardIndex int, shard catalog.Shard, rows *columns.Block) error {
		if rows == nil {
			in.finished.add(attempt, shardIndex)
			return nil
		}
		server := shard.DeriveClient(in.client)
		err := execInsert(ctx, server, shard.Chain, buildInsertQuery(in.projector, shard.Chain, rows, attempt), rows.Size(), attempt)
		if isFinalResult(err) {
			in.finished.add(attempt, shardIndex)
		}
		if err != nil {
			return err
		}
		return checkColumnsUnchanged(ctx, server, in.detector, shard.Chain)
	})
}

// isFinalResult reports whether the result of an insert proves that the server is no longer running it.
func isFinalResult(err error) bool {
	if clickhouse.ErrorCode(err) == proto.ErrQueryWithSameIDIsAlreadyRunning {
		return false
	}
	return err == nil || clickhouse.IsServerError(err) || errors.Is(err, ErrStartDeadlineExceeded)
}

func buildInsertQuery(projector *projector, chain *catalog.Chain, block *columns.Block, attempt delivery.Attempt) ch.Query {
	p, names, values := projector.projectInsert(chain.Table, block, attempt.BatchID)
	structure := make([]string, len(p.input))
	for i, column := range p.input {
		structure[i] = column.Name + " " + string(column.Data.Type())
	}
	sql := fmt.Sprintf("INSERT INTO %s (%s) %sSELECT %s FROM input(%s) WHERE %s FORMAT Native",
		chain.SQLName(), strings.Join(names, ", "), p.withClause, strings.Join(values, ", "),
		chsql.String(strings.Join(structure, ", ")), buildStartTimePredicate(attempt.EarliestStart(), attempt.Deadline()))
	return ch.Query{Body: sql, Input: p.input}
}

// buildStartTimePredicate fails a query that starts outside [earliest, deadline]. The server reads its
// clock after it has registered the query ID; the resolution of an in-doubt insert relies on that order.
func buildStartTimePredicate(earliest, deadline time.Time) string {
	return fmt.Sprintf("throwIf(toUnixTimestamp64Milli(now64(3)) NOT BETWEEN %d AND %d, %s) = 0",
		earliest.UnixMilli(), deadline.UnixMilli(), chsql.String(ErrStartDeadlineExceeded.Error()))
}

// execInsert runs an INSERT under the attempt's token and timeout. The query's own settings take precedence.
func execInsert(
	ctx context.Context, server *clickhouse.Client, chain *catalog.Chain, query ch.Query, blockBytes int, attempt delivery.Attempt,
) error {
	query.QueryID = attempt.Token()
	query.Settings = slices.Concat(
		buildBlockSettings(chain), buildAttemptSettings(attempt), query.Settings, buildQuorumSettings(chain, attempt))
	err := server.Do(ctx, query, clickhouse.QueryOptions{Timeout: attempt.Timeout, BlockBytes: blockBytes})
	serverErr, _ := errors.AsType[*clickhouse.ServerError](err)
	switch code := clickhouse.ErrorCode(err); {
	case code == proto.ErrFunctionThrowIfValueIsNonZero && strings.HasPrefix(serverErr.Message, ErrStartDeadlineExceeded.Error()):
		return ErrStartDeadlineExceeded
	case code == proto.ErrTimeoutExceeded, errors.Is(err, clickhouse.ErrNoResponse) && ctx.Err() == nil:
		return &TimeoutError{Timeout: attempt.Timeout}
	}
	return err
}

// buildBlockSettings returns the settings that control how the server processes inserted rows, in the table or in a sandbox.
func buildBlockSettings(chain *catalog.Chain) []ch.Setting {
	const unlimited = "1000000000000"
	settings := clickhouse.NewSettings(
		"async_insert", "0",
		// Tokens are numbered by block, so an insert and its re-insert must each remain a single block.
		"max_threads", "1", "max_insert_threads", "1", "use_strict_insert_block_limits", "0",
		"min_insert_block_size_rows", unlimited, "min_insert_block_size_bytes", unlimited, "max_insert_block_size", unlimited,
		"min_insert_block_size_rows_for_materialized_views", unlimited, "min_insert_block_size_bytes_for_materialized_views", unlimited,
		// Splitting the block would create the same parts, and no retry clears this limit.
		"max_partitions_per_insert_block", "0",
		"insert_null_as_default", "0", "insert_allow_materialized_columns", "1",
	)
	if !chain.HasUngroupedView && chain.KeepsEveryRow() {
		// The table merges no rows and each view has already grouped its rows, so this pass would only cost time.
		settings = append(settings, clickhouse.NewSettings("optimize_on_insert", "0")...)
	}
	return settings
}

// receiveTimeoutSeconds is how long the server waits for data from a loader that is frozen or
// disconnected. The server checks once per poll_interval, and waits once more to discard the rest of
// the insert, so the next owner of the partitions waits about twice as long.
const receiveTimeoutSeconds = "10"

func buildAttemptSettings(attempt delivery.Attempt) []ch.Setting {
	return clickhouse.NewSettings(
		"insert_deduplication_token", attempt.Token(),
		"insert_deduplicate", "1", "deduplicate_insert", "enable", "deduplicate_insert_select", "force_enable",
		"deduplicate_blocks_in_dependent_materialized_views", "1",
		// An acknowledged insert is stored, first in the table and then in every view target.
		"distributed_foreground_insert", "1",
		"materialized_views_ignore_errors", "0", "wait_for_part_commit_in_dependent_materialized_views", "1",
		"replace_running_query", "0",
		"max_execution_time", strconv.Itoa(int(attempt.Timeout.Seconds())+1), "receive_timeout", receiveTimeoutSeconds, "poll_interval", "1",
	)
}

func buildQuorumSettings(chain *catalog.Chain, attempt delivery.Attempt) []ch.Setting {
	if !chain.NeedsQuorum {
		return nil
	}
	// The quorum times out before the client does, so that the client at least learns that the insert has ended.
	return clickhouse.NewSettings("insert_quorum", "auto", "insert_quorum_parallel", "1",
		"insert_quorum_timeout", strconv.FormatInt(attempt.Timeout.Milliseconds()/2, 10))
}
