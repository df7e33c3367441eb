package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"loader/internal/chsql"
)

// ListSyntax describes the text form of a list.
type ListSyntax[T any] struct {
	// TypeName is the placeholder of the flag's argument in the help.
	TypeName string
	// Split divides one argument into items. If it is nil, each argument is one item, which may contain commas.
	Split     func(string) []string
	ParseItem func(string) (T, error)
}

// list is the Value of a slice. Each use of the flag, and each item of a YAML sequence, appends to the slice.
type list[T any] struct {
	field  *[]T
	syntax ListSyntax[T]
}

// NewList returns the Value of a slice field.
func NewList[T any](field *[]T, syntax ListSyntax[T]) Value { return list[T]{field, syntax} }

func newStringList(field *[]string) Value {
	return NewList(field, ListSyntax[string]{TypeName: "LIST", Split: splitItems, ParseItem: parseString})
}

// splitItems splits text at the commas that are outside quotes and brackets, and omits empty items.
func splitItems(text string) []string {
	return slices.DeleteFunc(chsql.Split(text), func(item string) bool { return item == "" })
}

func (l list[T]) Type() string   { return l.syntax.TypeName }
func (l list[T]) String() string { return strings.Join(l.Arguments(), ",") }

func (l list[T]) Arguments() []string {
	arguments := make([]string, len(*l.field))
	for i, item := range *l.field {
		arguments[i] = fmt.Sprint(item)
	}
	return arguments
}

func (l list[T]) Set(text string) error {
	items, err := l.parse(text)
	if err != nil {
		return err
	}
	*l.field = slices.Concat(*l.field, items)
	return nil
}

func (l list[T]) UnmarshalYAML(node *yaml.Node) error {
	for _, itemNode := range listItemNodes(node) {
		items, err := decodeScalar(itemNode, l.Type(), l.parse)
		if err != nil {
			return err
		}
		*l.field = slices.Concat(*l.field, items)
	}
	return nil
}

func (l list[T]) parse(text string) ([]T, error) {
	texts := []string{text}
	if l.syntax.Split != nil {
		texts = l.syntax.Split(text)
	}
	items := make([]T, len(texts))
	for i := range texts {
		item, err := l.syntax.ParseItem(texts[i])
		if err != nil {
			return nil, err
		}
		items[i] = item
	}
	return items, nil
}
