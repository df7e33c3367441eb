package main

import "github.com/spf13/cobra"

const noEventsMessage = "No event in the range matches."

func newAuditCommand() *cobra.Command {
	return newParentCommand("audit", "Report on the events in audit_events",
		newAuditTopCommand(), newAuditHourlyCommand(), newAuditSearchCommand())
}
