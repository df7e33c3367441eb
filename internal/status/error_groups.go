package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"loader/internal/dlq"
)

const maxSampleBytes = 200

// ErrorGroup is the dead letters that have the same column and reason.
type ErrorGroup struct {
	Column   string    `json:"column"`
	Reason   string    `json:"reason"`
	Open     int64     `json:"open"`
	Resolved int64     `json:"resolved"`
	First    time.Time `json:"first,omitzero"`
	Last     time.Time `json:"last,omitzero"`
	Sample   Sample    `json:"sample"`
}

// Sample is one dead letter of a group: the first open one, if there is any.
type Sample struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Error     string `json:"error"`
	// Value is a prefix of the record's value, which has Size bytes.
	Value string `json:"value"`
	Size  int    `json:"size"`
}

type errorKey struct{ column, reason string }

// ErrorGroups groups dead letters by column and reason.
type ErrorGroups map[errorKey]*ErrorGroup

// Add counts a dead letter. It does not retain message.
func (g ErrorGroups) Add(message *dlq.Message, isResolved bool) {
	key := errorKey{column: message.Column, reason: cmp.Or(message.Reason, message.Error)}
	written := message.Written.UTC()
	group := g[key]
	if group == nil {
		group = &ErrorGroup{Column: key.column, Reason: key.reason, First: written}
		g[key] = group
	}
	if group.Open == 0 {
		group.Sample = Sample{
			Partition: message.Partition, Offset: message.Offset, Error: message.Error,
			Value: string(message.Value[:min(len(message.Value), maxSampleBytes)]), Size: len(message.Value),
		}
	}
	if isResolved {
		group.Resolved++
	} else {
		group.Open++
	}
	if written.Before(group.First) {
		group.First = written
	}
	if written.After(group.Last) {
		group.Last = written
	}
}

// Sorted returns the groups in descending order of open dead letters. The result is never nil.
func (g ErrorGroups) Sorted() []*ErrorGroup {
	groups := slices.AppendSeq([]*ErrorGroup{}, maps.Values(g))
	slices.SortFunc(groups, func(a, b *ErrorGroup) int {
		return cmp.Or(cmp.Compare(b.Open, a.Open), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Reason, b.Reason))
	})
	return groups
}
