package rejection

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"loader/internal/decode/framing"
	"loader/internal/decode/jsonscan"
)

// Details for NewMalformed.
const (
	InvalidString    = "a control character or a wrong escape in a string"
	InvalidCharacter = "a character that cannot stand here"
	InvalidValue     = "expected a value"
	TrailingData     = "expected the end of the value"
)

const reasonBinary = "the record is binary, not JSON: set --format if it is Avro or Protobuf"

// NewMalformed returns the error for a syntax error at text[offset].
func NewMalformed(text []byte, offset int, detail string) *Error {
	if reason := detectEncoding(text); reason != "" {
		return New(0, text, reason)
	}
	if offset >= len(text) {
		return New(len(text), text[max(0, len(text)-maxExcerptBytes/2):], "malformed JSON: the text ends too early")
	}
	return New(offset, text[offset:], "malformed JSON: "+detail)
}

// NewTooDeep returns the error for a container at text[offset] that exceeds jsonscan.MaxDepth.
func NewTooDeep(text []byte, offset int) *Error {
	return New(offset, text[offset:], jsonscan.ReasonTooDeep)
}

// NewNotObject returns the error for a record whose first token, at text[offset], is not a bracket.
func NewNotObject(text []byte, offset int) *Error {
	reason := detectEncoding(text)
	head := text[offset:min(len(text), offset+maxExcerptBytes)]
	switch {
	case reason != "":
	case containsControlByte(head) || !utf8.Valid(text):
		reason = reasonBinary
	default:
		reason = "expected a JSON object, or an array of objects: check --format"
	}
	return New(offset, text[offset:], reason)
}

// detectEncoding recognizes, by their first bytes, the encodings that producers use by mistake. It
// returns the reason that names the encoding, or "".
func detectEncoding(b []byte) (reason string) {
	_, prefixLength := framing.ParseSchemaID(b)
	switch {
	case isUTF16(b):
		return "the record is UTF-16: send JSON as UTF-8"
	case prefixLength > 0 && (framing.FindJSONStart(b) == 0 || containsControlByte(b[prefixLength:min(len(b), maxExcerptBytes)])):
		return "the record is binary, not JSON, and starts with a schema id: set --format avro or --format protobuf, and --schema-registry"
	case jsonscan.Peek(b, 0) == '\n' && jsonscan.IsContainerStart(b, 1) && containsControlByte(b):
		return reasonBinary // Protobuf's field 1, with a length that equals a bracket
	case bytes.HasPrefix(b, []byte("Obj\x01")):
		return "the record is an Avro container file: send each row as a record, with --format avro"
	case bytes.HasPrefix(b, []byte("\x1f\x8b")):
		return "the record is binary, not JSON: it starts like gzip"
	}
	return ""
}

func isUTF16(b []byte) bool {
	if bytes.HasPrefix(b, []byte("\xff\xfe")) || bytes.HasPrefix(b, []byte("\xfe\xff")) {
		return true
	}
	if len(b) < 4 {
		return false
	}
	isBigEndian := b[0] == 0 && b[2] == 0 && b[1] >= '\t' && b[3] >= '\t'
	isLittleEndian := b[1] == 0 && b[3] == 0 && b[0] >= '\t' && b[2] >= '\t'
	return isBigEndian || isLittleEndian
}

func containsControlByte(b []byte) bool {
	return slices.ContainsFunc(b, func(c byte) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' })
}
