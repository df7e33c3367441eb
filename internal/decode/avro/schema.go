// Package avro reads Avro's binary encoding into a tree, by the writer's schema.
package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	avrolib "github.com/twmb/avro"

	"loader/internal/decode/connect"
	"loader/internal/decode/tree"
)

// wireType is the binary encoding of a value.
type wireType uint8

const (
	wireNull wireType = iota
	wireBoolean
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireBytes
	wireFixed
	wireEnum
	wireArray
	wireMap
	wireUnion
	wireRecord
)

// node is one type of a schema. A named type has one node, so nodes may form cycles.
type node struct {
	wireType         wireType
	kind             tree.Kind
	aux              int32
	hasVariableScale bool // a decimal whose scale comes with each value
	size             int
	names            tree.Names
	children         []*node // fields, branches, or the one type of the items
}

// Schema is a compiled schema. It is immutable.
type Schema struct {
	root *node
	// Marker is the prefix of a record in the single-object encoding.
	Marker []byte
}

// Compile parses schemas, each of which may name the types of those before it, and returns the last.
func Compile(texts ...string) (*Schema, error) {
	var cache avrolib.SchemaCache
	var parsed *avrolib.Schema
	for i, text := range texts {
		if slices.Contains(texts[:i], text) {
			continue
		}
		text, err := normalizeSchema(text)
		if err != nil {
			return nil, err
		}
		if parsed, err = cache.Parse(text, avrolib.WithLaxNames(nil)); err != nil {
			return nil, err
		}
	}
	c := compiler{definitions: map[string]*avrolib.SchemaNode{}, named: map[string]*node{}}
	root := parsed.Root()
	c.collectDefinitions(root)
	n, err := c.compile(root, "")
	fingerprint := parsed.Fingerprint(avrolib.NewRabin())
	slices.Reverse(fingerprint)
	return &Schema{root: n, Marker: append([]byte{0xc3, 0x01}, fingerprint...)}, err
}

type compiler struct {
	definitions map[string]*avrolib.SchemaNode
	named       map[string]*node
}

func isNamed(s *avrolib.SchemaNode) bool {
	return s.Type == "record" || s.Type == "error" || s.Type == "enum" || s.Type == "fixed"
}

func qualifyName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func listChildren(s *avrolib.SchemaNode) (list []*avrolib.SchemaNode) {
	switch s.Type {
	case "array":
		list = append(list, s.Items)
	case "map":
		list = append(list, s.Values)
	case "union":
		for i := range s.Branches {
			list = append(list, &s.Branches[i])
		}
	case "record", "error":
		for i := range s.Fields {
			list = append(list, &s.Fields[i].Type)
		}
	}
	return list
}

func (c *compiler) collectDefinitions(s *avrolib.SchemaNode) {
	if isNamed(s) {
		c.definitions[qualifyName(s.Namespace, s.Name)] = s
	}
	for _, child := range listChildren(s) {
		c.collectDefinitions(child)
	}
}

func (c *compiler) compile(s *avrolib.SchemaNode, namespace string) (*node, error) {
	n := newBuiltinNode(s.Type)
	if n == nil {
		definition := cmp.Or(c.definitions[qualifyName(namespace, s.Type)], c.definitions[s.Type])
		if definition == nil {
			return nil, fmt.Errorf("unknown type %q", s.Type)
		}
		return c.compile(definition, "")
	}
	if isNamed(s) {
		name := qualifyName(s.Namespace, s.Name)
		if known := c.named[name]; known != nil {
			return known, nil
		}
		c.named[name], namespace = n, name[:max(0, strings.LastIndexByte(name, '.'))]
		n.hasVariableScale = name == connect.VariableDecimal
	}
	n.size = s.Size
	switch n.wireType {
	case wireEnum:
		for _, symbol := range s.Symbols {
			n.names.Add(symbol)
		}
	case wireRecord:
		for _, f := range s.Fields {
			n.names.Add(f.Name)
		}
	}
	n.applyLogicalType(s)
	for _, child := range listChildren(s) {
		inner, err := c.compile(child, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, inner)
	}
	return n, nil
}

// newBuiltinNode returns a node for one of Avro's own types, or nil for any other name.
func newBuiltinNode(name string) *node {
	switch name {
	case "null":
		return &node{wireType: wireNull, kind: tree.Null}
	case "boolean":
		return &node{wireType: wireBoolean, kind: tree.Bool}
	case "int":
		return &node{wireType: wireInt, kind: tree.Int}
	case "long":
		return &node{wireType: wireLong, kind: tree.Int}
	case "float":
		return &node{wireType: wireFloat, kind: tree.Float}
	case "double":
		return &node{wireType: wireDouble, kind: tree.Float}
	case "string":
		return &node{wireType: wireBytes, kind: tree.String}
	case "bytes":
		return &node{wireType: wireBytes, kind: tree.Bytes}
	case "fixed":
		return &node{wireType: wireFixed, kind: tree.Bytes}
	case "enum":
		return &node{wireType: wireEnum, kind: tree.Symbol}
	case "array":
		return &node{wireType: wireArray, kind: tree.Array}
	case "map":
		return &node{wireType: wireMap, kind: tree.Map}
	case "union":
		return &node{wireType: wireUnion}
	case "record", "error":
		return &node{wireType: wireRecord, kind: tree.Record}
	}
	return nil
}

// applyLogicalType applies a logical type, or else Kafka Connect's name for one. As the specification
// requires, a logical type that is unknown or on the wrong type is ignored.
func (n *node) applyLogicalType(s *avrolib.SchemaNode) {
	connectName, _ := s.Props["connect.name"].(string)
	switch n.kind {
	case tree.Int:
		family, suffix, _ := strings.Cut(strings.Replace(s.LogicalType, "local-", "local", 1), "-")
		kind := map[string]tree.Kind{"time": tree.TimeOfDay, "timestamp": tree.Timestamp, "localtimestamp": tree.LocalTimestamp}[family]
		unit := map[string]int32{"millis": 3, "micros": 6, "nanos": 9}[suffix]
		switch {
		case s.LogicalType == "date":
			n.kind = tree.Date
		case kind != tree.Absent && unit != 0:
			n.kind, n.aux = kind, unit
		default:
			n.kind, n.aux = connect.FindLogicalType(connectName)
		}
		if n.kind == tree.Date {
			n.wireType = wireInt
		}
	case tree.String:
		if connectName == connect.JSON {
			n.kind = tree.JSON
		}
	case tree.Bytes:
		parameters, _ := s.Props["connect.parameters"].(map[string]any)
		scale, err := strconv.ParseInt(fmt.Sprint(parameters["scale"]), 10, 32)
		switch {
		case connectName == connect.Decimal && err == nil:
			n.kind, n.aux = tree.Decimal, int32(scale)
		case s.LogicalType == "big-decimal" && n.wireType == wireBytes:
			n.kind, n.hasVariableScale = tree.Decimal, true
		case s.LogicalType == "uuid" && n.wireType == wireFixed && n.size == 16:
			n.kind = tree.UUID
		}
	}
}
