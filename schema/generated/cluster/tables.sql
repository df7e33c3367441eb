-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

CREATE TABLE IF NOT EXISTS ${database}.audit_events_local ON CLUSTER ${cluster}
(
    tenant_id     UInt64 COMMENT 'loader:required',
    event_time    DateTime64(3, 'UTC') COMMENT 'loader:required',
    event_date    Date MATERIALIZED toDate(event_time),
    event_type    LowCardinality(String) COMMENT 'loader:required',
    actor_id      UInt64,
    resource_type LowCardinality(String),
    resource_id   String,
    request_id    UUID CODEC(NONE), -- random, so compressing it only costs time
    trace_id      String CODEC(NONE),
    ip            IPv6,
    user_agent    LowCardinality(String),
    payload_json  String,
    _extra        String,

    _topic        LowCardinality(String),
    _topic_id     LowCardinality(String),
    _partition    UInt32,
    _offset       UInt64,
    _row          UInt32,
    _timestamp    DateTime64(3, 'UTC'),
    _batch        UInt64 MATERIALIZED 0,
    INDEX _positions (_offset, _batch) TYPE minmax GRANULARITY 1
)
ENGINE = ReplicatedMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')
PARTITION BY toYYYYMM(event_date)
ORDER BY (tenant_id, event_date, event_type, actor_id, event_time, request_id)
TTL event_date + INTERVAL 180 DAY
SETTINGS replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1,
    -- A batch is then written, and synced, as one file rather than two for each column.
    min_bytes_for_wide_part = 67108864;

CREATE TABLE IF NOT EXISTS ${database}.audit_events_hourly_local ON CLUSTER ${cluster}
(
    tenant_id   UInt64,
    hour_bucket DateTime('UTC'),
    event_type  LowCardinality(String),
    total_count AggregateFunction(sum, UInt64)
)
ENGINE = ReplicatedAggregatingMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')
PARTITION BY toYYYYMM(hour_bucket)
ORDER BY (tenant_id, hour_bucket, event_type)
SETTINGS replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1;

CREATE MATERIALIZED VIEW IF NOT EXISTS ${database}.audit_events_hourly_mv ON CLUSTER ${cluster} TO ${database}.audit_events_hourly_local AS
SELECT
    tenant_id,
    toStartOfHour(event_time) AS hour_bucket,
    event_type,
    sumState(toUInt64(1)) AS total_count
FROM ${database}.audit_events_local
GROUP BY tenant_id, hour_bucket, event_type;

CREATE TABLE IF NOT EXISTS ${database}.audit_events_hourly ON CLUSTER ${cluster} AS ${database}.audit_events_hourly_local
ENGINE = Distributed(${cluster}, ${database_literal}, 'audit_events_hourly_local', cityHash64(tenant_id));

CREATE TABLE IF NOT EXISTS ${database}.audit_events ON CLUSTER ${cluster} AS ${database}.audit_events_local
ENGINE = Distributed(${cluster}, ${database_literal}, 'audit_events_local', cityHash64(tenant_id, actor_id, event_time));

CREATE TABLE IF NOT EXISTS ${database}.saga_events_local ON CLUSTER ${cluster}
(
    event_id     UUID COMMENT 'loader:required',
    event_time   DateTime64(3, 'UTC') COMMENT 'loader:required',
    tenant_id    UInt64,
    saga_id      String COMMENT 'loader:required',
    saga_type    LowCardinality(String),
    business_id  String,
    event_type   LowCardinality(String),
    step         LowCardinality(String),
    phase        LowCardinality(String),
    outcome      LowCardinality(String),
    status       LowCardinality(String),
    attempt      UInt32,
    error        String,
    error_kind   LowCardinality(String),
    duration_ms  UInt64,
    trace_id     String,
    payload_json String,
    _extra       String,
    _saga_key    UInt64 MATERIALIZED cityHash64(saga_id), -- a tenth of the cost of saga_id to scan

    _topic       LowCardinality(String),
    _topic_id    LowCardinality(String),
    _partition   UInt32,
    _offset      UInt64,
    _row         UInt32,
    _timestamp   DateTime64(3, 'UTC'),
    _batch       UInt64 MATERIALIZED 0,
    INDEX _positions (_offset, _batch) TYPE minmax GRANULARITY 1
)
ENGINE = ReplicatedMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')
PARTITION BY toYYYYMM(event_time)
ORDER BY (saga_id, event_time)
SETTINGS replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1,
    -- A batch is then written, and synced, as one file rather than two for each column.
    min_bytes_for_wide_part = 67108864;

