// Command stylecheck reports violations of the style rules in CONTRIBUTING.md that golangci-lint has
// no linter for. Its arguments are directories, which it searches recursively.
package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
)

func main() {
	findingCount := 0
	files := token.NewFileSet()
	checkPath := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, f := range checkFile(file) {
			fmt.Printf("%s: %s\n", files.Position(f.position), f.message)
			findingCount++
		}
		return nil
	}
	for _, directory := range os.Args[1:] {
		if err := filepath.WalkDir(directory, checkPath); err != nil {
			fmt.Fprintln(os.Stderr, "stylecheck:", err)
			os.Exit(2)
		}
	}
	if findingCount > 0 {
		os.Exit(1)
	}
}
