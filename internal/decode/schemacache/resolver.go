package schemacache

import (
	"bytes"
	"context"

	"loader/internal/schemaid"
)

// Resolver is one decoder's view of a Cache. It remembers the last schema of each kind, so that
// consecutive records with one schema take no lock. It is not safe for concurrent use.
type Resolver struct {
	cache              *Cache
	lastValue, lastKey identifiedSchema
	lastInline         *Schema
}

type identifiedSchema struct {
	id     schemaid.ID
	schema *Schema
}

// NewResolver returns a resolver for one decoder.
func (c *Cache) NewResolver() *Resolver { return &Resolver{cache: c} }

// HasRegistry reports whether ResolveValue and ResolveKey may be called.
func (r *Resolver) HasRegistry() bool { return r.cache.registry != nil }

// File returns the schema of records that have no schema id, or nil.
func (r *Resolver) File() *Schema { return r.cache.file }

// ResolveValue returns the schema of a record's value, and blocks if that needs a lookup. The error
// is the registry's or the context's.
func (r *Resolver) ResolveValue(ctx context.Context, id schemaid.ID) (*Schema, error) {
	if r.lastValue.schema != nil && r.lastValue.id == id {
		return r.lastValue.schema, nil
	}
	s, err := r.cache.loadRegistered(ctx, id, false)
	r.lastValue = identifiedSchema{id, s}
	return s, err
}

// ResolveKey is ResolveValue for a record's key, whose format may differ from the value's. The result
// has only Messages or FieldNames.
func (r *Resolver) ResolveKey(ctx context.Context, id schemaid.ID) (*Schema, error) {
	if r.lastKey.schema != nil && r.lastKey.id == id {
		return r.lastKey.schema, nil
	}
	s, err := r.cache.loadRegistered(ctx, id, true)
	r.lastKey = identifiedSchema{id, s}
	return s, err
}

// ResolveInline returns the Kafka Connect schema with the given text.
func (r *Resolver) ResolveInline(text []byte) *Schema {
	if r.lastInline == nil || !bytes.Equal(r.lastInline.Text, text) {
		r.lastInline = r.cache.loadInline(text)
	}
	return r.lastInline
}
