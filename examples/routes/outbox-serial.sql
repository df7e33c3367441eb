-- Converts outbox rows to saga events at insert time. Run this file in the database of `loader migrate`.
CREATE TABLE IF NOT EXISTS outbox_rows
(
    id             String COMMENT 'loader:required',
    aggregate_id   String COMMENT 'loader:required',
    aggregate_type String,
    event_type     String COMMENT 'loader:required',
    payload        String, -- JSON text, whether the record has it as an object or as a string
    created_at     DateTime64(3, 'UTC') COMMENT 'loader:required',
    _extra         String,

    _topic         LowCardinality(String),
    _topic_id      LowCardinality(String),
    _partition     UInt32,
    _offset        UInt64,
    _row           UInt32,
    _timestamp     DateTime64(3, 'UTC'),
    CONSTRAINT has_ids CHECK id != '' AND aggregate_id != ''
)
ENGINE = Null;

CREATE MATERIALIZED VIEW IF NOT EXISTS outbox_rows_mv TO saga_events AS
SELECT
    -- Identical for duplicates of a row. Each service numbers its rows from 1, so id alone is not unique.
    reinterpretAsUUID(sipHash128(id, aggregate_id, event_type, toUnixTimestamp64Milli(created_at))) AS event_id,
    created_at AS event_time,
    aggregate_id AS saga_id,
    aggregate_type AS saga_type,
    event_type,
    JSONExtractString(payload, 'trace_id') AS trace_id, -- extract other payload fields in the same way
    payload AS payload_json,
    _extra, _topic, _topic_id, _partition, _offset, _row, _timestamp
FROM outbox_rows;
