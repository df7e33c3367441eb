package connect

import (
	"bytes"
	"slices"
)

// ReasonAmbiguousBase64 rejects text for a numeric column if MayBeBase64 is true and the record has no schema.
const ReasonAmbiguousBase64 = "the text may be a decimal in base64, and the record has no schema to tell: " +
	"set the converter's schemas.enable=true or decimal.format=NUMERIC"

// MayBeBase64 reports whether text could be a decimal as the JSON converter writes one. Some such
// texts, such as "1234", are also numbers, and only the schema can distinguish the two.
func MayBeBase64(text []byte) bool {
	digits := bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("=")), []byte("="))
	return len(text)%4 == 0 && string(text) != "Infinity" && !slices.ContainsFunc(digits, func(c byte) bool {
		return c-'0' > 9 && c|0x20-'a' >= 26 && c != '+' && c != '/'
	})
}
