package decode

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"loader/internal/chtype"
	"loader/internal/decode/scalar"
	"loader/internal/table"
)

// typeKind is a family of types that are decoded in the same way.
type typeKind uint8

const (
	kindInteger typeKind = iota // of at most 8 bytes
	kindScalar                  // any other type that package scalar converts
	kindString
	kindDictionary
	kindFixedString
	kindJSON // the first composite kind
	kindArray
	kindMap
	kindTuple
)

// The bytes that a string and an array occupy in addition to their contents.
const stringOverheadBytes, arrayOverheadBytes = 9, 8

// typeInfo is what the decoder needs to know about a ClickHouse type. It is immutable.
type typeInfo struct {
	kind            typeKind
	isNullable      bool
	acceptsEmpty    bool // "" is a value, and does not mean null
	isNested        bool // an array of tuples that also accepts an object of arrays
	hasNamedTuple   bool // so a part of a value may match no element
	hasPrefixParser bool // scalar.Type.FromTextPrefix applies
	scalar          *scalar.Type
	width           int
	emptyBytes      int // that an empty value occupies in the block
	wireType        string
	mismatchReason  string // for a value of the wrong form

	elementTypes []*typeInfo
	elementNames []string // of a tuple's elements, or of a JSON type's typed paths
	// typedPaths maps each typed path of a JSON type to its element, and each of their parent objects to -1.
	typedPaths map[string]int
}

func (t *typeInfo) isText() bool {
	return t.kind == kindString || t.kind == kindDictionary || t.kind == kindFixedString
}

func (t *typeInfo) isComposite() bool { return t.kind >= kindJSON }

func (t *typeInfo) isInstant() bool { return t.scalar != nil && t.scalar.IsInstant() }

func (t *typeInfo) hasScalarKind(kind scalar.Kind) bool {
	return t.scalar != nil && t.scalar.Kind == kind
}

func compileColumnType(column *table.Column, zone *time.Location, units map[string]string) (*typeInfo, error) {
	c := typeCompiler{timeOptions: scalar.TimeOptions{Zone: zone, RestrictRange: column.InPartitionKeyOrTTL}}
	unitName, hasUnit := units[column.Name]
	if hasUnit {
		unit, ok := scalar.ParseUnit(unitName)
		if !ok {
			return nil, fmt.Errorf("--time-unit %q: expected s, ms, us, ns or days", unitName)
		}
		c.timeOptions.Unit = unit
	}
	info, err := c.compileText(column.Type)
	if err != nil {
		return nil, fmt.Errorf("%w; leave the column to the server with --exclude %s", err, column.Name)
	}
	if hasUnit && !c.hasTimeType {
		return nil, fmt.Errorf("--time-unit needs a date or a time, but the type is %s", column.Type)
	}
	return info, nil
}

// typeCompiler builds the typeInfo of one column.
type typeCompiler struct {
	timeOptions scalar.TimeOptions
	hasTimeType bool
	// jsonDepth counts the enclosing JSON types. Typed paths are read back row by row, so they use no dictionary.
	jsonDepth int
}

func (c *typeCompiler) compileText(text string) (*typeInfo, error) {
	t, err := chtype.Parse(text)
	if err != nil {
		return nil, err
	}
	return c.compile(t)
}

func (c *typeCompiler) compile(t *chtype.Type) (*typeInfo, error) {
	if underlying := findGeoType(t.Name); underlying != "" {
		return c.compileText(underlying)
	}
	switch {
	case t.Name == "JSON":
		return c.compileJSON(t)
	case t.Name == "String":
		return &typeInfo{kind: kindString, acceptsEmpty: true, wireType: "String", emptyBytes: stringOverheadBytes}, nil
	case t.Name == "FixedString" && len(t.Numbers) == 1 && t.Numbers[0] > 0:
		width := t.Numbers[0]
		return &typeInfo{
			kind: kindFixedString, acceptsEmpty: true, wireType: t.Text, width: width, emptyBytes: width,
			mismatchReason: "too long: expected at most " + strconv.Itoa(width) + " bytes",
		}, nil
	case hasTypeArguments(t):
		return c.compileParameterized(t)
	}
	return c.compileScalar(t)
}

// findGeoType returns the underlying type of a geo type, or "" for any other name.
func findGeoType(name string) string {
	return map[string]string{
		"Point": "Tuple(Float64, Float64)", "MultiPoint": "Array(Point)",
		"Ring": "Array(Point)", "Polygon": "Array(Ring)", "MultiPolygon": "Array(Polygon)",
		"LineString": "Array(Point)", "MultiLineString": "Array(LineString)",
	}[name]
}

