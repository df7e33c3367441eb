// Package framing parses what precedes or accompanies a record's encoded value: the schema
// registry's prefix, a byte-order mark, and headers.
package framing

import (
	"bytes"
	"encoding/binary"

	"loader/internal/decode/jsonscan"
	"loader/internal/record"
	"loader/internal/schemaid"
)

// ByteOrderMark is U+FEFF in UTF-8.
const ByteOrderMark = "\xef\xbb\xbf"

// The headers in which a serializer can send a schema id, in place of a prefix.
const (
	ValueSchemaHeader = "__value_schema_id"
	KeySchemaHeader   = "__key_schema_id"
)

// ParseSchemaID returns the id in the registry's prefix and the prefix's length, which is 0 if b has no prefix.
func ParseSchemaID(b []byte) (id schemaid.ID, length int) {
	switch {
	case len(b) >= 5 && b[0] == 0:
		return schemaid.ID{Number: binary.BigEndian.Uint32(b[1:])}, 5
	case len(b) >= 17 && b[0] == 1:
		return schemaid.ID{GUID: [16]byte(b[1:])}, 17
	}
	return id, 0
}

// FindJSONStart returns the index at which JSON text starts, after any registry prefix or byte-order mark.
func FindJSONStart(b []byte) int {
	_, prefixLength := ParseSchemaID(b)
	if prefixLength > 0 && jsonscan.IsContainerStart(b, jsonscan.SkipSpace(b, prefixLength)) {
		return prefixLength
	}
	if bytes.HasPrefix(b, []byte(ByteOrderMark)) {
		return len(ByteOrderMark)
	}
	return 0
}

// FindHeader returns the value of the last header with that exact name, or else of the last
// case-insensitive match, or else nil.
func FindHeader(headers record.Headers, name string) (found []byte) {
	hasExactMatch := false
	for candidate, value := range headers.All() {
		if string(candidate) == name {
			found, hasExactMatch = value, true
		} else if !hasExactMatch && bytes.EqualFold(candidate, []byte(name)) {
			found = value
		}
	}
	return found
}
