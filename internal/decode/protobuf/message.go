package protobuf

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"loader/internal/decode/tree"
)

const (
	// unknownName is the member that lists the fields that are not in the schema, each as it was encoded.
	unknownName = "#unknown"
	// denseNumbers is how many field numbers are looked up without a hash.
	denseNumbers = 256
)

// Message is a compiled message type. It is immutable.
type Message struct {
	Nested File

	names tree.Names
	// defaults contains the values of a message in which nothing was sent. The last one is for unknown
	// fields, except in a map's entry.
	defaults   []tree.Value
	isMapEntry bool
	// fastPathFields is indexed by the first byte of a tag.
	fastPathFields [256]fastPathField
	dense          []*field
	sparse         map[uint64]*field
	deferredFields []*field // those that are finished when the whole record is read
	wellKnown      wellKnownType
}

// Names returns the names of the message's fields.
func (m *Message) Names() tree.Names { return m.names }

// fastPathField represents a field of a common kind, with a tag of one byte, that is not repeated or in a
// oneof. For any other, its kind is tree.Absent.
type fastPathField struct {
	kind  tree.Kind
	index uint8
}

func findFastPathKind(d protoreflect.FieldDescriptor) tree.Kind {
	switch d.Kind() {
	case protoreflect.StringKind:
		return tree.String
	case protoreflect.Int64Kind:
		return tree.Int
	case protoreflect.Uint64Kind:
		return tree.Uint
	case protoreflect.MessageKind:
		if m := d.Message(); m.Fields().Len() == 2 && findWellKnownType(m) == timestamp &&
			m.Fields().Get(0).Number() == 1 && m.Fields().Get(1).Number() == 2 {
			return tree.Instant
		}
	}
	return tree.Absent
}

// Find returns the message that a record's prefix names by the indexes at b[i:], and where they
// end. The message is nil if there is no such message.
func (f File) Find(b []byte, i int) (m *Message, end int) {
	count, n := binary.Varint(b[i:])
	i += n
	if n <= 0 || count < 0 || len(f) == 0 {
		return nil, 0
	}
	// An empty list of indexes means the first message.
	for m = f[0]; count > 0; count-- {
		index, n := binary.Varint(b[i:])
		i += n
		if n <= 0 || uint64(index) >= uint64(len(f)) {
			return nil, 0
		}
		m, f = f[index], f[index].Nested
	}
	return m, i
}

type field struct {
	index        int
	kind         protoreflect.Kind
	wire         protowire.Type
	repeated     bool
	required     bool
	oneof        []int // the indexes of the fields of its oneof
	message      *Message
	enum         *enum
	defaultBytes []byte // a default that is text or bytes
}

type enum struct {
	names   tree.Names
	indexes map[int32]int32
	isNull  bool // google.protobuf.NullValue
}

// compiler compiles each type once, so types may form cycles.
type compiler struct {
	messages map[protoreflect.FullName]*Message
	enums    map[protoreflect.FullName]*enum
}

func newCompiler() compiler {
	return compiler{map[protoreflect.FullName]*Message{}, map[protoreflect.FullName]*enum{}}
}

func (c compiler) compileFile(list protoreflect.MessageDescriptors) File {
	file := make(File, list.Len())
	for i := range file {
		file[i] = c.compileMessage(list.Get(i))
		file[i].Nested = c.compileFile(list.Get(i).Messages())
	}
	return file
}

func (c compiler) compileMessage(d protoreflect.MessageDescriptor) *Message {
	if m := c.messages[d.FullName()]; m != nil {
		return m
	}
	m := &Message{sparse: map[uint64]*field{}, isMapEntry: isMapEntry(d), wellKnown: findWellKnownType(d)}
	c.messages[d.FullName()] = m
	oneofs := make([][]int, d.Oneofs().Len())
	for i := range d.Fields().Len() {
		if o := d.Fields().Get(i).ContainingOneof(); o != nil && !o.IsSynthetic() {
			oneofs[o.Index()] = append(oneofs[o.Index()], i)
		}
	}
	for i := range d.Fields().Len() {
		fd := d.Fields().Get(i)
		f := c.compileField(fd)
		if o := fd.ContainingOneof(); o != nil {
			f.oneof = oneofs[o.Index()]
		}
		if number := int(fd.Number()); number < denseNumbers {
			m.dense = append(m.dense, make([]*field, max(0, number+1-len(m.dense)))...)
			m.dense[number] = f
		} else {
			m.sparse[uint64(number)] = f
		}
		if tag := protowire.EncodeTag(fd.Number(), f.wire); tag < 0x80 && i <= math.MaxUint8 && !f.repeated && f.oneof == nil {
			m.fastPathFields[tag] = fastPathField{findFastPathKind(fd), uint8(i)}
		}
		m.names.Add(string(fd.Name()))
		m.defaults = append(m.defaults, f.computeDefault(fd, m.isMapEntry))
		if f.message != nil || f.required || f.defaultBytes != nil {
			m.deferredFields = append(m.deferredFields, f)
		}
	}
	if !m.isMapEntry {
		m.names.Add(unknownName)
		m.defaults = append(m.defaults, tree.Value{})
	}
	return m
}

