package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"loader/internal/catalog"
	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/wait"
)

// SessionFunc loads the partitions of an assignment with one binding. When fetchCtx ends it stops
// reading, and finishes the batches that it has read unless insertCtx ends too.
type SessionFunc func(fetchCtx, insertCtx context.Context, b *Binding, assignment *consumer.Assignment) error

// Member is a route's membership in one consumer group. It joins on first use.
type Member struct {
	kafka    *kafka.Client
	binder   *Binder
	reporter *Reporter
	log      *zap.Logger
	config   consumer.GroupConfig
	topic    kafka.Topic

	group      *consumer.Group
	assignment *consumer.Assignment
}

// NewMember returns a member that the caller must Leave.
func NewMember(route *Route, config consumer.GroupConfig, topic kafka.Topic) *Member {
	return &Member{kafka: route.Kafka, binder: route.Binder, reporter: route.Reporter, log: route.Log, config: config, topic: topic}
}

// Leave leaves the group. The next session joins it again.
func (m *Member) Leave() {
	m.releaseAssignment()
	if m.group != nil {
		m.group.Leave()
		m.group = nil
	}
}

func (m *Member) releaseAssignment() {
	if m.assignment != nil {
		m.assignment.Release()
		m.assignment = nil
	}
}

// RunSession waits for an assignment, creates a binding and calls session.
func (m *Member) RunSession(ctx context.Context, session SessionFunc) error {
	err := m.waitForAssignment(ctx)
	if err == nil {
		err = m.runAssignedSession(ctx, session)
	}
	if errors.Is(err, kafka.ErrFencedInstanceID) {
		return NewFatalError("another process has joined group %q with the same --instance-id; give each its own", m.config.Name)
	}
	return err
}

func (m *Member) waitForAssignment(ctx context.Context) (err error) {
	if m.group == nil {
		if m.group, err = consumer.Join(m.kafka, m.config, m.topic); err != nil {
			return fatalError{err}
		}
	}
	if m.assignment != nil && m.assignment.RevokeContext().Err() == nil {
		return nil
	}
	m.releaseAssignment()
	if m.assignment, err = m.group.Next(ctx); err != nil {
		return err
	}
	partitions := offset.ListPartitionNumbers(m.assignment.Partitions)
	m.reporter.ReportAssignment(partitions)
	m.log.Info("assigned", zap.String("event", "assigned"), zap.String("group", m.config.Name), zap.Int32s("partitions", partitions))
	return nil
}

func (m *Member) runAssignedSession(ctx context.Context, session SessionFunc) error {
	insertCtx, cancelInserts := context.WithCancel(m.assignment.OwnershipContext())
	defer cancelInserts()
	fetchCtx, cancelFetches := context.WithCancel(m.assignment.RevokeContext())
	defer cancelFetches()
	stopWatching := context.AfterFunc(ctx, func() {
		cancelFetches()
		time.AfterFunc(consumer.DrainTimeout, cancelInserts)
	})
	defer stopWatching()

	binding, err := m.binder.BindForLoading(fetchCtx)
	switch {
	case is[*catalog.IncompatibleTableError](err):
		return unpreparedTableError{err.Error()}
	case err != nil:
		return err
	case binding.Topic.ID != m.topic.ID:
		return consumer.ErrTopicReplaced
	}
	return session(fetchCtx, insertCtx, binding, m.assignment)
}

// CommitRetryReason adds the reason to the member's commits, where `loader status` reads it. The next
// session's first commit removes it. A failure is ignored, because the log and the metrics have the reason too.
func (m *Member) CommitRetryReason(ctx context.Context, reason string) {
	if m.assignment == nil || len(m.assignment.Partitions) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stored, err := m.kafka.FetchCommits(ctx, m.config.Name, m.topic)
	if err != nil {
		return
	}
	changed := delivery.Commits{}
	for _, tp := range m.assignment.Partitions {
		commit, found := stored[tp]
		hasReason := commit.RetryReason != "" && strings.HasPrefix(reason, commit.RetryReason) // A stored reason may be truncated.
		if found && !hasReason {
			commit.RetryReason = reason
			changed[tp] = commit
		}
	}
	if len(changed) > 0 {
		_ = m.assignment.Commit(ctx, changed)
	}
}

// Sleep returns early if ctx ends or the assignment is revoked, so that it never delays a rebalance.
func (m *Member) Sleep(ctx context.Context, d time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if m.assignment != nil {
		stopWatching := context.AfterFunc(m.assignment.RevokeContext(), cancel)
		defer stopWatching()
	}
	_ = wait.Sleep(ctx, d)
}
