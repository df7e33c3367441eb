package avro

import (
	"encoding/json"
	"fmt"
	"regexp"

	"loader/internal/decode/connect"
)

// normalizeSchema rewrites a schema that Avro's Java library accepts, and that the stricter Go library would
// reject or misread.
func normalizeSchema(text string) (string, error) {
	if !json.Valid([]byte(text)) {
		// Strings are matched so that what looks like a comment inside one is kept.
		text = regexp.MustCompile(`("(?:\\.|[^"\\])*")|(?s:/\*.*?\*/)|//.*`).ReplaceAllString(text, "$1 ")
	}
	var schema any
	if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return "", fmt.Errorf("it is not JSON: %w", err)
	}
	normalizeSchemaNode(schema)
	normalized, err := json.Marshal(schema)
	return string(normalized), err
}

func normalizeSchemaNode(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, branch := range schema {
			normalizeSchemaNode(branch)
		}
	case map[string]any:
		for name, value := range schema {
			// These do not change how a value is written.
			if value == nil || name == "default" || name == "aliases" || name == "order" {
				delete(schema, name)
			}
		}
		fields, _ := schema["fields"].([]any)
		for _, f := range fields {
			if field, ok := f.(map[string]any); ok && field["logicalType"] != nil {
				field["type"] = withLogicalType(field["type"], field)
			}
		}
		if schema["logicalType"] == "decimal" {
			rewriteAsConnectDecimal(schema)
		}
		for _, inner := range schema {
			normalizeSchemaNode(inner)
		}
	}
}

// rewriteAsConnectDecimal encodes a decimal in a way that needs no precision. The precision does not affect a
// value, and is often absent or below the scale, as in Kafka Connect's schemas of Oracle's NUMBER.
func rewriteAsConnectDecimal(schema map[string]any) {
	if scale, ok := schema["scale"]; ok {
		schema["connect.parameters"] = map[string]any{"scale": scale}
	} else if schema["connect.parameters"] == nil {
		schema["connect.parameters"] = map[string]any{"scale": 0}
	}
	schema["connect.name"] = connect.Decimal
	delete(schema, "logicalType")
	delete(schema, "precision")
	delete(schema, "scale")
}

// withLogicalType gives a type that has none, or each in a union, the logical type that its field declares.
func withLogicalType(schema any, field map[string]any) any {
	if branches, ok := schema.([]any); ok {
		for i := range branches {
			branches[i] = withLogicalType(branches[i], field)
		}
		return branches
	}
	annotated, ok := schema.(map[string]any)
	if !ok {
		annotated = map[string]any{"type": schema}
	}
	if base := annotated["type"]; annotated["logicalType"] != nil || base != "int" && base != "long" && base != "bytes" && base != "fixed" {
		return schema
	}
	for _, name := range []string{"logicalType", "precision", "scale"} {
		if value, ok := field[name]; ok {
			annotated[name] = value
		}
	}
	return annotated
}
