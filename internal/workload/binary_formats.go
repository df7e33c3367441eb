package workload

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// SchemaID is the schema ID in the prefix of every binary record. A registry serves one workload at a time.
const SchemaID = 1

const auditAvroSchema = `{"type": "record", "name": "AuditEvent", "fields": [
  {"name": "tenant_id", "type": "long"},
  {"name": "event_time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
  {"name": "event_type", "type": "string"},
  {"name": "actor_id", "type": "long"},
  {"name": "request_id", "type": {"type": "string", "logicalType": "uuid"}},
  {"name": "trace_id", "type": "string"},
  {"name": "ip", "type": "string"},
  {"name": "user_agent", "type": "string"},
  {"name": "resource_type", "type": "string"},
  {"name": "resource_id", "type": "string"},
  {"name": "payload_json", "type": "string"}
]}`

const auditProtobufSchema = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
message AuditEvent {
  uint64 tenant_id = 1;
  google.protobuf.Timestamp event_time = 2;
  string event_type = 3;
  uint64 actor_id = 4;
  string request_id = 5;
  string trace_id = 6;
  string ip = 7;
  string user_agent = 8;
  string resource_type = 9;
  string resource_id = 10;
  string payload_json = 11;
}`

// AuditEvent is a record of Audit.
type AuditEvent struct {
	TenantID     uint64          `json:"tenant_id"`
	EventTime    time.Time       `json:"event_time"`
	EventType    string          `json:"event_type"`
	ActorID      uint64          `json:"actor_id"`
	RequestID    string          `json:"request_id"`
	TraceID      string          `json:"trace_id"`
	IP           string          `json:"ip"`
	UserAgent    string          `json:"user_agent"`
	ResourceType string          `json:"resource_type"`
	ResourceID   string          `json:"resource_id"`
	Payload      json.RawMessage `json:"payload_json"`
}

// generateAuditEvent parses the JSON record, so that every format encodes the same events.
func generateAuditEvent(source Source, index int) (e AuditEvent) {
	if err := json.Unmarshal(appendAuditEvent(make([]byte, 0, 1024), source, index), &e); err != nil {
		panic(err)
	}
	return e
}

// trailingStrings returns the fields after actor_id, in schema order.
func (e AuditEvent) trailingStrings() []string {
	return []string{e.RequestID, e.TraceID, e.IP, e.UserAgent, e.ResourceType, e.ResourceID, string(e.Payload)}
}

func appendSchemaPrefix(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), SchemaID)
}

func appendAuditAvro(dst []byte, source Source, index int) []byte {
	e := generateAuditEvent(source, index)
	appendLong := binary.AppendVarint
	appendString := func(dst []byte, s string) []byte { return append(appendLong(dst, int64(len(s))), s...) }
	dst = appendLong(appendLong(appendSchemaPrefix(dst), int64(e.TenantID)), e.EventTime.UnixMilli())
	dst = appendLong(appendString(dst, e.EventType), int64(e.ActorID))
	for _, s := range e.trailingStrings() {
		dst = appendString(dst, s)
	}
	return dst
}

func appendAuditProtobuf(dst []byte, source Source, index int) []byte {
	e := generateAuditEvent(source, index)
	appendVarint := func(dst []byte, field protowire.Number, n uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), n)
	}
	appendString := func(dst []byte, field protowire.Number, s string) []byte {
		return protowire.AppendString(protowire.AppendTag(dst, field, protowire.BytesType), s)
	}
	const firstMessage = 0 // the short form of the message indexes
	timestamp := appendVarint(appendVarint(nil, 1, uint64(e.EventTime.Unix())), 2, uint64(e.EventTime.Nanosecond()))
	dst = appendString(appendVarint(append(appendSchemaPrefix(dst), firstMessage), 1, e.TenantID), 2, string(timestamp))
	dst = appendVarint(appendString(dst, 3, e.EventType), 4, e.ActorID)
	for i, s := range e.trailingStrings() {
		dst = appendString(dst, protowire.Number(5+i), s)
	}
	return dst
}
