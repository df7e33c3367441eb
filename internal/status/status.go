package status

import (
	"context"
	"fmt"
	"time"

	"loader/internal/delivery"
	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/lag"
)

// Status is the state of a route's consumer group.
type Status struct {
	Topic      string      `json:"topic"`
	Group      string      `json:"group"`
	HasMembers bool        `json:"live"`
	Partitions []Partition `json:"partitions"`
	// Note describes what limits the accuracy of the other fields.
	Note string `json:"note,omitempty"`
}

// Partition is the state of one partition.
type Partition struct {
	Partition int32 `json:"partition"`
	// Committed is -1 if the group has no offset.
	Committed  int64 `json:"committed"`
	End        int64 `json:"end"`
	LagRecords int64 `json:"lag_records"`
	// LostToRetention is the number of offsets that retention removed before the group reached them.
	LostToRetention int64 `json:"lost_to_retention"`
	// LagSeconds is the age of the first uncommitted record.
	LagSeconds  float64 `json:"lag_seconds"`
	Owner       string  `json:"owner"`
	RetryReason string  `json:"waiting,omitempty"`
	// InDoubt is the inserts that have begun and are not committed. A healthy loader usually has some in flight.
	InDoubt             []InDoubtInsert `json:"in_doubt"`
	OpenDeadLetters     int64           `json:"dead_letters"`
	ResolvedDeadLetters int64           `json:"dead_letters_resolved"`
}

// InDoubtInsert is one partition's offsets [From, To) in an insert whose outcome is unknown.
type InDoubtInsert struct {
	Token     string    `json:"token"`
	StartTime time.Time `json:"began"`
	From      int64     `json:"from"`
	To        int64     `json:"to"`
}

// FetchStatus requires only Kafka, because it must work during an outage of ClickHouse.
func (r *Reader) FetchStatus(ctx context.Context) (*Status, error) {
	topic, err := r.Kafka.FetchTopicMetadata(ctx, r.Topic)
	if err != nil {
		return nil, err
	}
	group, err := r.Kafka.DescribeGroup(ctx, r.Group, r.Topic)
	if err != nil {
		return nil, err
	}
	commits, err := r.Kafka.FetchCommits(ctx, r.Group, topic)
	if err != nil {
		return nil, err
	}
	bounds, err := r.Kafka.FetchPartitionOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	backlogs, err := r.Backlogs.FetchBacklogs(ctx, topic, lag.ListUncommittedRanges(topic, bounds, commits, nil))
	if err != nil {
		return nil, err
	}
	status := &Status{Topic: r.Topic, Group: r.Group, HasMembers: group.Live}
	for i, backlog := range backlogs {
		partition := describePartition(backlog, bounds[i], commits)
		partition.Owner = group.Owners[backlog.TopicPartition]
		if group.Live {
			partition.RetryReason = commits[backlog.TopicPartition].RetryReason
		}
		if unstableCount := bounds[i].End - bounds[i].LastStable; unstableCount > 0 {
			status.addNote(fmt.Sprintf("an open transaction blocks %d offset(s) of partition %d", unstableCount, partition.Partition))
		}
		status.Partitions = append(status.Partitions, partition)
	}
	// An unusable dead-letter topic may be the cause of the route's retries, so it must not fail the command.
	if err := r.countDeadLetters(ctx, topic, status); err != nil {
		status.addNote("cannot count dead letters: " + err.Error())
	}
	return status, ctx.Err()
}

func describePartition(backlog lag.Backlog, bounds kafka.PartitionOffsets, commits delivery.Commits) Partition {
	partition := Partition{
		Partition: backlog.Partition, Committed: -1, End: bounds.End,
		LagRecords: backlog.Records(), LagSeconds: backlog.Seconds(), InDoubt: []InDoubtInsert{},
	}
	commit, isCommitted := commits[backlog.TopicPartition]
	if !isCommitted {
		return partition
	}
	partition.Committed = commit.Offset
	partition.LostToRetention = max(bounds.Start-commit.Offset, 0)
	for _, intent := range commit.Intents {
		insert := InDoubtInsert{Token: intent.Token(), StartTime: intent.BatchID.Time().UTC(), From: intent.From, To: intent.To}
		partition.InDoubt = append(partition.InDoubt, insert)
	}
	return partition
}

func (s *Status) addNote(text string) {
	if s.Note != "" {
		s.Note += "; "
	}
	s.Note += text
}

func (r *Reader) countDeadLetters(ctx context.Context, topic kafka.Topic, status *Status) error {
	stored, err := r.findStoredRecords(ctx, r.DeadLetters.Each)
	if err != nil {
		status.addNote("replayed dead letters are counted as open: " + err.Error())
	}
	topicID := topic.ID.String()
	return r.DeadLetters.Each(ctx, func(message *dlq.Message) error {
		switch {
		case message.TopicID != topicID || message.Partition >= topic.PartitionCount():
		case stored.isResolved(message):
			status.Partitions[message.Partition].ResolvedDeadLetters++
		default:
			status.Partitions[message.Partition].OpenDeadLetters++
		}
		return nil
	})
}
