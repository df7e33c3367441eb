// Package connect interprets Kafka Connect's types: the names by which it and Debezium identify a logical
// type, and the schema that its JSON converter sends beside each payload.
package connect

import "loader/internal/decode/tree"

// The names of the logical types that FindLogicalType does not cover.
const (
	// Decimal is bytes, with a scale among the type's parameters.
	Decimal = "org.apache.kafka.connect.data.Decimal"
	// VariableDecimal is a struct that ConvertVariableDecimal converts.
	VariableDecimal = "io.debezium.data.VariableScaleDecimal"
	// JSON is a string that contains JSON text.
	JSON = "io.debezium.data.Json"
)

// FindLogicalType returns the kind and the unit of an integer whose type has the given name.
func FindLogicalType(name string) (kind tree.Kind, unit int32) {
	switch name {
	case "org.apache.kafka.connect.data.Date", "io.debezium.time.Date":
		return tree.Date, 0
	case "org.apache.kafka.connect.data.Time", "io.debezium.time.Time":
		return tree.TimeOfDay, 3
	case "io.debezium.time.MicroTime", "io.debezium.time.MicroDuration":
		return tree.TimeOfDay, 6
	case "io.debezium.time.NanoTime", "io.debezium.time.NanoDuration":
		return tree.TimeOfDay, 9
	case "org.apache.kafka.connect.data.Timestamp", "io.debezium.time.Timestamp":
		return tree.Timestamp, 3
	case "io.debezium.time.MicroTimestamp":
		return tree.Timestamp, 6
	case "io.debezium.time.NanoTimestamp":
		return tree.Timestamp, 9
	}
	return tree.Int, 0
}

// ConvertVariableDecimal turns the struct of a scale and a value at i into a decimal, or sets the tree's error
// and returns false.
func ConvertVariableDecimal(t *tree.Tree, i int) bool {
	scale, ok := t.Int(t.Find(i, "scale"))
	value := t.Find(i, "value")
	if !ok || value < 0 || t.Values[value].Kind != tree.Bytes {
		t.Fail(int(t.Values[i].Offset), "expected a decimal's scale and value")
		return false
	}
	return t.SetDecimal(i, t.Values[value].Bits, scale)
}
