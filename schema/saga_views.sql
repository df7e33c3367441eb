{{define "types"}}(empty({types:Array(String)}) OR saga_type IN {types:Array(String)}){{end}}
{{define "chosen"}}started_at < {{template "until"}} AND {{template "tenants"}} AND {{template "types"}}{{end}}
{{define "all named"}}arrayConcat({completed_on:Array(String)}, {compensated_on:Array(String)}, {failed_on:Array(String)}){{end}}
{{define "recent"}}month >= toYYYYMM({{.}}) AND last_at >= {{.}}{{end}}
{{/* The keys must come from a subquery. For an array of over 1 MiB, IN repeats a linear search for each row. */}}
{{define "by key"}}PREWHERE _saga_key GLOBAL IN ({{.}}) WHERE event_time >= {{template "horizon"}}{{end}}

{{/* Most sagas have one row, and finding the others costs a fraction of grouping them all. Buckets that fit the CPU
     cache make this three times as fast as a GROUP BY of the key. The inner subquery is evaluated once, however
     often it occurs in a view. Without its alias, the column would get a new name each time, and the enclosing
     subqueries would be evaluated repeatedly. */}}
{{define "split" -}}
SELECT arrayJoin((
        SELECT groupArrayArray(arrayFilter((key, n) -> n = 2, keys, arrayEnumerateUniq(keys)))
        FROM (
            SELECT groupArray(saga_key) AS keys FROM {{name "saga_summaries"}} WHERE {{template "recent" .Filter}}
            GROUP BY toUInt16(bitShiftRight(saga_key, 52))))) AS split_key
{{- end}}

{{define "hashes"}}arrayMap(t -> toUInt32(cityHash64(lower(t))), {{.}}){{end}}
{{define "has named"}}if(empty({ {{- .}}:Array(String)}), 0, hasAny(open_types, {{template "hashes" printf "{%s:Array(String)}" .}})){{end}}

{{/* The rows of saga_summaries, with the endings that are specified by event type. If none is specified, each "if"
     is a constant, which keeps the server from reading the arrays. */}}
{{define "summary rows" -}}
SELECT saga_key, tenant_id, saga_type, first_at, last_at, open_at, named, did, undid, undos_tried, undos_done,
        bitOr(ends, toUInt8({{template "has named" "failed_on"}} * 2 + {{template "has named" "completed_on"}} * 4 + {{template "has named" "compensated_on"}} * 8)) AS all_ends,
        least(end_at, fromUnixTimestamp64Milli(toInt64(9e12) - if(empty({{template "all named"}}), toInt64(0), arrayMax(
            (type, at) -> (toInt64(9e12) - at) * transform(type, {{template "hashes" text "all named"}}, arrayMap(t -> 1, {{template "all named"}}), 0),
            open_types, open_times)), 'UTC')) AS first_end
    FROM {{name "saga_summaries"}}
    WHERE {{template "recent" text "horizon"}} AND saga_key GLOBAL {{.Filter}} ({{template "split" choose (text "horizon")}})
{{- end}}

{{/* A summary for each saga ID. doubtful is set unless the events, with any duplicates, must yield the same state
     and range as the summary. */}}
{{define "summaries" -}}
SELECT *, shared OR first_at < {{template "horizon"}} OR if(ends = 0,
        first_at < {{template "since"}} AND last_at >= {{template "since"}}
            OR first_at <= {{template "deadline"}} AND last_at > {{template "deadline"}},
        bitCount(ends) > 1 OR open_at > end_at OR end_at < {{template "since"}} AND last_at >= {{template "since"}}) AS doubtful
FROM (
    SELECT saga_key, tenant_id, 0 AS shared, CAST(saga_type, 'LowCardinality(String)') AS saga_type, first_at, last_at, open_at, first_end AS end_at, all_ends AS ends,
        named, did, undid, NOT hasAll(undos_done, undos_tried) AS unfinished
    FROM ({{template "summary rows" choose "NOT IN"}})
    UNION ALL
    SELECT saga_key, max(tenant_id), min(toUInt64(tenant_id - 1)) + 1 != max(tenant_id), toLowCardinality(toString(max(saga_type))),
        min(first_at), max(last_at), max(open_at), min(first_end), groupBitOr(all_ends),
        max(named), max(did), max(undid), NOT hasAll(groupArrayArray(undos_done), groupArrayArray(undos_tried))
    FROM ({{template "summary rows" choose "IN"}})
    GROUP BY saga_key
)
{{- end}}

