-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

TRUNCATE TABLE ${database}.saga_summaries_local ON CLUSTER ${cluster};

SYSTEM SYNC REPLICA ON CLUSTER ${cluster} ${database}.saga_events_local;
