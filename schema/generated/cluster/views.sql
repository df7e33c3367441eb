-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

CREATE OR REPLACE VIEW ${database}.audit_top ON CLUSTER ${cluster} AS
SELECT event_type, sum(n) AS events, events / sum(events) OVER () AS share
FROM (
    SELECT event_type, uniqExactIf(cityHash64(event_time, tenant_id, event_type, actor_id, resource_type, resource_id, request_id, trace_id, ip, user_agent, payload_json, _extra), (notEmpty(request_id) OR trace_id != '' OR JSONHas(_extra, 'event_id')) AS has_id) + countIf(NOT has_id) AS n
    FROM ${database}.audit_events
    WHERE event_date BETWEEN toDate({since:DateTime64(3, 'UTC')}) AND toDate({until:DateTime64(3, 'UTC')})
    AND event_time >= {since:DateTime64(3, 'UTC')} AND event_time < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)})
    GROUP BY event_date, event_type
)
GROUP BY event_type
ORDER BY events DESC, event_type;

CREATE OR REPLACE VIEW ${database}.audit_hourly ON CLUSTER ${cluster} AS
SELECT hour_bucket AS hour, sumMerge(total_count) AS events
FROM ${database}.audit_events_hourly
WHERE hour_bucket >= toStartOfHour({since:DateTime64(3, 'UTC')}) AND hour_bucket < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({event_types:Array(String)}) OR event_type IN {event_types:Array(String)})
GROUP BY hour
ORDER BY hour;

CREATE OR REPLACE VIEW ${database}.audit_search ON CLUSTER ${cluster} AS
SELECT event_time, tenant_id, event_type, actor_id, resource_type, resource_id, request_id, trace_id, ip, user_agent, payload_json, _extra
FROM ${database}.audit_events
WHERE event_date BETWEEN toDate({since:DateTime64(3, 'UTC')}) AND toDate({until:DateTime64(3, 'UTC')})
    AND event_time >= {since:DateTime64(3, 'UTC')} AND event_time < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({event_types:Array(String)}) OR event_type IN {event_types:Array(String)})
    AND (empty({actors:Array(UInt64)}) OR actor_id IN {actors:Array(UInt64)})
    AND (empty({resource_types:Array(String)}) OR resource_type IN {resource_types:Array(String)})
    AND (empty({resources:Array(String)}) OR resource_id IN {resources:Array(String)})
    AND (empty({requests:Array(UUID)}) OR request_id IN {requests:Array(UUID)})
    AND (empty({traces:Array(String)}) OR trace_id IN {traces:Array(String)}) AND (tenant_id, event_date, toDateTime(event_time)) GLOBAL IN (
    SELECT DISTINCT tenant_id, event_date, toDateTime(event_time) AS second
    FROM ${database}.audit_events
    WHERE event_date BETWEEN toDate({since:DateTime64(3, 'UTC')}) AND toDate({until:DateTime64(3, 'UTC')})
    AND event_time >= {since:DateTime64(3, 'UTC')} AND event_time < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({event_types:Array(String)}) OR event_type IN {event_types:Array(String)})
    AND (empty({actors:Array(UInt64)}) OR actor_id IN {actors:Array(UInt64)})
    AND (empty({resource_types:Array(String)}) OR resource_type IN {resource_types:Array(String)})
    AND (empty({resources:Array(String)}) OR resource_id IN {resources:Array(String)})
    AND (empty({requests:Array(UUID)}) OR request_id IN {requests:Array(UUID)})
    AND (empty({traces:Array(String)}) OR trace_id IN {traces:Array(String)})
    ORDER BY second DESC
    LIMIT {max_rows:UInt32} WITH TIES)
ORDER BY event_time DESC, event_time, tenant_id, event_type, actor_id, resource_type, resource_id, request_id, trace_id, ip, user_agent, payload_json, _extra
LIMIT 1 BY event_time, tenant_id, event_type, actor_id, resource_type, resource_id, request_id, trace_id, ip, user_agent, payload_json, _extra, if((notEmpty(request_id) OR trace_id != '' OR JSONHas(_extra, 'event_id')), 0, rand64())
LIMIT {max_rows:UInt32};

