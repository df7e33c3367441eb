package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/report"
)

func newSagaShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print a saga's timeline, with the audit events of its traces",
		Long: "Print a saga's timeline, with the audit events of its traces. ID is a saga id, or a business id,\n" +
			"which may match several sagas. Exits 1 if it matches none.",
		Example: "  loader saga show ORD-1042\n  loader saga show ORD-1042 --tenant 42 --since 90d",
		Args:    cobra.ExactArgs(1),
	}
	scope := addSagaStateFlags(cmd)
	flags := addReportFlags(cmd, &scope.Scope, defaultRowLimit)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := args[0]
		if strings.TrimSpace(id) == "" {
			return newUsageError("the ID is empty")
		}
		return flags.runReport(cmd.Context(), func(client *clickhouse.Client) (*report.Timelines, error) {
			return queryTimelines(cmd.Context(), client, *scope, id)
		}, printTimelines)
	}
	return cmd
}

// queryTimelines returns an error if no saga matches id.
func queryTimelines(ctx context.Context, client *clickhouse.Client, scope report.SagaScope, id string) (*report.Timelines, error) {
	result, err := report.SagaTimelines(ctx, client, scope, id)
	if err != nil || len(result.Sagas) > 0 {
		return result, err
	}
	var freshness strings.Builder
	printFreshness(&freshness, result.Coverage)
	return nil, fmt.Errorf("no saga has %q as its id, or as its business id since %s (see --since). %s",
		id, result.Since.Add(-report.Lookback).Format(time.DateOnly), strings.Join(strings.Fields(freshness.String()), " "))
}

func printTimelines(w io.Writer, result *report.Timelines) {
	for _, timeline := range result.Sagas {
		printTimeline(w, timeline)
		fmt.Fprintln(w)
	}
	if result.More {
		fmt.Fprintln(w, "More sagas match; raise --limit, or choose a --tenant.")
	}
	printFreshness(w, result.Coverage)
}

// printTimeline merges the saga's events and its audit events by time.
func printTimeline(w io.Writer, timeline report.Timeline) {
	fmt.Fprintf(w, "Saga %s, type %s, business id %s, tenant %d\n",
		escapeUnprintable(timeline.ID), formatCell(timeline.Type), formatCell(timeline.BusinessID), timeline.Tenant)
	fmt.Fprintf(w, "%s.\n\n", describeState(timeline.Saga))
	printRow(w, "TIME (UTC)", "WHAT", "STEP OR EVENT", "OUTCOME", "TOOK", "STATUS", "DETAIL")
	auditEvents := timeline.Audit
	for _, event := range timeline.Events {
		for len(auditEvents) > 0 && auditEvents[0].Time.Before(event.Time) {
			printAuditEventRow(w, auditEvents[0])
			auditEvents = auditEvents[1:]
		}
		printSagaEventRow(w, event)
	}
	for _, event := range auditEvents {
		printAuditEventRow(w, event)
	}
	if len(timeline.Audit) == report.MaxTraced {
		fmt.Fprintf(w, "Only the last %d audit events are shown; see `loader audit search --trace`.\n", report.MaxTraced)
	}
}

func describeState(saga report.Saga) string {
	switch saga.State {
	case "stuck":
		step := cmp.Or(formatCurrentStep(saga), "its start")
		return fmt.Sprintf("Stuck at %s for %s", escapeUnprintable(step), formatDuration(time.Since(saga.ProgressAt)))
	case "failed":
		return "Failed. " + strings.Replace(describeFailure(saga.Failure), "Failed with", "There is", 1)
	}
	return strings.ToUpper(saga.State[:1]) + saga.State[1:]
}

func printAuditEventRow(w io.Writer, event report.AuditEvent) {
	detail := strings.TrimSpace(fmt.Sprintf("actor %d %s", event.Actor, formatResource(event)))
	printRow(w, formatTimeMillis(event.Time), "audit", event.Type, "", "", "", detail)
}

func printSagaEventRow(w io.Writer, event report.SagaEvent) {
	kind := "-> step"
	if event.Phase == "compensate" {
		kind = "<- undo"
	} else if event.Step == "" {
		kind = "event"
	}
	outcome := event.Outcome
	if event.Attempt > 1 {
		outcome = strings.TrimSpace(fmt.Sprintf("%s (attempt %d)", outcome, event.Attempt))
	}
	duration := ""
	if event.DurationMS > 0 {
		duration = fmt.Sprintf("%dms", event.DurationMS)
	}
	printRow(w, formatTimeMillis(event.Time), kind, cmp.Or(event.Step, event.Type), outcome, duration, event.Status,
		formatStepError(event.ErrorKind, event.Error))
}
