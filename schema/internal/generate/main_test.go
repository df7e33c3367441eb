package main

import (
	"os"
	"testing"
)

func TestGeneratedFilesMatchTemplates(t *testing.T) {
	files, err := renderFiles("../..")
	if err != nil {
		t.Fatal(err)
	}
	for path, expected := range files {
		if actual, err := os.ReadFile(path); err != nil || string(actual) != expected {
			t.Errorf("%s is out of date (read error: %v); run `go generate ./schema`", path, err)
		}
	}
}
