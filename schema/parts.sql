{{/* Fragments that several statements share. In those that read an event, e is the alias of saga_events. */}}

{{define "exactly once" -}}
{{if not clustered}}non_{{end}}replicated_deduplication_window = 10000, fsync_after_insert = 1, fsync_part_directory = 1
{{- end}}

{{define "since"}}{since:DateTime64(3, 'UTC')}{{end}}
{{define "until"}}{until:DateTime64(3, 'UTC')}{{end}}
{{define "tenants"}}(empty({tenants:Array(UInt64)}) OR tenant_id IN {tenants:Array(UInt64)}){{end}}

{{/* A subquery is evaluated once, so every part of a view sees the same time. That requires nowInBlock64: the server
     would fold now64 into a constant, and each subquery would then be distinct. */}}
{{define "now"}}assumeNotNull((SELECT nowInBlock64(3, 'UTC'))){{end}}

{{/* These run once for each distinct value, since their columns are LowCardinality. */}}
{{define "trimmed"}}replaceRegexpAll(e.{{.}}, '^\\s+|\\s+$', ''){{end}}
{{define "step"}}{{template "trimmed" "step"}}{{end}}
{{define "undoes"}}lower({{template "trimmed" "phase"}}) = 'compensate'{{end}}
{{define "outcome"}}lower({{template "trimmed" "outcome"}}){{end}}
{{define "status"}}upper({{template "trimmed" "status"}}){{end}}
{{define "event type"}}lower({{template "trimmed" "event_type"}}){{end}}
{{define "error kind"}}lower({{template "trimmed" "error_kind"}}){{end}}

{{/* An ending of 0 means none. Of several endings with the same timestamp, the greatest applies. */}}
{{define "status ending"}}indexOf(['FAILED', 'COMPLETED', 'COMPENSATED'], {{template "status"}}){{end}}
{{define "state of"}}['failed', 'completed', 'compensated'][{{.}}]{{end}}

{{/* A shape is this hash of a saga type and a step. Its low bits are 4 for a compensation, plus 1, 2 or
     3 for a failure of the kind business, technical or unknown. */}}
{{define "step hash"}}bitXor(cityHash64(e.saga_type, 1) * 8, cityHash64({{template "step"}}, 2) * 8){{end}}

{{/* An event without a step stands for a step named by its type. */}}
{{define "stage"}}if({{template "step"}} != '', cityHash64({{template "step"}}, 1), cityHash64(e.event_type, 2)){{end}}
{{define "tries"}}bitOr({{template "outcome"}} = 'failed', bitAnd({{template "outcome"}} = 'started', {{template "step"}} != '')){{end}}

{{define "summarize" -}}
WITH
    toUInt8({{template "status ending"}}) AS ending,
    toUInt8({{template "step"}} != '') AS has_step,
    toUInt8({{template "undoes"}}) AS undoes,
    toUInt8({{template "outcome"}} = 'succeeded') AS succeeds,
    bitAnd({{template "outcome"}} IN ('succeeded', 'failed'), has_step) AS finishes
SELECT
    cityHash64(saga_id) AS saga_key,
    tenant_id,
    toYYYYMM(event_time) AS month,
    max(e.saga_type) AS saga_type,
    min(event_time) AS first_at,
    max(event_time) AS last_at,
    maxIf(event_time, bitAnd(ending = 0, {{template "status"}} != '')) AS open_at,
    min(if(ending = 0, {{template "never"}}, event_time)) AS end_at,
    groupBitOr(toUInt8(bitAnd(bitShiftLeft(1, ending), 14))) AS ends,
    max(has_step) AS named,
    max(bitAnd(has_step, succeeds)) AS did,
    max(undoes) AS undid,
    groupArrayIf({{template "stage"}}, bitAnd(undoes, {{template "tries"}})) AS undos_tried,
    groupArrayIf({{template "stage"}}, bitAnd(undoes, succeeds)) AS undos_done,
    groupArrayIf(toUInt32(cityHash64({{template "event type"}})), ending = 0) AS open_types,
    groupArrayIf(toUnixTimestamp64Milli(event_time), ending = 0) AS open_times,
    groupArrayIf(bitXor(saga_key, cityHash64(event_id)), finishes) AS attempt_keys,
    groupArrayIf(toUnixTimestamp64Milli(event_time), finishes) AS attempt_times,
    groupArrayIf({{template "step hash"}} + 4 * undoes
        + ({{template "outcome"}} = 'failed') * toUInt8(3 - indexOf(['technical', 'business'], {{template "error kind"}})), finishes) AS attempt_shapes,
    groupArrayIf(duration_ms, finishes) AS attempt_durations
FROM {{.}} AS e
GROUP BY saga_key, tenant_id, month
{{- end}}

{{define "never"}}toDateTime64('2299-12-31 23:59:59.999', 3, 'UTC'){{end}}
