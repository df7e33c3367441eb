package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loader/internal/clickhouse"
	"loader/internal/kafka"
	"loader/internal/migrate"
	"loader/internal/report"
)

const (
	defaultTimeRange = 7 * 24 * time.Hour
	defaultRowLimit  = 50
	// noRowLimit is for a report that has no --limit.
	noRowLimit = 0
	// maxRowLimit bounds --limit, because the rows are kept in memory.
	maxRowLimit = 100_000
)

// reportFlags are the flags of every report. Except for the connection's, none has the name
// of a flag of `loader run`, so that a sidecar's variables cannot change a result.
type reportFlags struct {
	connection   *connectionFlags
	printer      *resultPrinter
	since, until string
	scope        *report.Scope
}

// addReportFlags defines the flags that fill scope. rowLimit is the default of --limit, or noRowLimit.
func addReportFlags(cmd *cobra.Command, scope *report.Scope, rowLimit uint32) *reportFlags {
	f := &reportFlags{scope: scope}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.since, "since", "", "start of the range: a `TIME`, a date, or an age such as 24h (default 7 days before its end)")
	flags.StringVar(&f.until, "until", "", "end of the range, exclusive, as a `TIME` in the same forms (default now)")
	flags.Var(newIntegerList(&scope.Tenants), "tenant", "only these tenants")
	scope.Limit = 1
	if rowLimit != noRowLimit {
		flags.Uint32Var(&scope.Limit, "limit", rowLimit, "maximum `ROWS` to list")
	}
	printer, outputSetting := newResultPrinter(cmd)
	addFlags(cmd, outputSetting)
	f.printer = printer
	f.connection = addConnectionFlags(cmd)
	flags.SetNormalizeFunc(resolveRangeAlias)
	return f
}

// resolveRangeAlias accepts the other commands' flags for a range. Their variables are not read.
func resolveRangeAlias(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "from":
		return "since"
	case "to":
		return "until"
	}
	return pflag.NormalizedName(name)
}

// runReport completes the scope, connects, calls query and prints its result.
func (f *reportFlags) runReport[T any](
	ctx context.Context, query func(*clickhouse.Client) (T, error), printTable func(io.Writer, T),
) error {
	if err := f.resolveTimeRange(time.Now().Truncate(time.Millisecond)); err != nil {
		return err
	}
	if err := validateScope(f.scope); err != nil {
		return err
	}
	address, err := f.connection.loadAddress()
	if err != nil {
		return err
	}
	client := clickhouse.NewClient(address)
	defer client.Close()
	if err := migrate.CheckSchemaVersion(ctx, client); err != nil {
		return err
	}
	result, err := query(client)
	if err != nil {
		return err
	}
	return f.printer.printResult(result, printTable)
}

func (f *reportFlags) resolveTimeRange(now time.Time) (err error) {
	scope := f.scope
	scope.Until = now
	scope.OpenEnded = f.until == "" || strings.EqualFold(f.until, "now")
	if !scope.OpenEnded {
		scope.Until, err = kafka.ParseTime(f.until, now)
		if err != nil {
			return newUsageError("--until: %w", err)
		}
	}
	scope.Since = scope.Until.Add(-defaultTimeRange)
	if f.since != "" {
		scope.Since, err = kafka.ParseTime(f.since, now)
		if err != nil {
			return newUsageError("--since: %w", err)
		}
	}
	return nil
}

func validateScope(scope *report.Scope) error {
	switch {
	case !scope.Since.Before(scope.Until):
		return newUsageError("--since (%s) must be before --until (%s)", formatTime(scope.Since), formatTime(scope.Until))
	case scope.Since.Year() < 1971 || scope.Until.Year() > 2100: // ClickHouse's dates wrap around outside this range.
		return newUsageError("--since and --until must be between 1971 and 2100")
	case scope.Limit < 1 || scope.Limit > maxRowLimit:
		return newUsageError("--limit must be between 1 and %d", maxRowLimit)
	}
	return nil
}
