package config

import (
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestValuesParseTheSameTextFromFlagsAndYAML(t *testing.T) {
	const rejected = "(rejected)"
	for _, c := range []struct {
		newValue       func() Value
		expectedByText map[string]string
	}{
		{func() Value { return newByteSize(new(ByteSize)) }, map[string]string{
			"512MiB": "512MiB", " 2 gi ": "2.0GiB", "1048576": "1.0MiB",
			"0": rejected, "-1MiB": rejected, "lots": rejected, "9EiB": rejected, "1,5GiB": rejected,
		}},
		{func() Value { return NewInteger(new(uint32)) }, map[string]string{
			"1_000": "1000", "4294967295": "4294967295", "4294967296": rejected, "-1": rejected, "1.5": rejected,
		}},
		{func() Value { return NewBool(new(bool)) }, map[string]string{"TRUE": "true", "1": "true", "0": "false", "maybe": rejected}},
		{func() Value { return newStringList(new([]string)) }, map[string]string{" a, b,,c ": "a,b,c"}},
		{func() Value { return newStringMap(new(map[string]string), "COLUMN=PATH") }, map[string]string{
			`b = x["p,q"], a=header:k=v`: `a=header:k=v,b=x["p,q"]`, "`a=b`=c": "`a=b`=c", "a=x,": "a=x", "a=x,a=x": "a=x",
			"a": rejected, "a=": rejected, "=a": rejected, "a=x,a=y": rejected,
		}},
		{func() Value { return NewChoice(new(Delivery), AtLeastOnce) }, map[string]string{"AT_LEAST_ONCE": "at-least-once", "twice": rejected}},
	} {
		for text, expected := range c.expectedByText {
			node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
			for source, set := range map[string]func(Value) error{
				"flag": func(value Value) error { return value.Set(text) },
				"YAML": func(value Value) error { return value.UnmarshalYAML(node) },
			} {
				value, got := c.newValue(), rejected
				if set(value) == nil {
					got = value.String()
				}
				if got != expected {
					t.Errorf("%s %q from %s is %s, expected %s", value.Type(), text, source, got, expected)
				}
			}
		}
	}
}

func TestListWithoutSplitKeepsCommas(t *testing.T) {
	var items []string
	value := NewList(&items, ListSyntax[string]{TypeName: "EXPRESSION", ParseItem: parseString})
	if err := value.Set("a,b"); err != nil {
		t.Fatal(err)
	}
	config, options := parseFlags(t)
	config.File = writeFile(t, `expression: ["c,d", e]`)
	options.CommandSettings = []Setting{{Name: "expression", Value: value}}
	if _, err := config.LoadRoutes(options); err != nil {
		t.Fatal(err)
	}
	if expected := []string{"a,b", "c,d", "e"}; !slices.Equal(items, expected) || !slices.Equal(FormatArguments(value), expected) {
		t.Errorf("got %q with arguments %q, expected %q", items, FormatArguments(value), expected)
	}
}
