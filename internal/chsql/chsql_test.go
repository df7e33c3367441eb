package chsql

import (
	"slices"
	"testing"
)

func TestQuotedTextRoundTripsAndIsOneListItem(t *testing.T) {
	for _, text := range []string{"", "plain", "a`b", "it's", `\`, `\n`, "a\nb\x00", `x\', (y`, "größe", `"`} {
		for _, quoted := range []string{Name(text), String(text)} {
			if actual := Unquote(quoted); actual != text {
				t.Errorf("Unquote(%s) = %q, expected %q", quoted, actual, text)
			}
			if actual := Split(quoted + ", next"); !slices.Equal(actual, []string{quoted, "next"}) {
				t.Errorf("a list that starts with %s splits into %q", quoted, actual)
			}
		}
	}
}

func TestUnquoteReturnsUnquotedTextUnchanged(t *testing.T) {
	for _, text := range []string{"", "'", "name", "'tis", "`a'"} {
		if actual := Unquote(text); actual != text {
			t.Errorf("Unquote(%q) = %q", text, actual)
		}
	}
}

func TestSplit(t *testing.T) {
	for list, expected := range map[string][]string{
		" ":                       nil,
		"a,,b":                    {"a", "", "b"},
		"f(a, [b, c]), 'x,y' , z": {"f(a, [b, c])", "'x,y'", "z"},
		"'open, still":            {"'open, still"},
	} {
		if actual := Split(list); !slices.Equal(actual, expected) {
			t.Errorf("Split(%q) = %q, expected %q", list, actual, expected)
		}
	}
}

func TestCutAndInsideSkipQuotesAndBrackets(t *testing.T) {
	if before, after, found := Cut("f(a TTL b) ' TTL ' TTL x", " TTL "); before != "f(a TTL b) ' TTL '" || after != "x" || !found {
		t.Errorf("Cut = %q, %q, %t", before, after, found)
	}
	if before, _, found := Cut("(a.b)", "."); before != "(a.b)" || found {
		t.Errorf("Cut = %q, %t", before, found)
	}
	for sql, expected := range map[string]string{
		"CREATE TABLE `a(` (b Enum8(')' = 1)) ENGINE = E(x)": "b Enum8(')' = 1)", "none": "", "f(open": "",
	} {
		if actual := Inside(sql); actual != expected {
			t.Errorf("Inside(%q) = %q, expected %q", sql, actual, expected)
		}
	}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		expr               string
		included, excluded []string
	}{
		{"toDate(at) + `a b`", []string{"at", "a b"}, []string{"toDate"}},
		{"concat('x', y)", []string{"y"}, []string{"x"}},
		{"p.q.r", []string{"p", "p.q", "p.q.r"}, []string{"q", "r"}},
		{"`n.k`.x", []string{"n", "n.k", "n.k.x"}, []string{"k", "x"}},
	} {
		names := Names(c.expr)
		for _, name := range slices.Concat(c.included, c.excluded) {
			if slices.Contains(names, name) != slices.Contains(c.included, name) {
				t.Errorf("Names(%q) = %q, which is wrong about %q", c.expr, names, name)
			}
		}
	}
}

func TestReplaceTable(t *testing.T) {
	const sql = "SELECT app.t.id, 'app.t', app.t2.id FROM `app`.`t` JOIN app.t2 ON other.t.id = t.id"
	const expected = "SELECT x.id, 'app.t', app.t2.id FROM x JOIN app.t2 ON other.t.id = t.id"
	if actual := ReplaceTable(sql, "app", "t", "x"); actual != expected {
		t.Errorf("replaced as %q", actual)
	}
}
