package envelope

import (
	"context"

	"loader/internal/decode/rejection"
	"loader/internal/decode/schemacache"
	"loader/internal/decode/tree"
	"loader/internal/record"
)

// Connect unwraps the schema and payload that Kafka Connect's JSON converter writes.
type Connect struct {
	schemas *schemacache.Resolver
	tree    tree.Tree
}

// NewConnect returns an unwrapper whose tree accounts for its memory with reserve.
func NewConnect(schemas *schemacache.Resolver, reserve tree.ReserveFunc) *Connect {
	return &Connect{schemas: schemas, tree: tree.Tree{Reserve: reserve}}
}

// Unwrap implements Unwrapper.
func (c *Connect) Unwrap(_ context.Context, r *record.Record, rows RowAppender) error {
	defer c.Release()
	t, err := c.Read(r.Value)
	if err != nil {
		return err
	}
	return ForEachObject(t, 0, func(object int) error {
		payload, schema, err := c.ReadPayload(object)
		if err != nil {
			return err
		}
		if payload < 0 {
			const reason = "expected Kafka Connect's schema and payload, and a payload that is not null: check --unwrap"
			return rejection.NewTreeValueError(t, object, reason)
		}
		return rows.AppendRows(Payload{Tree: t, Index: payload, IsSchemaless: schema == nil})
	})
}

// Read parses one envelope or an array of them. The tree is valid until the next call of Read or Release.
func (c *Connect) Read(value []byte) (*tree.Tree, error) { return &c.tree, readJSON(&c.tree, value) }

// Release drops the references to the last value.
func (c *Connect) Release() { c.tree.Release() }

// ReadPayload applies the schema of the envelope at index object to its payload. It returns the
// payload's index, or -1 if the payload is absent or null, and the schema, which may be nil.
func (c *Connect) ReadPayload(object int) (payload int, _ *schemacache.Schema, _ error) {
	t := &c.tree
	payload, schemaIndex := t.Find(object, "payload"), t.Find(object, "schema")
	if payload < 0 || schemaIndex < 0 {
		return payload, nil, nil
	}
	if t.FirstChar(schemaIndex) != '{' {
		return -1, nil, rejection.NewTreeValueError(t, schemaIndex, "expected an object as the record's schema")
	}
	schema := c.schemas.ResolveInline(t.Text(schemaIndex))
	t.ValidatedJSON = schema.Text
	if schema.InvalidReason != "" {
		return -1, nil, rejection.NewTreeValueError(t, schemaIndex, schema.InvalidReason)
	}
	schema.Connect.Apply(t, payload, 1)
	return payload, schema, rejection.CheckTree(t)
}
