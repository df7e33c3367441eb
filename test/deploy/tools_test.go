//go:build deploy

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// runTool runs a tool, which must exist and succeed.
func runTool(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	runTool(t, exec.Command("promtool", "check", "config", root+"/deploy/prometheus/prometheus.yml"))
	runTool(t, exec.Command("promtool", "test", "rules", root+"/deploy/prometheus/alerts_test.yml"))
}

func TestShellCompletionOfFlagValues(t *testing.T) {
	t.Parallel()
	binary, err := devstack.BuildCommand(t.Context(), t.TempDir(), "loader")
	testkit.Must(t, err)
	for shell, script := range map[string]string{
		"bash": `source /usr/share/bash-completion/bash_completion; source <(loader completion bash)
			COMP_LINE='loader run --delivery at' COMP_WORDS=(loader run --delivery at) COMP_CWORD=3; COMP_POINT=${#COMP_LINE}
			__start_loader; echo "${COMPREPLY[@]}"`,
		// Outside the line editor zsh cannot display completions, so the script prints them.
		"zsh": `compdef() { :; }; _describe() { print -l ${(P)${@[(r)completions]}}; }; source <(loader completion zsh)
			words=(loader run --delivery at) CURRENT=4; _loader`,
		"fish": `loader completion fish | source; complete --do-complete 'loader run --delivery at'`,
	} {
		cmd := exec.Command(shell, "-c", script)
		cmd.Env = append(devstack.CleanEnviron(), "HOME="+t.TempDir(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		if got := runTool(t, cmd); !strings.Contains(got, "at-least-once") {
			t.Errorf("%s offers %q", shell, got)
		}
	}
}