-- A row for each saga, once merges have caught up. Adding an event twice changes no report.
CREATE TABLE IF NOT EXISTS ${database}.saga_summaries_local ON CLUSTER ${cluster}
(
    saga_key  UInt64 CODEC(NONE),
    tenant_id UInt64,
    month     UInt32,
    saga_type SimpleAggregateFunction(max, LowCardinality(String)),
    first_at  SimpleAggregateFunction(min, DateTime64(3, 'UTC')) CODEC(NONE),
    last_at   SimpleAggregateFunction(max, DateTime64(3, 'UTC')) CODEC(NONE),
    open_at   SimpleAggregateFunction(max, DateTime64(3, 'UTC')) CODEC(NONE), -- of the last status that is no end
    end_at    SimpleAggregateFunction(min, DateTime64(3, 'UTC')) CODEC(NONE), -- of the first end
    ends      SimpleAggregateFunction(groupBitOr, UInt8), -- a bit for each kind of end
    named     SimpleAggregateFunction(max, UInt8), -- whether an event names a step
    did       SimpleAggregateFunction(max, UInt8), -- whether a step has succeeded
    undid     SimpleAggregateFunction(max, UInt8), -- whether an event is about a compensation

    -- Hashes of the compensations that have begun or failed, and of those that have succeeded.
    undos_tried SimpleAggregateFunction(groupArrayArray, Array(UInt64)),
    undos_done  SimpleAggregateFunction(groupArrayArray, Array(UInt64)),

    -- An element for each event whose status is no end, since a report may name its type as one.
    open_types SimpleAggregateFunction(groupArrayArray, Array(UInt32)),
    open_times SimpleAggregateFunction(groupArrayArray, Array(Int64)) CODEC(NONE),

    -- An element for each event that finishes an attempt at a step.
    attempt_keys      SimpleAggregateFunction(groupArrayArray, Array(UInt64)) CODEC(NONE),
    attempt_times     SimpleAggregateFunction(groupArrayArray, Array(Int64)) CODEC(NONE),
    attempt_shapes    SimpleAggregateFunction(groupArrayArray, Array(UInt64)),
    attempt_durations SimpleAggregateFunction(groupArrayArray, Array(UInt64)) CODEC(T64)
)
ENGINE = ReplicatedAggregatingMergeTree('/clickhouse/tables/{shard}/{database}/{table}', '{replica}')
PARTITION BY month
ORDER BY (saga_key, tenant_id)
SETTINGS replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1,
    min_bytes_for_wide_part = 67108864;

CREATE MATERIALIZED VIEW IF NOT EXISTS ${database}.saga_summaries_mv ON CLUSTER ${cluster} TO ${database}.saga_summaries_local AS
WITH
    toUInt8(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')))) AS ending,
    toUInt8(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '') AS has_step,
    toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
    toUInt8(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'succeeded') AS succeeds,
    bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) IN ('succeeded', 'failed'), has_step) AS finishes
SELECT
    cityHash64(saga_id) AS saga_key,
    tenant_id,
    toYYYYMM(event_time) AS month,
    max(e.saga_type) AS saga_type,
    min(event_time) AS first_at,
    max(event_time) AS last_at,
    maxIf(event_time, bitAnd(ending = 0, upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) != '')) AS open_at,
    min(if(ending = 0, toDateTime64('2299-12-31 23:59:59.999', 3, 'UTC'), event_time)) AS end_at,
    groupBitOr(toUInt8(bitAnd(bitShiftLeft(1, ending), 14))) AS ends,
    max(has_step) AS named,
    max(bitAnd(has_step, succeeds)) AS did,
    max(undoes) AS undid,
    groupArrayIf(if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)), bitAnd(undoes, bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '')))) AS undos_tried,
    groupArrayIf(if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)), bitAnd(undoes, succeeds)) AS undos_done,
    groupArrayIf(toUInt32(cityHash64(lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', '')))), ending = 0) AS open_types,
    groupArrayIf(toUnixTimestamp64Milli(event_time), ending = 0) AS open_times,
    groupArrayIf(bitXor(saga_key, cityHash64(event_id)), finishes) AS attempt_keys,
    groupArrayIf(toUnixTimestamp64Milli(event_time), finishes) AS attempt_times,
    groupArrayIf(bitXor(cityHash64(e.saga_type, 1) * 8, cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 2) * 8) + 4 * undoes
        + (lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed') * toUInt8(3 - indexOf(['technical', 'business'], lower(replaceRegexpAll(e.error_kind, '^\\s+|\\s+$', '')))), finishes) AS attempt_shapes,
    groupArrayIf(duration_ms, finishes) AS attempt_durations
FROM ${database}.saga_events_local AS e
GROUP BY saga_key, tenant_id, month;

CREATE TABLE IF NOT EXISTS ${database}.saga_summaries ON CLUSTER ${cluster} AS ${database}.saga_summaries_local
ENGINE = Distributed(${cluster}, ${database_literal}, 'saga_summaries_local', saga_key);

CREATE TABLE IF NOT EXISTS ${database}.saga_events ON CLUSTER ${cluster} AS ${database}.saga_events_local
ENGINE = Distributed(${cluster}, ${database_literal}, 'saga_events_local', cityHash64(saga_id));
