package delivery

import (
	"context"
	"slices"
	"time"

	"loader/internal/offset"
)

// Group is the part of the consumer group that the protocol needs.
type Group interface {
	// Commit succeeds only if every partition was accepted, and only if this member has owned them
	// continuously since Resume. That is the fence against zombies.
	Commit(ctx context.Context, commits Commits) error
}

// clockMargin allows for ClickHouse servers whose clocks differ. A margin that is too wide costs only
// a slightly larger recovery query.
const clockMargin = 10 * time.Minute

// Config is what a Committer needs besides its partitions.
type Config struct {
	Role  Role
	Group Group
	Table Table
	// GroupCommits has the in-doubt inserts to resolve, and the history of what was delivered.
	GroupCommits GroupCommits
	// AtLeastOnce omits intents and the recovery query.
	AtLeastOnce bool
	// Timeouts is read at the start of each attempt.
	Timeouts *Timeouts
	Random   func() uint64
	// OnResolved is called for each in-doubt insert before its intent is erased.
	OnResolved func(InDoubtInsert, RecoveryOutcome)

	// ProcessID and Destination are stored in each commit, and Settings in its history.
	ProcessID   uint64
	Destination Destination
	Settings    uint32
}

// Start is where one partition resumes.
type Start struct {
	StoredRowsQuery
	TopicID               offset.TopicID
	BackfilledOffsetCount int64
	History               History
}

// Committer records one member's intents and offsets. After any error it must be discarded, and the
// member continues with Resume, exactly as after a crash. It is not safe for concurrent use.
type Committer struct {
	config  Config
	commits Commits
	dirty   map[offset.TopicPartition]bool
	stored  StoredRows
	inDoubt []InDoubtInsert
	// delivered is the history of all groups, and what Resume has found to be missing from it.
	delivered  Histories
	minBatchID BatchID
	// clockLead is how far batch ids are ahead of the server's clock.
	clockLead time.Duration
}

// Resume takes over partitions. It resolves the in-doubt inserts, queries the rows that the table
// contains from each start on, and commits the starts.
func Resume(ctx context.Context, config Config, starts []Start) (*Committer, error) {
	c := &Committer{
		config: config, commits: Commits{}, dirty: map[offset.TopicPartition]bool{},
		inDoubt:    config.GroupCommits.listInDoubtInserts(starts, config.Role),
		delivered:  config.GroupCommits.MergeHistories(),
		minBatchID: config.GroupCommits.findMinBatchID(config.Role),
	}
	queries := make([]StoredRowsQuery, len(starts))
	for i, start := range starts {
		queries[i] = start.StoredRowsQuery
		c.setCommit(start.TopicPartition, Commit{
			Offset: start.From, TopicID: start.TopicID, MinBatchID: start.MinBatchID, History: start.History,
			BackfilledOffsetCount: start.BackfilledOffsetCount, ProcessID: config.ProcessID, Destination: config.Destination,
		})
	}
	if !config.AtLeastOnce {
		if err := c.recoverStoredRows(ctx, queries); err != nil {
			return nil, err
		}
	}
	return c, c.flush(ctx)
}

func (c *Committer) recoverStoredRows(ctx context.Context, queries []StoredRowsQuery) (err error) {
	for _, insert := range c.inDoubt {
		outcome, err := resolveInDoubtInsert(ctx, c.config.Table, insert, *c.config.Timeouts)
		if err != nil {
			return err
		}
		c.config.OnResolved(insert, outcome)
		for _, r := range insert.Ranges {
			c.markDelivered(r)
		}
	}
	c.stored, err = c.config.Table.QueryStoredRows(ctx, queries)
	if err != nil || c.isReplay() {
		return err
	}
	for tp, end := range c.delivered.findUnrecordedEnds(c.stored) {
		c.markDelivered(tp.Span(c.commits[tp].Offset, end))
	}
	return nil
}

func (c *Committer) isReplay() bool { return c.config.Role == Replay }

func (c *Committer) setCommit(tp offset.TopicPartition, commit Commit) {
	c.commits[tp], c.dirty[tp] = commit, true
}

// markDelivered records a range that was delivered, completely or in part, before Resume.
func (c *Committer) markDelivered(r offset.Range) {
	commit, isOwned := c.commits[r.TopicPartition]
	if !isOwned {
		return
	}
	segment := Segment{From: r.From, To: r.To, Partial: true, Replay: c.isReplay()}
	commit.History = commit.History.Add(segment)
	c.setCommit(r.TopicPartition, commit)
	c.delivered[r.TopicPartition] = append(slices.Clip(c.delivered[r.TopicPartition]), segment)
}

