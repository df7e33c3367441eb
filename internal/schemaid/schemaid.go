// Package schemaid defines the types that the decoder and the schema registry client share.
package schemaid

import (
	"context"
	"errors"
	"strconv"
	"uuid"
)

// Format is the encoding of a record's value.
type Format string

// The formats, by their names in --format.
const (
	JSON     Format = "json"
	Avro     Format = "avro"
	Protobuf Format = "protobuf"
)

// ID identifies a registered schema: by GUID if that is not all zeros, and otherwise by Number.
type ID struct {
	Number uint32
	GUID   uuid.UUID
}

// IsGUID reports whether the id is a GUID.
func (id ID) IsGUID() bool { return id.GUID != uuid.Nil() }

// String returns the id in the form that the registry's API uses.
func (id ID) String() string {
	if id.IsGUID() {
		return id.GUID.String()
	}
	return strconv.FormatUint(uint64(id.Number), 10)
}

// Schema is a registered schema.
type Schema struct {
	Type Format
	Text string
	// References contains the transitive dependencies of Text, each after its own dependencies.
	References []Reference
}

// Reference is a dependency of a schema. Name is an Avro type's full name, or a Protobuf import path.
type Reference struct{ Name, Text string }

// Registry looks up schemas. An implementation must be safe for concurrent use.
type Registry interface {
	// Schema returns an error that wraps ErrUnknown if records with this id must be dead-lettered.
	// Any other error means that the lookup can be retried.
	Schema(ctx context.Context, id ID) (*Schema, error)
}

// ErrUnknown means that the registry responded, and has no usable schema with the id.
var ErrUnknown = errors.New("the registry has no such schema")
