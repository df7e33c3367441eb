package schemacache

import (
	"bytes"
	"encoding/json"
	"fmt"

	"loader/internal/decode/avro"
	"loader/internal/decode/connect"
	"loader/internal/decode/framing"
	"loader/internal/decode/protobuf"
	"loader/internal/decode/tree"
	"loader/internal/schemaid"
)

// maxSchemaBytes limits the text of one schema with its references, and so the cost of compiling it.
const maxSchemaBytes = 4 << 20

var errTooLarge = fmt.Errorf("it is larger than %d bytes", maxSchemaBytes)

// Schema is a compiled schema. It is immutable.
type Schema struct {
	// InvalidReason, if not empty, is the reason to reject every record that uses the schema.
	InvalidReason string

	Avro       *avro.Schema
	Messages   protobuf.File     // of a registered Protobuf schema
	Message    *protobuf.Message // of a Protobuf schema file
	Connect    *connect.Type
	Text       []byte     // of a Kafka Connect schema
	FieldNames tree.Names // of an Avro key schema
	Defaults   Defaults

	sizeBytes int
}

type compiler struct {
	format          schemaid.Format
	collectDefaults bool
}

func (c compiler) compileFile(content []byte, messageName string) (*Schema, error) {
	if len(content) > maxSchemaBytes {
		return nil, errTooLarge
	}
	if c.format == schemaid.Protobuf {
		message, err := protobuf.CompileMessage(content, messageName)
		return &Schema{Message: message}, err
	}
	text := string(bytes.TrimPrefix(content, []byte(framing.ByteOrderMark)))
	compiled, err := avro.Compile(text)
	return &Schema{Avro: compiled, Defaults: c.parseDefaults(text)}, err
}

func (c compiler) compileValueSchema(id schemaid.ID, registered *schemaid.Schema) *Schema {
	var texts []string
	for _, reference := range registered.References {
		texts = append(texts, reference.Text)
	}
	texts = append(texts, registered.Text)

	s := &Schema{sizeBytes: countTextBytes(registered)}
	var err error
	switch {
	case registered.Type != c.format:
		err = fmt.Errorf("it needs --format %s", registered.Type)
	case s.sizeBytes > maxSchemaBytes:
		err = errTooLarge
	case c.format == schemaid.Avro:
		s.Avro, err = avro.Compile(texts...)
	default:
		s.Messages, err = compileProtobuf(registered)
	}
	if err != nil {
		// A library's message may quote the schema, so it is truncated and escaped.
		quoted := fmt.Sprintf("%.300q", err)
		return &Schema{InvalidReason: "schema " + id.String() + " cannot be used: " + quoted[1:len(quoted)-1]}
	}
	s.Defaults = c.parseDefaults(texts...)
	return s
}

// compileKeySchema treats a schema that does not compile as a schema without fields.
func compileKeySchema(registered *schemaid.Schema) *Schema {
	s := &Schema{sizeBytes: countTextBytes(registered)}
	if registered.Type == schemaid.Protobuf {
		s.Messages, _ = compileProtobuf(registered)
		return s
	}
	var avroRecord struct{ Fields []struct{ Name string } }
	if err := json.Unmarshal([]byte(registered.Text), &avroRecord); err != nil {
		return s
	}
	for _, field := range avroRecord.Fields {
		s.FieldNames.Add(field.Name)
	}
	return s
}

func (c compiler) compileInline(text []byte) *Schema {
	compiled, err := connect.Compile(text)
	s := &Schema{Connect: compiled}
	if err != nil {
		s = newInvalidInlineSchema(err)
	} else {
		s.Defaults = c.parseDefaults(string(text))
	}
	// The cache key is a second copy of the text.
	s.Text, s.sizeBytes = bytes.Clone(text), 2*len(text)
	return s
}

func newInvalidInlineSchema(err error) *Schema {
	return &Schema{InvalidReason: "the record's schema cannot be used: " + err.Error()}
}

func (c compiler) parseDefaults(schemaTexts ...string) Defaults {
	if !c.collectDefaults || c.format == schemaid.Protobuf {
		return nil
	}
	return parseDefaults(schemaTexts)
}

func compileProtobuf(registered *schemaid.Schema) (protobuf.File, error) {
	imports := map[string]string{}
	for _, reference := range registered.References {
		imports[reference.Name] = reference.Text
	}
	return protobuf.Compile(registered.Text, imports)
}

func countTextBytes(registered *schemaid.Schema) int {
	size := len(registered.Text)
	for _, reference := range registered.References {
		size += len(reference.Text)
	}
	return size
}
