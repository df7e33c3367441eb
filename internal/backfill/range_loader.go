package backfill

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
	"loader/internal/wait"
)

// emptyAssignmentDelay is how long a new member waits for its second assignment. Its first is empty.
const emptyAssignmentDelay = 500 * time.Millisecond

// rangeLoader loads jobs as a member of the route's backfill group.
type rangeLoader struct {
	route     *pipeline.Route
	topic     kafka.Topic
	member    *pipeline.Member
	processID uint64
}

func newRangeLoader(route *pipeline.Route, topic kafka.Topic) *rangeLoader {
	config := route.Config.Group
	config.Name, config.InstanceID = route.Groups.BackfillName, ""
	return &rangeLoader{route: route, topic: topic, member: pipeline.NewMember(route, config, topic), processID: rand.Uint64()}
}

func (l *rangeLoader) close() { l.member.Leave() }

func (l *rangeLoader) load(ctx context.Context, job *rangeJob) error {
	session := func(fetchCtx, insertCtx context.Context, b *pipeline.Binding, assignment *consumer.Assignment) error {
		return l.runSession(fetchCtx, insertCtx, job, b, assignment)
	}
	for !job.progress.IsDone() && ctx.Err() == nil {
		if err := l.route.RetryLoop.Run(ctx, l.member, session); err != nil {
			return err
		}
		if !job.progress.IsDone() && ctx.Err() == nil {
			l.waitForOtherMembers(ctx, job)
		}
	}
	return nil
}

// waitForOtherMembers is called when other members own the remaining partitions. They may have another
// job and be waiting for this member's partitions, so it leaves the group until they have finished or left.
func (l *rangeLoader) waitForOtherMembers(ctx context.Context, job *rangeJob) {
	const minPollInterval, maxJitter = 200 * time.Millisecond, 300 * time.Millisecond
	group := l.route.Groups.Backfill(l.topic)
	l.member.Leave()
	l.route.Log.Info("waiting for other members of the group to finish their partitions", zap.String("event", "waiting_for_members"),
		zap.String("group", group.Name()), zap.Stringer("left", job.progress.ListRemaining()))
	for !job.progress.IsDone() && wait.Sleep(ctx, minPollInterval+rand.N(maxJitter)) == nil {
		hasMembers, err := group.HasMembers(ctx)
		_, _ = job.syncProgress(ctx, group) // The next iteration or session reads the commits again.
		if err == nil && !hasMembers {
			return
		}
	}
}

// runSession loads what remains of the job in the assigned partitions.
func (l *rangeLoader) runSession(
	fetchCtx, insertCtx context.Context, job *rangeJob, b *pipeline.Binding, assignment *consumer.Assignment,
) error {
	takeover, err := l.planTakeover(fetchCtx, job, b, assignment)
	switch {
	case err != nil:
		return err
	case len(assignment.Partitions) == 0 && !job.progress.IsDone():
		return wait.Sleep(fetchCtx, emptyAssignmentDelay)
	case len(takeover.Starts) == 0:
		return pipeline.ErrJobFinished
	}
	session, err := l.route.Loader.Resume(fetchCtx, job.newEndpoints(b), takeover)
	if err != nil {
		return err
	}
	ranges := make(offset.Ranges, len(takeover.Starts))
	for i, start := range takeover.Starts {
		ranges[i] = session.Committer.StoredRows().LimitRange(start.Range)
	}
	err = session.Load(fetchCtx, insertCtx, pipeline.LoadOptions{
		Source: job.openStream(b, ranges), FailureLimit: job.failureLimit, SkipExpiredRows: !b.Table.HasViews(), OnComplete: job.completeBatch,
	})
	if missing, ok := errors.AsType[*consumer.OutOfRangeError](err); ok {
		return pipeline.NewFatalError("retention has removed offset %d of partition %d during the backfill; run it again with --from earliest",
			missing.Offset, missing.Partition)
	}
	return err
}

func (l *rangeLoader) planTakeover(
	ctx context.Context, job *rangeJob, b *pipeline.Binding, assignment *consumer.Assignment,
) (pipeline.Takeover, error) {
	groups := l.route.Groups
	liveState, err := job.excludeLiveGroup(ctx, groups, l.topic)
	if err != nil {
		return pipeline.Takeover{}, err
	}
	backfillCommits, err := job.syncProgress(ctx, groups.Backfill(l.topic))
	if err != nil {
		return pipeline.Takeover{}, err
	}
	commits := delivery.NewGroupCommits(liveState.Commits, backfillCommits)
	takeover := pipeline.Takeover{
		Role: job.role, Group: assignment, GroupCommits: commits, LiveGroupHasMembers: liveState.HasMembers, ProcessID: l.processID,
		Starts: job.progress.ListStarts(job.role, assignment.Partitions, l.topic.ID, commits.Backfill),
	}
	if job.sharesTopicWithLiveGroup(l.topic) {
		takeover.Group = delivery.BackfillFence{Group: assignment, LiveGroup: groups.Live(l.topic), Initial: liveState}
	}
	// At least once, another group is the documented way to load a range again.
	if len(takeover.Starts) > 0 && !l.route.Config.AtLeastOnce {
		claim := pipeline.Claim{Group: groups.BackfillName, Assignment: assignment, Starts: takeover.Starts, Commits: commits.Backfill}
		takeover.GroupCommits.Peers, err = l.route.Peers.ClaimDestination(ctx, b, claim)
	}
	return takeover, err
}
