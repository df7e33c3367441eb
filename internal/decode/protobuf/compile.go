// Package protobuf reads Protobuf's binary encoding into a tree, by a message's descriptor.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	// A registry has these built in, so schemas import them without a reference.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

// mainFile is the path of a schema that has no path.
const mainFile = "(schema)"

// findConfluentFile returns the text of a file that Confluent's registry has built in. Any other
// import that is missing is treated as an empty file, which is enough if it only defines options.
func findConfluentFile(path string) string {
	const start = `syntax = "proto3"; package confluent.type; `
	return map[string]string{
		"confluent/type/decimal.proto":  start + `message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
		"confluent/type/variant.proto":  start + `message Variant { bytes metadata = 1; bytes value = 2; }`,
		"confluent/types/decimal.proto": start + `import public "confluent/type/decimal.proto";`,
	}[path]
}

// File is the messages of a compiled schema, in the order in which a record's prefix counts them.
// It is immutable.
type File []*Message

// Compile compiles a registered schema, with the texts of its imports by their paths.
func Compile(text string, imports map[string]string) (File, error) {
	files, err := linkFiles(func(path string) (*descriptorpb.FileDescriptorProto, error) {
		if path == mainFile {
			return parseFile(path, text)
		}
		if text, ok := imports[path]; ok {
			return parseFile(path, text)
		}
		return nil, nil
	}, mainFile)
	if err != nil {
		return nil, err
	}
	return newCompiler().compileFile(files[0].Messages()), nil
}

// CompileMessage compiles one message of a binary FileDescriptorSet, or of a .proto file's text.
// The name is its full name or the last part of that, and may be empty if the last file has only
// one message.
func CompileMessage(content []byte, name string) (*Message, error) {
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(content, &set) != nil || len(set.GetFile()) == 0 {
		file, err := parseFile(mainFile, string(content))
		if err != nil {
			return nil, fmt.Errorf("it is neither a FileDescriptorSet nor the text of a .proto file: %w", err)
		}
		set.File = []*descriptorpb.FileDescriptorProto{file}
	}
	var paths []string
	for _, f := range set.GetFile() {
		paths = append(paths, f.GetName())
	}
	files, err := linkFiles(func(path string) (*descriptorpb.FileDescriptorProto, error) {
		if i := slices.Index(paths, path); i >= 0 {
			return set.GetFile()[i], nil
		}
		return nil, nil
	}, paths...)
	if err != nil {
		return nil, err
	}
	message, err := selectMessage(files, name)
	if err != nil {
		return nil, err
	}
	return newCompiler().compileMessage(message), nil
}

func selectMessage(files linker.Files, name string) (protoreflect.MessageDescriptor, error) {
	if full, err := files.AsResolver().FindMessageByName(protoreflect.FullName(strings.TrimPrefix(name, "."))); err == nil {
		return full.Descriptor(), nil
	}
	var matches []protoreflect.MessageDescriptor
	var names []string
	for i, f := range files {
		for k := range f.Messages().Len() {
			m := f.Messages().Get(k)
			if string(m.Name()) == name || name == "" && i == len(files)-1 {
				matches = append(matches, m)
			}
			if !strings.HasPrefix(f.Path(), "google/") {
				names = append(names, string(m.FullName()))
			}
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(names) == 0:
		return nil, errors.New("it has no message")
	}
	return nil, fmt.Errorf("--message must name one of its messages: %s", strings.Join(names, ", "))
}

// linkFiles compiles files that find returns, with those that are built in for the other paths.
func linkFiles(find func(path string) (*descriptorpb.FileDescriptorProto, error), paths ...string) (linker.Files, error) {
	c := protocompile.Compiler{MaxParallelism: 1}
	var missing atomic.Pointer[string] // The resolver runs on other goroutines.
	c.Resolver = protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		// Google's files come first: those that are built in import each other, and not a copy.
		if known, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil && strings.HasPrefix(path, "google/") {
			return protocompile.SearchResult{Desc: known}, nil
		}
		file, err := find(path)
		if file == nil && err == nil {
			if findConfluentFile(path) == "" {
				missing.Store(&path)
			}
			file, err = parseFile(path, findConfluentFile(path))
		}
		assignJSONNames(file.GetMessageType())
		return protocompile.SearchResult{Proto: file}, err
	})
	files, err := c.Compile(context.Background(), paths...)
	if path := missing.Load(); err != nil && path != nil {
		err = fmt.Errorf("it lacks its import %s, which a reference or protoc --include_imports would add: %w", *path, err)
	}
	return files, err
}

// assignJSONNames gives each field a JSON name of its own, which nothing here reads. The descriptors in
// generated code have none, and the compiler would treat that as fields that share the name "".
func assignJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, f := range m.GetField() {
			if f.JsonName == nil {
				f.JsonName = f.Name
			}
		}
		assignJSONNames(m.GetNestedType())
	}
}

// parseFile reads a file's text, or its descriptor in base64, which some clients register.
func parseFile(path, text string) (*descriptorpb.FileDescriptorProto, error) {
	file := new(descriptorpb.FileDescriptorProto)
	if b, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(b, file) == nil {
		file.Name = &path
		return file, nil
	}
	if exceedsBraceDepth(text) {
		return nil, fmt.Errorf("its braces nest deeper than %d levels", maxBraceDepth)
	}
	handler := reporter.NewHandler(nil)
	syntax, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(syntax, false, handler)
	if err != nil {
		return nil, err
	}
	file = result.FileDescriptorProto()
	normalizeDescriptor(file.ProtoReflect())
	return file, nil
}

// maxBraceDepth allows for braces in comments. The parser has a lower limit, but allocates kilobytes for
// each level before it applies it.
const maxBraceDepth = 1000

func exceedsBraceDepth(text string) bool {
	depth := 0
	for i := 0; i < len(text) && depth <= maxBraceDepth; i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth = max(depth-1, 0)
		}
	}
	return depth > maxBraceDepth
}

// normalizeDescriptor rewrites a parsed file, or a part of one, to match a registry's interpretation.
func normalizeDescriptor(m protoreflect.Message) {
	switch part := m.Interface().(type) {
	case *descriptorpb.DescriptorProto:
		// Message indexes count only the messages that the text declares.
		var declared, synthetic []*descriptorpb.DescriptorProto
		for _, nested := range part.GetNestedType() {
			if nested.GetOptions().GetMapEntry() {
				synthetic = append(synthetic, nested)
			} else {
				declared = append(declared, nested)
			}
		}
		part.NestedType = append(declared, synthetic...)
	case *descriptorpb.MessageOptions:
		// A registry may encode a map as its entry's message, which protoc would reject.
		part.UninterpretedOption = slices.DeleteFunc(part.UninterpretedOption, func(o *descriptorpb.UninterpretedOption) bool {
			isEntry := o.GetName()[0].GetNamePart() == "map_entry"
			if isEntry {
				part.MapEntry = new(o.GetIdentifierValue() == "true")
			}
			return isEntry
		})
	}
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Name() == "uninterpreted_option":
			removeCustomOptions(v.List())
		case f.Message() != nil && f.IsList():
			for i := range v.List().Len() {
				normalizeDescriptor(v.List().Get(i).Message())
			}
		case f.Message() != nil:
			normalizeDescriptor(v.Message())
		}
		return true
	})
}

// removeCustomOptions removes the options that cannot change the encoding, so that their definitions are not needed.
func removeCustomOptions(options protoreflect.List) {
	keptCount := 0
	for i := range options.Len() {
		option := options.Get(i)
		nameParts := option.Message().Interface().(*descriptorpb.UninterpretedOption).GetName()
		if !slices.ContainsFunc(nameParts, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension) {
			options.Set(keptCount, option)
			keptCount++
		}
	}
	options.Truncate(keptCount)
}