func isMapEntry(d protoreflect.MessageDescriptor) bool {
	fields := d.Fields()
	return d.IsMapEntry() && fields.Len() == 2 && fields.Get(0).Number() == 1 && fields.Get(0).Message() == nil &&
		!fields.Get(0).IsList() && d.Oneofs().Len() == 0
}

func (c compiler) compileField(d protoreflect.FieldDescriptor) *field {
	f := &field{
		index: d.Index(), kind: d.Kind(),
		repeated: d.Cardinality() == protoreflect.Repeated, required: d.Cardinality() == protoreflect.Required,
	}
	switch f.kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		f.wire = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		f.wire = protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind:
		f.wire = protowire.BytesType
	case protoreflect.MessageKind:
		f.wire, f.message = protowire.BytesType, c.compileMessage(d.Message())
	case protoreflect.GroupKind:
		f.wire, f.message = protowire.StartGroupType, c.compileMessage(d.Message())
	case protoreflect.EnumKind:
		f.enum = c.compileEnum(d.Enum())
	}
	return f
}

func (c compiler) compileEnum(d protoreflect.EnumDescriptor) *enum {
	if e := c.enums[d.FullName()]; e != nil {
		return e
	}
	e := &enum{indexes: map[int32]int32{}, isNull: d.FullName() == "google.protobuf.NullValue"}
	for i := range d.Values().Len() {
		v := d.Values().Get(i)
		if _, isAlias := e.indexes[int32(v.Number())]; !isAlias {
			e.indexes[int32(v.Number())] = int32(i)
		}
		e.names.Add(string(v.Name()))
	}
	c.enums[d.FullName()] = e
	return e
}

func (e *enum) setValue(v *tree.Value, number int32) {
	index, ok := e.indexes[number]
	if !ok {
		index = -1
	}
	v.Names = &e.names
	v.Set(tree.Enum, uint64(number), index)
	if e.isNull {
		v.Kind = tree.Null
	}
}

// computeDefault returns the value of a field that is not sent: Absent if the encoding distinguishes that
// from a zero, and the schema has no default.
func (f *field) computeDefault(d protoreflect.FieldDescriptor, inEntry bool) (v tree.Value) {
	switch {
	case f.repeated && f.message != nil && f.message.isMapEntry:
		return tree.Value{Kind: tree.Map}
	case f.repeated:
		return tree.Value{Kind: tree.Array}
	case f.message != nil, f.required, f.oneof != nil, d.HasPresence() && !d.HasDefault() && !inEntry:
		return v
	}
	switch value := d.Default().Interface().(type) {
	case bool:
		v.Set(tree.Bool, protowire.EncodeBool(value), 0)
	case int32, int64:
		v.Set(tree.Int, uint64(d.Default().Int()), 0)
	case uint32, uint64:
		v.Set(tree.Uint, d.Default().Uint(), 0)
	case float32:
		v.Set(tree.Float, math.Float64bits(float64(value)), 32)
	case float64:
		v.Set(tree.Float, math.Float64bits(value), 64)
	case protoreflect.EnumNumber:
		f.enum.setValue(&v, int32(value))
	case string:
		v.Kind = tree.String
		if value != "" {
			v.Kind, f.defaultBytes = tree.Absent, []byte(value)
		}
	case []byte:
		v.Kind = tree.Bytes
		if len(value) > 0 {
			v.Kind, f.defaultBytes = tree.Absent, value
		}
	}
	return v
}