CREATE OR REPLACE VIEW ${database}.audit_freshness ON CLUSTER ${cluster} AS
WITH assumeNotNull((SELECT max(event_date) FROM ${database}.audit_events)) AS last_date
SELECT maxOrNull(event_time) AS newest_event
FROM ${database}.audit_events
WHERE event_time <= assumeNotNull((SELECT nowInBlock64(3, 'UTC')))
    AND event_date >= if(last_date > toDate(assumeNotNull((SELECT nowInBlock64(3, 'UTC')))), toDate(({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY)), least(last_date, toDate(assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - INTERVAL 1 HOUR)));

CREATE OR REPLACE VIEW ${database}.saga_states ON CLUSTER ${cluster} AS
SELECT * EXCEPT (earliest, latest) FROM (SELECT saga_key, tenant_id, saga_type, state, failure, started_at, last_event_at >= {since:DateTime64(3, 'UTC')} AS in_range, earliest, latest
FROM (
    SELECT * EXCEPT doubtful FROM (SELECT saga_key, tenant_id, saga_type,
        CAST(multiIf(ends != 0, bitCount(ends - 1), last_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 4, 5), 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)') AS state,
        CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
        first_at AS started_at, last_at AS last_event_at, if(ends = 0, first_at, end_at) AS earliest, last_at AS latest, doubtful
    FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
))) WHERE NOT doubtful
    UNION ALL
    SELECT saga_key, tenant_id, toLowCardinality(toString(saga_type)), CAST(state, 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)'), failure, started_at, last_event_at,
        if(state = 'stuck', progress_at, last_event_at) AS earliest, earliest AS latest
    FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT saga_key FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
)) WHERE doubtful) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
)
WHERE started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)}) AND (last_event_at >= {since:DateTime64(3, 'UTC')} OR state = 'stuck' AND last_event_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY)));

CREATE OR REPLACE VIEW ${database}.saga_stats ON CLUSTER ${cluster} AS
WITH (
    SELECT (groupArrayArray(doubts), groupArray((toString(saga_type), toString(state), in_range, sagas)))
    FROM (
        SELECT saga_type, state, last_event_at >= {since:DateTime64(3, 'UTC')} AS in_range,
            groupArrayIf(saga_key, doubtful) AS doubts, countIf(NOT doubtful AND started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)}) AND (last_event_at >= {since:DateTime64(3, 'UTC')} OR state = 'stuck' AND last_event_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY))) AS sagas
        FROM (SELECT saga_key, tenant_id, saga_type,
        CAST(multiIf(ends != 0, bitCount(ends - 1), last_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 4, 5), 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)') AS state,
        CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
        first_at AS started_at, last_at AS last_event_at, if(ends = 0, first_at, end_at) AS earliest, last_at AS latest, doubtful
    FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
)))
        GROUP BY saga_type, state, in_range
    )
) AS tally
SELECT saga_type,
    sumIf(sagas, state = 'completed') AS completed,
    sumIf(sagas, state = 'compensated') AS compensated,
    sumIf(sagas, state = 'failed') AS failed,
    sumIf(sagas, state = 'stuck' AND in_range) AS stuck,
    sumIf(sagas, state = 'running') AS running,
    sumIf(sagas, NOT in_range) AS stuck_before_range
FROM (
    SELECT (arrayJoin(tally.2) AS counted).1 AS saga_type, counted.2 AS state, counted.3 AS in_range, counted.4 AS sagas
    UNION ALL
    SELECT saga_type, state, last_event_at >= {since:DateTime64(3, 'UTC')}, 1
    FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT arrayJoin(tally.1)) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
    WHERE started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)}) AND (last_event_at >= {since:DateTime64(3, 'UTC')} OR state = 'stuck' AND last_event_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY))
)
WHERE sagas > 0
GROUP BY saga_type;

CREATE OR REPLACE VIEW ${database}.saga_stuck ON CLUSTER ${cluster} AS
SELECT * EXCEPT totals, dateDiff('second', progress_at, assumeNotNull((SELECT nowInBlock64(3, 'UTC')))) AS stuck_seconds,
    last_event_at >= {since:DateTime64(3, 'UTC')} AS in_range, totals[1] AS total, totals[2] AS stuck_before_range
FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at, any(s.totals) AS totals,
    any(id) AS saga_id, max(business) AS business_id, max(last_status).3 AS status,
    argMax(last_type, (last_at, first_at, NOT done, last_type)) AS event_type,
    argMax(s.step, (undoing, has_step, last_at, undoes, NOT done, first_at, s.step, stage) AS recency) AS step,
    if(argMax(undoes, recency), 'compensate', 'execute') AS phase,
    ['', 'started', 'failed', 'succeeded'][argMax(went, recency) + 1] AS outcome,
    argMax(tried, recency) AS attempts, argMax(last_error, recency).2 AS error, argMax(last_error, recency).3 AS error_kind
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing, any(e.totals) AS totals,
        maxIf((event_time, attempt, rank), rank != 0).3 AS went,
        went = 3 AS done,
        any(e.step) AS step, any(saga_id) AS id, max(business_id) AS business,
        maxIf((event_time, ending, status), status != '') AS last_status,
        argMax(event_type, (event_time, attempt, rank, event_type)) AS last_type,
        maxIf((event_time, error, error_kind), rank = 2 OR error != '') AS last_error,
        greatest(max(attempt), countIf(rank = 1), countIf(rank > 1)) AS tried
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    WITH (WITH bitShiftLeft(toInt64(NOT in_range), 50) AS last,
        toUnixTimestamp64Milli(earliest) + last AS best, toUnixTimestamp64Milli(latest) + last AS worst
    SELECT (arrayFilter((key, rank) -> rank <= groupArraySorted({max_rows:UInt32})(worst)[-1], groupArray(saga_key), groupArray(best)), [countIf(in_range), countIf(NOT in_range)])
    FROM (SELECT saga_key, tenant_id, saga_type, state, failure, started_at, last_event_at >= {since:DateTime64(3, 'UTC')} AS in_range, earliest, latest
FROM (
    SELECT * EXCEPT doubtful FROM (SELECT saga_key, tenant_id, saga_type,
        CAST(multiIf(ends != 0, bitCount(ends - 1), last_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 4, 5), 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)') AS state,
        CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
        first_at AS started_at, last_at AS last_event_at, if(ends = 0, first_at, end_at) AS earliest, last_at AS latest, doubtful
    FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
))) WHERE NOT doubtful
    UNION ALL
    SELECT saga_key, tenant_id, toLowCardinality(toString(saga_type)), CAST(state, 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)'), failure, started_at, last_event_at,
        if(state = 'stuck', progress_at, last_event_at) AS earliest, earliest AS latest
    FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT saga_key FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
)) WHERE doubtful) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
)
WHERE started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)}) AND (last_event_at >= {since:DateTime64(3, 'UTC')} OR state = 'stuck' AND last_event_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY)))
    WHERE state = 'stuck') AS picked
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt, saga_id, business_id, error, lower(replaceRegexpAll(e.error_kind, '^\\s+|\\s+$', '')) AS error_kind, duration_ms, trace_id, picked.2 AS totals
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT arrayJoin(picked.1)) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt, business_id, error, error_kind, duration_ms, trace_id
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
WHERE state = 'stuck' AND started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)})
ORDER BY in_range DESC, progress_at, saga_id, tenant_id
LIMIT {max_rows:UInt32};

