package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/wait"
)

// Offsets maps the partitions of one topic to offsets.
type Offsets map[int32]int64

// HasReached reports whether o is at or past end in every partition.
func (o Offsets) HasReached(end Offsets) bool {
	for partition, offset := range end {
		if o[partition] < offset {
			return false
		}
	}
	return true
}

// CreateTopic creates a topic and waits until each partition serves offset requests.
func CreateTopic(ctx context.Context, admin *kadm.Client, topic string, partitions int, configs map[string]string) error {
	pointers := make(map[string]*string, len(configs))
	for name, value := range configs {
		pointers[name] = &value
	}
	if _, err := admin.CreateTopic(ctx, int32(partitions), -1, pointers, topic); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	for {
		_, err := FetchEndOffsets(ctx, admin, topic)
		if !kerr.IsRetriable(err) {
			return err
		}
		if wait.Sleep(ctx, 20*time.Millisecond) != nil {
			return fmt.Errorf("topic %s is not ready: %w", topic, err)
		}
	}
}

// FetchEndOffsets returns the last stable offset of each non-empty partition.
func FetchEndOffsets(ctx context.Context, admin *kadm.Client, topic string) (Offsets, error) {
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err = errors.Join(err, starts.Error()); err != nil {
		return nil, err
	}
	ends, err := admin.ListCommittedOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	offsets := Offsets{}
	for partition, end := range ends[topic] {
		if end.Offset > starts[topic][partition].Offset {
			offsets[partition] = end.Offset
		}
	}
	return offsets, nil
}

// FetchCommittedOffsets returns a group's committed offsets for a topic. An unknown group has none.
func FetchCommittedOffsets(ctx context.Context, admin *kadm.Client, group, topic string) (Offsets, error) {
	commits, err := admin.FetchOffsets(ctx, group)
	if err = errors.Join(err, commits.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	offsets := Offsets{}
	for partition, commit := range commits[topic] {
		if commit.At >= 0 {
			offsets[partition] = commit.At
		}
	}
	return offsets, nil
}

// ReadTopic returns the committed records that a topic currently contains, ordered by
// partition and offset. A missing topic has no records.
func ReadTopic(ctx context.Context, brokers []string, topic string, options ...kgo.Opt) ([]*kgo.Record, error) {
	// Transaction markers are kept because a partition's last offset may be a marker.
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(brokers...), kgo.KeepControlRecords(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100 * time.Millisecond)}, options...)...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	end, err := FetchEndOffsets(ctx, kadm.NewClient(client), topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	client.AddConsumeTopics(topic)
	var records []*kgo.Record
	for next := (Offsets{}); !next.HasReached(end); {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			next[r.Partition] = r.Offset + 1
			if !r.Attrs.IsControl() && r.Offset < end[r.Partition] {
				records = append(records, r)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records, nil
}
