package main

import (
	"fmt"
	"io"
	"strings"
	"uuid"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/report"
)

func newAuditSearchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search",
		Short: "List the latest events of a tenant, an actor, a resource, a request or a trace",
		Example: "  loader audit search --tenant 42 --actor 7 --since 24h\n" +
			"  loader audit search --trace 4bf92f3577b34da6a3ce929d0e0e4736 --output json",
		Args: cobra.NoArgs,
	}
	var search report.Search
	cmd.Flags().Var(newIntegerList(&search.Actors), "actor", "only events of these actors")
	cmd.Flags().Var(newOpaqueIDList(&search.Resources), "resource", "only events on this resource; may be repeated")
	cmd.Flags().Var(newNameList(&search.ResourceTypes), "resource-type", "only events on resources of these types")
	cmd.Flags().Var(newUUIDList(&search.Requests), "request", "only events of these requests")
	cmd.Flags().Var(newOpaqueIDList(&search.Traces), "trace", "only events of this trace; may be repeated")
	cmd.Flags().Var(newNameList(&search.EventTypes), "event-type", "only events of these types")
	flags := addReportFlags(cmd, &search.Scope, defaultRowLimit)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(search.Tenants)+len(search.Actors)+len(search.Resources)+len(search.Requests)+len(search.Traces) == 0 {
			return newUsageError("give at least one of --tenant, --actor, --resource, --request and --trace")
		}
		return flags.runReport(cmd.Context(), func(client *clickhouse.Client) (*report.SearchResult, error) {
			return report.AuditSearch(cmd.Context(), client, search)
		}, printSearchResult)
	}
	return cmd
}

func printSearchResult(w io.Writer, result *report.SearchResult) {
	if len(result.Events) == 0 {
		fmt.Fprintln(w, noEventsMessage)
	} else {
		printRow(w, "TIME (UTC)", "TENANT", "ACTOR", "EVENT TYPE", "RESOURCE", "IP", "REQUEST", "TRACE")
	}
	for _, event := range result.Events {
		ip := strings.TrimPrefix(event.IP, "::ffff:")
		if ip == "::" {
			ip = ""
		}
		requestID := event.RequestID
		if requestID == uuid.Nil().String() {
			requestID = ""
		}
		printRow(w, formatTimeMillis(event.Time), fmt.Sprint(event.Tenant), fmt.Sprint(event.Actor), event.Type,
			formatResource(event), ip, requestID, event.TraceID)
	}
	if result.More {
		fmt.Fprintln(w, "... and older ones; raise --limit to see them")
	}
	printCoverage(w, result.Coverage)
}
