package main

import (
	"bufio"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// standardStream is the FILE argument that stands for standard input or standard output.
const standardStream = "-"

// getFileArgument returns a command's optional FILE argument.
func getFileArgument(args []string) string {
	if len(args) == 0 {
		return standardStream
	}
	return args[0]
}

// openInput opens a file, or stdin for standardStream. It converts input that has a byte order mark to UTF-8 without one.
func openInput(path string, stdin io.Reader) (io.ReadCloser, error) {
	source := io.NopCloser(stdin)
	if path != standardStream {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		source = file
	}
	decoded := transform.NewReader(bufio.NewReaderSize(source, 64<<10), unicode.BOMOverride(transform.Nop))
	return struct {
		io.Reader
		io.Closer
	}{decoded, source}, nil
}
