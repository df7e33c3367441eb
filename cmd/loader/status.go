package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"loader/internal/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each partition's committed offset, lag, owner, in-doubt inserts and dead letters",
		Example: "  loader status --topic audit --table audit_events",
		Args:    cobra.NoArgs,
	}
	flags := addReadOnlyRouteFlags(cmd)
	printer := flags.addOutputFlag()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return runWithStatusReader(flags, func(reader *status.Reader) error {
			result, err := reader.FetchStatus(cmd.Context())
			if err != nil {
				return err
			}
			return printer.printResult(result, printStatus)
		})
	}
	return cmd
}

func printStatus(w io.Writer, result *status.Status) {
	state := "running"
	if !result.HasMembers {
		state = "no members"
	}
	fmt.Fprintf(w, "Topic %s, group %s (%s)\n\n", escapeUnprintable(result.Topic), escapeUnprintable(result.Group), state)
	printRow(w, "PARTITION", "COMMITTED", "LAG", "BEHIND", "IN DOUBT", "DEAD LETTERS", "OWNER")
	var retryReasons []string
	for _, p := range result.Partitions {
		committed := ""
		if p.Committed >= 0 {
			committed = strconv.FormatInt(p.Committed, 10)
		}
		var inDoubt []string
		for _, insert := range p.InDoubt {
			inDoubt = append(inDoubt, fmt.Sprintf("%d-%d for %s", insert.From, insert.To-1, time.Since(insert.StartTime).Round(time.Second)))
		}
		timeLag := time.Duration(p.LagSeconds * float64(time.Second)).Round(time.Second)
		printRow(w, fmt.Sprint(p.Partition), committed, formatCount(p.LagRecords), timeLag.String(),
			strings.Join(inDoubt, ", "), formatCount(p.OpenDeadLetters), p.Owner)
		if p.RetryReason != "" && !slices.Contains(retryReasons, p.RetryReason) {
			retryReasons = append(retryReasons, p.RetryReason)
		}
	}
	for _, p := range result.Partitions {
		if p.LostToRetention > 0 {
			fmt.Fprintf(w, "\nRetention removed offsets %d-%d of partition %d before they were loaded.\n",
				p.Committed, p.Committed+p.LostToRetention-1, p.Partition)
		}
	}
	for _, reason := range retryReasons {
		fmt.Fprintf(w, "\nWaiting: %s\n", escapeUnprintable(reason))
	}
	if result.Note != "" {
		fmt.Fprintf(w, "\nNote: %s\n", escapeUnprintable(result.Note))
	}
}
