-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

ALTER TABLE saga_events
    ADD COLUMN IF NOT EXISTS _saga_key UInt64 MATERIALIZED cityHash64(saga_id) AFTER _extra;
