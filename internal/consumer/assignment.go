package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/delivery"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/wait"
)

// ErrFenced reports a commit from an assignment that has ended.
var ErrFenced = errors.New("the partitions have been reassigned")

// Assignment is a continuous ownership of one set of partitions.
type Assignment struct {
	Partitions []offset.TopicPartition

	group                    *Group
	memberID                 string
	ownershipCtx, revokeCtx  context.Context
	signalLost, signalRevoke context.CancelFunc
	released                 chan struct{}
}

func newAssignment(group *Group, memberID string, partitions []offset.TopicPartition) *Assignment {
	a := &Assignment{Partitions: partitions, group: group, memberID: memberID, released: make(chan struct{})}
	a.ownershipCtx, a.signalLost = context.WithCancel(context.Background())
	a.revokeCtx, a.signalRevoke = context.WithCancel(a.ownershipCtx)
	return a
}

// RevokeContext ends when the member should finish its batches and release the assignment.
func (a *Assignment) RevokeContext() context.Context { return a.revokeCtx }

// OwnershipContext ends when the partitions may belong to another member.
func (a *Assignment) OwnershipContext() context.Context { return a.ownershipCtx }

// Release reports that the holder has stopped work. It must be called once.
func (a *Assignment) Release() { close(a.released) }

// Commit implements delivery.Group. It succeeds only if the coordinator accepts every partition.
func (a *Assignment) Commit(ctx context.Context, commits delivery.Commits) error {
	const retryInterval = 50 * time.Millisecond
	for waited := time.Duration(0); ; waited += retryInterval {
		// Kafka checks the generation but not ownership. The generation is read first, so that it is one
		// in which the assignment was still valid. A member that was evicted during a rebalance rejoins
		// under a new id without a call to handleLost.
		memberID, generation := a.group.groupClient.GroupMetadata()
		if a.ownershipCtx.Err() != nil || memberID != a.memberID || generation < 0 {
			return ErrFenced
		}
		err := a.sendCommit(ctx, generation, commits)
		if !isStaleGeneration(err) || waited > kafka.RequestTimeout {
			return err
		}
		if err := wait.Sleep(ctx, retryInterval); err != nil {
			return err
		}
	}
}

// sendCommit uses the group's own connection, so a slow commit delays no other route.
func (a *Assignment) sendCommit(ctx context.Context, generation int32, commits delivery.Commits) error {
	ctx, cancel := context.WithTimeout(ctx, kafka.RequestTimeout)
	defer cancel()
	name, client := a.group.config.Name, a.group.client
	resp, err := a.buildCommitRequest(generation, commits).RequestWith(ctx, a.group.groupClient)
	if err != nil {
		return fmt.Errorf("committing to group %q: %w", name, client.AnnotateError(err))
	}
	acceptedCount := 0
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("committing partition %d to group %q: %w", p.Partition, name, client.AnnotateError(err))
			}
			acceptedCount++
		}
	}
	if acceptedCount != len(commits) {
		return fmt.Errorf("committing to group %q: the response has %d of %d partitions", name, acceptedCount, len(commits))
	}
	return nil
}

func (a *Assignment) buildCommitRequest(generation int32, commits delivery.Commits) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = a.group.config.Name, a.memberID, generation
	if a.group.config.InstanceID != "" {
		req.InstanceID = &a.group.config.InstanceID
	}
	var topic *kmsg.OffsetCommitRequestTopic
	for _, tp := range offset.SortPartitions(commits) {
		if topic == nil || topic.Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: tp.Topic, TopicID: a.group.topicIDs[tp.Topic]})
			topic = &req.Topics[len(req.Topics)-1]
		}
		commit := commits[tp]
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.Metadata = tp.Partition, commit.Offset, new(commit.Metadata())
		topic.Partitions = append(topic.Partitions, p)
	}
	return req
}

// isStaleGeneration reports a commit that was rejected because of a rebalance.
func isStaleGeneration(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) ||
		errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.StaleMemberEpoch)
}