// hasTypeArguments reports whether t is a supported type constructor with a valid number of arguments.
func hasTypeArguments(t *chtype.Type) bool {
	switch t.Name {
	case "Nullable", "LowCardinality", "SimpleAggregateFunction", "Array":
		return len(t.Fields) == 1
	case "Map":
		return len(t.Fields) == 2
	case "Tuple", "Nested":
		return len(t.Fields) > 0
	}
	return false
}

func (c *typeCompiler) compileParameterized(t *chtype.Type) (*typeInfo, error) {
	elements, names := make([]*typeInfo, len(t.Fields)), make([]string, len(t.Fields))
	for i, field := range t.Fields {
		element, err := c.compile(field.Type)
		if err != nil {
			return nil, err
		}
		elements[i], names[i] = element, field.Name
	}

	info := elements[0]
	switch t.Name {
	case "Nullable":
		info.isNullable, info.wireType = true, "Nullable("+info.wireType+")"
		info.emptyBytes++
	case "LowCardinality":
		if info.kind == kindString && c.jsonDepth == 0 {
			info.kind, info.wireType = kindDictionary, "LowCardinality("+info.wireType+")"
		}
	case "Array":
		info = newCompositeType(kindArray, "Array", elements, "expected an array")
	case "Map":
		if info.isComposite() {
			return nil, fmt.Errorf("type %s cannot be loaded, since a JSON key cannot represent its key", t.Text)
		}
		info = newCompositeType(kindMap, "Map", elements, "expected an object")
	case "Tuple":
		info = newTupleType(elements, names)
	case "Nested":
		tuple := []*typeInfo{newTupleType(elements, names)}
		info = newCompositeType(kindArray, "Array", tuple, "expected an array of objects, or an object of arrays")
		info.isNested = true
	}
	return info, nil
}

func (c *typeCompiler) compileScalar(t *chtype.Type) (*typeInfo, error) {
	s, err := scalar.New(t, c.timeOptions)
	if err != nil {
		return nil, err
	}
	if s == nil {
		return nil, fmt.Errorf("type %s cannot be loaded", t.Text)
	}
	info := &typeInfo{
		kind: kindScalar, scalar: s, acceptsEmpty: s.AcceptsEmpty(), hasPrefixParser: s.HasPrefixParser(),
		wireType: t.Text, width: s.Width, emptyBytes: s.Width, mismatchReason: string(s.MismatchReason),
	}
	if s.Kind == scalar.Integer && s.Width <= 8 {
		info.kind = kindInteger
	}
	c.hasTimeType = c.hasTimeType || s.IsInstant() || s.Kind == scalar.Time
	return info, nil
}

func (c *typeCompiler) compileJSON(t *chtype.Type) (*typeInfo, error) {
	c.jsonDepth++
	defer func() { c.jsonDepth-- }()
	info := &typeInfo{
		kind: kindJSON, wireType: "String", emptyBytes: stringOverheadBytes + len("{}"),
		mismatchReason: "expected an object", typedPaths: map[string]int{},
	}
	for _, field := range t.Fields {
		if field.Type.Name == "Dynamic" {
			continue // equivalent to an untyped path
		}
		element, err := c.compile(field.Type)
		if err != nil {
			return nil, err
		}
		for i, char := range field.Name {
			if _, exists := info.typedPaths[field.Name[:i]]; char == '.' && !exists {
				info.typedPaths[field.Name[:i]] = -1
			}
		}
		info.typedPaths[field.Name] = len(info.elementTypes)
		info.elementTypes, info.elementNames = append(info.elementTypes, element), append(info.elementNames, field.Name)
		info.hasNamedTuple = info.hasNamedTuple || element.hasNamedTuple
	}
	return info, nil
}

func newCompositeType(kind typeKind, name string, elements []*typeInfo, mismatchReason string) *typeInfo {
	info := &typeInfo{kind: kind, elementTypes: elements, emptyBytes: arrayOverheadBytes, mismatchReason: mismatchReason}
	wireTypes := make([]string, len(elements))
	for i, element := range elements {
		wireTypes[i] = element.wireType
		info.hasNamedTuple = info.hasNamedTuple || element.hasNamedTuple
	}
	info.wireType = name + "(" + strings.Join(wireTypes, ", ") + ")"
	return info
}

// newTupleType omits the names from the wire type, because the server casts such a tuple by position.
func newTupleType(elements []*typeInfo, names []string) *typeInfo {
	info := newCompositeType(kindTuple, "Tuple", elements, fmt.Sprintf("expected an array of %d elements", len(elements)))
	info.emptyBytes = 0
	for _, element := range elements {
		info.emptyBytes += element.emptyBytes
	}
	if names[0] != "" {
		info.elementNames, info.hasNamedTuple = names, true
		info.mismatchReason += ", or an object"
	}
	return info
}
