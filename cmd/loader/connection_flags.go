package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loader/internal/clickhouse"
	"loader/internal/config"
)

// connectionFlags are the flags of a command that connects only to ClickHouse.
type connectionFlags struct {
	config *config.Config
	// flags omits the command's other flags, which do not override keys of the same name.
	flags *pflag.FlagSet
}

func addConnectionFlags(cmd *cobra.Command) *connectionFlags {
	f := &connectionFlags{config: config.New(), flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.flags.SortFlags = false
	config.AddFlags(f.flags, f.config.Process.ClickHouse.Settings()...)
	f.flags.StringVar(&f.config.File, "config", "", "YAML `FILE` as for run, of which only the ClickHouse settings are used")
	cmd.Flags().AddFlagSet(f.flags)
	return f
}

// address validates the whole config file, and uses only its ClickHouse settings.
func (f *connectionFlags) loadAddress() (clickhouse.Address, error) {
	options := config.FileOptions{CommandSettings: new(config.Run).Settings(), IsOverridden: f.flags.Changed}
	if _, err := f.config.LoadRoutes(options); err != nil {
		return clickhouse.Address{}, usageError{err}
	}
	address, err := f.config.Process.ClickHouse.BuildAddress()
	return address, asUsageError(err)
}
