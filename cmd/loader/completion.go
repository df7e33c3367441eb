package main

import "github.com/spf13/cobra"

// addCompletionCommand adds Cobra's command. By default, that command responds to an unknown shell with its
// help text and exit code 0, and the shell would execute the text. The output of root must already be set.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // It was added above.
	cmd.Example = "  source <(loader completion bash)"
	cmd.RunE = func(*cobra.Command, []string) error { return newUsageError("expected bash, zsh, fish or powershell") }
}
