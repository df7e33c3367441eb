package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid" // clickhouse-go appends this UUID type without conversion
	"github.com/twmb/franz-go/pkg/kgo"
)

const positionColumns = "_topic, _partition, _offset, _timestamp"

// event is a decoded record.
type event interface {
	// appendTo adds the event as a row, with the position of its record last.
	appendTo(rows driver.Batch, r *kgo.Record) error
}

const auditColumns = "tenant_id, event_time, event_type, actor_id, resource_type, resource_id, " +
	"request_id, trace_id, ip, user_agent, payload_json"

type auditEvent struct {
	TenantID     uint64          `json:"tenant_id"`
	EventTime    time.Time       `json:"event_time"`
	EventType    string          `json:"event_type"`
	ActorID      uint64          `json:"actor_id"`
	ResourceType string          `json:"resource_type"`
	ResourceID   string          `json:"resource_id"`
	RequestID    uuid.UUID       `json:"request_id"`
	TraceID      string          `json:"trace_id"`
	IP           netip.Addr      `json:"ip"`
	UserAgent    string          `json:"user_agent"`
	Payload      json.RawMessage `json:"payload_json"`
}

func (e *auditEvent) appendTo(rows driver.Batch, r *kgo.Record) error {
	return rows.Append(e.TenantID, e.EventTime, e.EventType, e.ActorID, e.ResourceType, e.ResourceID,
		e.RequestID, e.TraceID, e.IP, e.UserAgent, []byte(e.Payload),
		r.Topic, uint32(r.Partition), uint64(r.Offset), r.Timestamp)
}

const sagaColumns = "event_id, event_time, tenant_id, saga_id, saga_type, business_id, event_type, step, " +
	"phase, outcome, status, attempt, error, error_kind, duration_ms, trace_id, payload_json"

type sagaEvent struct {
	EventID    uuid.UUID       `json:"event_id"`
	EventTime  time.Time       `json:"event_time"`
	TenantID   uint64          `json:"tenant_id"`
	SagaID     string          `json:"saga_id"`
	SagaType   string          `json:"saga_type"`
	BusinessID string          `json:"business_id"`
	EventType  string          `json:"event_type"`
	Step       string          `json:"step"`
	Phase      string          `json:"phase"`
	Outcome    string          `json:"outcome"`
	Status     string          `json:"status"`
	Attempt    uint32          `json:"attempt"`
	Error      string          `json:"error"`
	ErrorKind  string          `json:"error_kind"`
	DurationMS uint64          `json:"duration_ms"`
	TraceID    string          `json:"trace_id"`
	Payload    json.RawMessage `json:"payload_json"`
}

func (e *sagaEvent) appendTo(rows driver.Batch, r *kgo.Record) error {
	return rows.Append(e.EventID, e.EventTime, e.TenantID, e.SagaID, e.SagaType, e.BusinessID, e.EventType, e.Step,
		e.Phase, e.Outcome, e.Status, e.Attempt, e.Error, e.ErrorKind, e.DurationMS, e.TraceID, []byte(e.Payload),
		r.Topic, uint32(r.Partition), uint64(r.Offset), r.Timestamp)
}

// sink writes records to one table, and the records that fail to decode to a dead-letter topic.
type sink struct {
	conn      driver.Conn
	client    *kgo.Client
	statement string
	newEvent  func() event
}

func newSink(conn driver.Conn, client *kgo.Client, table string) (sink, error) {
	s := sink{conn: conn, client: client}
	var columns string
	switch table {
	case "audit_events":
		columns, s.newEvent = auditColumns, func() event { return new(auditEvent) }
	case "saga_events":
		columns, s.newEvent = sagaColumns, func() event { return new(sagaEvent) }
	default:
		return sink{}, fmt.Errorf("no struct for table %q", table)
	}
	s.statement = fmt.Sprintf("INSERT INTO %s (%s, %s)", table, columns, positionColumns)
	return s, nil
}

func (s sink) insert(ctx context.Context, records []*kgo.Record) error {
	rows, err := s.conn.PrepareBatch(ctx, s.statement)
	if err != nil {
		return err
	}
	defer rows.Close()
	var deadLetters []*kgo.Record
	for _, r := range records {
		e := s.newEvent()
		if err := json.Unmarshal(r.Value, e); err != nil {
			reason := kgo.RecordHeader{Key: "error", Value: []byte(err.Error())}
			deadLetters = append(deadLetters, &kgo.Record{Topic: r.Topic + ".dlq", Value: r.Value, Headers: []kgo.RecordHeader{reason}})
			continue
		}
		if err := e.appendTo(rows, r); err != nil {
			return err
		}
	}
	if err := s.client.ProduceSync(ctx, deadLetters...).FirstErr(); err != nil {
		return err
	}
	return rows.Send()
}
