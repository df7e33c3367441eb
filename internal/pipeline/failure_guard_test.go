package pipeline

import (
	"context"
	"testing"

	"go.uber.org/zap"

	"loader/internal/decode"
	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
	"loader/internal/sink"
	"loader/internal/stream"
)

// buildBatch takes a character for each record: x fails to decode, r is rejected by the server, t is a
// tombstone, and any other is valid.
func buildBatch(pattern string) (*stream.Batch, rejections) {
	batch, rejected := &stream.Batch{}, rejections{}
	for i, kind := range pattern {
		at, result := offset.Position{Topic: "events", Offset: int64(i)}, outcome.DeadLettered
		switch kind {
		case 'x':
			failure := stream.Failure{Record: record.Record{Position: at}, Err: &decode.Error{}, Ordinal: batch.ValueCount()}
			batch.Failures = append(batch.Failures, failure)
		case 'r':
			rejected[at] = sink.Rejection{}
		case 't':
			result = outcome.Tombstone
		default:
			result = outcome.Loaded
		}
		batch.Counters.CountRecord(result, 1)
	}
	return batch, rejected
}

func TestFailureGuard(t *testing.T) {
	for name, c := range map[string]struct {
		batches                       []string
		hasValidPartition, isExpected bool
	}{
		"below the limit":                    {batches: []string{"xxx.xxx"}},
		"at the limit":                       {batches: []string{".xxxx."}, isExpected: true},
		"across batches":                     {batches: []string{".xx", "x", "x."}, isExpected: true},
		"a valid record ends the batch":      {batches: []string{"xxx.", "xxx"}},
		"tombstones do not interrupt":        {batches: []string{"xxt", "t", "txx"}, isExpected: true},
		"rejections of a whole batch":        {batches: []string{"rxr", "r"}, isExpected: true},
		"rejections beside a valid record":   {batches: []string{"rrrr."}},
		"another partition has valid record": {batches: []string{"xxxxxxxx"}, hasValidPartition: true},
	} {
		guard := &failureGuard{
			limit: FailureLimit{MaxConsecutive: 4}, log: zap.NewNop(),
			hasValidRecord: func(context.Context, partitionSet) (bool, error) { return c.hasValidPartition, nil },
		}
		isStopped := false
		for _, pattern := range c.batches {
			batch, rejected := buildBatch(pattern)
			isStopped = isStopped || ClassifyError(guard.check(t.Context(), batch, rejected)).Action == Stop
		}
		if isStopped != c.isExpected {
			t.Errorf("%s: stopped is %t, expected %t", name, isStopped, c.isExpected)
		}
	}
}
