package connect

import (
	"encoding/json"
	"errors"
	"strconv"

	"loader/internal/decode/tree"
)

// Type is what a schema adds to the JSON text of a value. It is immutable, and nil if
// the text needs no conversion.
type Type struct {
	kind              tree.Kind
	aux               int32
	isVariableDecimal bool // a struct that is a VariableDecimal

	fields     map[string]*Type // of a struct
	key, value *Type            // of a map; an array has only the value
}

// schema is a schema as the JSON converter writes it.
type schema struct {
	Type, Name, Field   string
	Fields              []*schema
	Items, Keys, Values *schema
	Parameters          struct{ Scale json.Number }
}

// Compile reads the text of a schema.
func Compile(text []byte) (*Type, error) {
	var s schema
	if json.Unmarshal(text, &s) != nil {
		return nil, errInvalidSchema // the library's message may quote the record
	}
	return s.compile()
}

var errInvalidSchema = errors.New("it is not a Kafka Connect schema")

func (s *schema) compile() (t *Type, err error) {
	if s == nil {
		return nil, errInvalidSchema
	}
	switch s.Type {
	case "int8", "int16", "int32", "int64":
		if kind, unit := FindLogicalType(s.Name); kind != tree.Int {
			return &Type{kind: kind, aux: unit}, nil
		}
	case "string":
		if s.Name == JSON {
			return &Type{kind: tree.JSON}, nil
		}
	case "bytes":
		if s.Name != Decimal {
			return &Type{kind: tree.Bytes}, nil
		}
		scale, err := strconv.ParseInt(string(s.Parameters.Scale), 10, 32)
		if err != nil {
			return nil, errors.New("a decimal has no scale")
		}
		return &Type{kind: tree.Decimal, aux: int32(scale)}, nil
	case "array":
		t = &Type{kind: tree.Array}
		t.value, err = s.Items.compile()
		if t.value != nil {
			return t, nil
		}
	case "map":
		t = &Type{kind: tree.Map}
		if t.key, err = s.Keys.compile(); err == nil {
			t.value, err = s.Values.compile()
		}
		if t.value != nil || err == nil && s.Keys.Type != "string" {
			return t, nil
		}
	case "struct":
		return s.compileStruct()
	case "boolean", "float", "double", "float32", "float64":
	default:
		err = errInvalidSchema
	}
	return nil, err
}

func (s *schema) compileStruct() (*Type, error) {
	t := &Type{kind: tree.Record, fields: map[string]*Type{}, isVariableDecimal: s.Name == VariableDecimal}
	for _, f := range s.Fields {
		field, err := f.compile()
		if err != nil {
			return nil, err
		}
		if field != nil {
			t.fields[f.Field] = field
		}
	}
	if len(t.fields) == 0 {
		return nil, nil
	}
	return t, nil
}

// Apply converts the JSON text at i, and the values inside it, to their logical types. If the text does not
// match the type, it sets the tree's error and returns false.
func (c *Type) Apply(t *tree.Tree, i, depth int) bool {
	firstChar := t.FirstChar(i)
	if c == nil || firstChar == 'n' {
		return true
	}
	expected := "a whole number"
	switch c.kind {
	case tree.Record, tree.Map, tree.Array:
		expected = "a struct, a map or an array"
		if firstChar == '{' && c.kind != tree.Array || firstChar == '[' && c.kind != tree.Record {
			t.Replace(i, t.Expand(i))
			return c.applyToChildren(t, i, depth+1) && (!c.isVariableDecimal || ConvertVariableDecimal(t, i))
		}
	case tree.JSON:
		if t.Unquote(i) {
			t.MarkAsJSON(i, depth)
		}
		return true
	case tree.Bytes, tree.Decimal:
		if c.kind == tree.Decimal && (firstChar == '-' || firstChar-'0' <= 9) {
			return true // decimal.format=NUMERIC
		}
		expected = "base64"
		if t.DecodeBase64(i) {
			bytes := t.Values[i].Bits
			if c.kind == tree.Bytes {
				return true
			}
			if len(t.Bytes(bytes)) > 0 {
				return t.SetDecimal(i, bytes, int64(c.aux))
			}
		}
	default:
		if n, ok := t.Int(i); ok && (c.kind != tree.Date || n == int64(int32(n))) {
			t.Values[i].Set(c.kind, uint64(n), c.aux)
			return true
		}
	}
	t.Fail(int(t.Values[i].Offset), "the value does not fit the record's own schema: expected "+expected)
	return false
}

func (c *Type) applyToChildren(t *tree.Tree, i, depth int) bool {
	switch {
	case c.kind == tree.Record:
		for name, at := range t.Members(i) {
			if field := c.fields[string(name)]; field != nil && !field.Apply(t, at, depth) {
				t.PrependErrorPath(tree.Name{Text: name})
				return false
			}
		}
		return true
	case c.kind == tree.Map && t.Values[i].Kind == tree.Array:
		if !convertPairsToMap(t, i) {
			return false
		}
	}
	for e := range t.Elements(i) {
		if c.kind == tree.Map {
			if !c.key.Apply(t, e, depth) {
				return false
			}
			e++
		}
		if !c.value.Apply(t, e, depth) {
			return false
		}
	}
	return true
}

// convertPairsToMap reads a map whose keys are not strings, which the converter writes as [[key, value]].
func convertPairsToMap(t *tree.Tree, i int) bool {
	pair := t.Values[i].First()
	t.Values[i].Set(tree.Map, 0, 0)
	for ; pair != 0; pair = int(t.Values[pair].Next) {
		key := 0
		if t.FirstChar(pair) == '[' {
			key = t.Values[t.Expand(pair)].First()
		}
		// The elements of one array are expanded to consecutive indexes, so the value is at the next index.
		if key == 0 || t.Values[key].Next == 0 || t.Values[key+1].Next != 0 {
			t.Fail(int(t.Values[pair].Offset), "expected a key and a value for each entry of the map")
			return false
		}
		t.Link(i, key)
	}
	return true
}
