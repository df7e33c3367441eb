-- The tenants, actors and sizes of the audit workload, over six days. Every eighth event belongs to the trace of a saga.
INSERT INTO audit_events (tenant_id, event_time, event_type, actor_id, resource_type, resource_id, request_id, trace_id,
    ip, user_agent, payload_json, _topic, _topic_id, _partition, _offset, _timestamp)
WITH
    number AS n,
    intDiv(n, 8 * $concurrent_sagas) * $concurrent_sagas + n % $concurrent_sagas AS saga,
    intDiv(n, $concurrent_sagas) % 8 = 0 AS traced,
    toUInt64(30 * pow(intHash32(n + 1) / 4294967296, 3)) AS kind
SELECT
    1 + toUInt64(2000 * pow(if(traced, intHash32(saga + 1), intHash64(n) % 4294967296) / 4294967296, 3)) AS tenant,
    fromUnixTimestamp64Milli(toInt64($start + n * 518400000 / $events), 'UTC') AS event_time,
    concat(resource_type, '.', ['viewed', 'updated', 'created', 'shared', 'deleted'][kind % 5 + 1]),
    tenant * 10000 + toUInt64(500 * pow(intHash32(n + 2) / 4294967296, 3)),
    ['document', 'user', 'api', 'invoice', 'role', 'key'][intDiv(kind, 5) + 1] AS resource_type,
    concat('res-', toString(intHash64(n + 3) % 50000000)),
    reinterpretAsUUID(sipHash128(n)),
    lower(hex(if(traced, sipHash128(saga, 2), sipHash128(n, 3)))),
    toIPv6(toIPv4(intHash32(n + 4))),
    concat('Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/', toString(100 + n % 40), '.0 Safari/537.36'),
    concat('{"source":"web","region":"eu-west-1","http":{"path":"/v2/documents/', toString(intHash32(n + 5) % 1000000),
        '","status":200,"duration_ms":', toString(intHash32(n + 6) % 3000), '},"cached":false}'),
    'audit', 'id', n % 8, intDiv(n, 8), event_time
FROM numbers($first, $rows)
