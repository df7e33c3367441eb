package oracle

import (
	"fmt"
	"slices"
)

// rowView is a view that copies the position of each row that it includes. Unlike per-batch totals,
// positions can be compared with the topic for rows that the table does not retain.
type rowView struct {
	name     string
	includes func(Row) bool
}

func (r *Route) addRowView(name, condition string, includes func(Row) bool) {
	r.t.Helper()
	r.Exec("CREATE TABLE " + name + " (partition UInt32, offset UInt64, row UInt32) ENGINE = MergeTree ORDER BY (partition, offset) " +
		"SETTINGS non_replicated_deduplication_window = 10000")
	r.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s_mv TO %[1]s AS SELECT _partition AS partition, _offset AS offset, _row AS row "+
		"FROM events WHERE %s", name, condition))
	r.rowViews = append(r.rowViews, rowView{name: name, includes: includes})
}

// UnexpiredPredicate is the condition that a view of BuildTotalsQuery needs after AddTTL.
const UnexpiredPredicate = "id % 10 != 3"

// AddTTL makes one row in ten expire on arrival, and adds a view that must receive each expired row once.
func (r *Route) AddTTL() {
	r.t.Helper()
	r.isExpiring = func(row Row) bool { return row.ID%10 == 3 }
	r.Exec("ALTER TABLE events MODIFY TTL toDate(day + 1) DELETE WHERE NOT (" + UnexpiredPredicate + ")")
	r.Exec("ALTER TABLE events MODIFY SETTING merge_with_ttl_timeout = 1")
	r.Exec("DROP VIEW totals_mv") // An ALTER would change the view's tokens until the server restarts.
	r.Exec("CREATE MATERIALIZED VIEW totals_mv TO totals AS " + BuildTotalsQuery(UnexpiredPredicate))
	r.addRowView("expired", "NOT ("+UnexpiredPredicate+")", r.isExpiring)
}

// AddRejectingView adds a view that throws on each ID that is a multiple of period, and must receive
// every other record once.
func (r *Route) AddRejectingView(period uint64) {
	r.t.Helper()
	r.isRejectedByView = func(row Row) bool { return row.ID%period == 0 }
	r.addRowView("rejecting", fmt.Sprintf("throwIf(id %% %d = 0, 'a rejected id') = 0", period), func(Row) bool { return true })
}

func (r *Route) hasViewRejection(rows []Row) bool {
	return r.isRejectedByView != nil && slices.ContainsFunc(rows, r.isRejectedByView)
}

// compareRowView allows a row to be missing only if a view rejects its record, or the log reports its offset.
func (c *checker) compareRowView(view rowView) {
	counts := map[[3]int64]int{}
	for _, row := range c.route.QueryRows("SELECT partition, offset, row FROM " + view.name) {
		counts[[3]int64{c.parseInt(row[0]), c.parseInt(row[1]), c.parseInt(row[2])}]++
	}
	loggedGaps := c.listLoggedGaps("")
	for pos, record := range c.route.produced {
		rows := decodeRows(record.value)
		for i, row := range rows {
			count := counts[[3]int64{pos.partition, pos.offset, int64(i)}]
			isRequired := view.includes(row) && !c.route.hasViewRejection(rows) && !loggedGaps.Contains(pos.offsetPosition())
			if count > 1 || count == 0 && isRequired {
				c.reportMismatch("%s has row %d of record %v %d times", view.name, i, pos, count)
			}
		}
	}
}