{{define "doubtful keys"}}SELECT saga_key FROM ({{template "summaries"}}) WHERE doubtful{{end}}

{{/* A summary only bounds the time by which a list is ordered: a stuck saga's last progress, or the
     last event of one that has ended. */}}
{{define "states by summary" -}}
SELECT saga_key, tenant_id, saga_type,
        CAST(multiIf(ends != 0, bitCount(ends - 1), last_at <= {{template "deadline"}}, 4, 5), {{template "state type"}}) AS state,
        {{template "failure"}} AS failure,
        first_at AS started_at, last_at AS last_event_at, if(ends = 0, first_at, end_at) AS earliest, last_at AS latest, doubtful
    FROM ({{template "summaries"}})
{{- end}}
{{define "in range"}}last_event_at >= {{template "since"}}{{end}}
{{define "listed"}}{{template "chosen"}} AND ({{template "in range"}} OR state = 'stuck' AND last_event_at >= {{template "lookback"}}){{end}}

{{define "states" -}}
SELECT saga_key, tenant_id, saga_type, state, failure, started_at, {{template "in range"}} AS in_range, earliest, latest
FROM (
    SELECT * EXCEPT doubtful FROM ({{template "states by summary"}}) WHERE NOT doubtful
    UNION ALL
    SELECT saga_key, tenant_id, toLowCardinality(toString(saga_type)), CAST(state, {{template "state type"}}), failure, started_at, last_event_at,
        if(state = 'stuck', progress_at, last_event_at) AS earliest, earliest AS latest
    FROM ({{template "sagas" choose (text "by key" (text "doubtful keys"))}})
)
WHERE {{template "listed"}}
{{- end}}
{{define "state type"}}'Enum8(''failed'' = 1, ''completed'' = 2, ''compensated'' = 3, ''stuck'' = 4, ''running'' = 5)'{{end}}

CREATE OR REPLACE VIEW {{name "saga_states"}}{{onCluster}} AS
SELECT * EXCEPT (earliest, latest) FROM ({{template "states"}});

