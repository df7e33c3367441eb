package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lineError is an error at a line of the file.
type lineError struct {
	line int
	err  error
}

func newLineError(node *yaml.Node, err error) error { return lineError{node.Line, err} }

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e lineError) Unwrap() error { return e.err }

func newDuplicateKeyError(key *yaml.Node, firstLine int) error {
	return newLineError(key, fmt.Errorf("%q was already set on line %d", key.Value, firstLine))
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// listItemNodes returns the items of a sequence, or any other node as the only item.
func listItemNodes(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = resolveAlias(item)
	}
	return items
}

// decodeScalar parses the literal text of a scalar. Node.Decode is unsuitable: its errors quote the value, which may be
// a secret, and it ignores an unknown tag, which may be a password that starts with an exclamation mark.
func decodeScalar[T any](node *yaml.Node, typeName string, parse func(string) (T, error)) (T, error) {
	var zero T
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return zero, newLineError(node, fmt.Errorf("expected a value (%s)", typeName))
	}
	if !strings.HasPrefix(node.Tag, "!!") {
		return zero, newLineError(node, errors.New("quote a value that starts with !")) //nolint:staticcheck // The ! is not punctuation.
	}
	value, err := parse(node.Value)
	if err != nil {
		return zero, newLineError(node, err)
	}
	return value, nil
}

// visitMapping calls visit for each key of a mapping, and then for the remaining keys of the mapping that it
// merges with <<. Keys are compared in normalized form, and values that are aliases are resolved.
func visitMapping(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	visitedKeys := map[string]bool{}
	visitedMappings := map[*yaml.Node]bool{} // A mapping can merge itself.
	node = resolveAlias(node)
	for node != nil && !visitedMappings[node] {
		visitedMappings[node] = true
		merged, err := visitOwnKeys(node, visitedKeys, visit)
		if err != nil {
			return err
		}
		node = merged
	}
	return nil
}

// visitOwnKeys visits the keys that are not in visitedKeys, and adds them. It returns the value of <<, or nil.
func visitOwnKeys(node *yaml.Node, visitedKeys map[string]bool, visit func(key, value *yaml.Node) error) (*yaml.Node, error) {
	if node.Kind != yaml.MappingNode {
		return nil, newLineError(node, errors.New("expected keys and values"))
	}
	var merged *yaml.Node
	keyLines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], resolveAlias(pair[1])
		name := normalizeKey(key.Value)
		if firstLine, isDuplicate := keyLines[name]; isDuplicate {
			return nil, newDuplicateKeyError(key, firstLine)
		}
		keyLines[name] = key.Line
		if key.Tag == "!!merge" {
			merged = value
			continue
		}
		if visitedKeys[name] {
			continue
		}
		visitedKeys[name] = true
		if err := visit(key, value); err != nil {
			return nil, err
		}
	}
	return merged, nil
}
