package main

import "testing"

func TestFindMetricValueMatchesNameAndTopic(t *testing.T) {
	metrics := []byte(`# HELP loader_batch_rows Rows per insert.
loader_batch_rows_sum{table="db.a",topic="audit_2"} 7
loader_batch_rows_count{table="db.b",topic="audit"} 46
loader_batch_rows_sum{table="db.b",topic="audit"} 3e+06
`)
	if value, err := findMetricValue(metrics, "loader_batch_rows_sum", "audit"); err != nil || value != 3_000_000 {
		t.Errorf("got %v and error %v, expected 3000000", value, err)
	}
	if _, err := findMetricValue(metrics, "loader_batch_rows_count", "audit_2"); err == nil {
		t.Error("expected an error for a missing series")
	}
}