CREATE OR REPLACE VIEW ${database}.saga_failed ON CLUSTER ${cluster} AS
SELECT * EXCEPT totals, totals[toUInt8(failure) + 1] AS total
FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at, any(s.totals) AS totals,
    any(id) AS saga_id, max(business) AS business_id, max(last_status).3 AS status,
    argMax(last_type, (last_at, first_at, NOT done, last_type)) AS event_type,
    argMax(s.step, (undoing, has_step, last_at, undoes, NOT done, first_at, s.step, stage) AS recency) AS step,
    if(argMax(undoes, recency), 'compensate', 'execute') AS phase,
    ['', 'started', 'failed', 'succeeded'][argMax(went, recency) + 1] AS outcome,
    argMax(tried, recency) AS attempts, argMax(last_error, recency).2 AS error, argMax(last_error, recency).3 AS error_kind
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing, any(e.totals) AS totals,
        maxIf((event_time, attempt, rank), rank != 0).3 AS went,
        went = 3 AS done,
        any(e.step) AS step, any(saga_id) AS id, max(business_id) AS business,
        maxIf((event_time, ending, status), status != '') AS last_status,
        argMax(event_type, (event_time, attempt, rank, event_type)) AS last_type,
        maxIf((event_time, error, error_kind), rank = 2 OR error != '') AS last_error,
        greatest(max(attempt), countIf(rank = 1), countIf(rank > 1)) AS tried
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    WITH (SELECT (groupArrayArray(candidates), groupArrayInsertAt(sagas, toUInt8(failure)))
    FROM (
        WITH -toUnixTimestamp64Milli(latest) AS best, -toUnixTimestamp64Milli(earliest) AS worst
        SELECT failure, count() AS sagas, arrayFilter((key, rank) -> rank <= groupArraySorted({max_rows:UInt32})(worst)[-1], groupArray(saga_key), groupArray(best)) AS candidates
        FROM (SELECT saga_key, tenant_id, saga_type, state, failure, started_at, last_event_at >= {since:DateTime64(3, 'UTC')} AS in_range, earliest, latest
FROM (
    SELECT * EXCEPT doubtful FROM (SELECT saga_key, tenant_id, saga_type,
        CAST(multiIf(ends != 0, bitCount(ends - 1), last_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 4, 5), 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)') AS state,
        CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
        first_at AS started_at, last_at AS last_event_at, if(ends = 0, first_at, end_at) AS earliest, last_at AS latest, doubtful
    FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
))) WHERE NOT doubtful
    UNION ALL
    SELECT saga_key, tenant_id, toLowCardinality(toString(saga_type)), CAST(state, 'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)'), failure, started_at, last_event_at,
        if(state = 'stuck', progress_at, last_event_at) AS earliest, earliest AS latest
    FROM (WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT saga_key FROM (SELECT *, shared OR first_at < ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) OR if(ends = 0,
        first_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}
            OR first_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})) AND last_at > (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})),
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {since:DateTime64(3, 'UTC')} AND last_at >= {since:DateTime64(3, 'UTC')}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL NOT IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM (SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8(if(empty({failed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {failed_on:Array(String)}))) * 2 + if(empty({completed_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {completed_on:Array(String)}))) * 4 + if(empty({compensated_on:Array(String)}), 0, hasAny(open_types, arrayMap(t -> toUInt32(cityHash64(lower(t))), {compensated_on:Array(String)}))) * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty(arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, arrayMap(t -> toUInt32(cityHash64(lower(t))), arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), arrayMap(t -> 1, arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)})), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM ${database}.saga_summaries
    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY) AND saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key))
    GROUP BY saga_key
)) WHERE doubtful) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
)
WHERE started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)}) AND (last_event_at >= {since:DateTime64(3, 'UTC')} OR state = 'stuck' AND last_event_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY)))
        WHERE state = 'failed'
        GROUP BY failure
    )) AS picked
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt, saga_id, business_id, error, lower(replaceRegexpAll(e.error_kind, '^\\s+|\\s+$', '')) AS error_kind, duration_ms, trace_id, picked.2 AS totals
    FROM ${database}.saga_events AS e
    PREWHERE _saga_key GLOBAL IN (SELECT arrayJoin(picked.1)) WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 31 DAY)
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt, business_id, error, error_kind, duration_ms, trace_id
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id)
WHERE state = 'failed' AND last_event_at >= {since:DateTime64(3, 'UTC')} AND started_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (empty({types:Array(String)}) OR saga_type IN {types:Array(String)})
ORDER BY failure, last_event_at DESC, saga_id, tenant_id
LIMIT {max_rows:UInt32} BY failure;

CREATE OR REPLACE VIEW ${database}.saga_steps ON CLUSTER ${cluster} AS
SELECT saga_type, step, if(bitTest(shape, 2), 'compensate', 'execute') AS phase,
    sum(n) AS attempts, business + technical + unknown AS failed, failed / attempts AS failure_rate,
    sumIf(n, shape % 4 = 1) AS business, sumIf(n, shape % 4 = 2) AS technical, sumIf(n, shape % 4 = 3) AS unknown,
    sum(toUInt128(ms) * n) / attempts AS mean_ms, quantileExactWeighted(0.95)(ms, n) AS p95_ms
