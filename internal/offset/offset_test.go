package offset

import (
	"slices"
	"testing"
)

var (
	orders   = TopicPartition{Topic: "orders"}
	payments = TopicPartition{Topic: "payments"}
)

func TestRangesKeepTopicsApart(t *testing.T) {
	ranges := Ranges{}.Extend(payments.Span(0, 5)).Extend(orders.Span(3, 8)).Extend(payments.Span(5, 9))
	if expected := (Ranges{orders.Span(3, 8), payments.Span(0, 9)}); !slices.Equal(ranges.Union(), expected) {
		t.Errorf("union is %+v, expected %+v", ranges.Union(), expected)
	}
	rest := ranges.Subtract(Ranges{payments.Span(2, 4)})
	if expected := (Ranges{payments.Span(0, 2), payments.Span(4, 9), orders.Span(3, 8)}); !slices.Equal(rest, expected) {
		t.Errorf("difference is %+v, expected %+v", rest, expected)
	}
	if ranges.Contains(orders.At(1)) || !ranges.Contains(payments.At(1)) {
		t.Error("Contains ignores the topic")
	}
}

func TestRowSetKeepsTopicsApart(t *testing.T) {
	set := RowSet{}
	set.Add(orders.At(63), 0)
	set.Add(orders.At(64), 0)
	set.Add(payments.At(1), 2)
	if set.Has(payments.At(63), 0) || set.Has(payments.At(1), 0) || !set.Has(payments.At(1), 2) {
		t.Errorf("wrong members in %v", set)
	}
	set.RemoveRanges(Ranges{orders.Span(0, 100)})
	if set.Has(orders.At(63), 0) || !set.Has(orders.At(64), 0) || !set.Has(payments.At(1), 2) {
		t.Errorf("RemoveRanges left %v, expected it to remove only the first word of orders", set)
	}
}
