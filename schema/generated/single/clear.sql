-- Code generated from schema/*.sql by `go generate ./schema`. DO NOT EDIT.

TRUNCATE TABLE saga_summaries;
