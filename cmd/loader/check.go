package main

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loader/internal/check"
	"loader/internal/clickhouse"
	"loader/internal/config"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Decode a file of records against a table, and write nothing",
		Long: "Decode a file of records, or standard input, against a table, and write nothing. Records are\n" +
			"JSON lines or pretty-printed JSON, exported dead letters, an Avro container file, or\n" +
			"length-prefixed values. Exits 3 if any record would be dead-lettered.",
		Example: "  loader check --table audit_events sample.jsonl\n" +
			"  kcat -C -b localhost -t audit -c 1000 | loader check --table audit_events\n" +
			"  kcat -C -b localhost -t orders -c 1000 -f '%R%s' | " +
			"loader check --table orders --format avro --schema-registry http://localhost:8081",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addRouteFlags(cmd, config.New())
	flags.hide("brokers", "group", "from", "dlq-topic")
	flags.hideSettings(flags.config.Process.Log.Settings())
	flags.hideSettings(flags.config.Route.Loading.Settings())
	printer := flags.addOutputFlag()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		route, err := flags.loadSingleRoute()
		if err != nil {
			return err
		}
		if route.Table == "" {
			return newUsageError("--table is required")
		}
		if len(args) == 0 && isTerminal(os.Stdin) {
			return newUsageError("name a FILE, or pipe records in")
		}
		report, err := checkFile(cmd, getFileArgument(args), &flags.config.Process, route)
		if err != nil {
			return err
		}
		if report.Records == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "loader: the input contains no records, so nothing was checked")
		}
		if err := printer.printResult(report, printCheck); err != nil {
			return err
		}
		if report.DeadLettered > 0 {
			return errFindings
		}
		return nil
	}
	return cmd
}

func checkFile(cmd *cobra.Command, path string, process *config.Process, route config.Route) (*check.Report, error) {
	address, err := process.ClickHouse.BuildAddress()
	if err != nil {
		return nil, usageError{err}
	}
	budget, err := newMemoryBudget(process.Memory, 1)
	if err != nil {
		return nil, usageError{err}
	}
	file, err := openInput(path, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	input, err := check.Open(cmd.Context(), file, route.Decoding.Encoding.Format)
	if err != nil {
		return nil, err
	}
	decodeOptions, err := route.Decoding.BuildOptions(input.Schema)
	if err != nil {
		return nil, usageError{err}
	}
	decodeOptions.MaxRowsSize = budget.MaxRecordRowsBytes()
	client := clickhouse.NewClient(address)
	defer client.Close()
	options := check.Options{Table: route.Table, AtLeastOnce: route.Delivery == config.AtLeastOnce, Decode: decodeOptions}
	return check.Run(cmd.Context(), client, options, input)
}

func printCheck(w io.Writer, report *check.Report) {
	for _, recordError := range report.Errors {
		if recordError.Line > 0 {
			fmt.Fprintf(w, "line %d: %s\n", recordError.Line, escapeUnprintable(recordError.Message))
		} else {
			fmt.Fprintf(w, "record %d: %s\n", recordError.Record, escapeUnprintable(recordError.Message))
		}
	}
	if omitted := report.DeadLettered - int64(len(report.Errors)); omitted > 0 {
		fmt.Fprintf(w, "... and %s more\n", formatCount(omitted))
	}
	printNameCounts(w, "Fields that match no column", report.UnknownFields)
	printNameCounts(w, "Columns stored as zero because the field is absent", report.ZeroedColumns)
	if report.Expired > 0 {
		fmt.Fprintf(w, "\nRows past the table's TTL, which only its views would keep: %s\n", formatCount(report.Expired))
	}
	if report.Note != "" {
		fmt.Fprintf(w, "\n%s\n", report.Note)
	}
	fmt.Fprintf(w, "\n%s: %s good (%s), %s bad\n", english.Plural(int(report.Records), "record", ""),
		formatCount(report.Records-report.DeadLettered), english.Plural(int(report.Rows), "row", ""), formatCount(report.DeadLettered))
}

func printNameCounts(w io.Writer, title string, counts []check.Count) {
	if len(counts) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, count := range counts {
		fmt.Fprintf(w, "  %s\t%s\n", escapeUnprintable(count.Name), formatCount(count.Count))
	}
}