{{/* This counts what saga_states lists, but finds the doubtful sagas in the pass that counts the others. */}}
CREATE OR REPLACE VIEW {{name "saga_stats"}}{{onCluster}} AS
WITH (
    SELECT (groupArrayArray(doubts), groupArray((toString(saga_type), toString(state), in_range, sagas)))
    FROM (
        SELECT saga_type, state, {{template "in range"}} AS in_range,
            groupArrayIf(saga_key, doubtful) AS doubts, countIf(NOT doubtful AND {{template "listed"}}) AS sagas
        FROM ({{template "states by summary"}})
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
    SELECT saga_type, state, {{template "in range"}}, 1
    FROM ({{template "sagas" choose (text "by key" "SELECT arrayJoin(tally.1)")}})
    WHERE {{template "listed"}}
)
WHERE sagas > 0
GROUP BY saga_type;

{{/* A list first counts its sagas and selects the keys of those that may be within its limit, and then reads only
     their events. Low ranks come first, and a saga's rank is between best and worst. */}}
{{define "candidates" -}}
arrayFilter((key, rank) -> rank <= groupArraySorted({max_rows:UInt32})(worst)[-1], groupArray(saga_key), groupArray(best))
{{- end}}

{{/* Sagas from before the range rank last, and supply the counts if the range has no saga. */}}
{{define "pick stuck" -}}
WITH bitShiftLeft(toInt64(NOT in_range), 50) AS last,
        toUnixTimestamp64Milli(earliest) + last AS best, toUnixTimestamp64Milli(latest) + last AS worst
    SELECT ({{template "candidates"}}, [countIf(in_range), countIf(NOT in_range)])
    FROM ({{template "states"}})
    WHERE state = 'stuck'
{{- end}}

CREATE OR REPLACE VIEW {{name "saga_stuck"}}{{onCluster}} AS
SELECT * EXCEPT totals, dateDiff('second', progress_at, {{template "now"}}) AS stuck_seconds,
    last_event_at >= {{template "since"}} AS in_range, totals[1] AS total, totals[2] AS stuck_before_range
FROM ({{template "sagas" choosePicked (text "pick stuck")}})
WHERE state = 'stuck' AND {{template "chosen"}}
ORDER BY in_range DESC, progress_at, saga_id, tenant_id
LIMIT {max_rows:UInt32};

{{define "pick failed" -}}
SELECT (groupArrayArray(candidates), groupArrayInsertAt(sagas, toUInt8(failure)))
    FROM (
        WITH -toUnixTimestamp64Milli(latest) AS best, -toUnixTimestamp64Milli(earliest) AS worst
        SELECT failure, count() AS sagas, {{template "candidates"}} AS candidates
        FROM ({{template "states"}})
        WHERE state = 'failed'
        GROUP BY failure
    )
{{- end}}

CREATE OR REPLACE VIEW {{name "saga_failed"}}{{onCluster}} AS
SELECT * EXCEPT totals, totals[toUInt8(failure) + 1] AS total
FROM ({{template "sagas" choosePicked (text "pick failed")}})
WHERE state = 'failed' AND last_event_at >= {{template "since"}} AND {{template "chosen"}}
ORDER BY failure, last_event_at DESC, saga_id, tenant_id
LIMIT {max_rows:UInt32} BY failure;

{{/* Every attempt is counted first. Attempts outside the range are then subtracted, and so are duplicates of an
     earlier attempt, which is searched from one day before the range. */}}
{{define "day before"}}({{template "since"}} - INTERVAL 1 DAY){{end}}
{{define "step rows" -}}
{{template "recent" .}} AND month <= toYYYYMM({{template "until"}}) AND first_at < {{template "until"}} AND {{template "tenants"}}
{{- end}}
{{define "timely"}}{{.}} >= toUnixTimestamp64Milli({{template "since"}}) AND {{.}} < toUnixTimestamp64Milli({{template "until"}}){{end}}

{{/* Only a saga with several rows, or with a key twice in one, can have copies. They are found in buckets, as in "split". */}}
{{define "copies" -}}
SELECT key, at, one, duration
            FROM (
                SELECT groupArray(key) AS keys, groupArray(at) AS times, groupArray(one) AS shapes, groupArray(duration) AS durations
                FROM (
                    SELECT attempt_keys, attempt_times, attempt_shapes, attempt_durations FROM {{name "saga_summaries"}}
                    WHERE {{template "step rows" text "day before"}}
                        AND bitOr(saga_key GLOBAL IN ({{template "split" choose (text "day before")}}), arrayUniq(attempt_keys) < length(attempt_keys)))
                ARRAY JOIN attempt_keys AS key, attempt_times AS at, attempt_shapes AS one, attempt_durations AS duration
                GROUP BY toUInt16(bitShiftRight(key, 52))
            )
            ARRAY JOIN keys AS key, times AS at, shapes AS one, durations AS duration,
                arrayEnumerateUniq(keys) AS from_first, arrayReverse(arrayEnumerateUniq(arrayReverse(keys))) AS from_last
            WHERE from_first + from_last > 2
{{- end}}
{{define "distinct in range" -}}
SELECT DISTINCT {{.Filter}} FROM {{name "saga_events"}}
WHERE indexHint(event_time >= {{template "since"}} AND event_time < {{template "until"}})
{{- end}}

CREATE OR REPLACE VIEW {{name "saga_steps"}}{{onCluster}} AS
SELECT saga_type, step, if(bitTest(shape, 2), 'compensate', 'execute') AS phase,
    sum(n) AS attempts, business + technical + unknown AS failed, failed / attempts AS failure_rate,
    sumIf(n, shape % 4 = 1) AS business, sumIf(n, shape % 4 = 2) AS technical, sumIf(n, shape % 4 = 3) AS unknown,
    sum(toUInt128(ms) * n) / attempts AS mean_ms, quantileExactWeighted(0.95)(ms, n) AS p95_ms
FROM (
    SELECT shape, ms, toUInt64(sum(change)) AS n
    FROM (
        SELECT shape, ms, toInt64(count()) AS change
        FROM (SELECT attempt_shapes, attempt_durations FROM {{name "saga_summaries"}} WHERE {{template "step rows" text "since"}})
        ARRAY JOIN attempt_shapes AS shape, attempt_durations AS ms
        GROUP BY shape, ms
        UNION ALL
        SELECT shape, ms, toInt64(-1)
        FROM (
            SELECT attempt_times, attempt_shapes, attempt_durations FROM {{name "saga_summaries"}}
            WHERE {{template "step rows" text "since"}} AND (first_at < {{template "since"}} OR last_at >= {{template "until"}}))
        ARRAY JOIN attempt_times AS at, attempt_shapes AS shape, attempt_durations AS ms
        WHERE NOT ({{template "timely" "at"}})
        UNION ALL
        SELECT correction.1, correction.2, toInt64(correction.3)
        FROM (
            SELECT groupArrayIf((one, duration, -1), {{template "timely" "at"}}) AS taken_back,
                minIf((at, one, duration), at >= toUnixTimestamp64Milli({{template "day before"}})) AS earliest,
                {{template "timely" "earliest.1"}} AS in_range
            FROM ({{template "copies"}})
            GROUP BY key
        )
        ARRAY JOIN arrayPushBack(taken_back, (earliest.2, earliest.3, toInt8(in_range))) AS correction
    )
    GROUP BY shape, ms
    HAVING sum(change) > 0
) AS counted
JOIN (
    SELECT DISTINCT e.saga_type AS saga_type, {{template "step"}} AS step, {{template "step hash"}} AS hash
    FROM (SELECT * FROM ({{template "distinct in range" choose "saga_type"}}) AS t CROSS JOIN ({{template "distinct in range" choose "step"}}) AS s) AS e
    WHERE {{template "types"}}
) AS names ON hash = bitAnd(shape, bitNot(toUInt64(7)))
GROUP BY saga_type, step, phase;

CREATE OR REPLACE VIEW {{name "saga_ids"}}{{onCluster}} AS
SELECT saga_id, max(event_time) AS last_event_at
FROM (
    SELECT saga_id, event_time FROM {{name "saga_events"}} WHERE saga_id = {id:String}
    UNION ALL
    SELECT saga_id, event_time FROM {{name "saga_events"}}
    PREWHERE business_id = {id:String}
    WHERE event_time >= {{template "lookback"}} AND event_time < {{template "until"}} AND (tenant_id = 0 OR {{template "tenants"}})
)
GROUP BY saga_id;

CREATE OR REPLACE VIEW {{name "saga_details"}}{{onCluster}} AS
{{template "sagas" chooseWithText "WHERE saga_id IN {ids:Array(String)}"}};

{{/* Events with the same timestamp are sorted in a causally possible order. */}}
CREATE OR REPLACE VIEW {{name "saga_timeline"}}{{onCluster}} AS
SELECT * EXCEPT (ending, stage, tries, undoes, step_began, step_ended, step_done), if(undoes, 'compensate', 'execute') AS phase,
    row_number() OVER (PARTITION BY saga_key, tenant_id ORDER BY event_time, ending, step != '', undoes, step_began, step_ended, NOT step_done,
        step, attempt, indexOf(['started', 'failed', 'succeeded'], outcome), event_type, event_id) AS position
FROM (
    SELECT *, min(event_time) OVER one AS step_began, max(event_time) OVER one AS step_ended, max(outcome = 'succeeded') OVER one AS step_done
    FROM ({{template "events" chooseWithText "WHERE saga_id IN {ids:Array(String)}"}})
    WINDOW one AS (PARTITION BY saga_key, tenant_id, undoes, step)
);

CREATE OR REPLACE VIEW {{name "saga_freshness"}}{{onCluster}} AS
SELECT maxOrNull(if(last_at <= {{template "now"}}, last_at, first_at)) AS newest_event
FROM {{name "saga_summaries"}}
WHERE {{template "recent" text "lookback"}} AND first_at <= {{template "now"}};
