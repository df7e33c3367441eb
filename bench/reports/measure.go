package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"loader/bench/harness"
	"loader/internal/devstack"
)

// serverUsageQuery takes the run count and the start time in microseconds. It returns the CPU seconds and
// the rows read per run, and the peak memory in MiB.
const serverUsageQuery = `SELECT
	toDecimalString(sum(ProfileEvents['UserTimeMicroseconds'] + ProfileEvents['SystemTimeMicroseconds']) / %[1]d / 1e6, 2),
	intDiv(sum(read_rows), %[1]d), intDiv(max(memory_usage), 1048576)
FROM system.query_log
WHERE type = 'QueryFinish' AND query_kind = 'Select' AND current_database = currentDatabase()
	AND toUnixTimestamp64Micro(query_start_time_microseconds) > %[2]d`

// measureReport returns the table cells of r: the median wall time, and the server's usage from system.query_log.
func measureReport(ctx context.Context, loaderPath string, sql devstack.Client, r report, runCount int) (string, error) {
	expectedCount, err := sql.QueryInt(ctx, r.expectedQuery)
	if err != nil {
		return "", err
	}
	startMicros, err := sql.QueryInt(ctx, "SELECT toUnixTimestamp64Micro(now64(6))")
	if err != nil {
		return "", err
	}
	var wallTimes harness.Samples[time.Duration]
	for range runCount {
		// The cache would let a run skip the granules that did not match in the previous run.
		if err := sql.Exec(ctx, "SYSTEM DROP QUERY CONDITION CACHE"); err != nil {
			return "", err
		}
		output, elapsed, err := runReport(ctx, loaderPath, sql.URL(), r.args)
		if err != nil {
			return "", err
		}
		if count := r.extractCount(output); count != int(expectedCount) {
			return "", fmt.Errorf("got %d, expected %d from %s", count, expectedCount, r.expectedQuery)
		}
		wallTimes = append(wallTimes, elapsed)
	}
	if err := sql.Exec(ctx, "SYSTEM FLUSH LOGS query_log"); err != nil {
		return "", err
	}
	rows, err := sql.QueryRows(ctx, fmt.Sprintf(serverUsageQuery, runCount, startMicros))
	if err != nil {
		return "", err
	}
	rowsRead, err := strconv.ParseInt(rows[0][1], 10, 64)
	return fmt.Sprintf("%.2f | %s | %s | %s", wallTimes.Median(time.Duration.Seconds), rows[0][0], humanize.Comma(rowsRead), rows[0][2]), err
}

func runReport(ctx context.Context, loaderPath, clickHouseURL, args string) (output result, elapsed time.Duration, err error) {
	cmd := exec.CommandContext(ctx, loaderPath, append(strings.Fields(args), "--output", "json", "--clickhouse", clickHouseURL)...)
	cmd.Env, cmd.Stderr = devstack.CleanEnviron(), os.Stderr
	start := time.Now()
	stdout, err := cmd.Output()
	elapsed = time.Since(start)
	if err == nil {
		err = json.Unmarshal(stdout, &output)
	}
	return output, elapsed, err
}
