package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/report"
)

func newAuditTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "top",
		Short:   "List a tenant's most frequent event types",
		Example: "  loader audit top --tenant 42 --since 24h",
		Args:    cobra.NoArgs,
	}
	var scope report.Scope
	flags := addReportFlags(cmd, &scope, defaultRowLimit)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(scope.Tenants) == 0 {
			return newUsageError("--tenant is required")
		}
		return flags.runReport(cmd.Context(), func(client *clickhouse.Client) (*report.Top, error) {
			return report.AuditTop(cmd.Context(), client, scope)
		}, printTopEventTypes)
	}
	return cmd
}

func printTopEventTypes(w io.Writer, result *report.Top) {
	if len(result.Types) == 0 {
		fmt.Fprintln(w, noEventsMessage)
	} else {
		printRow(w, "EVENT TYPE", "EVENTS", "SHARE")
	}
	for _, eventType := range result.Types {
		printRow(w, eventType.Type, formatCount(eventType.Events), formatPercent(eventType.Share))
	}
	printCoverage(w, result.Coverage)
}
