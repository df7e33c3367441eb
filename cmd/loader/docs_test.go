package main

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"loader/internal/config"
	"loader/internal/metrics"
)

// readDocs returns the concatenated text of pages under docs/.
func readDocs(t *testing.T, pages ...string) string {
	t.Helper()
	var text strings.Builder
	for _, page := range pages {
		content, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(content)
	}
	return text.String()
}

// assertTableRows compares the first two cells of each table row whose first cell starts with prefix.
func assertTableRows(t *testing.T, pages []string, prefix string, expected map[string]string) {
	t.Helper()
	rowPattern := regexp.MustCompile("(?m)^\\| `(" + prefix + "[\\w-]+)` \\|([^|]*)\\|")
	documented := map[string]string{}
	for _, row := range rowPattern.FindAllStringSubmatch(readDocs(t, pages...), -1) {
		documented[row[1]] = strings.TrimSpace(strings.ReplaceAll(row[2], "`", ""))
	}
	for _, key := range slices.Sorted(maps.Keys(expected)) {
		if cell, found := documented[key]; !found || cell != expected[key] {
			t.Errorf("the docs %s need a row | `%s` | %s |", pages, key, expected[key])
		}
		delete(documented, key)
	}
	for key := range documented {
		t.Errorf("the docs %s list %s, which does not exist", pages, key)
	}
}

func TestDocsListEveryCommandAndFlagWithItsDefault(t *testing.T) {
	pages := []string{"configuration.md", "security.md", "formats.md", "reports.md"}
	root := newRootCommand()
	defaults := map[string]string{}
	for _, cmd := range listCommands(root) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, seen := defaults["--"+flag.Name]; !seen || cmd.Name() == "run" {
				defaults["--"+flag.Name] = flag.DefValue
			}
		})
	}
	assertTableRows(t, pages, "--", defaults)
	for _, cmd := range root.Commands() {
		if !strings.Contains(readDocs(t, pages...), "`loader "+cmd.Name()) {
			t.Errorf("the docs %s omit the command %s", pages, cmd.Name())
		}
	}
}

func TestDocsExampleConfigIsValid(t *testing.T) {
	_, example, _ := strings.Cut(readDocs(t, "configuration.md"), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	writeFiles(t, map[string]string{"routes.yaml": example})
	flags := addRouteFlags(&cobra.Command{}, config.New())
	flags.config.File = "routes.yaml"
	if routes, err := flags.loadRoutes(); err != nil || len(routes) != 2 {
		t.Errorf("got %d routes, %v", len(routes), err)
	}
}

// labelRecorder is a prometheus.Registerer that records the variable labels of each metric, even one that has no series.
type labelRecorder map[string]string

func (r labelRecorder) Register(collector prometheus.Collector) error {
	pattern := regexp.MustCompile(`fqName: "(loader_\w+)".*variableLabels: \{(.*?)\}`)
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		collector.Describe(descriptions)
	}()
	for description := range descriptions {
		if match := pattern.FindStringSubmatch(description.String()); match != nil {
			r[match[1]] = strings.ReplaceAll(match[2], ",", ", ")
		}
	}
	return nil
}

func (r labelRecorder) MustRegister(collectors ...prometheus.Collector) {
	for _, collector := range collectors {
		_ = r.Register(collector) // It never fails.
	}
}

func (labelRecorder) Unregister(prometheus.Collector) bool { return false }

func TestDocsListEveryMetricWithItsLabels(t *testing.T) {
	labelsByMetric := labelRecorder{}
	metrics.NewRoute(labelsByMetric, "topic", "table")
	metrics.RegisterProcess(labelsByMetric, 1)
	assertTableRows(t, []string{"operations.md"}, "loader_", labelsByMetric)
}
