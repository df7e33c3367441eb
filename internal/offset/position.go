// Package offset has the value types that identify partitions, records and rows in Kafka.
package offset

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
)

// TopicPartition identifies a partition. Its JSON form omits the topic, which each report states once.
type TopicPartition struct {
	Topic     string `json:"-"`
	Partition int32  `json:"partition"`
}

// Compare orders partitions by topic, then by number.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(tp.Topic, other.Topic), cmp.Compare(tp.Partition, other.Partition))
}

// At returns the position of an offset in the partition.
func (tp TopicPartition) At(offset int64) Position {
	return Position{TopicPartition: tp, Offset: offset}
}

// Span returns the offsets [from, to) of the partition.
func (tp TopicPartition) Span(from, to int64) Range {
	return Range{TopicPartition: tp, From: from, To: to}
}

// SortPartitions returns the keys of a map in the order of TopicPartition.Compare.
func SortPartitions[V any](byPartition map[TopicPartition]V) []TopicPartition {
	return slices.SortedFunc(maps.Keys(byPartition), TopicPartition.Compare)
}

// ListPartitionNumbers returns the number of each partition, for output that names the topic separately.
func ListPartitionNumbers(partitions []TopicPartition) (numbers []int32) {
	for _, tp := range partitions {
		numbers = append(numbers, tp.Partition)
	}
	return numbers
}

// Position identifies a record.
type Position struct {
	TopicPartition
	Offset int64 `json:"offset"`
}

// Compare orders positions by partition, then by offset.
func (p Position) Compare(other Position) int {
	if p.TopicPartition != other.TopicPartition {
		return p.TopicPartition.Compare(other.TopicPartition)
	}
	return cmp.Compare(p.Offset, other.Offset)
}

// AsRange returns the range that contains only the position.
func (p Position) AsRange() Range { return p.Span(p.Offset, p.Offset+1) }

// TopicID is Kafka's id of a topic, which changes when the topic is deleted and created again.
type TopicID [16]byte

// String formats the id as Kafka's tools do.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseTopicID is the inverse of String.
func ParseTopicID(text string) (id TopicID, ok bool) {
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(decoded) != len(id) {
		return id, false
	}
	return TopicID(decoded), true
}
