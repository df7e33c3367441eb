package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"

	"loader/internal/kafka"
)

// scalar is the Value of a field that has the same syntax in a flag, a variable and YAML.
type scalar[T any] struct {
	field    *T
	typeName string
	parse    func(string) (T, error)
	format   func(T) string
}

// NewScalar returns the Value of a field of any single-valued type. The help shows typeName as the flag's argument.
func NewScalar[T any](field *T, typeName string, parse func(string) (T, error), format func(T) string) Value {
	return scalar[T]{field, typeName, parse, format}
}

func (s scalar[T]) Type() string   { return s.typeName }
func (s scalar[T]) String() string { return s.format(*s.field) }

func (s scalar[T]) Set(text string) error {
	value, err := s.parse(text)
	if err != nil {
		return err
	}
	*s.field = value
	return nil
}

func (s scalar[T]) UnmarshalYAML(node *yaml.Node) error {
	value, err := decodeScalar(node, s.typeName, s.parse)
	if err != nil {
		return err
	}
	*s.field = value
	return nil
}

// NewString returns the Value of a string field.
func NewString(field *string) Value {
	return NewScalar(field, "string", parseString, func(text string) string { return text })
}

func parseString(text string) (string, error) { return text, nil }

// NewInteger returns the Value of an integer field. It accepts Go's syntax for integer literals.
func NewInteger[T int | int64 | uint32](field *T) Value {
	parse := func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 0, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, errors.New("expected an integer")
		}
		if n < 0 && T(n) > 0 {
			return 0, errors.New("expected a non-negative integer")
		}
		if err != nil || int64(T(n)) != n {
			return 0, errors.New("the integer is out of range")
		}
		return T(n), nil
	}
	return NewScalar(field, "int", parse, func(n T) string { return strconv.FormatInt(int64(n), 10) })
}

func newDuration(field *time.Duration) Value {
	return NewScalar(field, "duration", parseDuration, time.Duration.String)
}

func parseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New(`expected a duration such as "30s" or "5m"`)
	}
	return duration, nil
}

func newOffsetSpec(field *kafka.OffsetSpec) Value {
	parse := func(text string) (kafka.OffsetSpec, error) {
		var spec kafka.OffsetSpec
		err := spec.Set(text)
		return spec, err
	}
	return NewScalar(field, field.Type(), parse, func(spec kafka.OffsetSpec) string { return spec.String() })
}

// boolValue is the Value of a bool or of an optional bool.
type boolValue struct {
	store  func(bool)
	format func() string
}

// NewBool returns the Value of a bool field.
func NewBool(field *bool) Value {
	return boolValue{
		store:  func(value bool) { *field = value },
		format: func() string { return strconv.FormatBool(*field) },
	}
}

// newOptionalBool returns the Value of a field that is nil until it is set.
func newOptionalBool(field **bool) Value {
	return boolValue{
		store: func(value bool) { *field = &value },
		format: func() string {
			if *field == nil {
				return ""
			}
			return strconv.FormatBool(**field)
		},
	}
}

func (b boolValue) Type() string   { return "bool" }
func (b boolValue) String() string { return b.format() }

// IsBoolFlag tells pflag that the flag needs no argument.
func (b boolValue) IsBoolFlag() bool { return true }

func (b boolValue) Set(text string) error {
	value, err := parseBool(text)
	if err != nil {
		return err
	}
	b.store(value)
	return nil
}

// UnmarshalYAML also accepts the spellings of YAML 1.1, such as yes and off.
func (b boolValue) UnmarshalYAML(node *yaml.Node) error {
	value, err := decodeScalar(node, b.Type(), func(text string) (bool, error) {
		var value bool
		if node.Decode(&value) == nil {
			return value, nil
		}
		return parseBool(text)
	})
	if err != nil {
		return err
	}
	b.store(value)
	return nil
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return false, errors.New("expected true or false")
	}
	return value, nil
}

// ByteSize is a number of bytes.
type ByteSize int

const mebibyte = 1 << 20

// String returns a rounded size, such as 512MiB.
func (s ByteSize) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(s)), " ", "") }

func parseByteSize(text string) (ByteSize, error) {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	// ParseBytes ignores commas, so it would read 1,5GiB as 15GiB.
	if err != nil || n == 0 || n > math.MaxInt64/4 || strings.Contains(text, ",") {
		return 0, errors.New("expected a size such as 512MiB")
	}
	return ByteSize(n), nil
}

type byteSizeValue struct{ scalar[ByteSize] }

func newByteSize(field *ByteSize) Value {
	return byteSizeValue{scalar[ByteSize]{field, "SIZE", parseByteSize, ByteSize.String}}
}

func (v byteSizeValue) Arguments() []string { return []string{strconv.Itoa(int(*v.field))} }

// Choice is a Value that accepts a fixed set of words.
type Choice interface {
	Value
	Choices() []string
}

type choiceValue struct {
	Value
	choices []string
}

// NewChoice returns the Value of a field that is one of choices. It ignores letter case, and accepts _ for -.
func NewChoice[T ~string](field *T, choices ...T) Choice {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	parse := func(text string) (T, error) {
		word := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "-")
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("expected %s", english.WordSeries(words, "or"))
		}
		return T(word), nil
	}
	return choiceValue{NewScalar(field, strings.Join(words, "|"), parse, func(word T) string { return string(word) }), words}
}

func (c choiceValue) Choices() []string { return c.choices }
