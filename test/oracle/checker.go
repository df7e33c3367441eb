package oracle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"loader/internal/offset"
	"loader/internal/testkit"
)

// checker performs one comparison of a route's topic with its table, views and dead letters.
type checker struct {
	route         *Route
	t             testing.TB
	summary       Summary
	mismatchCount int
}

func (c *checker) reportMismatch(format string, args ...any) {
	const maxReportedCount = 20
	c.mismatchCount++
	if c.mismatchCount <= maxReportedCount {
		c.t.Errorf(format, args...)
	}
}

func (c *checker) parseInt(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	testkit.Must(c.t, err)
	return n
}

func (c *checker) compareRecords() {
	stored, deadLetters, loggedGaps := map[position][]string{}, c.readDeadLetters(), c.listLoggedGaps("")
	for _, row := range c.route.QueryRows("SELECT _topic_id, _partition, _offset, _row, id, day, note FROM events ORDER BY _row") {
		pos := position{row[0], c.parseInt(row[1]), c.parseInt(row[2])}
		stored[pos] = append(stored[pos], strings.Join(row[3:], " "))
	}
	for pos, record := range c.route.produced {
		rows := decodeRows(record.value)
		if c.route.IsRejected != nil && slices.ContainsFunc(rows, c.route.IsRejected) {
			rows = nil
		}
		c.compareRows(pos, rows, stored[pos])
		deadLetter, isDeadLettered := deadLetters[pos]
		expectsDeadLetter := record.value != nil && rows == nil
		if c.route.hasViewRejection(rows) { // A batch that cannot be reinserted is logged instead.
			expectsDeadLetter = isDeadLettered || !loggedGaps.Contains(pos.offsetPosition())
			c.summary.ViewRejectionCount++
		}
		isIntact := bytes.Equal(deadLetter.key, record.key) && bytes.Equal(deadLetter.value, record.value)
		if expectsDeadLetter != isDeadLettered {
			c.reportMismatch("record %v, %.80q: dead-lettered is %t, expected %t", pos, record.value, isDeadLettered, expectsDeadLetter)
		} else if isDeadLettered && !isIntact {
			c.reportMismatch("record %v, %.80q: its dead letter contains %.80q", pos, record.value, deadLetter.value)
		}
		if record.value == nil {
			c.summary.TombstoneCount++
		}
		c.summary.RecordCount++
		c.summary.RowCount += len(rows)
		delete(stored, pos)
		delete(deadLetters, pos)
	}
	for pos, rows := range stored {
		c.reportMismatch("the table has %.80q at %v, where no record was committed", rows, pos)
	}
	for pos := range deadLetters {
		c.reportMismatch("there is a dead letter for %v, where no record was committed", pos)
	}
}

// compareRows compares the stored rows of one record with the rows that were produced. A row is
// optional if it expires on arrival or a view rejects its record.
func (c *checker) compareRows(pos position, rows []Row, stored []string) {
	var expected []string
	for i, row := range rows {
		text := fmt.Sprintf("%d %d %d %s", i, row.ID, row.Day, row.Note)
		isOptional := c.route.hasViewRejection(rows) || c.route.isExpiring != nil && c.route.isExpiring(row)
		if !isOptional || slices.Contains(stored, text) {
			expected = append(expected, text)
		}
	}
	if !slices.Equal(stored, expected) {
		c.reportMismatch("record %v: the table has %.80q, expected %.80q", pos, stored, expected)
	}
}

// readDeadLetters returns the complete dead letters, with their fragments reassembled.
func (c *checker) readDeadLetters() map[position]producedRecord {
	type messageKey struct {
		source        position
		fragmentCount int
	}
	complete, incomplete := map[position]producedRecord{}, map[messageKey]map[int][]byte{}
	for _, record := range c.route.ConsumeDeadLetters() {
		pos := position{
			topicID:   testkit.Header(record, "dlq.topic_id"),
			partition: c.parseInt(testkit.Header(record, "dlq.partition")),
			offset:    c.parseInt(testkit.Header(record, "dlq.offset")),
		}
		if testkit.Header(record, "dlq.error") == "" {
			c.reportMismatch("the dead letter for %v has no dlq.error header", pos)
		}
		index, key := 1, messageKey{pos, 1}
		if i, n, isFragment := strings.Cut(testkit.Header(record, "dlq.piece"), "/"); isFragment {
			index, key.fragmentCount = int(c.parseInt(i)), int(c.parseInt(n))
		}
		if incomplete[key] == nil {
			incomplete[key] = map[int][]byte{}
		}
		fragments := incomplete[key]
		fragments[index] = record.Value
		if len(fragments) < key.fragmentCount {
			continue
		}
		var value []byte
		for _, i := range slices.Sorted(maps.Keys(fragments)) {
			value = append(value, fragments[i]...)
		}
		if _, isDuplicate := complete[pos]; isDuplicate {
			c.summary.DuplicateDeadLetterCount++
		}
		complete[pos] = producedRecord{record.Key, value}
		delete(incomplete, key)
	}
	c.summary.DeadLetterCount = len(complete)
	return complete
}

// compareTotalsView compares a view's totals with the table. A view may be missing only rows that a loader has logged.
func (c *checker) compareTotalsView(target string) {
	incompleteBatches, predicate := map[string]bool{}, "1"
	if c.route.isExpiring != nil {
		predicate = UnexpiredPredicate
	}
	for _, row := range c.route.QueryRows(`SELECT batch, day, sum(n), sum(total) FROM (
			SELECT _batch AS batch, day, toInt64(-1) AS n, -toInt64(id) AS total FROM events WHERE ` + predicate + `
			UNION ALL SELECT batch, day, toInt64(rows), toInt64(ids) FROM ` + target + `
		) GROUP BY batch, day HAVING sum(n) != 0 OR sum(total) != 0`) {
		if c.parseInt(row[2]) >= 0 {
			c.reportMismatch("%s has %s surplus rows, and an ID sum that differs by %s, for batch %s and day %s", target, row[2],
				row[3], row[0], row[1])
		} else {
			incompleteBatches[row[0]] = true
		}
	}
	for batch := range incompleteBatches {
		c.summary.IncompleteBatchCount++
		isLogged := "0"
		for _, r := range c.listLoggedGaps(batch) {
			isLogged += fmt.Sprintf(" OR _partition = %d AND _offset >= %d AND _offset < %d", r.Partition, r.From, r.To)
		}
		if n := c.route.QueryInt(fmt.Sprintf("SELECT count() FROM events WHERE _batch = %s AND NOT (%s)", batch, isLogged)); n > 0 {
			c.reportMismatch("%s is missing rows of batch %s, and %d of the batch's rows are in no logged range", target, batch, n)
		}
	}
}

// listLoggedGaps returns the offsets in the "views_unsure" log entries for batchID, or for all batches if batchID is "".
func (c *checker) listLoggedGaps(batchID string) (ranges offset.Ranges) {
	for line := range strings.Lines(c.route.Log()) {
		var entry struct {
			Event, Offsets string
			Batch          json.Number
		}
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Event != "views_unsure" {
			continue
		}
		if batchID != "" && entry.Batch.String() != batchID {
			continue
		}
		for span := range strings.SplitSeq(entry.Offsets, ",") {
			var r offset.Range
			if _, err := fmt.Sscanf(span, "%d:%d-%d", &r.Partition, &r.From, &r.To); err != nil {
				c.t.Fatalf("%s: %v", line, err)
			}
			r.To++
			ranges = append(ranges, r)
		}
	}
	return ranges
}
