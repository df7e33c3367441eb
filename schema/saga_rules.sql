{{/* The definitions of status, progress and failure. These templates take a selection of events; see
     internal/generate. */}}

{{/* The earliest event time that affects a saga's state: the lookback, plus a day for events that follow an ending. */}}
{{define "horizon"}}({{template "since"}} - INTERVAL 31 DAY){{end}}
{{define "lookback"}}({{template "since"}} - INTERVAL 30 DAY){{end}}
{{define "deadline"}}({{template "now"}} - toIntervalSecond({stuck_after:UInt32})){{end}}

{{define "is named"}}has(arrayMap(t -> lower(t), { {{- .}}:Array(String)}), {{template "event type"}}){{end}}
{{define "ending" -}}
toUInt8(if({{template "status ending"}} != 0, {{template "status ending"}}, greatest(
            {{template "is named" "failed_on"}},
            {{template "is named" "completed_on"}} * 2,
            {{template "is named" "compensated_on"}} * 3)))
{{- end}}

{{/* Each event once: the earliest of its copies, or of the copies that end the saga if only some do. An event
     without a tenant inherits the saga's tenant, if only one tenant has a saga with that ID. */}}
{{define "events" -}}
SELECT * EXCEPT sent_tenant,
    if(sent_tenant = 0 AND minIf(sent_tenant, sent_tenant != 0) OVER saga = max(sent_tenant) OVER saga, max(sent_tenant) OVER saga, sent_tenant) AS tenant_id
FROM (
    {{with .Pick}}WITH ({{.}}) AS picked
    {{end}}SELECT _saga_key AS saga_key, event_id, event_time, e.tenant_id AS sent_tenant, saga_type, event_type,
        {{template "step"}} AS step,
        toUInt8({{template "undoes"}}) AS undoes,
        {{template "outcome"}} AS outcome,
        {{template "status"}} AS status,
        {{template "ending"}} AS ending,
        {{template "stage"}} AS stage,
        toUInt8({{template "tries"}}) AS tries,
        attempt
        {{- if .Text}}, saga_id, business_id, error, {{template "error kind"}} AS error_kind, duration_ms, trace_id{{end}}
        {{- if .Pick}}, picked.2 AS totals{{end}}
    FROM {{name "saga_events"}} AS e
    {{if .Pick}}{{template "by key" "SELECT arrayJoin(picked.1)"}}{{else}}{{.Filter}}{{end}}
    ORDER BY saga_key, ending = 0, event_time, ending, status, outcome, undoes, step, event_type, saga_type, sent_tenant, attempt
        {{- if .Text}}, business_id, error, error_kind, duration_ms, trace_id{{end}}
    LIMIT 1 BY saga_key, event_id
)
WINDOW saga AS (PARTITION BY saga_key)
{{- end}}

{{/* The kind of failure of a failed saga. A compensation is unfinished if it was attempted and has never succeeded. */}}
{{define "failure" -}}
CAST(multiIf(state != 'failed', 0, unfinished, 1, did AND NOT undid, 3, named, 4, 2),
        'Enum8('''' = 0, ''compensation_failed'' = 1, ''no_steps'' = 2, ''not_compensated'' = 3, ''nothing_to_undo'' = 4)')
{{- end}}

{{/* One row for each saga, aggregated from one row for each of its steps. Progress is a step's first event, each
     success, and an ending. */}}
{{define "sagas" -}}
WITH max(undoing) AS unfinished, max(has_step AND succeeded) AS did, max(undoes) AS undid, max(has_step) AS named
SELECT saga_key, tenant_id, max(type) AS saga_type,
    multiIf(bitAnd(max(verdict), 3) != 0, {{template "state of" "bitAnd(max(verdict), 3)"}},
        progress_at <= {{template "deadline"}}, 'stuck', 'running') AS state,
    {{template "failure"}} AS failure,
    min(first_at) AS started_at, max(moved_at) AS progress_at, max(last_at) AS last_event_at
    {{- if .Pick}}, any(s.totals) AS totals{{end}}
    {{- if .Text}},
    any(id) AS saga_id, max(business) AS business_id, max(last_status).3 AS status,
    argMax(last_type, (last_at, first_at, NOT done, last_type)) AS event_type,
    argMax(s.step, (undoing, has_step, last_at, undoes, NOT done, first_at, s.step, stage) AS recency) AS step,
    if(argMax(undoes, recency), 'compensate', 'execute') AS phase,
    ['', 'started', 'failed', 'succeeded'][argMax(went, recency) + 1] AS outcome,
    argMax(tried, recency) AS attempts, argMax(last_error, recency).2 AS error, argMax(last_error, recency).3 AS error_kind
    {{- end}}
FROM (
    WITH toUInt8(indexOf(['started', 'failed', 'succeeded'], outcome)) AS rank
    SELECT saga_key, tenant_id, undoes, toUInt8(any(e.step != '')) AS has_step, stage, max(saga_type) AS type,
        min(event_time) AS first_at, max(event_time) AS last_at,
        greatest(first_at, maxIf(event_time, rank = 3 AND e.step != '' OR ending != 0)) AS moved_at,
        maxIf(toUnixTimestamp64Milli(event_time) * 4 + ending, status != '' OR ending != 0) AS verdict,
        max(rank = 3) AS succeeded,
        undoes AND max(tries) AND NOT succeeded AS undoing
        {{- if .Pick}}, any(e.totals) AS totals{{end}}
        {{- if .Text}},
        maxIf((event_time, attempt, rank), rank != 0).3 AS went,
        went = 3 AS done,
        any(e.step) AS step, any(saga_id) AS id, max(business_id) AS business,
        maxIf((event_time, ending, status), status != '') AS last_status,
        argMax(event_type, (event_time, attempt, rank, event_type)) AS last_type,
        maxIf((event_time, error, error_kind), rank = 2 OR error != '') AS last_error,
        greatest(max(attempt), countIf(rank = 1), countIf(rank > 1)) AS tried
        {{- end}}
    FROM ({{template "events" .}}) AS e
    GROUP BY saga_key, tenant_id, undoes, stage
) AS s
GROUP BY saga_key, tenant_id
{{- end}}
