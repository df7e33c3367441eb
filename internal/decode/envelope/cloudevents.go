package envelope

import (
	"bytes"
	"context"
	"errors"

	"loader/internal/decode/framing"
	"loader/internal/decode/rejection"
	"loader/internal/decode/tree"
	"loader/internal/record"
)

// AttributePrefix starts the name of a CloudEvents attribute's header, and of a column that the attribute fills.
const AttributePrefix = "ce_"

const (
	contentTypeHeader   = "content-type"
	structuredMediaType = "application/cloudevents"

	reasonNotCloudEvent = "expected a CloudEvent, with a ce_specversion header or a specversion in JSON: check --unwrap"
)

// FindAttributeHeader returns the name of the header that contains a CloudEvents attribute in binary mode.
func FindAttributeHeader(attribute string) string {
	if attribute == "datacontenttype" {
		return contentTypeHeader
	}
	return AttributePrefix + attribute
}

// CloudEvents unwraps an event in binary mode, or an event or a batch in structured mode.
type CloudEvents struct {
	binary *BinaryReader
	tree   tree.Tree
}

// NewCloudEvents returns an unwrapper that parses an event's data with binary or, if that is nil, as JSON.
func NewCloudEvents(binary *BinaryReader, reserve tree.ReserveFunc) *CloudEvents {
	return &CloudEvents{binary: binary, tree: tree.Tree{Reserve: reserve}}
}

// Unwrap implements Unwrapper.
func (c *CloudEvents) Unwrap(ctx context.Context, r *record.Record, rows RowAppender) error {
	if isBinaryMode(r.Headers) {
		return c.appendData(ctx, Payload{Text: r.Value}, r.Headers, rows)
	}
	defer c.tree.Release()
	if err := readJSON(&c.tree, r.Value); err != nil {
		if c.binary != nil {
			// The record is probably the bare data, so a JSON syntax error would mislead.
			setReason(err, reasonNotCloudEvent)
		}
		return err
	}
	return ForEachObject(&c.tree, 0, func(event int) error { return c.appendStructured(ctx, event, r.Headers, rows) })
}

func isBinaryMode(headers record.Headers) bool {
	if framing.FindHeader(headers, AttributePrefix+"specversion") == nil {
		return false
	}
	mediaType := framing.FindHeader(headers, contentTypeHeader)
	return !bytes.EqualFold(mediaType[:min(len(mediaType), len(structuredMediaType))], []byte(structuredMediaType))
}

func setReason(err error, reason string) {
	if cause, ok := errors.AsType[*rejection.Error](err); ok {
		cause.Reason = reason
	}
}

func (c *CloudEvents) appendStructured(ctx context.Context, event int, headers record.Headers, rows RowAppender) error {
	t := &c.tree
	metadata := Metadata{Tree: t, Index: event}
	data, encoded := t.Find(event, "data"), t.Find(event, "data_base64")
	switch {
	case t.Find(event, "specversion") < 0:
		return rejection.NewTreeValueError(t, event, reasonNotCloudEvent)
	case data < 0 && encoded < 0:
		return rejection.NewTreeValueError(t, event, "the event has no data")
	case data >= 0 && encoded >= 0:
		return rejection.NewTreeValueError(t, event, "the event has both data and data_base64")
	case data >= 0 && t.FirstChar(data) == '"':
		return rows.AppendRows(Payload{Text: t.Text(data), TextOffset: int(t.Values[data].Offset), Metadata: metadata})
	case data >= 0:
		return rows.AppendRows(Payload{Tree: t, Index: data, Metadata: metadata})
	}
	if !t.DecodeBase64(encoded) {
		return rejection.NewTreeValueError(t, encoded, "the event's data_base64 is not base64")
	}
	return c.appendData(ctx, Payload{Text: t.Text(encoded), TextOffset: int(t.Values[encoded].Offset), Metadata: metadata}, headers, rows)
}

// appendData appends the rows of data.Text, which is in the route's format.
func (c *CloudEvents) appendData(ctx context.Context, data Payload, headers record.Headers, rows RowAppender) error {
	if c.binary == nil {
		return rows.AppendRows(data)
	}
	defer c.binary.Release()
	t, err := c.binary.Read(ctx, data.Text, headers)
	if err != nil {
		return err
	}
	return rows.AppendRows(Payload{Tree: t, Metadata: data.Metadata})
}
