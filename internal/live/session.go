package live

import (
	"context"
	"math/rand/v2"
	"slices"

	"loader/internal/consumer"
	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/pipeline"
	"loader/internal/stream"
)

// sessionStarter runs the sessions of one membership.
type sessionStarter struct {
	route          *pipeline.Route
	initialOffsets map[int32]int64

	// processID changes with the assignment, so that a backfill's fence notices every gap in the
	// ownership, during which the group may have been rewound.
	assignment *consumer.Assignment
	processID  uint64
}

// runSession is a pipeline.SessionFunc that loads the assigned partitions from their commits on.
func (s *sessionStarter) runSession(fetchCtx, insertCtx context.Context, b *pipeline.Binding, assignment *consumer.Assignment) error {
	r := s.route
	if len(assignment.Partitions) == 0 {
		r.Reporter.ReportRunning()
		return r.Kafka.WaitForTopicDeletion(fetchCtx, b.Topic)
	}
	if s.assignment != assignment {
		s.assignment, s.processID = assignment, rand.Uint64()
	}
	takeover, bounds, err := s.planTakeover(fetchCtx, b)
	if err != nil {
		return err
	}
	endpoints := pipeline.Endpoints{Binding: b, Reread: r.Records.NewRereader(b.Topic), DeadLetters: r.DeadLetters}
	session, err := r.Loader.Resume(fetchCtx, endpoints, takeover)
	if err != nil {
		return err
	}
	if session.Committer.IsReloading() {
		r.DeadLetters.LoadPositions(fetchCtx, b.Topic.ID)
	}
	// Without a backlog, no insert would show that an earlier failure has ended.
	if !slices.ContainsFunc(takeover.Starts, func(start delivery.Start) bool { return start.From < bounds[start.Partition].LastStable }) {
		r.Reporter.ReportRunning()
	}
	return session.Load(fetchCtx, insertCtx, pipeline.LoadOptions{
		Source:       r.Records.OpenForStream(b.Topic, computeReadRanges(takeover.Starts, bounds, session.Committer.StoredRows())),
		FailureLimit: pipeline.FailureLimit{MaxConsecutive: r.Config.MaxConsecutiveFailures},
		OnComplete:   func(batch *stream.Batch) { r.DeadLetters.ForgetRanges(batch.Ranges) },
	})
}

func (s *sessionStarter) planTakeover(ctx context.Context, b *pipeline.Binding) (pipeline.Takeover, []kafka.PartitionOffsets, error) {
	r := s.route
	takeover := pipeline.Takeover{Role: delivery.Live, Group: s.assignment, ProcessID: s.processID}
	commits, err := r.Groups.FetchCommits(ctx, b.Topic)
	if err != nil {
		return takeover, nil, err
	}
	if err := s.commitInitialOffsets(ctx, b, commits.Live); err != nil {
		return takeover, nil, err
	}
	bounds, err := r.Kafka.FetchPartitionOffsets(ctx, b.Topic)
	if err != nil {
		return takeover, nil, err
	}
	for _, tp := range s.assignment.Partitions {
		if tp.Partition >= b.Topic.PartitionCount() {
			return takeover, nil, consumer.ErrFenced // The brokers disagree briefly after partitions are added.
		}
		commit, err := findResumeCommit(tp, commits.Live, bounds[tp.Partition], r.Config.AcceptDataLoss, r.Log)
		if err != nil {
			return takeover, nil, err
		}
		takeover.Starts = append(takeover.Starts, commits.NewLiveStart(tp, b.Topic.ID, commit, bounds[tp.Partition].End))
	}
	if err := warnIfTableRecreated(ctx, b, takeover.Starts, commits.Live, bounds, r.Log); err != nil {
		return takeover, nil, err
	}
	claim := pipeline.Claim{Group: r.Groups.LiveName, Assignment: s.assignment, Starts: takeover.Starts, Commits: commits.Live}
	commits.Peers, err = r.Peers.ClaimDestination(ctx, b, claim)
	takeover.GroupCommits = commits
	return takeover, bounds, err
}

// commitInitialOffsets commits --from for a new group, and adds it to commits. It covers every partition,
// assigned or not, because a partition without a commit later counts as added, and is loaded from its start.
func (s *sessionStarter) commitInitialOffsets(ctx context.Context, b *pipeline.Binding, commits delivery.Commits) error {
	missing := delivery.Commits{}
	for number, initialOffset := range s.initialOffsets {
		tp := b.Topic.Partition(number)
		if _, found := commits[tp]; !found {
			missing[tp] = delivery.Commit{Offset: initialOffset, TopicID: b.Topic.ID, Destination: b.Table.Destination()}
			commits[tp] = missing[tp]
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return s.assignment.Commit(ctx, missing)
}

// computeReadRanges returns endless ranges, unless the stored rows are truncated in any partition. Then
// all ranges end, so that the next session queries the table again.
func computeReadRanges(starts []delivery.Start, bounds []kafka.PartitionOffsets, stored delivery.StoredRows) offset.Ranges {
	ranges := make(offset.Ranges, len(starts))
	for i, start := range starts {
		ranges[i] = start.Span(start.From, offset.NoEnd)
		if stored.IsTruncated() {
			ranges[i] = stored.LimitRange(start.Span(start.From, bounds[start.Partition].LastStable))
		}
	}
	return ranges
}