FROM (
    SELECT shape, ms, toUInt64(sum(change)) AS n
    FROM (
        SELECT shape, ms, toInt64(count()) AS change
        FROM (SELECT attempt_shapes, attempt_durations FROM ${database}.saga_summaries WHERE month >= toYYYYMM({since:DateTime64(3, 'UTC')}) AND last_at >= {since:DateTime64(3, 'UTC')} AND month <= toYYYYMM({until:DateTime64(3, 'UTC')}) AND first_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}))
        ARRAY JOIN attempt_shapes AS shape, attempt_durations AS ms
        GROUP BY shape, ms
        UNION ALL
        SELECT shape, ms, toInt64(-1)
        FROM (
            SELECT attempt_times, attempt_shapes, attempt_durations FROM ${database}.saga_summaries
            WHERE month >= toYYYYMM({since:DateTime64(3, 'UTC')}) AND last_at >= {since:DateTime64(3, 'UTC')} AND month <= toYYYYMM({until:DateTime64(3, 'UTC')}) AND first_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}) AND (first_at < {since:DateTime64(3, 'UTC')} OR last_at >= {until:DateTime64(3, 'UTC')}))
        ARRAY JOIN attempt_times AS at, attempt_shapes AS shape, attempt_durations AS ms
        WHERE NOT (at >= toUnixTimestamp64Milli({since:DateTime64(3, 'UTC')}) AND at < toUnixTimestamp64Milli({until:DateTime64(3, 'UTC')}))
        UNION ALL
        SELECT correction.1, correction.2, toInt64(correction.3)
        FROM (
            SELECT groupArrayIf((one, duration, -1), at >= toUnixTimestamp64Milli({since:DateTime64(3, 'UTC')}) AND at < toUnixTimestamp64Milli({until:DateTime64(3, 'UTC')})) AS taken_back,
                minIf((at, one, duration), at >= toUnixTimestamp64Milli(({since:DateTime64(3, 'UTC')} - INTERVAL 1 DAY))) AS earliest,
                earliest.1 >= toUnixTimestamp64Milli({since:DateTime64(3, 'UTC')}) AND earliest.1 < toUnixTimestamp64Milli({until:DateTime64(3, 'UTC')}) AS in_range
            FROM (SELECT key, at, one, duration
            FROM (
                SELECT groupArray(key) AS keys, groupArray(at) AS times, groupArray(one) AS shapes, groupArray(duration) AS durations
                FROM (
                    SELECT attempt_keys, attempt_times, attempt_shapes, attempt_durations FROM ${database}.saga_summaries
                    WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 1 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 1 DAY) AND month <= toYYYYMM({until:DateTime64(3, 'UTC')}) AND first_at < {until:DateTime64(3, 'UTC')} AND (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)})
                        AND bitOr(saga_key GLOBAL IN (SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM ${database}.saga_summaries WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 1 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 1 DAY)
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key), arrayUniq(attempt_keys) < length(attempt_keys)))
                ARRAY JOIN attempt_keys AS key, attempt_times AS at, attempt_shapes AS one, attempt_durations AS duration
                GROUP BY toUInt16(bitShiftRight(key, 52))
            )
            ARRAY JOIN keys AS key, times AS at, shapes AS one, durations AS duration,
                arrayEnumerateUniq(keys) AS from_first, arrayReverse(arrayEnumerateUniq(arrayReverse(keys))) AS from_last
            WHERE from_first + from_last > 2)
            GROUP BY key
        )
        ARRAY JOIN arrayPushBack(taken_back, (earliest.2, earliest.3, toInt8(in_range))) AS correction
    )
    GROUP BY shape, ms
    HAVING sum(change) > 0
) AS counted
JOIN (
    SELECT DISTINCT e.saga_type AS saga_type, replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step, bitXor(cityHash64(e.saga_type, 1) * 8, cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 2) * 8) AS hash
    FROM (SELECT * FROM (SELECT DISTINCT saga_type FROM ${database}.saga_events
WHERE indexHint(event_time >= {since:DateTime64(3, 'UTC')} AND event_time < {until:DateTime64(3, 'UTC')})) AS t CROSS JOIN (SELECT DISTINCT step FROM ${database}.saga_events
WHERE indexHint(event_time >= {since:DateTime64(3, 'UTC')} AND event_time < {until:DateTime64(3, 'UTC')})) AS s) AS e
    WHERE (empty({types:Array(String)}) OR saga_type IN {types:Array(String)})
) AS names ON hash = bitAnd(shape, bitNot(toUInt64(7)))
GROUP BY saga_type, step, phase;

CREATE OR REPLACE VIEW ${database}.saga_ids ON CLUSTER ${cluster} AS
SELECT saga_id, max(event_time) AS last_event_at
FROM (
    SELECT saga_id, event_time FROM ${database}.saga_events WHERE saga_id = {id:String}
    UNION ALL
    SELECT saga_id, event_time FROM ${database}.saga_events
    PREWHERE business_id = {id:String}
    WHERE event_time >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY) AND event_time < {until:DateTime64(3, 'UTC')} AND (tenant_id = 0 OR (empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}))
)
GROUP BY saga_id;

