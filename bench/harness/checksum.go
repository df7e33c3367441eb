package harness

import (
	"context"
	"fmt"
	"strings"

	"loader/internal/devstack"
	"loader/internal/workload"
)

// RowChecker verifies that all runs on one topic store the same rows, in any order.
type RowChecker struct {
	table            string
	expectedRowCount int64
	firstChecksums   map[checksumKind]runChecksum
}

type checksumKind string

const (
	exactChecksum      checksumKind = "bytes"         // of each row's data columns, partition and offset
	normalizedChecksum checksumKind = "rows"          // of the same columns, with nested JSON normalized
	hourlyChecksum     checksumKind = "hourly totals" // of audit_events_hourly
)

type runChecksum struct {
	runName string
	value   int64
}

// NewRowChecker returns a checker for the runs that load the whole topic.
func NewRowChecker(t *Topic) *RowChecker {
	return &RowChecker{table: t.Workload.Table, expectedRowCount: int64(t.Counts.Rows), firstChecksums: map[checksumKind]runChecksum{}}
}

// CheckRows compares the table in the database of sql with the expected row count and with the
// checksums of earlier runs. If rewritesJSON is set, payload_json is compared only in normalized form.
func (c *RowChecker) CheckRows(ctx context.Context, sql devstack.Client, runName string, rewritesJSON bool) error {
	if err := c.checkCounts(ctx, sql); err != nil {
		return err
	}
	queries, err := c.buildChecksumQueries(ctx, sql)
	if err != nil {
		return err
	}
	if rewritesJSON {
		delete(queries, exactChecksum)
	}
	for kind, query := range queries {
		value, err := sql.QueryInt(ctx, query)
		if err != nil {
			return err
		}
		first, found := c.firstChecksums[kind]
		switch {
		case !found:
			c.firstChecksums[kind] = runChecksum{runName: runName, value: value}
		case first.value != value:
			return fmt.Errorf("%s and %s stored different %s", runName, first.runName, kind)
		}
	}
	return nil
}

func (c *RowChecker) checkCounts(ctx context.Context, sql devstack.Client) error {
	queries := []string{"SELECT count() FROM " + c.table, "SELECT uniqExact(_partition, _offset) FROM " + c.table}
	if c.table == workload.AuditTable {
		queries = append(queries, "SELECT sumMerge(total_count) FROM audit_events_hourly")
	}
	for _, query := range queries {
		count, err := sql.QueryInt(ctx, query)
		if err != nil {
			return err
		}
		if count != c.expectedRowCount {
			return fmt.Errorf("%s returned %d, expected %d", query, count, c.expectedRowCount)
		}
	}
	return nil
}

func (c *RowChecker) buildChecksumQueries(ctx context.Context, sql devstack.Client) (map[checksumKind]string, error) {
	columns, err := ListColumns(ctx, sql, c.table)
	if err != nil {
		return nil, err
	}
	columnList := "_partition, _offset"
	for _, column := range columns {
		if column.IsData() {
			columnList += ", " + column.Name
		}
	}
	normalizedList := strings.Replace(columnList, "payload_json", "JSONExtractRaw(payload_json)", 1)
	queries := map[checksumKind]string{
		exactChecksum:      formatChecksumQuery(columnList, c.table),
		normalizedChecksum: formatChecksumQuery(normalizedList, c.table),
	}
	if c.table == workload.AuditTable {
		queries[hourlyChecksum] = formatChecksumQuery("*",
			"(SELECT tenant_id, hour_bucket, event_type, sumMerge(total_count) FROM audit_events_hourly GROUP BY ALL)")
	}
	return queries, nil
}

// formatChecksumQuery hashes the text of each row, because the hash of a NULL is NULL, which sum would skip.
func formatChecksumQuery(columnList, source string) string {
	return fmt.Sprintf("SELECT toInt64(sum(cityHash64(toString(tuple(%s))))) FROM %s", columnList, source)
}
