// Package chsql quotes text for ClickHouse, and parses SQL that the server has formatted.
package chsql

import (
	"iter"
	"strings"
)

// Name quotes an identifier.
func Name(s string) string { return quote(s, "`") }

// Table quotes a table's full name.
func Table(database, name string) string { return Name(database) + "." + Name(name) }

// String quotes a string literal.
func String(s string) string { return quote(s, "'") }

func quote(s, quoteChar string) string {
	for _, escape := range [...][2]string{{`\`, `\\`}, {quoteChar, `\` + quoteChar}, {"\x00", `\0`}, {"\n", `\n`}} {
		s = strings.ReplaceAll(s, escape[0], escape[1])
	}
	return quoteChar + s + quoteChar
}

// Cast converts an expression to a type.
func Cast(expr, typ string) string { return "CAST(" + expr + ", " + String(typ) + ")" }

// token is a word, a quoted string or a single other byte.
type token struct {
	text         string
	start, depth int // depth is the number of enclosing brackets
}

func tokenize(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		depth := 0
		for start := 0; start < len(sql); {
			c, end := sql[start], findTokenEnd(sql, start)
			if c == ')' || c == ']' {
				depth--
			}
			if !yield(token{text: sql[start:end], start: start, depth: depth}) {
				return
			}
			if c == '(' || c == '[' {
				depth++
			}
			start = end
		}
	}
}

func findTokenEnd(sql string, start int) int {
	c, end := sql[start], start+1
	switch {
	case c == '\'' || c == '`' || c == '"':
		for ; end < len(sql) && sql[end] != c; end++ {
			if sql[end] == '\\' {
				end++
			}
		}
		return min(end+1, len(sql))
	case isWordByte(c):
		for end < len(sql) && isWordByte(sql[end]) {
			end++
		}
	}
	return end
}

func isWordByte(c byte) bool { return c == '_' || c >= 0x80 || c-'0' < 10 || c|0x20-'a' < 26 }

// Cut is strings.Cut at the first sep that is outside quotes and brackets.
func Cut(sql, sep string) (before, after string, found bool) {
	for t := range tokenize(sql) {
		if t.depth == 0 && strings.HasPrefix(sql[t.start:], sep) {
			return sql[:t.start], sql[t.start+len(sep):], true
		}
	}
	return sql, "", false
}

// Split splits a list at the commas that are outside quotes and brackets.
func Split(list string) []string {
	var items []string
	for more := strings.TrimSpace(list) != ""; more; {
		var item string
		item, list, more = Cut(list, ",")
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// Inside returns the text in the first pair of parentheses.
func Inside(sql string) string {
	_, rest, _ := Cut(sql, "(")
	for t := range tokenize(rest) {
		if t.depth < 0 {
			return rest[:t.start]
		}
	}
	return ""
}

// Unquote returns the value of a quoted identifier or a string literal, and any other text unchanged.
func Unquote(s string) string {
	if len(s) < 2 || !strings.Contains("'`\"", s[:1]) || s[len(s)-1] != s[0] {
		return s
	}
	if !strings.Contains(s, `\`) {
		return s[1 : len(s)-1]
	}
	unescaper := strings.NewReplacer(`\\`, `\`, `\`+s[:1], s[:1], `\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f")
	return unescaper.Replace(s[1 : len(s)-1])
}

// ReplaceTable replaces each mention of database.name, however it is quoted, with other SQL.
func ReplaceTable(sql, database, name, replacement string) string {
	var result strings.Builder
	var first, dot token // the two tokens before the current one
	copied := 0
	for t := range tokenize(sql) {
		if dot.text == "." && isIdentifier(first.text, database) && isIdentifier(t.text, name) && first.start >= copied {
			result.WriteString(sql[copied:first.start] + replacement)
			copied = t.start + len(t.text)
		}
		first, dot = dot, t
	}
	return result.String() + sql[copied:]
}

func isIdentifier(text, name string) bool {
	return !strings.HasPrefix(text, "'") && Unquote(text) == name
}

// Names returns every name by which an expression might refer to a column: for a.b or `a.b`, both
// a and a.b. Function names are omitted; keywords are not.
func Names(expr string) []string {
	var names []string
	path := ""
	for t := range tokenize(expr) {
		rest := expr[t.start+len(t.text):]
		if t.text == "." {
			continue
		}
		if t.text[0] == '\'' || strings.HasPrefix(rest, "(") {
			path = ""
			continue
		}
		for part := range strings.SplitSeq(Unquote(t.text), ".") {
			names = append(names, path+part)
			path += part + "."
		}
		if !strings.HasPrefix(rest, ".") {
			path = ""
		}
	}
	return names
}
