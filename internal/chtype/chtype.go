// Package chtype parses ClickHouse type names, as system.columns prints them.
package chtype

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxDepth keeps a deeply nested type name from exhausting the stack.
const maxDepth = 200

// Type is a parsed type name. The caller must validate its parameters.
type Type struct {
	Text    string   // the whole name, as written
	Name    string   // the part before any parenthesis
	Fields  []Field  // parameters that are types; for JSON, its typed paths
	Numbers []int    // parameters that are numbers; for an enum, its values
	Strings []string // parameters that are strings; for an enum, its labels
}

// Field is a parameter that is a type, with its name if it has one.
type Field struct {
	Name string
	Type *Type
}

// Parse parses a type name.
func Parse(text string) (*Type, error) {
	t, err := parseType(text, 0)
	if err != nil {
		return nil, fmt.Errorf("type %s: %w", text, err)
	}
	return t, nil
}

func parseType(text string, depth int) (*Type, error) {
	text = strings.TrimSpace(text)
	name, rest, hasParameters := strings.Cut(text, "(")
	if name == "" || strings.IndexFunc(name, isNotWordRune) >= 0 {
		return nil, errors.New("expected a type name")
	}
	t := &Type{Text: text, Name: name}
	if !hasParameters {
		return t, nil
	}
	if depth == maxDepth {
		return nil, errors.New("nested too deeply")
	}
	parameters, err := splitParameters(rest)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, "AggregateFunction") && len(parameters) > 0 {
		parameters = parameters[1:] // the function, whose own parameters are any literals
	}
	for _, p := range parameters {
		if err := t.addParameter(p, depth); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func isNotWordRune(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
}

// splitParameters splits the text that follows an opening parenthesis at its top-level commas.
func splitParameters(s string) (parts []string, err error) {
	depth, start := 0, 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\'' || c == '`' || c == '"':
			_, rest, err := unquote(s[i:])
			if err != nil {
				return nil, err
			}
			i = len(s) - len(rest) - 1
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(s[start:i])), i+1
		case c == ')':
			if i != len(s)-1 {
				return nil, errors.New("text after the closing parenthesis")
			}
			if last := strings.TrimSpace(s[start:i]); last != "" || len(parts) > 0 {
				parts = append(parts, last)
			}
			return parts, nil
		}
	}
	return nil, errors.New("no closing parenthesis")
}

func (t *Type) addParameter(p string, depth int) error {
	if n, err := strconv.Atoi(p); err == nil {
		t.Numbers = append(t.Numbers, n)
		return nil
	}
	if strings.HasPrefix(p, "'") {
		return t.addString(p)
	}
	name, rest, err := cutName(p)
	if err != nil {
		return err
	}
	isSetting := strings.HasPrefix(rest, "=")
	if t.Name == "JSON" && (isSetting || strings.HasPrefix(p, "SKIP ")) {
		return nil
	}
	if isSetting {
		return fmt.Errorf("unexpected setting %s", name)
	}
	inner, err := parseType(rest, depth+1)
	if err != nil {
		return err
	}
	t.Fields = append(t.Fields, Field{name, inner})
	return nil
}

// addString parses 'text', or an enum's 'label' = value.
func (t *Type) addString(p string) error {
	s, rest, err := unquote(p)
	if err != nil {
		return err
	}
	t.Strings = append(t.Strings, s)
	if rest == "" {
		return nil
	}
	value, ok := strings.CutPrefix(strings.TrimSpace(rest), "=")
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if !ok || err != nil {
		return fmt.Errorf("expected = and a number after %q", s)
	}
	t.Numbers = append(t.Numbers, n)
	return nil
}

// cutName splits off the name, if any, that precedes a parameter's type or value. Any part of a
// dotted name may be quoted.
func cutName(p string) (name, rest string, err error) {
	for rest = p; rest != "" && rest[0] != '('; {
		switch rest[0] {
		case ' ', '=':
			return name, strings.TrimSpace(rest), nil
		case '`', '"':
			var part string
			if part, rest, err = unquote(rest); err != nil {
				return "", "", err
			}
			name += part
		default:
			name, rest = name+rest[:1], rest[1:]
		}
	}
	return "", p, nil
}

// unquote reads the quoted text at the start of s.
func unquote(s string) (text, rest string, err error) {
	const escapes, unescaped = "0abefnrtv", "\x00\a\b\x1b\f\n\r\t\v"
	var out []byte
	for i := 1; i < len(s); i++ {
		c := s[i]
		switch hasNext := i+1 < len(s); {
		case c == s[0] && hasNext && s[i+1] == c:
			i++
		case c == s[0]:
			return string(out), s[i+1:], nil
		case c == '\\' && hasNext:
			i++
			c = s[i]
			if k := strings.IndexByte(escapes, c); k >= 0 {
				c = unescaped[k]
			} else if c == 'x' && i+2 < len(s) {
				if v, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
					c, i = byte(v), i+2
				}
			}
		}
		out = append(out, c)
	}
	return "", "", errors.New("no closing quote")
}
