package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"loader/internal/config"
)

// formatRouteFlags returns the flags that select the same route in the repair commands that verify prints, as shell words.
// It omits each secret, and each URL that contains one, and returns the variables that must provide them.
func formatRouteFlags(flags *pflag.FlagSet) (shellWords string, secretVariables []string) {
	verifyFlags := []string{"from", "to", "output", "rebuild-hourly", "window"}
	var words []string
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains(verifyFlags, flag.Name) {
			return
		}
		if !containsSecret(flag) {
			for _, argument := range config.FormatArguments(flag.Value) {
				words = append(words, "--"+flag.Name+"="+quoteShellWord(argument))
			}
			return
		}
		variable := chooseSecretVariable(flag)
		secretVariables = append(secretVariables, variable)
		if variable != config.VariableName(flag.Name) {
			// The shell rejects the command while the variable is unset.
			words = append(words, fmt.Sprintf(`--%s="${%s:?}"`, flag.Name, variable))
		}
	})
	return strings.Join(words, " "), secretVariables
}

// chooseSecretVariable returns the flag's own variable if that has the flag's value. Otherwise, it
// returns a different name, because the flag's own variable may be for another server.
func chooseSecretVariable(flag *pflag.Flag) string {
	name := config.VariableName(flag.Name)
	if os.Getenv(name) == flag.Value.String() {
		return name
	}
	return "VERIFY_" + strings.TrimPrefix(name, config.VariablePrefix)
}

func containsSecret(flag *pflag.Flag) bool {
	value := flag.Value.String()
	if value == "" || strings.HasPrefix(flag.Value.Type(), "COLUMN=") { // In token=auth.token, token is a column.
		return false
	}
	return config.IsSecret(flag.Name) || redactPasswords(value) != value
}

var unquotedWordPattern = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quoteShellWord returns a shell word of only printable characters, so that escaping it for the terminal does not alter it.
func quoteShellWord(text string) string {
	if unquotedWordPattern.MatchString(text) {
		return text
	}
	if escapeUnprintable(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
