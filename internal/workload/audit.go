package workload

import "strings"

func appendAuditEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeAuditFields()
	w.writeKey("resource_id").writeID("res-", w.random.uniformInt(50_000_000))
	w.writeKey("payload_json").writeRaw("{")
	w.writeKey("source").writeString(w.random.pickSkewed(sources))
	w.writeKey("region").writeString(w.random.pickSkewed(regions))
	switch w.random.uniformInt(3) {
	case 0:
		w.writeKey("changes").writeRaw("[")
		for range 1 + w.random.uniformInt(2) {
			w.writeChange()
		}
		w.writeRaw("]")
	case 1:
		w.writeKey("http").writeRaw("{")
		w.writeKey("path").writeID("/v2/documents/", w.random.uniformInt(1_000_000))
		w.writeKey("status").writeInt(200 + w.random.skewedInt(5))
		w.writeKey("duration_ms").writeInt(w.random.skewedInt(3000))
		w.writeRaw("}").writeKey("cached").writeBool(w.random.percentChance(30))
	default:
		w.writeKey("amount").writeMoney(5000)
		w.writeKey("currency").writeString(w.random.pickSkewed(currencies))
		w.writeKey("note").writeSentence(words, 2+w.random.uniformInt(8))
	}
	return w.writeRaw("}").endRecord()
}

// appendEscapedEvent appends an audit event whose strings contain many escapes and non-ASCII characters.
func appendEscapedEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeAuditFields()
	w.writeKey("resource_id").writeSentence(escapedWords, 4+w.random.uniformInt(8))
	w.writeKey("payload_json").writeRaw("{")
	w.writeKey("comment").writeSentence(escapedWords, 4+w.random.uniformInt(12))
	return w.writeRaw("}").endRecord()
}

// appendLargeEvent appends an audit event of about 50 kB.
func appendLargeEvent(dst []byte, source Source, index int) []byte {
	w := beginRecord(dst, source, index)
	w.writeAuditFields()
	w.writeKey("resource_id").writeID("res-", w.random.uniformInt(50_000_000))
	w.writeKey("payload_json").writeRaw("{").writeKey("changes").writeRaw("[")
	for end := len(dst) + 40_000 + w.random.uniformInt(20_000); len(w.buffer) < end; {
		w.writeChange()
		w.writeSeparator().writeSentence(words, 10+w.random.uniformInt(40))
	}
	return w.writeRaw("]}").endRecord()
}

// writeAuditFields writes every field of an audit event except resource_id and payload_json.
func (w *writer) writeAuditFields() {
	tenant, eventType := w.random.nextTenant(), w.random.pickSkewed(eventTypes)
	resourceType, _, _ := strings.Cut(eventType, ".")
	w.writeKey("tenant_id").writeInt(tenant)
	w.writeKey("event_time").writeTime()
	w.writeKey("event_type").writeString(eventType)
	w.writeKey("actor_id").writeInt(tenant*10_000 + w.random.skewedInt(500))
	w.writeKey("request_id").writeUUID(w.random.nextBytes16())
	w.writeKey("trace_id").writeHex(w.random.nextBytes16())
	w.writeKey("ip").writeIP()
	w.writeKey("user_agent").writeString(w.random.pickSkewed(userAgents))
	w.writeKey("resource_type").writeString(resourceType)
}

func (w *writer) writeChange() {
	w.writeSeparator().writeRaw("{")
	w.writeKey("field").writeString(w.random.pickSkewed(fieldNames))
	w.writeKey("from")
	if w.random.percentChance(25) {
		w.writeRaw("null")
	} else {
		w.writeString(w.random.pickSkewed(words))
	}
	w.writeKey("to").writeInt(w.random.uniformInt(100_000)).writeRaw("}")
}
