package verify

import (
	"slices"
	"testing"

	"loader/internal/columns"
	"loader/internal/offset"
	"loader/internal/outcome"
)

func TestRecordBoundariesDoNotDependOnRowNumbers(t *testing.T) {
	first, second := offset.TopicPartition{Topic: "t"}, offset.TopicPartition{Topic: "t", Partition: 1}
	block := columns.NewBlock()
	appendRows := func(position offset.Position, rowNumbers ...uint32) {
		for _, rowNumber := range rowNumbers {
			block.EndRow(&position, rowNumber)
		}
	}
	appendRows(first.At(1), 0, 1)
	appendRows(first.At(3), 2, 5)
	appendRows(second.At(3), 6)
	expected := []decodedRecord{
		{position: first.At(0), outcome: outcome.DeadLettered},
		{position: first.At(1), outcome: outcome.Loaded, firstRow: 0, rowCount: 2},
		{position: first.At(2), outcome: outcome.DeadLettered},
		{position: first.At(3), outcome: outcome.Loaded, firstRow: 2, rowCount: 2},
		{position: second.At(3), outcome: outcome.Loaded, firstRow: 4, rowCount: 1},
		{position: second.At(4), outcome: outcome.DeadLettered},
	}
	iterator := recordIterator{block: block, withoutRows: []decodedRecord{expected[0], expected[2], expected[5]}}
	var actual []decodedRecord
	for record := (decodedRecord{}); iterator.next(&record); {
		actual = append(actual, record)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("records are %+v, expected %+v", actual, expected)
	}
}
