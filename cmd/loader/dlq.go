package main

import (
	"time"

	"github.com/spf13/cobra"

	"loader/internal/config"
	"loader/internal/kafka"
	"loader/internal/status"
)

func newDLQCommand() *cobra.Command {
	return newParentCommand("dlq", "List, export and replay dead letters", newDLQListCommand(), newDLQExportCommand(), newDLQReplayCommand())
}

// addFilterFlags defines the flags that select dead letters.
func addFilterFlags(flags *routeFlags) *status.Filter {
	filter := &status.Filter{}
	flags.addSetting("since", newTimeValue(&filter.Since), "only dead letters written at or after this time or age")
	flags.addSetting("until", newTimeValue(&filter.Until), "only dead letters written before this time or age")
	flags.addSetting("reason", config.NewString(&filter.Reason), "only dead letters whose error contains `TEXT`")
	flags.addSetting("column", config.NewString(&filter.Column), "only dead letters whose error is in this `COLUMN`")
	return filter
}

// newTimeValue accepts a time, a date or an age.
func newTimeValue(field *time.Time) config.Value {
	parse := func(text string) (time.Time, error) { return kafka.ParseTime(text, time.Now()) }
	return config.NewScalar(field, "TIME", parse, func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	})
}
