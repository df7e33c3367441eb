package main

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"time"

	"loader/bench/harness"
	"loader/internal/devstack"
	"loader/internal/workload"
)

// librdkafkaConfig removes two delays of the engine's Kafka client: a 1 s backoff whenever its fetch
// queue is full, and up to 3 s before a consumer detects that another consumer has joined the group.
const librdkafkaConfig = `<kafka><consumer>
  <fetch_queue_backoff_ms>5</fetch_queue_backoff_ms>
  <fetch_wait_max_ms>10</fetch_wait_max_ms>
  <heartbeat_interval_ms>50</heartbeat_interval_ms>
  <auto_offset_reset>earliest</auto_offset_reset>
</consumer></kafka>`

// engineMode selects how ClickHouse's Kafka engine parses a message.
type engineMode int

const (
	// stringTypesMode uses the input format of the workload, with String in place of
	// LowCardinality(String). It rejects invalid records, and preserves the text of nested JSON.
	stringTypesMode engineMode = iota
	// targetTypesMode is like stringTypesMode, but the Kafka table has the column types of the target table.
	targetTypesMode
	// jsonExtractMode parses with JSONExtract in the materialized view. This mode is faster, but it
	// loads an invalid record as zeros, and rewrites nested JSON: 12.50 becomes 12.5.
	jsonExtractMode
)

// formatName returns the kafka_format setting of the Kafka table.
func (mode engineMode) formatName(w workload.Workload) string {
	if mode == jsonExtractMode {
		return "RawBLOB"
	}
	return map[string]string{"json": "JSONEachRow", "avro": "AvroConfluent", "protobuf": "ProtobufSingle"}[w.Format]
}

// buildSchemaSettings returns the settings that give the engine the schema of a binary workload. For
// Protobuf the engine has neither a registry client nor the well-known types, so the settings skip
// the schema ID prefix and inline a copy of Timestamp.
func buildSchemaSettings(topic *harness.Topic) map[string]string {
	switch topic.Workload.Format {
	case "avro":
		return map[string]string{"format_avro_schema_registry_url": "'" + topic.Registry.URL() + "'"}
	case "protobuf":
		schema := strings.NewReplacer(`import "google/protobuf/timestamp.proto";`, "message Timestamp { int64 seconds = 1; int32 nanos = 2; }",
			"google.protobuf.", "").Replace(topic.Workload.Schema)
		return map[string]string{
			"kafka_schema_registry_skip_bytes": "6", "format_schema_source": "'string'",
			"format_schema": "$$" + schema + "$$", "format_schema_message_name": "'AuditEvent'",
		}
	}
	return nil
}

// buildSettingsClause returns the SETTINGS list of the Kafka table.
func (mode engineMode) buildSettingsClause(r *run) string {
	w := r.topic.Workload
	settings := map[string]string{
		"kafka_broker_list":         "'" + r.topic.Broker.Addr() + "'",
		"kafka_topic_list":          "'" + r.topic.Name + "'",
		"kafka_group_name":          "'" + r.group + "'",
		"kafka_format":              "'" + mode.formatName(w) + "'",
		"kafka_num_consumers":       fmt.Sprint(min(runtime.NumCPU(), w.PartitionCount)),
		"kafka_thread_per_consumer": "1",
		"kafka_max_block_size":      fmt.Sprint(65536 / w.Weight),
		"kafka_poll_max_batch_size": fmt.Sprint(2048 / w.Weight),
		// Ten empty polls end a block, so the last block does not wait for the flush interval.
		"kafka_poll_timeout_ms":        "5",
		"kafka_consumer_reschedule_ms": "5",
		"date_time_input_format":       "'best_effort'",
	}
	maps.Copy(settings, buildSchemaSettings(r.topic))
	if w.PoisonRate > 0 {
		settings["kafka_handle_error_mode"] = "'stream'"
	}
	for pair := range strings.SplitSeq(r.options.engineSettings, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			settings[strings.TrimSpace(name)] = value
		}
	}
	var pairs []string
	for name, value := range settings {
		pairs = append(pairs, name+" = "+value)
	}
	return strings.Join(pairs, ", ")
}

