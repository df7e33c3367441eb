// Command reports fills audit_events and saga_events, runs every report through the loader binary,
// checks each result against plain SQL, and prints a Markdown table of times and rows read.
//
// Rows are inserted in batches, in time order, and only the server's background merges merge the parts.
// A report is timed from the start of its process to its exit.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"

	"loader/bench/harness"
	"loader/internal/devstack"
)

type options struct {
	eventCount          int
	runCount            int
	concurrentSagaCount int
	clickHouseURL       string
	namePattern         *regexp.Regexp
}

func main() {
	o := &options{eventCount: 20_000_000, runCount: 5, concurrentSagaCount: 64, namePattern: regexp.MustCompile("")}
	harness.RegisterCountFlag(&o.eventCount, "events", "`number` of rows in each table")
	harness.RegisterCountFlag(&o.runCount, "runs", "`number` of runs of each report; the table shows the median")
	harness.RegisterCountFlag(&o.concurrentSagaCount, "together", "`number` of concurrent sagas, which determines the duration of each saga")
	flag.Func("only", "run only the reports whose names match this `pattern`", func(pattern string) (err error) {
		o.namePattern, err = regexp.Compile(pattern)
		return err
	})
	flag.StringVar(&o.clickHouseURL, "clickhouse", "", "`URL` of a database to keep; empty tables are filled (default a temporary server)")
	os.Exit(harness.Main(o.run))
}

func (o *options) run(ctx context.Context, binaries harness.BinaryDirectory) error {
	url := o.clickHouseURL
	if url == "" {
		server, err := devstack.StartClickHouse(ctx, binaries.Devstack(), devstack.ClickHouseOptions{})
		if err != nil {
			return err
		}
		defer server.Close()
		url = server.Client().URL()
	}
	sql, err := devstack.NewClient(url)
	if err != nil {
		return err
	}
	if err := harness.Migrate(ctx, binaries, sql); err != nil {
		return err
	}
	if err := fillTables(ctx, sql, o.eventCount, o.concurrentSagaCount); err != nil {
		return err
	}
	reports, err := listReports(ctx, sql)
	if err != nil {
		return err
	}
	fmt.Print("| Report | Seconds | Server CPU s | Rows read | Server MiB |\n|---|---|---|---|---|\n")
	for _, r := range reports {
		if !o.namePattern.MatchString(r.name) {
			continue
		}
		cells, err := measureReport(ctx, binaries.Loader(), sql, r, o.runCount)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Printf("| %s | %s |\n", r.name, cells)
	}
	return nil
}
