package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestCheckFile(t *testing.T) {
	for statement, expectedCount := range map[string]int{
		"if err := f(); err != nil {}":               0,
		"if s.value, err = f(); err != nil {}":       0,
		"switch n := f(); { case n > 0: }":           0,
		"if f(); done {}":                            1,
		"if count++; count > 3 {}":                   1,
		"if s.due = f(); !s.due {}":                  1,
		"if n := f(); done { g(n) }":                 1,
		"switch f(); {}":                             1,
		"_ = T{a, b, c, d}":                          0,
		"_ = T{a, b, c, d, e}":                       1,
		"_ = []int{a, b, c, d, e}":                   0,
		"_ = Row{1, 2, 3, 4, 5}":                     0,
		"_ = []T{{a, b, c, d, e}, {A: a}}":           1,
		"_ = map[string]T{`k`: {1, `a`, 2, 3, nil}}": 1,
		"wantRows := 1":                              1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\nfunc _() {\n"+statement+"\n}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if findings := checkFile(file); len(findings) != expectedCount {
			t.Errorf("%s: %d findings, expected %d", statement, len(findings), expectedCount)
		}
	}
}
