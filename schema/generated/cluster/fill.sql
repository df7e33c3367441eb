-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

-- Inserts into saga_events that began before saga_summaries_mv existed must have ended by now.
INSERT INTO ${database}.saga_summaries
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
FROM ${database}.saga_events AS e
GROUP BY saga_key, tenant_id, month
SETTINGS max_bytes_before_external_group_by = 500000000, distributed_foreground_insert = 1;
