package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/dlq"
	"loader/internal/status"
)

type deadLetterList struct {
	Open     int64                `json:"open"`
	Resolved int64                `json:"resolved"`
	Groups   []*status.ErrorGroup `json:"groups"`
}

func newDLQListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Count dead letters by column and reason, with a sample of each",
		Example: "  loader dlq list --topic audit --table audit_events --since 24h",
		Args:    cobra.NoArgs,
	}
	flags := addReadOnlyRouteFlags(cmd)
	filter := addFilterFlags(flags)
	printer := flags.addOutputFlag()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return runWithStatusReader(flags, func(reader *status.Reader) error {
			list, err := listDeadLetters(cmd.Context(), reader, *filter)
			if err != nil {
				return err
			}
			return printer.printResult(list, printDeadLetterList)
		})
	}
	return cmd
}

func listDeadLetters(ctx context.Context, reader *status.Reader, filter status.Filter) (deadLetterList, error) {
	groups := status.ErrorGroups{}
	err := reader.VisitDeadLetters(ctx, filter, func(message *dlq.Message, isResolved bool) error {
		groups.Add(message, isResolved)
		return nil
	})
	if err != nil {
		return deadLetterList{}, err
	}
	list := deadLetterList{Groups: groups.Sorted()}
	for _, group := range list.Groups {
		list.Open += group.Open
		list.Resolved += group.Resolved
	}
	return list, nil
}

func printDeadLetterList(w io.Writer, list deadLetterList) {
	if len(list.Groups) > 0 {
		printRow(w, "OPEN", "RESOLVED", "LAST WRITTEN", "COLUMN", "REASON")
		for _, group := range list.Groups {
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", formatCount(group.Open), formatCount(group.Resolved),
				group.Last.Format(time.RFC3339), formatCell(group.Column), escapeUnprintable(group.Reason))
		}
		printSamples(w, list.Groups)
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%s open, %s resolved\n", formatCount(list.Open), formatCount(list.Resolved))
}
