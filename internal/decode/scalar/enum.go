package scalar

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"loader/internal/chtype"
)

// maxListedLabels keeps the reason for a large enum to one line.
const maxListedLabels = 8

type enum struct {
	values         map[string]int64
	folded         map[string]int64 // without the labels that differ only in case
	labels         map[int64]string
	maxLabelLength int
	minValue       int64
}

func newEnum(c *chtype.Type) (*Type, error) {
	if len(c.Strings) == 0 || len(c.Strings) != len(c.Numbers) {
		return nil, newParameterError(c)
	}
	e := &enum{
		values: map[string]int64{}, folded: map[string]int64{}, labels: map[int64]string{},
		minValue: int64(slices.Min(c.Numbers)),
	}
	seen := map[string]bool{}
	var listed []string
	for i, label := range c.Strings {
		value, folded := int64(c.Numbers[i]), string(AppendFolded(nil, []byte(label)))
		e.values[label], e.labels[value], e.folded[folded] = value, label, value
		if seen[folded] {
			delete(e.folded, folded)
		}
		seen[folded], e.maxLabelLength = true, max(e.maxLabelLength, len(label))
		if i < maxListedLabels {
			listed = append(listed, fmt.Sprintf("%q", label))
		} else if i == maxListedLabels {
			listed = append(listed, fmt.Sprintf("or %d more", len(c.Strings)-i))
		}
	}
	t := &Type{Kind: Enum, Width: 1, enum: e, MismatchReason: ErrorReason("expected one of the enum's labels: " + strings.Join(listed, ", "))}
	if c.Name == "Enum16" {
		t.Width = 2
	}
	return t, nil
}

// AcceptsEmpty reports whether empty text is a value of the type, as for an enum with that label.
func (t *Type) AcceptsEmpty() bool {
	if t.Kind != Enum {
		return false
	}
	_, ok := t.enum.values[""]
	return ok
}

func (t *Type) fromEnumText(dst, s []byte) ErrorReason {
	v, ok := t.enum.values[string(s)]
	if !ok && len(s) <= utf8.UTFMax*t.enum.maxLabelLength {
		var buffer [128]byte
		v, ok = t.enum.folded[string(AppendFolded(buffer[:0], s))]
	}
	if !ok {
		return t.FromNumber(dst, trimSpace(s))
	}
	storeUint(dst, uint64(v))
	return ""
}

// fromEnumNumber accepts one of the enum's values, or a label made of digits.
func (t *Type) fromEnumNumber(dst []byte, n *number, s []byte) ErrorReason {
	v, isValue := n.toInt64()
	if isValue {
		_, isValue = t.enum.labels[v]
	}
	labelValue, isLabel := t.enum.values[string(s)]
	switch {
	case isValue && isLabel && v != labelValue:
		return "ambiguous: the number is one of the enum's values and the label of another; send the label as text"
	case isLabel:
		v = labelValue
	case !isValue:
		return t.MismatchReason
	}
	storeUint(dst, uint64(v))
	return ""
}

// AppendFolded appends s in a form that is the same for all its upper- and lower-case spellings.
func AppendFolded(dst, s []byte) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		switch {
		case 'A' <= r && r <= 'Z':
			dst = append(dst, s[0]|0x20)
		case size == 1:
			dst = append(dst, s[0])
		default:
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
		s = s[size:]
	}
	return dst
}
