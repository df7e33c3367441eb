package backfill

import (
	"context"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/pipeline"
	"loader/internal/record"
	"loader/internal/stream"
)

// rangeJob is finite ranges to load, where their records come from, and how far the work has come.
type rangeJob struct {
	role delivery.Role
	// topicID is that of the records. For a replay it may belong to an earlier topic of the same name.
	topicID      offset.TopicID
	openStream   func(*pipeline.Binding, offset.Ranges) record.Source
	newRereader  func(*pipeline.Binding) pipeline.OpenFunc
	deadLetters  pipeline.DeadLetterSink
	failureLimit pipeline.FailureLimit
	// includeCommits adds to progress what the backfill group's commits prove.
	includeCommits func(delivery.Commits)
	onProgress     func(delivery.OffsetCounts)

	progress *delivery.BackfillProgress
	counters outcome.Counters
}

// jobLoader loads a job, or counts what that would do.
type jobLoader interface {
	// load returns when the job is done or ctx ends.
	load(ctx context.Context, job *rangeJob) error
}

func (j *rangeJob) newEndpoints(b *pipeline.Binding) pipeline.Endpoints {
	return pipeline.Endpoints{Binding: b.WithTopicID(j.topicID), Reread: j.newRereader(b), DeadLetters: j.deadLetters}
}

func (j *rangeJob) completeBatch(batch *stream.Batch) {
	j.counters.Add(batch.Counters)
	j.progress.Advance(batch.Ranges)
	j.onProgress(j.progress.Counts())
}

// syncProgress includes what other backfills have loaded, and returns the backfill group's commits.
func (j *rangeJob) syncProgress(ctx context.Context, group pipeline.GroupReader) (delivery.Commits, error) {
	commits, err := group.FetchCommits(ctx)
	if err != nil {
		return nil, err
	}
	j.includeCommits(commits)
	j.onProgress(j.progress.Counts())
	return commits, nil
}

// sharesTopicWithLiveGroup is false for the records of a deleted topic, which no live group reads.
func (j *rangeJob) sharesTopicWithLiveGroup(topic kafka.Topic) bool { return j.topicID == topic.ID }

// excludeLiveGroup removes from the job what the live group is yet to load, and returns that group's state.
func (j *rangeJob) excludeLiveGroup(ctx context.Context, groups *pipeline.Groups, topic kafka.Topic) (delivery.LiveGroupState, error) {
	if !j.sharesTopicWithLiveGroup(topic) {
		return delivery.LiveGroupState{}, nil
	}
	state, err := delivery.FetchCommittedGroupState(ctx, groups.Live(topic), j.progress.Ranges())
	if err == nil {
		j.progress.ExcludeLiveGroup(state)
	}
	return state, err
}
