// Package live is the job of `loader run`: it follows a topic as a member of the route's consumer group.
package live

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"loader/internal/consumer"
	"loader/internal/kafka"
	"loader/internal/pipeline"
)

// Job follows one route's topic. It is not safe for concurrent use.
type Job struct {
	route *pipeline.Route
	// topic and initialOffsets are set by CheckStartup. initialOffsets is nil unless the group is new and --from is set.
	topic          kafka.Topic
	initialOffsets map[int32]int64
}

// NewJob returns a job. It does not connect until it is used.
func NewJob(route *pipeline.Route) *Job { return &Job{route: route} }

// CheckStartup checks that the route can run, and resolves --from for a new group. It can be repeated.
func (j *Job) CheckStartup(ctx context.Context) error {
	r := j.route
	binding, err := j.bindAtStartup(ctx)
	if err != nil {
		return err
	}
	j.topic = binding.Topic
	if err := r.Peers.CheckNoLivePeer(ctx, binding); err != nil {
		return err
	}
	if err := r.DeadLetters.Prepare(ctx); err != nil {
		if pipeline.ClassifyError(err).Action == pipeline.Stop {
			return err
		}
		// This blocks only the first batch that has a dead letter.
		r.Log.Warn("cannot prepare the dead-letter topic", zap.String("event", "dlq_prepare_failed"), zap.Error(err))
	}
	return j.resolveInitialOffsets(ctx, binding)
}

func (j *Job) bindAtStartup(ctx context.Context) (*pipeline.Binding, error) {
	binding, err := j.route.Binder.BindForLoading(ctx)
	if !errors.Is(err, kafka.ErrNoTopic) {
		return binding, err
	}
	if !j.route.Kafka.HasBrokers(ctx) {
		return nil, fmt.Errorf("the Kafka cluster is still starting, and does not list topic %q yet", j.route.Config.Topic)
	}
	return j.route.Binder.BindForLoading(ctx) // The cluster may have finished starting between the two requests.
}

func (j *Job) resolveInitialOffsets(ctx context.Context, binding *pipeline.Binding) error {
	r, from := j.route, j.route.Config.From
	commits, err := r.Groups.Live(binding.Topic).FetchCommits(ctx)
	switch {
	case err != nil:
		return err
	case len(commits) > 0 && from.IsSet():
		r.Log.Info("the group has offsets, so --from does not apply", zap.String("event", "from_ignored"), zap.String("group", r.Groups.LiveName))
		return nil
	case len(commits) > 0:
		return nil
	case !from.IsSet():
		return pipeline.CheckNoUntrackedRows(ctx, binding)
	}
	if err := pipeline.CheckPreviousGroupStopped(ctx, r.Kafka, binding, from); err != nil {
		return err
	}
	bounds, err := r.Kafka.FetchPartitionOffsets(ctx, binding.Topic)
	if err != nil {
		return err
	}
	j.initialOffsets, err = r.Kafka.ResolveStartOffsets(ctx, binding.Topic, bounds, from)
	return err
}

// Consume loads the topic until ctx ends, and then finishes the batches in flight and leaves the group.
// An error is the cause that has stopped the route. CheckStartup must have succeeded.
func (j *Job) Consume(ctx context.Context) error {
	r := j.route
	for {
		member := pipeline.NewMember(r, r.Config.Group, j.topic)
		sessions := &sessionStarter{route: r, initialOffsets: j.initialOffsets}
		err := r.RetryLoop.Run(ctx, member, sessions.runSession)
		member.Leave()
		if !errors.Is(err, consumer.ErrTopicReplaced) {
			return err
		}
		r.Log.Warn("the topic was deleted and created again; loading the new one from its start", zap.String("event", "topic_recreated"))
		j.initialOffsets = nil
		r.DeadLetters.ForgetAll()
		if topic, err := r.Kafka.FetchTopicMetadata(ctx, r.Config.Topic); err == nil {
			j.topic = topic
		}
	}
}
