// Package config defines the loader's settings as typed values, and converts them to the arguments of the lower layers.
//
// Each struct lists its fields in a Settings method. That table is the only source of flags, environment variables and
// YAML keys. In order of precedence, a value comes from a route's entry in the file, a flag, a variable, the top level of
// the file, or the default.
//
// Every error of this package is a usage error, and none contains a secret.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Config is the settings of one invocation.
type Config struct {
	Process Process
	// Route is the only route if the file lists none. Otherwise, it has the defaults of the file's routes.
	Route Route
	// File is the path of the YAML file, or empty.
	File string
}

// New returns the default settings.
func New() *Config {
	return &Config{Process: newProcess(), Route: newRoute()}
}

// FileOptions describe the command for which the file is read.
type FileOptions struct {
	// CommandSettings are the command's own settings. They are valid keys at the top level.
	CommandSettings []Setting
	// IsOverridden reports whether a flag or a variable has set the named setting.
	IsOverridden func(name string) bool
	// IgnoreFrom is for a command whose --from starts a range. The file's value is the initial
	// position of the consumer group, which is unrelated to that range.
	IgnoreFrom bool
}

// LoadRoutes applies the file, if there is one, and returns the routes that --topic and --table select.
func (c *Config) LoadRoutes(options FileOptions) ([]Route, error) {
	if c.File == "" {
		return []Route{c.Route}, nil
	}
	// Only flags and variables select routes, so the values are read before the file can set them.
	topic, table := c.Route.Topic, c.Route.Table
	routes, err := c.readFile(options)
	if err != nil {
		return nil, err
	}
	selected := slices.DeleteFunc(slices.Clone(routes), func(r Route) bool {
		return cmp.Or(topic, r.Topic) != r.Topic || cmp.Or(table, r.Table) != r.Table
	})
	if len(selected) == 0 {
		return nil, fmt.Errorf("no route in %s matches --topic and --table; it has %s", c.File, formatRoutes(routes))
	}
	return selected, nil
}

// LoadSingleRoute is LoadRoutes for a command that operates on exactly one route.
func (c *Config) LoadSingleRoute(options FileOptions) (Route, error) {
	routes, err := c.LoadRoutes(options)
	if err != nil {
		return Route{}, err
	}
	if len(routes) > 1 {
		return Route{}, fmt.Errorf("%s has %d routes; choose one with --topic or --table", c.File, len(routes))
	}
	return routes[0], nil
}

func formatRoutes(routes []Route) string {
	names := make([]string, len(routes))
	for i, route := range routes {
		names[i] = fmt.Sprintf("%q into %q", route.Topic, route.Table)
	}
	return strings.Join(names, ", ")
}