// StoredRows returns the rows that the table contained at Resume. They must not be inserted again.
func (c *Committer) StoredRows() StoredRows { return c.stored }

// IsReloading reports whether the table has rows past those that in-doubt inserts may have written,
// as it does after the group was rewound or a backfill ran ahead of it.
func (c *Committer) IsReloading() bool {
	inDoubtEnds := map[offset.TopicPartition]int64{}
	for _, insert := range c.inDoubt {
		for _, r := range insert.Ranges {
			inDoubtEnds[r.TopicPartition] = max(inDoubtEnds[r.TopicPartition], r.To)
		}
	}
	for tp, end := range c.stored.End {
		if end > inDoubtEnds[tp] {
			return true
		}
	}
	return false
}

// MayHaveDelivered reports whether a record's rows may have been inserted before Resume.
func (c *Committer) MayHaveDelivered(at offset.Position) bool {
	return c.delivered[at.TopicPartition].Contains(at.Offset, c.isReplay())
}

// beginAttempt commits the intent to insert rows of the ranges.
func (c *Committer) beginAttempt(ctx context.Context, ranges offset.Ranges) (Attempt, error) {
	state, err := c.config.Table.FetchTableState(ctx, false)
	if err != nil {
		return Attempt{}, err
	}
	if MinBatchIDAt(state.Now.Add(c.clockLead)) < c.minBatchID {
		c.clockLead = c.minBatchID.Time().Sub(state.Now) + clockMargin
	}
	attempt := Attempt{
		BatchID:           MinBatchIDAt(state.Now.Add(c.clockLead)) | BatchID(c.config.Random()>>(64-batchIDRandomBits)),
		Nonce:             c.config.Random(),
		StartTimeout:      c.config.Timeouts.Start - c.clockLead,
		Timeout:           c.config.Timeouts.Insert,
		InsertedPartCount: state.InsertedPartCount,
		ViewChainHash:     state.ViewChainHash,
	}
	if !c.config.AtLeastOnce {
		for _, r := range ranges {
			commit := c.commits[r.TopicPartition]
			commit.Intents = append(slices.Clip(commit.Intents), Intent{Attempt: attempt, From: r.From, To: r.To})
			commit.MinBatchID = min(commit.MinBatchID, attempt.BatchID) // The server's clock may have stepped back.
			c.setCommit(r.TopicPartition, commit)
		}
	}
	return attempt, c.flush(ctx)
}

// advanceOffsets moves the offsets past a batch whose insert has succeeded; id is 0 if the batch had
// no rows. Calls must be in the order of the batches. The next beginAttempt or flush commits them.
func (c *Committer) advanceOffsets(ranges offset.Ranges, id BatchID) {
	hasRows := id != 0
	for _, r := range ranges {
		commit := c.commits[r.TopicPartition]
		if c.config.Role == Backfill {
			commit.BackfilledOffsetCount += r.To - commit.Offset
		}
		commit.Offset, commit.History = r.To, c.extendHistory(commit.History, r, hasRows)
		if hasRows && !c.config.AtLeastOnce {
			commit.Intents = commit.Intents[1:]
			if r.To >= c.stored.End[r.TopicPartition] {
				commit.MinBatchID = MinBatchIDAt(id.Time().Add(-clockMargin))
			}
			for _, pending := range commit.Intents {
				commit.MinBatchID = min(commit.MinBatchID, pending.BatchID)
			}
		}
		c.setCommit(r.TopicPartition, commit)
	}
}

// extendHistory adds a delivered range. Below the end of the stored rows, the table may have rows from
// another source. In a replay and with at-least-once delivery, that is true of the whole range.
func (c *Committer) extendHistory(history History, r offset.Range, hasRows bool) History {
	exclusiveFrom := min(max(c.stored.End[r.TopicPartition], r.From), r.To)
	if c.isReplay() || c.config.AtLeastOnce {
		exclusiveFrom = r.To
	}
	shared := Segment{From: r.From, To: exclusiveFrom, Partial: true, Replay: c.isReplay()}
	if hasRows {
		shared.Settings = c.config.Settings
	}
	return history.Add(shared).Add(Segment{From: exclusiveFrom, To: r.To, Settings: c.config.Settings})
}

// flush commits the partitions that have changed.
func (c *Committer) flush(ctx context.Context) error {
	if len(c.dirty) == 0 {
		return nil
	}
	changed := make(Commits, len(c.dirty))
	for tp := range c.dirty {
		changed[tp] = c.commits[tp]
	}
	if err := c.config.Group.Commit(ctx, changed); err != nil {
		return err
	}
	clear(c.dirty)
	return nil
}
