{{/* Rows that are equal in all of these columns are copies of one event, if one of the columns has an ID. Without an
     ID, they may be two identical actions. */}}
{{define "has id"}}(notEmpty(request_id) OR trace_id != '' OR JSONHas(_extra, 'event_id')){{end}}
{{define "audit fields"}}event_time, tenant_id, event_type, actor_id, resource_type, resource_id, request_id, trace_id, ip, user_agent, payload_json, _extra{{end}}

{{define "audit range" -}}
event_date BETWEEN toDate({{template "since"}}) AND toDate({{template "until"}})
    AND event_time >= {{template "since"}} AND event_time < {{template "until"}} AND {{template "tenants"}}
{{- end}}
{{define "event types"}}(empty({event_types:Array(String)}) OR event_type IN {event_types:Array(String)}){{end}}

CREATE OR REPLACE VIEW {{name "audit_top"}}{{onCluster}} AS
SELECT event_type, sum(n) AS events, events / sum(events) OVER () AS share
FROM (
    SELECT event_type, uniqExactIf(cityHash64({{template "audit fields"}}), {{template "has id"}} AS has_id) + countIf(NOT has_id) AS n
    FROM {{name "audit_events"}}
    WHERE {{template "audit range"}}
    GROUP BY event_date, event_type
)
GROUP BY event_type
ORDER BY events DESC, event_type;

CREATE OR REPLACE VIEW {{name "audit_hourly"}}{{onCluster}} AS
SELECT hour_bucket AS hour, sumMerge(total_count) AS events
FROM {{name "audit_events_hourly"}}
WHERE hour_bucket >= toStartOfHour({{template "since"}}) AND hour_bucket < {{template "until"}} AND {{template "tenants"}} AND {{template "event types"}}
GROUP BY hour
ORDER BY hour;

{{define "audit match" -}}
{{template "audit range"}} AND {{template "event types"}}
    AND (empty({actors:Array(UInt64)}) OR actor_id IN {actors:Array(UInt64)})
    AND (empty({resource_types:Array(String)}) OR resource_type IN {resource_types:Array(String)})
    AND (empty({resources:Array(String)}) OR resource_id IN {resources:Array(String)})
    AND (empty({requests:Array(UUID)}) OR request_id IN {requests:Array(UUID)})
    AND (empty({traces:Array(String)}) OR trace_id IN {traces:Array(String)})
{{- end}}

{{/* The subquery finds the seconds that hold the latest matches, so that few whole rows are read. */}}
CREATE OR REPLACE VIEW {{name "audit_search"}}{{onCluster}} AS
SELECT {{template "audit fields"}}
FROM {{name "audit_events"}}
WHERE {{template "audit match"}} AND (tenant_id, event_date, toDateTime(event_time)) GLOBAL IN (
    SELECT DISTINCT tenant_id, event_date, toDateTime(event_time) AS second
    FROM {{name "audit_events"}}
    WHERE {{template "audit match"}}
    ORDER BY second DESC
    LIMIT {max_rows:UInt32} WITH TIES)
ORDER BY event_time DESC, {{template "audit fields"}}
LIMIT 1 BY {{template "audit fields"}}, if({{template "has id"}}, 0, rand64())
LIMIT {max_rows:UInt32};

{{/* The part metadata has the last date. Earlier days are read only if that date is in the future. */}}
CREATE OR REPLACE VIEW {{name "audit_freshness"}}{{onCluster}} AS
WITH assumeNotNull((SELECT max(event_date) FROM {{name "audit_events"}})) AS last_date
SELECT maxOrNull(event_time) AS newest_event
FROM {{name "audit_events"}}
WHERE event_time <= {{template "now"}}
    AND event_date >= if(last_date > toDate({{template "now"}}), toDate({{template "lookback"}}), least(last_date, toDate({{template "now"}} - INTERVAL 1 HOUR)));