CREATE OR REPLACE VIEW ${database}.saga_details ON CLUSTER ${cluster} AS
WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, ['failed', 'completed', 'compensated'][bitAnd(max(verdict), 3)],
        progress_at <= (assumeNotNull((SELECT nowInBlock64(3, 'UTC'))) - toIntervalSecond({stuck_after:UInt32})), 'stuck', 'running') AS state,
    CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)') AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at,
    any(id) AS saga_id, max(business) AS business_id, max(last_status).3 AS status,
    argMax(last_type, (last_at, first_at, NOT done, last_type)) AS event_type,
    argMax(s.step, (undoing, has_step, last_at, undoes, NOT done, first_at, s.step, stage) AS recency) AS step,
    if(argMax(undoes, recency), 'compensate', 'execute') AS phase,
    ['', 'started', 'failed', 'succeeded'][argMax(went, recency) + 1] AS outcome,
    argMax(tried, recency) AS attempts, argMax(last_error, recency).2 AS error, argMax(last_error, recency).3 AS error_kind
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing,
        maxIf((event_time, attempt, rank), rank != 0).3 AS went,
        went = 3 AS done,
        any(e.step) AS step, any(saga_id) AS id, max(business_id) AS business,
        maxIf((event_time, ending, status), status != '') AS last_status,
        argMax(event_type, (event_time, attempt, rank, event_type)) AS last_type,
        maxIf((event_time, error, error_kind), rank = 2 OR error != '') AS last_error,
        greatest(max(attempt), countIf(rank = 1), countIf(rank > 1)) AS tried
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt, saga_id, business_id, error, lower(replaceRegexpAll(e.error_kind, '^\\s+|\\s+$', '')) AS error_kind, duration_ms, trace_id
    FROM ${database}.saga_events AS e
    WHERE saga_id IN {ids:Array(String)}
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt, business_id, error, error_kind, duration_ms, trace_id
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id;

CREATE OR REPLACE VIEW ${database}.saga_timeline ON CLUSTER ${cluster} AS
SELECT * EXCEPT (ending, stage, tries, undoes, step_began, step_ended, step_done), if(undoes, 'compensate', 'execute') AS phase,
    row_number() OVER (PARTITION BY saga_key, tenant_id ORDER BY event_time, ending, step != '', undoes, step_began, step_ended, NOT step_done,
        step, attempt, indexOf(['started', 'failed', 'succeeded'], outcome), event_type, event_id) AS position
FROM (
    SELECT *, min(event_time) OVER one AS step_began, max(event_time) OVER one AS step_ended, max(outcome = 'succeeded') OVER one AS step_done
    FROM (SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        replaceRegexpAll(e.step, '^\\s+|\\s+$', '') AS step,
        toUInt8(lower(replaceRegexpAll(e.phase, '^\\s+|\\s+$', '')) = 'compensate') AS undoes,
        lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) AS outcome,
        upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', '')) AS status,
        toUInt8(if(indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))) != 0, indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], upper(replaceRegexpAll(e.status, '^\\s+|\\s+$', ''))), greatest(
            has(arrayMap(t -> lower(t), {failed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))),
            has(arrayMap(t -> lower(t), {completed_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 2,
            has(arrayMap(t -> lower(t), {compensated_on:Array(String)}), lower(replaceRegexpAll(e.event_type, '^\\s+|\\s+$', ''))) * 3))) AS ending,
        if(replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != '', cityHash64(replaceRegexpAll(e.step, '^\\s+|\\s+$', ''), 1), cityHash64(e.event_type, 2)) AS stage,
        toUInt8(bitOr(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'failed', bitAnd(lower(replaceRegexpAll(e.outcome, '^\\s+|\\s+$', '')) = 'started', replaceRegexpAll(e.step, '^\\s+|\\s+$', '') != ''))) AS tries,
        attempt, saga_id, business_id, error, lower(replaceRegexpAll(e.error_kind, '^\\s+|\\s+$', '')) AS error_kind, duration_ms, trace_id
    FROM ${database}.saga_events AS e
    WHERE saga_id IN {ids:Array(String)}
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt, business_id, error, error_kind, duration_ms, trace_id
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key))
    WINDOW one AS (PARTITION BY saga_key, tenant_id, undoes, step)
);

CREATE OR REPLACE VIEW ${database}.saga_freshness ON CLUSTER ${cluster} AS
SELECT maxOrNull(if(last_at <= assumeNotNull((SELECT nowInBlock64(3, 'UTC'))), last_at, first_at)) AS newest_event
FROM ${database}.saga_summaries
WHERE month >= toYYYYMM(({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY)) AND last_at >= ({since:DateTime64(3, 'UTC')} - INTERVAL 30 DAY) AND first_at <= assumeNotNull((SELECT nowInBlock64(3, 'UTC')));
