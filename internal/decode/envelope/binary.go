package envelope

import (
	"bytes"
	"context"
	"errors"

	"loader/internal/decode/framing"
	"loader/internal/decode/jsonscan"
	"loader/internal/decode/protobuf"
	"loader/internal/decode/rejection"
	"loader/internal/decode/schemacache"
	"loader/internal/decode/tree"
	"loader/internal/record"
	"loader/internal/schemaid"
)

// BinaryReader parses Avro or Protobuf into a tree that it reuses. As an Unwrapper, it reads records
// that have no envelope.
type BinaryReader struct {
	schemas  *schemacache.Resolver
	tree     tree.Tree
	protobuf protobuf.Reader
	defaults schemacache.Defaults
}

// NewBinaryReader returns a reader whose tree accounts for its memory with reserve.
func NewBinaryReader(schemas *schemacache.Resolver, reserve tree.ReserveFunc) *BinaryReader {
	return &BinaryReader{schemas: schemas, tree: tree.Tree{Reserve: reserve}}
}

// Unwrap implements Unwrapper.
func (b *BinaryReader) Unwrap(ctx context.Context, r *record.Record, rows RowAppender) error {
	t, err := b.Read(ctx, r.Value, r.Headers)
	if err == nil {
		err = rows.AppendRows(Payload{Tree: t})
	}
	b.Release()
	return err
}

// Defaults returns the field defaults in the schema of the last value.
func (b *BinaryReader) Defaults() schemacache.Defaults { return b.defaults }

// Release drops the references to the last value.
func (b *BinaryReader) Release() { b.tree.Release() }

// Read parses value. The tree is valid until the next call of Read or Release.
func (b *BinaryReader) Read(ctx context.Context, value []byte, headers record.Headers) (*tree.Tree, error) {
	b.tree.Reset(value)
	var schemaHeader []byte
	if len(headers) > 0 && b.schemas.HasRegistry() {
		schemaHeader = framing.FindHeader(headers, framing.ValueSchemaHeader)
	}
	var err error
	if schemaHeader != nil {
		err = b.readByHeader(ctx, schemaHeader)
	} else {
		err = b.readByPrefixOrFile(ctx, value)
	}
	if err != nil {
		return nil, err
	}
	return &b.tree, rejection.CheckTree(&b.tree)
}

func (b *BinaryReader) readByHeader(ctx context.Context, header []byte) error {
	id, idLength := framing.ParseSchemaID(header)
	if idLength == 0 {
		return rejection.New(0, header, "the header "+framing.ValueSchemaHeader+" does not hold a schema id")
	}
	return b.readRegistered(ctx, id, header, idLength, true)
}

func (b *BinaryReader) readByPrefixOrFile(ctx context.Context, value []byte) error {
	t, file := &b.tree, b.schemas.File()
	id, idLength := framing.ParseSchemaID(value)
	switch {
	case len(value) == 0:
		return rejection.New(0, nil, rejection.ReasonEmptyRecord)
	case file != nil && file.Avro != nil:
		// An Avro value can start with bytes that resemble a prefix, so the file has precedence.
		b.defaults = file.Defaults
		file.Avro.Read(t, len(value)-len(bytes.TrimPrefix(value, file.Avro.Marker)))
		if t.Err.Reason == "" || idLength == 0 {
			return nil
		}
		if !b.schemas.HasRegistry() {
			t.Err.Reason += "; if it starts with a schema id, use --schema-registry"
			return nil
		}
		t.Reset(value)
	case idLength == 0 && file != nil:
		b.protobuf.Read(t, file.Message, 0)
		return nil
	case idLength == 0 && jsonscan.IsContainerStart(value, jsonscan.SkipSpace(value, framing.FindJSONStart(value))):
		return rejection.New(0, value, "the record has no schema id, and starts like JSON: check --format")
	case idLength == 0:
		return rejection.New(0, value, "the record has no schema id in its prefix or its headers: use --schema")
	case !b.schemas.HasRegistry():
		return rejection.New(0, value, "the record starts with a schema id: use --schema-registry")
	}
	return b.readRegistered(ctx, id, value, idLength, false)
}

// readRegistered parses the value with the schema whose id is frame[:idLength]. The frame is a header
// or the value itself.
func (b *BinaryReader) readRegistered(ctx context.Context, id schemaid.ID, frame []byte, idLength int, isHeader bool) error {
	schema, err := b.schemas.ResolveValue(ctx, id)
	if err != nil {
		if errors.Is(err, schemaid.ErrUnknown) {
			return rejection.New(0, []byte("schema "+id.String()), err.Error())
		}
		return err
	}
	if schema.InvalidReason != "" {
		return rejection.New(0, nil, schema.InvalidReason)
	}
	b.defaults = schema.Defaults
	start := idLength
	var message *protobuf.Message
	if schema.Avro == nil {
		message, start = schema.Messages.Find(frame, idLength)
		if message == nil {
			return rejection.New(0, frame, "the indexes after the schema id name no message of the schema")
		}
	}
	if isHeader {
		start = 0
	}
	if message != nil {
		b.protobuf.Read(&b.tree, message, start)
	} else {
		schema.Avro.Read(&b.tree, start)
	}
	return nil
}
