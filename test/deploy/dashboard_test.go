//go:build deploy

package deploy

import (
	"cmp"
	"encoding/json"
	"testing"

	"loader/internal/testkit"
)

// dashboard is the part of Grafana's format that contains queries.
type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, RawSQL string }
	}
}

func readDashboard(t *testing.T, name string) (d dashboard) {
	t.Helper()
	testkit.Must(t, json.Unmarshal(readRepositoryFile(t, "deploy/grafana/"+name), &d))
	return d
}

// listQueries returns the queries of every panel.
func (d dashboard) listQueries(t *testing.T) (all []string) {
	t.Helper()
	for _, panel := range d.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			all = append(all, cmp.Or(target.Expr, target.RawSQL))
		}
	}
	if len(all) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	return all
}
