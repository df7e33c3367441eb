package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/clickhouse"
	"loader/internal/config"
	"loader/internal/kafka"
	"loader/internal/report"
)

func newSagaCommand() *cobra.Command {
	return newParentCommand("saga", "Report on the sagas in saga_events",
		newSagaStatsCommand(), newSagaStuckCommand(), newSagaFailedCommand(), newSagaShowCommand())
}

type sagaQuery[T any] func(context.Context, *clickhouse.Client, report.SagaScope) (T, error)

// configureSagaReport gives cmd the flags and the body of a report on many sagas.
func configureSagaReport[T any](cmd *cobra.Command, rowLimit uint32, query sagaQuery[T], printTable func(io.Writer, T)) {
	scope := addSagaStateFlags(cmd)
	cmd.Flags().Var(newNameList(&scope.Types), "saga-type", "only sagas of these types")
	flags := addReportFlags(cmd, &scope.Scope, rowLimit)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.runReport(cmd.Context(), func(client *clickhouse.Client) (T, error) {
			return query(cmd.Context(), client, *scope)
		}, printTable)
	}
}

// addSagaStateFlags defines the flags that determine the state of a saga.
func addSagaStateFlags(cmd *cobra.Command) *report.SagaScope {
	scope := &report.SagaScope{StuckAfter: time.Hour}
	flags := cmd.Flags()
	flags.Var(config.NewScalar(&scope.StuckAfter, "DURATION", parseStuckAfter, formatStuckAfter), "stuck-after",
		"time without progress after which a saga that has not ended is stuck")
	flags.Var(newNameList(&scope.CompletedOn), "completed-on", "event types that complete a saga, for sagas that send no status")
	flags.Var(newNameList(&scope.CompensatedOn), "compensated-on", "event types that end a saga as compensated")
	flags.Var(newNameList(&scope.FailedOn), "failed-on", "event types that end a saga as failed")
	return scope
}

// parseStuckAfter accepts a duration or a number of days. Its seconds must fit in an int32.
func parseStuckAfter(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	duration, err := time.ParseDuration(text)
	if strings.HasSuffix(text, "d") {
		now := time.Now()
		var start time.Time
		start, err = kafka.ParseTime(text, now)
		duration = now.Sub(start)
	}
	if err != nil || duration < 0 || duration.Seconds() > math.MaxInt32 {
		return 0, errors.New("expected a duration such as 90s, 15m or 2d")
	}
	return duration, nil
}

func formatStuckAfter(d time.Duration) string { return strings.Replace(d.String(), "h0m0s", "h", 1) }

func printStuckBeforeRange(w io.Writer, count int64) {
	if count > 0 {
		fmt.Fprintf(w, "\nAlso stuck, with no event in the range: %s. An earlier --since includes them.\n", formatCount(count))
	}
}

func printOmittedCount(w io.Writer, total int64, listed int) {
	if omitted := total - int64(listed); omitted > 0 {
		fmt.Fprintf(w, "... and %s more; raise --limit to see them\n", formatCount(omitted))
	}
}

// formatCurrentStep returns the saga's step, or its latest event type if its events have no steps.
func formatCurrentStep(saga report.Saga) string {
	step := cmp.Or(saga.Step, saga.EventType)
	if saga.Phase == "compensate" {
		return "undo " + step
	}
	return step
}

func formatStepError(kind, message string) string {
	if kind != "" && message != "" {
		return kind + ": " + message
	}
	return kind + message
}

func describeFailure(failure report.Failure) string {
	switch failure {
	case report.CompensationFailed:
		return "A compensation failed, and needs manual intervention"
	case report.NotCompensated:
		return "Steps succeeded, and no compensation was tried"
	case report.NothingToUndo:
		return "Failed with nothing to undo"
	case report.NoSteps:
		return "No event names a step, so what is left to undo is unknown"
	}
	return ""
}
