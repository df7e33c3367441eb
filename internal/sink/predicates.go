package sink

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"loader/internal/chsql"
	"loader/internal/delivery"
	"loader/internal/offset"
	"loader/internal/table"
)

// topicSource identifies the rows of one topic in a table, and builds the predicates that select them.
type topicSource struct {
	topic   string
	topicID offset.TopicID
}

func (s topicSource) partition(number int32) offset.TopicPartition {
	return offset.TopicPartition{Topic: s.topic, Partition: number}
}

// formatConstant returns the literal for a column that has the same value in every row of the topic.
func (s topicSource) formatConstant(c *table.Column) (literal string, isConstant bool) {
	switch {
	case !c.IsWritable():
		return "", false
	case c.Name == table.Topic:
		return chsql.String(s.topic), true
	case c.Name == table.TopicID && c.Type == "UUID":
		return chsql.String(uuid.UUID(s.topicID).String()), true
	case c.Name == table.TopicID:
		return chsql.String(s.topicID.String()), true
	}
	return "", false
}

// buildBatchPredicate selects the rows that an attempt has stored.
func (s topicSource) buildBatchPredicate(attempt delivery.Attempt) string {
	return fmt.Sprintf("%s = %d AND %s = %s", table.Batch, attempt.BatchID, table.Topic, chsql.String(s.topic))
}

// buildRangePredicate selects the rows of t that are in the ranges.
func (s topicSource) buildRangePredicate(t *table.Table, ranges offset.Ranges) string {
	queries := make([]delivery.StoredRowsQuery, len(ranges))
	for i, r := range ranges {
		queries[i].Range = r
	}
	return s.buildQueryPredicate(t, queries)
}

// buildQueryPredicate selects the rows of t that any of the queries covers.
func (s topicSource) buildQueryPredicate(t *table.Table, queries []delivery.StoredRowsQuery) string {
	if len(queries) == 0 {
		return "0"
	}
	var spans []string
	for _, q := range mergeOffsetSpans(queries) {
		span := fmt.Sprintf("%s >= %d AND %[1]s < %[3]d", table.Offset, q.From, q.To)
		if q.MinBatchID != 0 && t.Column(table.Batch) != nil {
			// A row that another program inserted has batch ID 0.
			span += fmt.Sprintf(" AND (%s >= %d OR %[1]s = 0)", table.Batch, q.MinBatchID)
		}
		spans = append(spans, span)
	}
	topicID, _ := s.formatConstant(t.Column(table.TopicID))
	return fmt.Sprintf("(%s) AND (%s) AND %s = %s AND %s = %s",
		strings.Join(spans, " OR "), buildPartitionPredicate(queries), table.Topic, chsql.String(s.topic), table.TopicID, topicID)
}

// mergeOffsetSpans covers the queries with a few offset spans, regardless of partition, each with its
// lowest MinBatchID. The skip index does not include the partition, so it can use only these spans.
// The spans end at the widest gaps, which separates a low-volume partition from the high-volume ones.
func mergeOffsetSpans(queries []delivery.StoredRowsQuery) []delivery.StoredRowsQuery {
	const maxSpans = 32
	sorted := slices.SortedFunc(slices.Values(queries), func(a, b delivery.StoredRowsQuery) int { return cmp.Compare(a.From, b.From) })
	if len(sorted) <= maxSpans {
		return sorted
	}
	gaps := make([]int64, len(sorted)) // gaps[i] precedes sorted[i]
	end := sorted[0].To
	for i := 1; i < len(sorted); i++ {
		gaps[i] = sorted[i].From - end
		end = max(end, sorted[i].To)
	}
	widestMergedGap := max(slices.Sorted(slices.Values(gaps))[len(gaps)-maxSpans], 0)
	var spans []delivery.StoredRowsQuery
	for i, q := range sorted {
		if i == 0 || gaps[i] > widestMergedGap {
			spans = append(spans, q)
			continue
		}
		last := &spans[len(spans)-1]
		last.To = max(last.To, q.To)
		last.MinBatchID = min(last.MinBatchID, q.MinBatchID)
	}
	return spans
}

// buildPartitionPredicate selects the offset range of each query in its partition. One term for each
// range can use a sorting key of positions, but the server evaluates every term for every row, so a
// lookup table replaces a long list.
func buildPartitionPredicate(queries []delivery.StoredRowsQuery) string {
	const maxTerms = 16
	var terms, partitions, starts, ends []string
	for _, q := range queries {
		terms = append(terms, fmt.Sprintf("%s = %d AND %s >= %d AND %[3]s < %[5]d", table.Partition, q.Partition, table.Offset, q.From, q.To))
		partitions = append(partitions, strconv.Itoa(int(q.Partition)))
		starts = append(starts, strconv.FormatInt(q.From, 10))
		ends = append(ends, strconv.FormatInt(q.To, 10))
	}
	hasRepeatedPartition := len(slices.Compact(slices.Sorted(slices.Values(partitions)))) < len(terms)
	if len(terms) <= maxTerms || hasRepeatedPartition {
		return strings.Join(terms, " OR ")
	}
	partitionList := strings.Join(partitions, ",")
	buildLookup := func(offsets []string) string {
		return fmt.Sprintf("transform(toInt64(%s), [%s]::Array(Int64), [%s]::Array(Int64), toInt64(0))",
			table.Partition, partitionList, strings.Join(offsets, ","))
	}
	return fmt.Sprintf("%s IN (%s) AND %s >= %s AND %[3]s < %[5]s",
		table.Partition, partitionList, table.Offset, buildLookup(starts), buildLookup(ends))
}
