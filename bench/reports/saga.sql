-- The sagas of the saga workload, over six days: eight events each, and of 100 sagas 85 complete,
-- 10 compensate, 3 fail and 2 are stuck. One row in 1,000 is a duplicate of an earlier event.
INSERT INTO saga_events (event_id, event_time, tenant_id, saga_id, saga_type, business_id, event_type, step, phase, outcome,
    status, attempt, error, error_kind, duration_ms, trace_id, payload_json, _topic, _topic_id, _partition, _offset, _timestamp)
WITH
    toUInt64(if(number % 1001 = 1000, greatest(number - intDiv(number, 1001) - 100000, 0), number - intDiv(number, 1001))) AS n,
    intDiv(n, 8 * $concurrent_sagas) * $concurrent_sagas + n % $concurrent_sagas AS saga,
    intDiv(n, $concurrent_sagas) % 8 + 1 AS event_number,
    intHash64(saga) % 100 AS percentile,
    multiIf(percentile < 85, 0, percentile < 95, 8, percentile < 98, 16, 24) + event_number AS script_index,
    [1,1,2,2,3,3,4,4, 1,1,2,2,2,2,1,1, 1,1,2,2,1,1,1,1, 1,1,2,2,2,2,2,2][script_index] AS step_number,
    [1,2,1,2,1,2,1,2, 1,2,1,3,1,3,1,2, 1,2,1,3,1,3,1,3, 1,2,1,3,1,3,1,3][script_index] AS outcome_index,
    intHash32(saga) % 3 AS kind
SELECT
    reinterpretAsUUID(sipHash128(n)),
    fromUnixTimestamp64Milli(toInt64($start + n * 518400000 / $events), 'UTC') AS event_time,
    1 + toUInt64(2000 * pow(intHash32(saga + 1) / 4294967296, 3)),
    toString(reinterpretAsUUID(sipHash128(saga, 1))),
    ['order', 'transfer', 'trip'][kind + 1],
    concat('REF-', toString(1000000 + saga)),
    concat(step, '.', outcome),
    ['reserve_stock', 'charge_card', 'book_courier', 'send_receipt', 'check_limits', 'debit_account', 'credit_account',
        'notify_parties', 'book_flight', 'book_hotel', 'rent_car', 'issue_tickets'][kind * 4 + step_number] AS step,
    if(step_number = 1 AND event_number > 2, 'compensate', 'execute'),
    ['started', 'succeeded', 'failed'][outcome_index] AS outcome,
    transform(script_index, [8, 16, 24, 14, 15, 20, 21, 22, 23], ['COMPLETED', 'COMPENSATED', 'FAILED', 'COMPENSATING', 'COMPENSATING',
        'COMPENSATING', 'COMPENSATING', 'COMPENSATING', 'COMPENSATING'], 'RUNNING'),
    [1,1,1,1,1,1,1,1, 1,1,1,1,2,2,1,1, 1,1,1,1,1,1,2,2, 1,1,1,1,2,2,3,3][script_index],
    transform(error_kind, ['business', 'technical'], ['card declined', 'deadline exceeded after 5s'], ''),
    multiIf(outcome_index != 3, '', script_index IN (14, 20), 'business', 'technical') AS error_kind,
    if(outcome_index = 1, 0, 5 + toUInt64(1500 * pow(intHash32(n) / 4294967296, 3))),
    lower(hex(sipHash128(saga, 2))),
    concat('{"amount_cents":', toString(intHash32(saga) % 500000), ',"currency":"EUR","worker":"worker-', toString(n % 24), '"}'),
    'saga', 'id', number % 8, intDiv(number, 8), event_time
FROM numbers($first, $rows)
