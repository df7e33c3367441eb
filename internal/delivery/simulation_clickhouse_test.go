//go:build !race

package delivery_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	"loader/internal/delivery"
	"loader/internal/offset"
)

// The model of ClickHouse behaves as the real server does in test/faults.

const (
	// tablePartitionCount is the number of parts into which an insert is split. Each has its own token.
	tablePartitionCount = 2
	deduplicationWindow = 200
	startTimeout        = 500 * time.Millisecond
)

// row identifies a row by the index of its Kafka partition, its record's offset and its number in the record.
type row struct {
	partition int
	offset    int64
	number    uint32
}

func (r row) String() string {
	tp := partitions[r.partition]
	return fmt.Sprintf("%s/%d@%d.%d", tp.Topic, tp.Partition, r.offset, r.number)
}

func (r row) position() offset.Position { return partitions[r.partition].At(r.offset) }

func (r row) tablePartition() int { return (int(r.offset) + int(r.number)) % tablePartitionCount }

type partToken struct {
	nonce          uint64
	tablePartition int
}

// storageTable is the table or the view's target.
type storageTable struct {
	// batchIDs is the _batch of each row, or 0 if the row is not stored.
	batchIDs          [partitionCount][logEnd][maxRowsPerRecord]delivery.BatchID
	tokens            []partToken
	insertedPartCount int64
}

func (t *storageTable) findBatchID(r row) delivery.BatchID {
	return t.batchIDs[r.partition][r.offset][r.number]
}

func (t *storageTable) contains(r row) bool { return t.findBatchID(r) != 0 }

func (t *storageTable) listRows(include func(row) bool) (rows []row) {
	for partition := range partitionCount {
		for at := range int64(logEnd) {
			for number := range uint32(maxRowsPerRecord) {
				r := row{partition: partition, offset: at, number: number}
				if t.contains(r) && include(r) {
					rows = append(rows, r)
				}
			}
		}
	}
	return rows
}

func (t *storageTable) listBatchRows(id delivery.BatchID) []row {
	return t.listRows(func(r row) bool { return t.findBatchID(r) == id })
}

// addToken adds a token to the deduplication log, and reports whether the token is new.
func (t *storageTable) addToken(token partToken) bool {
	if slices.Contains(t.tokens, token) {
		return false
	}
	t.tokens = append(t.tokens, token)
	return true
}

// clickHouseModel is one server with a table and a materialized view.
type clickHouseModel struct {
	now            time.Time
	clockStepCount int
	table, view    storageTable
	running        []*insertQuery
}

func (c *clickHouseModel) isRunning(a delivery.Attempt) bool {
	return slices.ContainsFunc(c.running, func(q *insertQuery) bool { return q.attempt.Nonce == a.Nonce })
}

// insertQuery is an insert that has been sent. It continues whatever happens to its sender.
type insertQuery struct {
	attempt                 delivery.Attempt
	earliestStart, deadline time.Time
	// rows is the block. A re-insert selects it from the table when it starts.
	rows                 []row
	isReinsert, isKilled bool
	// ended is closed when the sender has a result, which after a connection failure is before the server has finished.
	ended chan struct{}
	err   error
}

func formatAttempt(a delivery.Attempt) string { return fmt.Sprintf("insert %04x", uint16(a.Nonce)) }

func (q *insertQuery) setResult(err error) {
	if !isClosed(q.ended) {
		q.err = err
		close(q.ended)
	}
}

// waitForResult returns the same result on each call.
func (q *insertQuery) waitForResult(sender *member) error {
	for !isClosed(q.ended) {
		if err := sender.sendRequest(); err != nil {
			q.setResult(err)
		}
	}
	return q.err
}

func (s *simulation) sendInsert(q *insertQuery) {
	q.ended = make(chan struct{})
	s.scheduler.spawn(formatAttempt(q.attempt), func(self *actor) {
		self.yield()
		err := s.executeInsert(self, q)
		self.yield()
		if s.shouldFail() { // The response is lost.
			err = errInjected
		}
		q.setResult(err)
	})
}

func (s *simulation) executeInsert(self *actor, q *insertQuery) error {
	server := &s.server
	isEarly := server.now.Before(q.earliestStart) && s.disabled != earliestStart
	isLate := server.now.After(q.deadline) && s.disabled != startDeadline
	if s.shouldFail() || server.isRunning(q.attempt) || isEarly || isLate {
		return errInjected
	}
	server.running = append(server.running, q)
	defer func() {
		server.running = slices.DeleteFunc(server.running, func(other *insertQuery) bool { return other == q })
	}()
	if q.isReinsert {
		q.rows = server.table.listBatchRows(q.attempt.BatchID)
	}
	for _, target := range []*storageTable{&server.table, &server.view} {
		for tablePartition := range tablePartitionCount {
			self.yield()
			if q.isKilled || s.shouldFail() { // For the view, this is an exception in its query.
				return errInjected
			}
			token := partToken{nonce: q.attempt.Nonce, tablePartition: tablePartition}
			if target == &server.table && !q.isReinsert && s.shouldFail() { // The server crashes before it renames the part.
				target.addToken(token)
				return errInjected
			}
			s.writePart(target, q, token)
		}
	}
	return nil
}

