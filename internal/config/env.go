package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// VariablePrefix starts the name of every environment variable.
const VariablePrefix = "LOADER_"

// VariableName returns the environment variable of the named setting.
func VariableName(setting string) string {
	return VariablePrefix + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// ApplyEnvironment sets each flag that is not on the command line from its variable, and marks it as changed.
// An empty variable counts as unset.
func ApplyEnvironment(flags *pflag.FlagSet) error {
	var unset []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed && flag.Name != "help" {
			unset = append(unset, flag.Name)
		}
	})
	for _, name := range unset {
		text := os.Getenv(VariableName(name))
		if text == "" {
			continue
		}
		if err := flags.Set(name, text); err != nil {
			return fmt.Errorf("%s: %w", VariableName(name), err)
		}
	}
	return nil
}
