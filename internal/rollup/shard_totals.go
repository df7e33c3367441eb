package rollup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"loader/internal/catalog"
	"loader/internal/chsql"
	"loader/internal/clickhouse"
	"loader/internal/table"
	"loader/internal/wait"
)

const (
	// builtInTTL is the TTL of audit_events as migrate creates it. A table whose TTL was extended may have
	// lost older rows to this one.
	builtInTTL = 180 * 24 * time.Hour
	// insertPollInterval is also the time allowed for an insert that the server does not list, such as one
	// on another replica, to reach the totals.
	insertPollInterval = time.Second
	// hoursPerRebuild limits the server's memory for one INSERT.
	hoursPerRebuild = 24
)

// hourRange is the starts of the first and the last hour, in Unix seconds.
type hourRange struct{ first, last int64 }

// shardTotals runs the queries on one shard's events and totals.
type shardTotals struct {
	client                   *clickhouse.Client
	eventsTable, totalsTable string
	// expiredPredicate is true for a tenant, hour and event type that are past the TTL.
	expiredPredicate string
	// firstCompleteHour, in Unix seconds, is the first hour from which rows have expired only where
	// expiredPredicate is true. The total of an earlier hour is never decreased.
	firstCompleteHour int64
}

func newShardTotals(client *clickhouse.Client, shard catalog.Shard) shardTotals {
	totals := shardTotals{client: shard.DeriveClient(client), eventsTable: shard.SQLName(), totalsTable: findTotalsTable(shard)}
	totals.expiredPredicate, totals.firstCompleteHour = describeExpiry(shard.Table)
	return totals
}

func describeExpiry(events *table.Table) (expiredPredicate string, firstCompleteHour int64) {
	keyColumns := []string{"tenant_id", "event_time", "event_date", "event_type"}
	for _, name := range chsql.Names(events.TTLPredicate) {
		if events.Column(name) != nil && !slices.Contains(keyColumns, name) {
			return "0", math.MaxInt64 // The TTL cannot be evaluated on the totals.
		}
	}
	const day = 24 * time.Hour // The built-in TTL deletes whole days.
	return cmp.Or(events.TTLPredicate, "0"), time.Now().Add(day - builtInTTL).Truncate(day).Unix()
}

// queryHourRange returns the hours spanned by the events that satisfy rangePredicate.
func (t shardTotals) queryHourRange(ctx context.Context, rangePredicate string) (hours hourRange, hasRows bool, err error) {
	rows, err := t.client.QueryRows(ctx, fmt.Sprintf(
		"SELECT toUnixTimestamp(toStartOfHour(min(event_time))), toUnixTimestamp(toStartOfHour(max(event_time))) "+
			"FROM %s WHERE %s HAVING count() > 0", t.eventsTable, rangePredicate))
	if err != nil || len(rows) == 0 {
		return hourRange{}, false, err
	}
	return hourRange{first: rows[0].Int(0), last: rows[0].Int(1)}, true, nil
}

// buildUnionQuery selects each event with events = 1 and each total as total, in the hours that satisfy
// hourCondition. The totals outlive the events, so the query omits everything past the TTL.
func (t shardTotals) buildUnionQuery(hourCondition string) string {
	return fmt.Sprintf(`SELECT tenant_id, hour, event_type, events, total FROM (SELECT *, hour AS event_time, toDate(hour) AS event_date FROM (
	SELECT tenant_id, toStartOfHour(event_time) AS hour, event_type, toUInt64(1) AS events, toUInt64(0) AS total
	FROM %[1]s WHERE hour %[2]s
	UNION ALL SELECT tenant_id, hour_bucket AS hour, event_type, toUInt64(0) AS events, finalizeAggregation(total_count) AS total
	FROM %[3]s WHERE hour %[2]s
	)) WHERE NOT (%[4]s)`, t.eventsTable, hourCondition, t.totalsTable, t.expiredPredicate)
}

// querySample weights each count by a hash of its tenant and event type, so that one sum per hour compares all of them.
func (t shardTotals) querySample(ctx context.Context, hours hourRange) (sample, error) {
	union := t.buildUnionQuery("BETWEEN " + formatDateTime(hours.first) + " AND " + formatDateTime(hours.last))
	rows, err := t.client.QueryRows(ctx, fmt.Sprintf(`SELECT toUnixTimestamp(hour), toInt64(sum(events)), toInt64(sum(total)),
	sum(bitOr(cityHash64(tenant_id, event_type), 1) * toUInt64(events - total)) = 0
FROM (%s) GROUP BY hour`, union))
	if err != nil {
		return nil, err
	}
	result := sample{}
	for _, row := range rows {
		hour, eventCount, total, isEqual := row.Int(0), row.Int(1), row.Int(2), row.Int(3) == 1
		// An earlier, shorter TTL or a dropped partition leaves hours without events.
		isUnverified := total > eventCount && (eventCount == 0 || hour < t.firstCompleteHour)
		result[hour] = hourCounts{eventCount: eventCount, total: total, matches: isEqual || isUnverified, isUnverified: isUnverified}
	}
	return result, nil
}

// rebuildHours adds the difference to each total. Unsigned sums wrap around, so that corrects a total in
// either direction without a delete.
func (t shardTotals) rebuildHours(ctx context.Context, hours []int64) error {
	for chunk := range slices.Chunk(hours, hoursPerRebuild) {
		literals := make([]string, len(chunk))
		for i, hour := range chunk {
			literals[i] = formatDateTime(hour)
		}
		err := t.client.Exec(ctx, fmt.Sprintf(
			"INSERT INTO %s (tenant_id, hour_bucket, event_type, total_count) SETTINGS insert_deduplication_token = '%s' "+
				"SELECT tenant_id, hour, event_type, sumState(toUInt64(events - total)) FROM (%s) GROUP BY 1, 2, 3 "+
				"HAVING sum(events) > sum(total) OR sum(events) < sum(total) AND toUnixTimestamp(hour) >= %d",
			t.totalsTable, rand.Text(), t.buildUnionQuery("IN ("+strings.Join(literals, ", ")+")"), t.firstCompleteHour))
		if err != nil {
			return err
		}
	}
	return nil
}

// waitForRunningInserts waits for the inserts that began before the call. An insert writes the events before the totals.
func (t shardTotals) waitForRunningInserts(ctx context.Context) error {
	startTime := time.Now()
	for {
		if err := wait.Sleep(ctx, insertPollInterval); err != nil {
			return err
		}
		running, err := t.client.QueryRows(ctx, fmt.Sprintf("SELECT 1 FROM system.processes WHERE startsWith(query, %s) AND elapsed > %f",
			chsql.String("INSERT INTO "+t.eventsTable), time.Since(startTime).Seconds()))
		if err != nil || len(running) == 0 {
			return err
		}
	}
}

func formatDateTime(unixSeconds int64) string {
	return fmt.Sprintf("toDateTime(%d, 'UTC')", unixSeconds)
}
