package jsonline

import (
	"strings"
	"testing"
)

func TestWriteEscapesOnlyUnprintableCharacters(t *testing.T) {
	var output strings.Builder
	if err := Write(&output, []string{"é<&>\n\x7f\u009b\u202e\U000e0001"}); err != nil {
		t.Fatal(err)
	}
	expected := `["é<&>\n\u007f\u009b\u202e\udb40\udc01"]` + "\n"
	if output.String() != expected {
		t.Errorf("got %s, expected %s", &output, expected)
	}
}
