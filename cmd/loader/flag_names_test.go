package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// listCommands returns cmd and all its descendants.
func listCommands(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, subcommand := range cmd.Commands() {
		commands = append(commands, listCommands(subcommand)...)
	}
	return commands
}

// listMentionedFlags returns the flag names in the string literals of Go source.
func listMentionedFlags(path string, source []byte) []string {
	pattern := regexp.MustCompile(`--([a-z][a-z-]*[a-z])\b`)
	var names []string
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		for _, match := range pattern.FindAllStringSubmatch(literal, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// The internal packages name flags in their errors, and the compiler does not check those names.
func TestMessagesNameOnlyExistingFlags(t *testing.T) {
	// The first two are the common prefixes of groups of flags.
	validNames := []string{"kafka", "kafka-oauth", "help"}
	for _, cmd := range listCommands(newRootCommand()) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { validNames = append(validNames, flag.Name) })
	}
	mentionCount := 0
	err := filepath.WalkDir("../../internal", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "devstack" || entry.Name() == "testkit" {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		source, err := os.ReadFile(path)
		for _, name := range listMentionedFlags(path, source) {
			mentionCount++
			if !slices.Contains(validNames, name) {
				t.Errorf("%s names --%s", path, name)
			}
		}
		return err
	})
	if err != nil || mentionCount == 0 {
		t.Errorf("%d mentions, %v", mentionCount, err)
	}
}
