package catalog

import (
	"reflect"
	"testing"

	"loader/internal/table"
)

func TestApplyTTL(t *testing.T) {
	const isExpired = "(at + toIntervalDay(1)) <= now() AND toUnixTimestamp(toDateTime(at + toIntervalDay(1))) != 0"
	for _, test := range []struct{ ttl, expectedPredicate, expectedExpr string }{
		{"at + toIntervalDay(1)", isExpired, "at + toIntervalDay(1)"},
		{"at TO VOLUME 'cold', at + toIntervalDay(1)", isExpired, "at + toIntervalDay(1)"},
		{"at + toIntervalDay(1) WHERE n = 0", isExpired + " AND (n = 0)", ""},
		{"at GROUP BY n, at SET n = max(n)", "", ""},
	} {
		definition := &table.Table{Columns: []table.Column{{Name: "at"}, {Name: "n"}}}
		applyTTL(definition, "MergeTree ORDER BY n TTL "+test.ttl)
		if definition.TTLPredicate != test.expectedPredicate || definition.TTLExpr != test.expectedExpr {
			t.Errorf("TTL %s has predicate %q and expression %q", test.ttl, definition.TTLPredicate, definition.TTLExpr)
		}
		if !definition.Column("at").InPartitionKeyOrTTL || definition.Column("n").InPartitionKeyOrTTL {
			t.Errorf("TTL %s marks the wrong columns: %+v", test.ttl, definition.Columns)
		}
	}
}

func TestTraceRenames(t *testing.T) {
	actual := TraceRenames([]ColumnChange{
		{OldName: "a", NewName: "b"}, {OldName: "b", NewName: "c"}, // renamed twice
		{OldName: "a", NewName: "d"},                 // a new column that reused the name
		{OldName: "x", NewName: "y"}, {OldName: "y"}, // renamed, then dropped
	})
	if expected := (map[string][]string{"c": {"b"}, "d": {"a"}}); !reflect.DeepEqual(actual, expected) {
		t.Errorf("former names are %v, expected %v", actual, expected)
	}
}
