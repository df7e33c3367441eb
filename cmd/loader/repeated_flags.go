package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// rejectRepeatedFlags makes a second value an error for each flag of cmd and its subcommands where a user could expect
// both values to apply. Any other single-valued flag takes its last value, so that a wrapper script's can be overridden.
func rejectRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if hint := getRepeatHint(cmd.Name(), flag.Name); hint != "" {
			flag.Value = &singleValue{value: flag.Value, hint: hint}
		}
	})
	for _, subcommand := range cmd.Commands() {
		rejectRepeatedFlags(subcommand)
	}
}

// getRepeatHint returns "" for a flag that may be repeated.
func getRepeatHint(command, flag string) string {
	if command == "migrate" && flag == "table" {
		return "run the command for each table"
	}
	switch flag {
	case "topic", "table", "group", "dlq-topic", "config":
		return "for several routes, list them in one --config file"
	case "from", "to":
		return "for several partitions, write PARTITION:OFFSET,PARTITION:OFFSET"
	case "unwrap", "schema", "message", "listen", "cluster", "column", "reason":
		return "it takes only one"
	}
	return ""
}

// singleValue wraps a flag's value so that it cannot be set to two different arguments.
type singleValue struct {
	value    pflag.Value
	hint     string
	argument string
}

func (v *singleValue) Type() string   { return v.value.Type() }
func (v *singleValue) String() string { return v.value.String() }

func (v *singleValue) Set(argument string) error {
	if v.argument != "" && argument != v.argument {
		return errors.New("the flag already has another value; " + v.hint)
	}
	v.argument = argument
	return v.value.Set(argument)
}