// mapColumn returns the type of a data column in the Kafka table, and the view's expression for the column.
func (mode engineMode) mapColumn(w workload.Workload, column harness.Column) (fieldType, expression string) {
	fieldType, expression = column.Type, "queue."+column.Name
	if mode == jsonExtractMode {
		expression = "event." + column.Name
	}
	// The engine parses one message at a time, which makes LowCardinality columns slow. The view
	// converts whole blocks instead.
	if mode != targetTypesMode || column.DefaultExpression != "" {
		fieldType = strings.ReplaceAll(fieldType, "LowCardinality(String)", "String")
	}
	switch {
	case w.Schema != "" && fieldType == "IPv6": // The engine would interpret the text as 16 raw bytes.
		fieldType = "String"
	case w.Format == "protobuf" && column.Name == "event_time":
		fieldType = "Tuple(seconds Int64, nanos Int32)"
		expression = fmt.Sprintf("fromUnixTimestamp64Nano(%[1]s.seconds * 1000000000 + %[1]s.nanos)", expression)
	}
	if column.DefaultExpression != "" { // A Kafka table cannot have DEFAULT expressions.
		fieldType = "Nullable(" + fieldType + ")"
		expression = fmt.Sprintf("ifNull(%s, %s)", expression, column.DefaultExpression)
	}
	return fieldType, expression
}

// buildStatements returns the DDL of the Kafka table, and of the materialized view that starts the load.
func (mode engineMode) buildStatements(r *run, columns []harness.Column) []string {
	w := r.topic.Workload
	virtualColumns := map[string]string{"_topic": "_topic", "_partition": "_partition", "_offset": "_offset", "_timestamp": "_timestamp_ms"}
	var fields, outputs []string
	for _, column := range columns {
		if virtualColumn, ok := virtualColumns[column.Name]; ok {
			outputs = append(outputs, "queue."+virtualColumn+" AS "+column.Name)
		}
		if column.IsData() {
			fieldType, expression := mode.mapColumn(w, column)
			fields = append(fields, column.Name+" "+fieldType)
			outputs = append(outputs, expression+" AS "+column.Name)
		}
	}
	structure := strings.Join(fields, ", ")
	query := "SELECT " + strings.Join(outputs, ", ") + " FROM queue"
	if mode == jsonExtractMode {
		query = "WITH JSONExtract(message, $$Tuple(" + structure + ")$$) AS event " + query
		structure = "message String"
	}
	if w.PoisonRate > 0 {
		query += " WHERE _error = ''" // The engine drops invalid records, so it has no cost for dead letters.
	}
	return []string{
		fmt.Sprintf("CREATE TABLE queue (%s) ENGINE = Kafka SETTINGS %s", structure, mode.buildSettingsClause(r)),
		fmt.Sprintf("CREATE MATERIALIZED VIEW feed TO %s AS %s", w.Table, query),
	}
}

// load runs the engine until it has committed the whole topic. The measurement starts at the first
// message, which excludes the engine's scheduling delay and the group join.
func (mode engineMode) load(ctx context.Context, r *run) (devstack.Measurement, error) {
	columns, err := harness.ListColumns(ctx, r.sql, r.topic.Workload.Table)
	if err != nil {
		return devstack.Measurement{}, err
	}
	for _, statement := range mode.buildStatements(r, columns) {
		if err := r.sql.Exec(ctx, statement); err != nil {
			return devstack.Measurement{}, err
		}
	}
	start, err := harness.WaitForStart(ctx, func() (bool, error) {
		messageCount, err := r.sql.QueryInt(ctx, "SELECT sum(num_messages_read) FROM system.kafka_consumers")
		return messageCount > 0, err
	})
	if err == nil {
		err = r.target.Wait(ctx)
	}
	if err != nil {
		// The engine retries indefinitely, and reports its errors only in this table.
		exceptions, _ := r.sql.QueryRows(context.WithoutCancel(ctx), "SELECT exceptions.text[-1] FROM system.kafka_consumers")
		return devstack.Measurement{}, fmt.Errorf("%w; last exceptions of the engine's consumers: %q", err, exceptions)
	}
	return devstack.Measurement{Elapsed: time.Since(start)}, nil
}
