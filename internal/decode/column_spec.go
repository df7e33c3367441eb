package decode

import (
	"loader/internal/columns"
	"loader/internal/decode/debezium"
	"loader/internal/decode/scalar"
	"loader/internal/table"
)

// columnSpec describes a column that the decoder fills. It is immutable once the plan is compiled.
type columnSpec struct {
	name     string
	typeInfo *typeInfo

	headerName         string
	envelopePath       []pathSegment
	envelopeExclusions *pathIndex // the excluded fields inside the value at envelopePath; may be nil

	source   valueSource
	keyRole  debezium.KeyRole
	isMapped bool
	// isMetadataColumn is set for the loader's own columns, whose missing values are not counted.
	isMetadataColumn bool
	hasDefault       bool
	isRequired       bool
	rejectsZero      bool
	rejectsBlank     bool // required, and of a type that can store blank text
}

// valueSource is where a column's value comes from.
type valueSource uint8

const (
	fromBody valueSource = iota
	fromHeader
	fromKey
	fromTimestamp
	fromHeaders
	fromHeaderNames
	fromHeaderValues
	fromExtra
	fromOffset
	fromEnvelope
	fromVersion
	fromDeleted
)

// findSource returns the source that a column's name implies.
func findSource(column string) valueSource {
	switch column {
	case table.Timestamp:
		return fromTimestamp
	case table.Key:
		return fromKey
	case table.Extra:
		return fromExtra
	case table.Headers:
		return fromHeaders
	case table.Headers + ".name":
		return fromHeaderNames
	case table.Headers + ".value":
		return fromHeaderValues
	}
	return fromBody
}

// checkType returns a description of the types that the source can fill, or "" if t is one of them.
func (s valueSource) checkType(t *typeInfo) (required string) {
	isWideInteger := t.hasScalarKind(scalar.Integer) && t.width >= 8
	isValid := true
	switch s {
	case fromTimestamp:
		isValid, required = t.isInstant() || t.isText() || isWideInteger, "a date, a time, a 64-bit integer or a String"
	case fromOffset, fromVersion:
		isValid, required = isWideInteger, "an integer of 64 bits or more"
	case fromDeleted:
		isValid, required = t.hasScalarKind(scalar.Integer) || t.hasScalarKind(scalar.Bool), "an integer or a Bool"
	case fromHeaders:
		isValid, required = t.kind == kindMap && t.elementTypes[0].isText() && t.elementTypes[1].isText(), "Map(String, String)"
	case fromHeaderNames, fromHeaderValues:
		isValid, required = t.kind == kindArray && t.elementTypes[0].isText(), "Array(String)"
	case fromExtra:
		isValid, required = t.kind == kindString || t.kind == kindDictionary || t.kind == kindJSON || t.kind == kindMap, "a String"
	}
	if isValid {
		return ""
	}
	return required
}

func isComputed(c *table.Column) bool { return c.Kind == table.Materialized || c.Kind == table.Alias }

func hasDefault(c *table.Column) bool { return c.Kind != table.Plain && c.Expr != "" }

// isBatchConstant reports whether a column has one value for a whole batch, which the sink supplies.
func isBatchConstant(column string) bool {
	return column == table.Topic || column == table.TopicID || column == table.Batch
}

// isDeliveryColumn reports whether a column identifies a row's record or batch.
func isDeliveryColumn(column string) bool {
	_, isPosition := findPositionBinding(column)
	return isPosition || isBatchConstant(column)
}

func findPositionBinding(column string) (table.ColumnBinding, bool) {
	switch column {
	case table.Partition:
		return table.ColumnBinding{Column: column, Type: "UInt32", Index: columns.PartitionColumn, Present: -1}, true
	case table.Offset:
		return table.ColumnBinding{Column: column, Type: "UInt64", Index: columns.OffsetColumn, Present: -1}, true
	case table.Row:
		return table.ColumnBinding{Column: column, Type: "UInt32", Index: columns.RowColumn, Present: -1}, true
	}
	return table.ColumnBinding{}, false
}
