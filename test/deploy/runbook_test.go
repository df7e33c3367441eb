package deploy

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"loader/internal/testkit"

	"go.yaml.in/yaml/v3"
)

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func readAlerts(t *testing.T) (all []alert) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	testkit.Must(t, yaml.Unmarshal(readRepositoryFile(t, "deploy/prometheus/alerts.yml"), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func TestEachAlertHasRunbookEntryAndRuleTest(t *testing.T) {
	var names, entries []string
	for _, a := range readAlerts(t) {
		names = append(names, a.Alert)
		link := "docs/runbook.md#" + strings.ToLower(a.Alert)
		if got := a.Annotations["runbook_url"]; got != link {
			t.Errorf("%s links to %q, expected %q", a.Alert, got, link)
		}
		if !strings.Contains(string(readRepositoryFile(t, "deploy/prometheus/alerts_test.yml")), link+"\n") {
			t.Errorf("no case in alerts_test.yml expects %s to fire", a.Alert)
		}
	}
	for _, m := range regexp.MustCompile(`(?m)^## (.*)`).FindAllSubmatch(readRepositoryFile(t, "docs/runbook.md"), -1) {
		entries = append(entries, string(m[1]))
	}
	if len(names) == 0 || !slices.Equal(names, entries) {
		t.Errorf("the alerts are\n%v\nand the runbook has\n%v", names, entries)
	}
}