func (s *simulation) writePart(target *storageTable, q *insertQuery, token partToken) {
	rows := slices.DeleteFunc(slices.Clone(q.rows), func(r row) bool { return r.tablePartition() != token.tablePartition })
	if len(rows) == 0 {
		return
	}
	if !target.addToken(token) && s.disabled != deduplicationToken {
		return
	}
	targetName := "table"
	if target == &s.server.view {
		targetName = "view"
	}
	if s.logf != nil {
		s.tracef("%s writes %v to the %s", formatAttempt(q.attempt), rows, targetName)
	}
	target.insertedPartCount++
	for _, r := range rows {
		if target.contains(r) && !s.atLeastOnce {
			s.failf("row %v is in the %s twice", r, targetName)
		}
		target.batchIDs[r.partition][r.offset][r.number] = q.attempt.BatchID
	}
}

// tableClient is a member's connection to the server. It implements delivery.Table.
type tableClient struct {
	sim    *simulation
	member *member
}

// sendRecoveryRequest is sendRequest for what at-least-once delivery must never send.
func (c tableClient) sendRecoveryRequest() error {
	if c.sim.atLeastOnce {
		c.sim.failf("a recovery request was sent with at-least-once delivery")
	}
	return c.member.sendRequest()
}

func (c tableClient) FetchTableState(context.Context, bool) (delivery.TableState, error) {
	err := c.member.sendRequest()
	server := &c.sim.server
	state := delivery.TableState{
		Now: server.now, ViewChainHash: 1, DeduplicationWindow: deduplicationWindow,
		InsertedPartCount: server.table.insertedPartCount + server.view.insertedPartCount,
	}
	if c.sim.disabled == deduplicationWindowCheck {
		state.DeduplicationWindow *= 1000
	}
	return state, err
}

func (c tableClient) QueryStoredRows(_ context.Context, queries []delivery.StoredRowsQuery) (delivery.StoredRows, error) {
	s := c.sim
	err := c.sendRecoveryRequest()
	if err != nil || s.disabled == recoveryQuery {
		return delivery.StoredRows{}, err
	}
	stored := delivery.StoredRows{
		Rows: offset.RowSet{}, End: map[offset.TopicPartition]int64{}, TruncatedAt: map[offset.TopicPartition]int64{},
	}
	for _, query := range queries {
		rows := s.server.table.listRows(func(r row) bool {
			return query.Contains(r.position()) && s.server.table.findBatchID(r) >= query.MinBatchID
		})
		if s.logf != nil {
			s.tracef("%s queries %v and finds %v", c.member.actor.name, query.Range, rows)
		}
		if len(rows) == 0 {
			continue
		}
		stored.End[query.TopicPartition] = rows[len(rows)-1].offset + 1
		limit := rows[0].offset + 1 + s.random.Int64N(2*logEnd)
		for _, r := range rows {
			if r.offset >= limit {
				stored.TruncatedAt[query.TopicPartition] = limit
				break
			}
			stored.Rows.Add(r.position(), r.number)
		}
	}
	return stored, nil
}

func (c tableClient) IsInsertRunning(_ context.Context, a delivery.Attempt) (bool, error) {
	err := c.sendRecoveryRequest()
	return c.sim.server.isRunning(a) && c.sim.disabled != runningInsertCheck, err
}

func (c tableClient) RepairRows(context.Context, delivery.Attempt) error { return nil }

func (c tableClient) CountBatchRows(_ context.Context, a delivery.Attempt) (int64, error) {
	err := c.sendRecoveryRequest()
	return int64(len(c.sim.server.table.listBatchRows(a.BatchID))), err
}

func (c tableClient) ReviewRecoveryAction(
	_ context.Context, _ delivery.Attempt, _ delivery.TableState, action delivery.RecoveryOutcome,
) (delivery.RecoveryOutcome, error) {
	return action, nil
}

func (c tableClient) ReinsertForViews(_ context.Context, a delivery.Attempt, deadline time.Time) error {
	err := c.sendRecoveryRequest()
	if err != nil || c.sim.disabled == viewReinsert {
		return err
	}
	q := &insertQuery{attempt: a, earliestStart: deadline.Add(-delivery.ReinsertStartWindow), deadline: deadline, isReinsert: true}
	c.sim.sendInsert(q)
	return q.waitForResult(c.member)
}

func (c tableClient) Sleep(_ context.Context, d time.Duration) error {
	c.sim.server.now = c.sim.server.now.Add(d / 2)
	return c.member.sendRequest()
}
