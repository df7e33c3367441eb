package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// routesKey is the only key of the file that has no flag.
const routesKey = "routes"

// readFile applies the top level of c.File to c, and returns all routes of the file.
func (c *Config) readFile(options FileOptions) ([]Route, error) {
	file, err := os.Open(c.File)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	routes, err := c.decodeFile(file, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.File, err)
	}
	return routes, nil
}

func (c *Config) decodeFile(file io.Reader, options FileOptions) ([]Route, error) {
	root, err := parseDocument(file)
	if err != nil {
		return nil, err
	}
	decoder := fileDecoder{
		options:     options,
		topLevel:    slices.Concat(c.Process.Settings(), c.Route.Settings(), options.CommandSettings),
		runSettings: new(Run).Settings(),
	}
	routesNode, err := decoder.decodeTopLevel(root)
	if err != nil {
		return nil, err
	}
	if routesNode == nil {
		return []Route{c.Route}, nil
	}
	return decoder.decodeRoutes(routesNode, c.Route)
}

// parseDocument returns the root node of the file's only document.
func parseDocument(file io.Reader) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(file)
	var document yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	}
	if err != nil {
		return nil, translateSyntaxError(err)
	}
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return document.Content[0], nil
		}
		if err != nil {
			return nil, translateSyntaxError(err)
		}
		if !isNull(next.Content[0]) {
			return nil, newLineError(&next, errors.New("a second document; put all routes in one list"))
		}
	}
}

func translateSyntaxError(err error) error {
	switch {
	case strings.Contains(err.Error(), "cannot start any token"):
		return fmt.Errorf("%w; indent with spaces, not tabs, and quote a value that starts with @ or `", err)
	case strings.Contains(err.Error(), "anchor '"):
		// The library's message quotes the anchor, which may be a password that starts with *.
		return errors.New("an alias has no anchor; quote a value that starts with *")
	}
	return err
}

// fileDecoder maps the keys of a file to the settings of one command.
type fileDecoder struct {
	options  FileOptions
	topLevel []Setting
	// runSettings are accepted and ignored by the other commands, so that one file serves all commands.
	runSettings []Setting
}

// decodeTopLevel returns the value of routesKey, or nil.
func (d fileDecoder) decodeTopLevel(root *yaml.Node) (*yaml.Node, error) {
	var routesNode *yaml.Node
	err := visitMapping(root, func(key, value *yaml.Node) error {
		if normalizeKey(key.Value) == routesKey {
			routesNode = value
			return nil
		}
		setting, found := findSetting(d.topLevel, key.Value)
		switch {
		case !found && hasSetting(d.runSettings, key.Value):
			return nil
		case !found:
			return newUnknownKeyError(key, value, d.topLevel)
		case d.isIgnored(setting) || d.options.IsOverridden(setting.Name):
			return nil
		}
		return decodeSetting(setting, value)
	})
	return routesNode, err
}

func (d fileDecoder) decodeRoutes(node *yaml.Node, defaults Route) ([]Route, error) {
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		return nil, newLineError(node, errors.New("routes must be a list of at least one route"))
	}
	routes := make([]Route, len(node.Content))
	for i, routeNode := range node.Content {
		routes[i] = defaults
		if err := d.decodeRoute(routeNode, &routes[i]); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

func (d fileDecoder) decodeRoute(node *yaml.Node, route *Route) error {
	settings := route.Settings()
	err := visitMapping(node, func(key, value *yaml.Node) error {
		setting, found := findSetting(settings, key.Value)
		switch {
		case !found && (hasSetting(d.topLevel, key.Value) || hasSetting(d.runSettings, key.Value)):
			return newLineError(key, fmt.Errorf("%q is for the whole process, and belongs outside routes", key.Value))
		case !found:
			return newUnknownKeyError(key, value, settings)
		case d.isIgnored(setting):
			return nil
		}
		return decodeSetting(setting, value)
	})
	if err != nil {
		return err
	}
	if route.Topic == "" || route.Table == "" {
		return newLineError(node, errors.New("a route needs a topic and a table"))
	}
	return nil
}

func (d fileDecoder) isIgnored(setting Setting) bool {
	return d.options.IgnoreFrom && setting.Name == "from"
}

func hasSetting(settings []Setting, key string) bool {
	_, found := findSetting(settings, key)
	return found
}

// decodeSetting adds the setting's name to an error, after the line of the innermost node that is known.
func decodeSetting(setting Setting, node *yaml.Node) error {
	err := setting.Value.UnmarshalYAML(node)
	if err == nil {
		return nil
	}
	line := node.Line
	if inner, ok := errors.AsType[lineError](err); ok {
		line, err = inner.line, inner.err
	}
	return lineError{line, fmt.Errorf("%s: %w", setting.Name, err)}
}
