package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// parseFlags returns the settings after the arguments and the environment, as a command would.
func parseFlags(t *testing.T, args ...string) (*Config, FileOptions) {
	t.Helper()
	config := New()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, slices.Concat(config.Process.Settings(), config.Route.Settings())...)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if err := ApplyEnvironment(flags); err != nil {
		t.Fatal(err)
	}
	return config, FileOptions{IsOverridden: flags.Changed}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "routes.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// loadFile reads a config file with the given content, as a command with the given arguments would.
func loadFile(t *testing.T, content string, args ...string) (*Config, []Route, error) {
	t.Helper()
	config, options := parseFlags(t, args...)
	config.File = writeFile(t, content)
	routes, err := config.LoadRoutes(options)
	return config, routes, err
}

func assertErrorContains(t *testing.T, input string, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("%q: got %v, expected %s", input, err, expected)
	}
}

func TestPrecedenceIsRouteFlagVariableFileDefault(t *testing.T) {
	t.Setenv("LOADER_BATCH_ROWS", "2")
	t.Setenv("LOADER_INSERTS", "2")
	t.Setenv("LOADER_MAX_DEAD_STREAK", "2")
	t.Setenv("LOADER_FLUSH_INTERVAL", "")
	const file = "{batch-rows: 1, inserts: 1, max-dead-streak: 1, flush-interval: 1m, routes: [{topic: a, table: t, batch-rows: 4}]}"
	_, routes, err := loadFile(t, file, "--batch-rows=3", "--inserts=3")
	if err != nil {
		t.Fatal(err)
	}
	expected := newLoading()
	expected.BatchRows = 4
	expected.MaxInflightInserts = 3
	expected.MaxConsecutiveFailures = 2
	expected.FlushInterval = time.Minute
	if routes[0].Loading != expected {
		t.Errorf("got %+v, expected %+v", routes[0].Loading, expected)
	}
}

func TestTopicAndTableSelectRoutes(t *testing.T) {
	_, routes, err := loadFile(t, threeRoutes, "--table", "t", "--topic", "two")
	if err != nil || len(routes) != 1 || routes[0].Topic != "two" {
		t.Errorf("got %d routes, %v", len(routes), err)
	}
	_, _, err = loadFile(t, threeRoutes, "--topic", "four")
	assertErrorContains(t, "--topic four", err, `it has "one" into "t", "two" into "t", "three" into "u"`)
}

func TestSettingNamesAreUniqueAfterNormalization(t *testing.T) {
	config := New()
	seen := map[string]bool{routesKey: true}
	for _, setting := range slices.Concat(config.Process.Settings(), config.Route.Settings(), new(Run).Settings()) {
		if seen[normalizeKey(setting.Name)] {
			t.Errorf("%s is ambiguous as a key", setting.Name)
		}
		seen[normalizeKey(setting.Name)] = true
	}
}

func TestMemoryLimitWithinContainer(t *testing.T) {
	for container, expected := range map[ByteSize]ByteSize{32: 32, 64: 64, 70: 64, 256: 230} {
		if got := computeMaxLimit(container * mebibyte); got != expected*mebibyte {
			t.Errorf("container of %d MiB: got %s, expected %d MiB", container, got, expected)
		}
	}
}
