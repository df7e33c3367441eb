package delivery

import (
	"context"
	"time"

	"loader/internal/offset"
)

// Table is the part of ClickHouse that the protocol needs.
type Table interface {
	// FetchTableState may return an older, and therefore lower, InsertedPartCount unless exact is set.
	FetchTableState(ctx context.Context, exact bool) (TableState, error)
	// QueryStoredRows returns the rows that match the queries, from a consistent read.
	QueryStoredRows(ctx context.Context, queries []StoredRowsQuery) (StoredRows, error)
	// IsInsertRunning reports whether the server may still be executing the attempt.
	IsInsertRunning(ctx context.Context, a Attempt) (bool, error)
	// RepairRows corrects the stored rows of an attempt that has ended. It must be idempotent.
	RepairRows(ctx context.Context, a Attempt) error
	// CountBatchRows returns the number of rows that the attempt may have stored: those with its
	// batch id, and those that the table's TTL may have deleted since.
	CountBatchRows(ctx context.Context, a Attempt) (int64, error)
	// ReviewRecoveryAction may replace the result of ChooseRecoveryAction, before any re-insert.
	ReviewRecoveryAction(ctx context.Context, a Attempt, state TableState, action RecoveryOutcome) (RecoveryOutcome, error)
	// ReinsertForViews inserts the counted rows again with the attempt's token and timeout, unless the
	// deadline has passed. The table deduplicates them, and so does each view that already has them.
	ReinsertForViews(ctx context.Context, a Attempt, deadline time.Time) error
	// Sleep waits between two polls of the server.
	Sleep(ctx context.Context, d time.Duration) error
}

// TableState is the state of the server and the table at one time.
type TableState struct {
	Now time.Time
	// ServerStart is when the server last started, or slightly later.
	ServerStart time.Time
	// ViewChainHash identifies the materialized views that the table feeds. It is 0 if there are none.
	ViewChainHash uint32
	// InsertedPartCount grows by at least one for each part inserted into the table or a view's target.
	InsertedPartCount int64
	// DeduplicationWindow is the minimum number of tokens that any of those tables remembers.
	DeduplicationWindow int64
	// DeduplicationWindowAge is the minimum time for which they do, or 0 if no table has such a limit.
	DeduplicationWindowAge time.Duration
}

// StoredRowsQuery selects the table's rows in a range whose batch id is at least MinBatchID.
type StoredRowsQuery struct {
	offset.Range
	MinBatchID BatchID
}

// StoredRows is the result of a list of StoredRowsQuery.
type StoredRows struct {
	Rows offset.RowSet
	// End is, for each partition with stored rows, the offset after the last of them.
	End map[offset.TopicPartition]int64
	// TruncatedAt is set for a partition whose result was too large to keep. Rows is then complete
	// only below that offset, and the table must be queried again from there.
	TruncatedAt map[offset.TopicPartition]int64
}

// IsTruncated reports whether the result is incomplete in any partition.
func (s StoredRows) IsTruncated() bool { return len(s.TruncatedAt) > 0 }

// LimitRange returns the part of a range for which the result is complete.
func (s StoredRows) LimitRange(r offset.Range) offset.Range {
	if end, isTruncated := s.TruncatedAt[r.TopicPartition]; isTruncated {
		r.To = min(r.To, end)
	}
	return r
}

// FindBitmap returns the stored rows of a range's partition, or nil if the range has none.
func (s StoredRows) FindBitmap(r offset.Range) offset.Bitmap {
	if r.From >= s.End[r.TopicPartition] {
		return nil
	}
	return s.Rows[r.TopicPartition]
}
