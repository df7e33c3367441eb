package main

import (
	"regexp"
	"strings"
	"testing"

	"loader/internal/version"
)

// parseExamples returns the arguments of each invocation of loader in a command's examples.
func parseExamples(examples string) [][]string {
	// An invocation ends at a comment, a pipe, a redirection or the end of its line.
	invocationPattern := regexp.MustCompile(`(?:^|\s)loader ((?:'[^']*'|"[^"]*"|[^#|<>\n])*)`)
	wordPattern := regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	var invocations [][]string
	for _, match := range invocationPattern.FindAllStringSubmatch(strings.ReplaceAll(examples, "\\\n", ""), -1) {
		args := wordPattern.FindAllString(match[1], -1)
		for i := range args {
			args[i] = strings.Trim(args[i], `'"`)
		}
		invocations = append(invocations, args)
	}
	return invocations
}

func TestEveryCommandHasValidExamples(t *testing.T) {
	for _, cmd := range listCommands(newRootCommand()) {
		hasOwnExample := false
		for _, args := range parseExamples(cmd.Example) {
			invoked, flagArgs, err := newRootCommand().Find(args)
			if err == nil {
				err = invoked.ParseFlags(flagArgs)
			}
			if err != nil {
				t.Errorf("loader %q: %v", args, err)
			}
			hasOwnExample = hasOwnExample || invoked.CommandPath() == cmd.CommandPath()
		}
		if !hasOwnExample && !cmd.HasSubCommands() {
			t.Errorf("the help of %s has no example of that command", cmd.CommandPath())
		}
	}
}

func TestVersionCompletionAndUnknownCommands(t *testing.T) {
	for args, expected := range map[string]struct {
		code                 int
		stdoutPrefix, stderr string
	}{
		"version":         {0, "loader " + version.Read().String() + "\n", ""},
		"--version":       {0, "loader version " + version.Read().String() + "\n", ""},
		"completion bash": {0, "# bash completion", ""},
		"completion ksh":  {exitUsage, "", "loader: unknown command \"ksh\" for \"loader completion\" (see `loader completion --help`)\n"},
		"rnu":             {exitUsage, "", "loader: unknown command \"rnu\" for \"loader\"; did you mean run (see `loader --help`)\n"},
		"ver": {
			exitUsage, "", "loader: unknown command \"ver\" for \"loader\"; did you mean verify or version (see `loader --help`)\n",
		},
	} {
		var stdout, stderr strings.Builder
		code := execute(t.Context(), strings.Fields(args), &stdout, &stderr)
		isStdoutExpected := strings.HasPrefix(stdout.String(), expected.stdoutPrefix) && (code == 0) == (stdout.Len() > 0)
		if code != expected.code || !isStdoutExpected || stderr.String() != expected.stderr {
			t.Errorf("loader %s: got %d, %.80q, %q; expected %+v", args, code, &stdout, &stderr, expected)
		}
	}
}
