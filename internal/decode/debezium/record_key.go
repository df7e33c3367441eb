package debezium

import (
	"context"
	"errors"

	"loader/internal/decode/framing"
	"loader/internal/decode/schemacache"
	"loader/internal/decode/tree"
	"loader/internal/record"
	"loader/internal/schemaid"
)

// recordKeyReader finds the names of the fields in a record's key.
type recordKeyReader struct {
	schemas   *schemacache.Resolver
	tree      tree.Tree
	jsonNames tree.Names
}

// readFieldNames returns no names for a key that is not a JSON object, an Avro record or a Protobuf
// message. The result is valid until release. An error is from a schema lookup that can be retried.
func (k *recordKeyReader) readFieldNames(ctx context.Context, r *record.Record) (tree.Names, error) {
	k.tree.Reset(r.Key)
	end, _ := k.tree.ReadJSON(framing.FindJSONStart(r.Key))
	if end >= 0 && k.tree.FirstChar(0) == '{' {
		return k.listJSONNames(), nil
	}
	frame := framing.FindHeader(r.Headers, framing.KeySchemaHeader)
	if frame == nil {
		frame = r.Key
	}
	id, idLength := framing.ParseSchemaID(frame)
	if idLength == 0 || !k.schemas.HasRegistry() {
		return nil, nil
	}
	schema, err := k.schemas.ResolveKey(ctx, id)
	if errors.Is(err, schemaid.ErrUnknown) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if message, _ := schema.Messages.Find(frame, idLength); message != nil {
		return message.Names(), nil
	}
	return schema.FieldNames, nil
}

func (k *recordKeyReader) listJSONNames() tree.Names {
	t, object := &k.tree, 0
	if payload := t.Find(0, "payload"); payload >= 0 && t.Find(0, "schema") >= 0 {
		object = payload
	}
	if t.FirstChar(object) != '{' {
		return nil
	}
	for name := range t.Members(t.Expand(object)) {
		k.jsonNames = append(k.jsonNames, tree.Name{Text: name})
	}
	return k.jsonNames
}

// release drops the references to the record.
func (k *recordKeyReader) release() {
	k.tree.Release()
	clear(k.jsonNames)
	k.jsonNames = k.jsonNames[:0]
}
