package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loader/internal/chsql"
)

// stringMap is the Value of a map. Its text form is NAME=VALUE,..., where NAME may be a quoted SQL identifier.
type stringMap struct {
	field    *map[string]string
	typeName string
}

func newStringMap(field *map[string]string, typeName string) Value { return stringMap{field, typeName} }

func (m stringMap) Type() string   { return m.typeName }
func (m stringMap) String() string { return strings.Join(m.Arguments(), ",") }

func (m stringMap) Arguments() []string {
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(*m.field)) {
		value := (*m.field)[name]
		if strings.ContainsAny(name, ",='\"`()[] ") {
			name = chsql.Name(name)
		}
		arguments = append(arguments, name+"="+value)
	}
	return arguments
}

// Set adds entries. A second, different value for a name is an error, also if it comes from another use of the flag.
func (m stringMap) Set(text string) error {
	entries := m.cloneEntries()
	if err := m.parseEntries(entries, text); err != nil {
		return err
	}
	*m.field = entries
	return nil
}

// UnmarshalYAML decodes a mapping, or the text form in a scalar or a sequence. The node's entries replace
// inherited entries of the same name, but must not conflict with each other.
func (m stringMap) UnmarshalYAML(node *yaml.Node) error {
	decode := m.decodeTextForm
	if node.Kind == yaml.MappingNode {
		decode = m.decodeMapping
	}
	decoded, err := decode(node)
	if err != nil {
		return err
	}
	entries := m.cloneEntries()
	maps.Copy(entries, decoded)
	*m.field = entries
	return nil
}

func (m stringMap) decodeMapping(node *yaml.Node) (map[string]string, error) {
	entries := map[string]string{}
	keyLines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, valueNode := resolveAlias(pair[0]).Value, resolveAlias(pair[1])
		if firstLine, isDuplicate := keyLines[name]; isDuplicate {
			return nil, newDuplicateKeyError(pair[0], firstLine)
		}
		keyLines[name] = pair[0].Line
		value, err := decodeScalar(valueNode, m.typeName, parseString)
		if err != nil {
			return nil, err
		}
		if err := m.addEntry(entries, name, value); err != nil {
			return nil, newLineError(valueNode, err)
		}
	}
	return entries, nil
}

func (m stringMap) decodeTextForm(node *yaml.Node) (map[string]string, error) {
	entries := map[string]string{}
	for _, itemNode := range listItemNodes(node) {
		text, err := decodeScalar(itemNode, m.typeName, parseString)
		if err != nil {
			return nil, err
		}
		if err := m.parseEntries(entries, text); err != nil {
			return nil, newLineError(itemNode, err)
		}
	}
	return entries, nil
}

// parseEntries adds the NAME=VALUE items of text to entries.
func (m stringMap) parseEntries(entries map[string]string, text string) error {
	for _, item := range splitItems(text) {
		name, value, _ := chsql.Cut(item, "=")
		if err := m.addEntry(entries, chsql.Unquote(strings.TrimSpace(name)), value); err != nil {
			return err
		}
	}
	return nil
}

func (m stringMap) addEntry(entries map[string]string, name, value string) error {
	value = strings.TrimSpace(value)
	if name == "" || value == "" {
		return fmt.Errorf("expected %s", m.typeName)
	}
	if previous, exists := entries[name]; exists && previous != value {
		return fmt.Errorf("%q is given twice, with different values", name)
	}
	entries[name] = value
	return nil
}

// cloneEntries returns a copy of the field that is never nil.
func (m stringMap) cloneEntries() map[string]string { return maps.Collect(maps.All(*m.field)) }
