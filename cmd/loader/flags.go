package main

import (
	"slices"

	"github.com/spf13/cobra"

	"loader/internal/config"
)

// routeFlags are the flags of a command that operates on routes.
type routeFlags struct {
	cmd    *cobra.Command
	config *config.Config
	// fileOptions grows as the command adds its own settings.
	fileOptions config.FileOptions
	// ignoreEncoding is for a command that decodes no records, and thus needs no schemas.
	ignoreEncoding bool
}

// addRouteFlags defines the flags. They fill settings, whose current values are the defaults.
func addRouteFlags(cmd *cobra.Command, settings *config.Config) *routeFlags {
	process := &settings.Process
	if isTerminal(cmd.ErrOrStderr()) {
		process.Log.Format = config.LogText
	}
	cmd.Flags().SortFlags = false
	addFlags(cmd, slices.Concat(process.Kafka.Settings(), process.ClickHouse.Settings(), settings.Route.Settings())...)
	cmd.Flags().StringVar(&settings.File, "config", "", "YAML `FILE` of settings and routes; --topic and --table then select among the routes")
	addFlags(cmd, slices.Concat(process.Memory.Settings(), process.Log.Settings())...)
	return &routeFlags{cmd: cmd, config: settings, fileOptions: config.FileOptions{IsOverridden: cmd.Flags().Changed}}
}

// addReadOnlyRouteFlags is addRouteFlags for a command that neither decodes nor inserts records.
func addReadOnlyRouteFlags(cmd *cobra.Command) *routeFlags {
	flags := addRouteFlags(cmd, config.New())
	flags.ignoreEncoding = true
	flags.hide("from", "delivery")
	flags.hideSettings(flags.config.Route.Decoding.Settings())
	flags.hideSettings(flags.config.Route.Loading.Settings())
	return flags
}

// addBackfillRouteFlags is addRouteFlags for a command that joins the backfill group.
func addBackfillRouteFlags(cmd *cobra.Command) *routeFlags {
	settings := config.New()
	settings.Route.Loading.SessionTimeout = config.BackfillSessionTimeout
	flags := addRouteFlags(cmd, settings)
	flags.hide("accept-data-loss", "instance-id")
	return flags
}

// addFlags defines a flag for each setting, with shell completion for choices.
func addFlags(cmd *cobra.Command, settings ...config.Setting) {
	config.AddFlags(cmd.Flags(), settings...)
	for _, setting := range settings {
		if choice, ok := setting.Value.(config.Choice); ok {
			complete := cobra.FixedCompletions(choice.Choices(), cobra.ShellCompDirectiveNoFileComp)
			_ = cmd.RegisterFlagCompletionFunc(setting.Name, complete) // It fails only for an undefined or already registered flag.
		}
	}
}

// addSettings defines flags of the command's own, which are also keys of its config file.
func (f *routeFlags) addSettings(settings ...config.Setting) {
	addFlags(f.cmd, settings...)
	f.fileOptions.CommandSettings = append(f.fileOptions.CommandSettings, settings...)
}

func (f *routeFlags) addSetting(name string, value config.Value, help string) {
	f.addSettings(config.Setting{Name: name, Value: value, Help: help})
}

// addRangeEnd defines --to, which makes --from the start of a range.
func (f *routeFlags) addRangeEnd() {
	f.addSettings(f.config.Route.ToSetting())
	f.fileOptions.IgnoreFrom = true
}

func (f *routeFlags) addDryRun(dryRun *bool) {
	f.addSetting("dry-run", config.NewBool(dryRun), "count what would be loaded, and write nothing")
}

// hide omits flags from the help. They have no effect on the command, but are
// accepted so that the same arguments work for every command.
func (f *routeFlags) hide(names ...string) {
	for _, name := range names {
		f.cmd.Flags().Lookup(name).Hidden = true
	}
}

func (f *routeFlags) hideSettings(settings []config.Setting) {
	for _, setting := range settings {
		f.hide(setting.Name)
	}
}

func (f *routeFlags) loadRoutes() ([]config.Route, error) {
	routes, err := f.config.LoadRoutes(f.fileOptions)
	return routes, asUsageError(err)
}

func (f *routeFlags) loadSingleRoute() (config.Route, error) {
	route, err := f.config.LoadSingleRoute(f.fileOptions)
	if f.ignoreEncoding {
		route.Decoding.Encoding = config.DefaultEncoding()
	}
	return route, asUsageError(err)
}
