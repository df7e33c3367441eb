package chtype

import (
	"fmt"
	"strings"
	"testing"
)

func formatType(t *Type) string {
	var parts []string
	for _, f := range t.Fields {
		parts = append(parts, f.Name+":"+formatType(f.Type))
	}
	for _, s := range t.Strings {
		parts = append(parts, fmt.Sprintf("%q", s))
	}
	for _, n := range t.Numbers {
		parts = append(parts, fmt.Sprint(n))
	}
	return t.Name + "<" + strings.Join(parts, " ") + ">"
}

func listParseCases() map[string]string {
	return map[string]string{
		"DateTime64(3, 'Asia/Tokyo')":                                      `DateTime64<"Asia/Tokyo" 3>`,
		`Enum8('a\'b' = -1, 'c,)\\' = 2, '\t''' = 3)`:                      `Enum8<"a'b" "c,)\\" "\t'" -1 2 3>`,
		"Map(String, Array(Decimal(9, 2)))":                                `Map<:String<> :Array<:Decimal<9 2>>>`,
		"Tuple(\n    a UInt8,\n    `b, \\`c` Tuple(String))":               "Tuple<a:UInt8<> b, `c:Tuple<:String<>>>",
		"SimpleAggregateFunction(groupArrayArray(3), Array(UInt8))":        `SimpleAggregateFunction<:Array<:UInt8<>>>`,
		"JSON(max_dynamic_paths=8, a.`b c` Date, SKIP x, SKIP REGEXP '(')": `JSON<a.b c:Date<>>`,
		"":              "",
		"Array(UInt8":   "",
		"Array(UInt8,)": "",
		"Array(UInt8)x": "",
		"Enum8('a = 1)": "",
	}
}

func TestParse(t *testing.T) {
	for text, expected := range listParseCases() {
		actual := ""
		if parsed, err := Parse(text); err == nil {
			actual = formatType(parsed)
		}
		if actual != expected {
			t.Errorf("%s: actual %q, expected %q", text, actual, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range listParseCases() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		for _, field := range parsed.Fields {
			if reparsed, err := Parse(field.Type.Text); err != nil || formatType(reparsed) != formatType(field.Type) {
				t.Fatalf("%q parses differently by itself: %v", field.Type.Text, err)
			}
		}
	})
}
