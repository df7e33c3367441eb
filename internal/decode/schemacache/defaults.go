package schemacache

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"loader/internal/decode/tree"
)

// Defaults maps each field name in a schema to the text of its default values. It is nil if the
// defaults are unknown.
type Defaults map[string][]string

// parseDefaults finds the defaults at any depth of Avro or Kafka Connect schemas.
func parseDefaults(schemaTexts []string) Defaults {
	defaults := Defaults{}
	for _, text := range schemaTexts {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var schema any
		if err := decoder.Decode(&schema); err != nil {
			return nil // The schema has comments.
		}
		defaults.collect(schema)
	}
	return defaults
}

func (d Defaults) collect(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, child := range schema {
			d.collect(child)
		}
	case map[string]any:
		name, isConnect := schema["field"].(string)
		if !isConnect {
			name, _ = schema["name"].(string)
		}
		if value := schema["default"]; value != nil {
			d[name] = append(d[name], fmt.Sprint(value))
		}
		d.collect(schema["fields"])
		d.collect(schema["type"])
	}
}

// MayEqual reports whether the tree's value at i may be the default of the named field.
func (d Defaults) MayEqual(name []byte, t *tree.Tree, i int) bool {
	texts := d[string(name)]
	if len(texts) == 0 {
		return false
	}
	switch v := t.Values[i]; v.Kind {
	case tree.Float, tree.Decimal, tree.Bytes: // A schema has its own notation for these.
		return true
	case tree.Date, tree.TimeOfDay, tree.Timestamp, tree.LocalTimestamp:
		return slices.Contains(texts, strconv.FormatInt(int64(v.Bits), 10))
	}
	return slices.Contains(texts, string(t.Text(i)))
}
