package decode

import (
	"encoding/base64"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Confluent's Python serializer registers the descriptor of the generated code, in base64.
func TestDescriptorWithoutJSONNames(t *testing.T) {
	number := func(name string, n int32) *descriptorpb.FieldDescriptorProto {
		return &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: &n, Type: descriptorpb.FieldDescriptorProto_TYPE_INT32.Enum(),
			Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		}
	}
	inner := &descriptorpb.DescriptorProto{Name: new("Inner"), Field: []*descriptorpb.FieldDescriptorProto{number("a", 1), number("b", 2)}}
	outer := &descriptorpb.DescriptorProto{
		Name:       new("M"),
		Field:      []*descriptorpb.FieldDescriptorProto{number("id", 1), number("user_id", 2)},
		NestedType: []*descriptorpb.DescriptorProto{inner},
	}
	encoded, err := proto.Marshal(&descriptorpb.FileDescriptorProto{
		Name: new("m.proto"), Syntax: new("proto3"), MessageType: []*descriptorpb.DescriptorProto{outer},
	})
	if err != nil {
		t.Fatal(err)
	}
	o, _ := newRegistryOptions(Protobuf, base64.StdEncoding.EncodeToString(encoded))
	expectOutcomes(t, "id UInt8; user_id UInt8", o, withSchemaID(1, "\x00"+numberField(2, 7)), `0 7`)
	expectOutcomes(t, "id UInt8; user_id UInt8", Options{Format: Protobuf, SchemaFile: []byte(bytesField(1, string(encoded)))},
		numberField(2, 7), `0 7`)
}

func TestErrorNamesMissingImport(t *testing.T) {
	o := Options{Format: Protobuf, SchemaFile: []byte(`syntax = "proto3"; import "acme/money.proto"; message M { acme.Money v = 1; }`)}
	if _, err := Compile(newTable("v String"), o); err == nil || !strings.Contains(err.Error(), "lacks its import acme/money.proto") {
		t.Errorf("got %v", err)
	}
}
