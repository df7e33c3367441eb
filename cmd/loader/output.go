package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"loader/internal/config"
	"loader/internal/jsonline"
)

type outputFormat string

const (
	tableOutput outputFormat = "table"
	jsonOutput  outputFormat = "json"
)

// resultPrinter prints a command's result to its standard output, in the format of --output.
type resultPrinter struct {
	cmd    *cobra.Command
	format outputFormat
}

// newResultPrinter also returns the setting --output, which the caller must define.
func newResultPrinter(cmd *cobra.Command) (*resultPrinter, config.Setting) {
	printer := &resultPrinter{cmd: cmd, format: tableOutput}
	value := config.NewChoice(&printer.format, tableOutput, jsonOutput)
	return printer, config.Setting{Name: "output", Value: value, Help: "format of the result"}
}

// addOutputFlag defines --output.
func (f *routeFlags) addOutputFlag() *resultPrinter {
	printer, setting := newResultPrinter(f.cmd)
	f.addSettings(setting)
	return printer
}

// printResult prints result as JSON, or aligns the tab-separated lines that printTable writes.
func (p *resultPrinter) printResult[T any](result T, printTable func(io.Writer, T)) error {
	if p.format == jsonOutput {
		return jsonline.Write(p.cmd.OutOrStdout(), result)
	}
	w := tabwriter.NewWriter(p.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	printTable(w, result)
	return w.Flush()
}

// printRow writes one line of a table.
func printRow(w io.Writer, cells ...string) {
	formatted := make([]string, len(cells))
	for i, cell := range cells {
		formatted[i] = formatCell(cell)
	}
	fmt.Fprintln(w, strings.Join(formatted, "\t"))
}

// formatCell escapes text, and returns a dash for empty text.
func formatCell(text string) string { return cmp.Or(escapeUnprintable(text), "-") }

func formatCount(n int64) string { return humanize.Comma(n) }

// escapeUnprintable escapes each character that a terminal would not display as plain text on one line.
func escapeUnprintable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
