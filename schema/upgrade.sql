{{/* The statements that upgrade tables of an earlier version. None rewrites data. */}}
{{define "alter" -}}
ALTER TABLE {{local "saga_events"}}{{onCluster}}
    ADD COLUMN IF NOT EXISTS _saga_key UInt64 MATERIALIZED cityHash64(saga_id) AFTER _extra;
{{end}}

{{define "clear" -}}
TRUNCATE TABLE {{local "saga_summaries"}}{{onCluster}};
{{if clustered}}
SYSTEM SYNC REPLICA{{onCluster}} {{local "saga_events"}};
{{end}}
{{end}}

{{define "fill" -}}
-- Inserts into saga_events that began before saga_summaries_mv existed must have ended by now.
INSERT INTO {{name "saga_summaries"}}
{{template "summarize" name "saga_events"}}
SETTINGS max_bytes_before_external_group_by = 500000000, distributed_foreground_insert = 1;
{{end}}
