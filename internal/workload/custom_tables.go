package workload

import (
	"fmt"
	"strings"
)

const shuffledColumns = `event_type LowCardinality(String) DEFAULT 'unknown', actor_id UInt64, request_id UUID,
	region LowCardinality(String) DEFAULT 'global', priority UInt8 DEFAULT 3, retries Int32 DEFAULT -1,
	shard UInt64 DEFAULT tenant_id % 16, note Nullable(String), score Nullable(Float64), ip IPv6,
	user_agent String DEFAULT 'none', success Bool DEFAULT true`

// appendShuffledEvent writes the keys in random order, and omits a quarter of the optional keys.
func appendShuffledEvent(dst []byte, source Source, index int) []byte {
	const requiredFieldCount = 2
	w := beginRecord(dst, source, index)
	var order [14]int
	for i := range order {
		j := w.random.uniformInt(i + 1)
		order[i], order[j] = order[j], i
	}
	for _, field := range order {
		if field < requiredFieldCount || w.random.percentChance(75) {
			w.writeShuffledField(field)
		}
	}
	return w.endRecord()
}

func (w *writer) writeShuffledField(field int) {
	switch field {
	case 0:
		w.writeKey("tenant_id").writeInt(w.random.nextTenant())
	case 1:
		w.writeKey("event_time").writeTime()
	case 2:
		w.writeKey("event_type").writeString(w.random.pickSkewed(eventTypes))
	case 3:
		w.writeKey("actor_id").writeInt(w.random.uniformInt(10_000_000))
	case 4:
		w.writeKey("request_id").writeUUID(w.random.nextBytes16())
	case 5:
		w.writeKey("region").writeString(w.random.pickSkewed(regions))
	case 6:
		w.writeKey("priority").writeInt(w.random.uniformInt(10))
	case 7:
		w.writeKey("retries").writeInt(w.random.skewedInt(20))
	case 8:
		w.writeKey("shard").writeInt(w.random.uniformInt(64))
	case 9:
		w.writeKey("note").writeSentence(words, 3+w.random.uniformInt(20))
	case 10:
		w.writeKey("score").writeFloat()
	case 11:
		w.writeKey("ip").writeIP()
	case 12:
		w.writeKey("user_agent").writeString(w.random.pickSkewed(userAgents))
	default:
		w.writeKey("success").writeBool(w.random.percentChance(90))
	}
}

// wideFieldCount gives a table of 100 columns, with tenant_id and event_time.
const wideFieldCount = 98

// wideTypes is read-only. Field i has type i modulo its length.
var wideTypes = [...]string{"UInt32", "LowCardinality(String)", "Int64", "Float64", "String", "Bool", "Nullable(UInt16)"}

func buildWideColumns() string {
	columns := make([]string, wideFieldCount)
	for i := range columns {
		columns[i] = fmt.Sprintf("field_%d %s", i, wideTypes[i%len(wideTypes)])
	}
	return strings.Join(columns, ", ")
}

func appendWideEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeCommonFields()
	for i := range wideFieldCount {
		w.writeNumberedKey("field_", i).writeValue(wideTypes[i%len(wideTypes)])
	}
	return w.endRecord()
}

// writeValue writes a value for one of wideTypes.
func (w *writer) writeValue(columnType string) {
	switch columnType {
	case "UInt32":
		w.writeInt(w.random.skewedInt(1_000_000))
	case "LowCardinality(String)":
		w.writeString(w.random.pickSkewed(words))
	case "Int64":
		w.writeInt(w.random.uniformInt(2_000_000_000) - 1_000_000_000)
	case "Float64":
		w.writeFloat()
	case "String":
		w.writeID("item-", w.random.uniformInt(10_000_000))
	case "Bool":
		w.writeBool(w.random.percentChance(50))
	default:
		if w.random.percentChance(30) {
			w.writeRaw("null")
		} else {
			w.writeInt(w.random.uniformInt(1 << 16))
		}
	}
}

const collectionsColumns = `order_id UUID, total Decimal(18, 2), tax Decimal(9, 2), skus Array(String),
	quantities Array(UInt16), prices Array(Decimal(18, 2)), tags Array(LowCardinality(String)),
	attributes Map(String, String), counters Map(LowCardinality(String), UInt64)`

// appendCollectionsEvent appends an order that consists of arrays, maps and decimals.
func appendCollectionsEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeCommonFields()
	w.writeKey("order_id").writeUUID(w.random.nextBytes16())
	w.writeKey("total").writeMoney(100_000)
	w.writeKey("tax").writeMoney(5000)
	itemCount := 1 + w.random.uniformInt(8)
	w.writeKey("skus").writeList("[", "]", itemCount, func(int) {
		w.writeSeparator().writeID("SKU-", w.random.skewedInt(200_000))
	})
	w.writeKey("quantities").writeList("[", "]", itemCount, func(int) { w.writeSeparator().writeInt(1 + w.random.skewedInt(20)) })
	w.writeKey("prices").writeList("[", "]", itemCount, func(int) { w.writeSeparator().writeMoney(2000) })
	w.writeKey("tags").writeList("[", "]", w.random.uniformInt(5), func(int) {
		w.writeSeparator().writeString(w.random.pickSkewed(words))
	})
	w.writeKey("attributes").writeList("{", "}", w.random.uniformInt(7), func(i int) {
		w.writeKey(fieldNames[i]).writeSentence(words, 1+w.random.uniformInt(3))
	})
	w.writeKey("counters").writeList("{", "}", w.random.uniformInt(len(sources)+1), func(i int) {
		w.writeKey(sources[i]).writeInt(w.random.skewedInt(100_000))
	})
	return w.endRecord()
}

func (w *writer) writeList(opening, closing string, n int, writeElement func(i int)) {
	w.writeRaw(opening)
	for i := range n {
		writeElement(i)
	}
	w.writeRaw(closing)
}

const tinyColumns = `v UInt8`

// appendTinyEvent appends a measurement of about 60 bytes.
func appendTinyEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeCommonFields()
	w.writeKey("v").writeInt(w.random.uniformInt(10))
	return w.endRecord()
}

// appendUnknownFieldsEvent appends the three fields of appendTinyEvent among 40 fields that match no column.
func appendUnknownFieldsEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	for i := range 40 {
		if i == 20 {
			w.writeCommonFields()
		}
		w.writeNumberedKey("attribute_", i)
		if i%10 == 9 {
			w.writeList("[", "]", 1+w.random.uniformInt(2), func(int) { w.writeChange() })
		} else {
			w.writeValue(wideTypes[i%len(wideTypes)])
		}
	}
	w.writeKey("v").writeInt(w.random.uniformInt(10))
	return w.endRecord()
}
