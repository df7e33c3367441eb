package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"loader/internal/report"
)

func newSagaFailedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "failed",
		Short:   "List the failed sagas, starting with those that need manual intervention",
		Example: "  loader saga failed --since 24h --tenant 42",
	}
	configureSagaReport(cmd, defaultRowLimit, report.FailedSagas, printFailedSagas)
	return cmd
}

// printFailedSagas prints one section for each kind of failure. result.Sagas is sorted by that kind.
func printFailedSagas(w io.Writer, result *report.Failed) {
	if len(result.Sagas) == 0 {
		fmt.Fprintln(w, "No saga in the range has failed.")
	}
	totals := map[report.Failure]int64{
		report.CompensationFailed: result.CompensationFailed,
		report.NotCompensated:     result.NotCompensated,
		report.NothingToUndo:      result.NothingToUndo,
		report.NoSteps:            result.NoSteps,
	}
	for start := 0; start < len(result.Sagas); {
		failure := result.Sagas[start].Failure
		end := start + 1
		for end < len(result.Sagas) && result.Sagas[end].Failure == failure {
			end++
		}
		if start > 0 {
			fmt.Fprintln(w)
		}
		printFailureSection(w, result.Sagas[start:end], totals[failure])
		start = end
	}
	printCoverage(w, result.Coverage)
}

// printFailureSection prints sagas that have the same kind of failure. total includes the sagas beyond --limit.
func printFailureSection(w io.Writer, sagas []report.Saga, total int64) {
	fmt.Fprintf(w, "%s: %s\n", describeFailure(sagas[0].Failure), formatCount(total))
	printRow(w, "SAGA", "TENANT", "TYPE", "BUSINESS ID", "LAST EVENT", "STEP", "ATTEMPTS", "LAST ERROR")
	for _, saga := range sagas {
		printRow(w, saga.ID, fmt.Sprint(saga.Tenant), saga.Type, saga.BusinessID, formatTime(saga.LastEventAt),
			formatCurrentStep(saga), formatCount(saga.Attempts), formatStepError(saga.ErrorKind, saga.Error))
	}
	printOmittedCount(w, total, len(sagas))
}
