package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/report"
)

func newSagaStuckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stuck",
		Short:   "List the sagas that have not ended and make no progress, longest first",
		Example: "  loader saga stuck --stuck-after 15m --saga-type checkout",
	}
	configureSagaReport(cmd, defaultRowLimit, report.StuckSagas, printStuckSagas)
	return cmd
}

func printStuckSagas(w io.Writer, result *report.Stuck) {
	if result.Stuck == 0 {
		fmt.Fprintln(w, "No saga in the range is stuck.")
	} else {
		printRow(w, "SAGA", "TENANT", "TYPE", "BUSINESS ID", "STUCK FOR", "STEP", "OUTCOME", "ATTEMPTS", "LAST ERROR")
	}
	for _, saga := range result.Sagas {
		printRow(w, saga.ID, fmt.Sprint(saga.Tenant), saga.Type, saga.BusinessID, formatDuration(time.Duration(saga.Seconds)*time.Second),
			formatCurrentStep(saga.Saga), saga.Outcome, formatCount(saga.Attempts), formatStepError(saga.ErrorKind, saga.Error))
	}
	printOmittedCount(w, result.Stuck, len(result.Sagas))
	printStuckBeforeRange(w, result.StuckBeforeRange)
	printCoverage(w, result.Coverage)
}
