package decode

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"loader/internal/offset"
	"loader/internal/outcome"
	"loader/internal/record"
)

// newStoredRows returns the bitmap of a table that contains the given rows of r.
func newStoredRows(r *record.Record, rows ...uint32) offset.Bitmap {
	set := offset.RowSet{}
	for _, row := range rows {
		set.Add(r.Position, row)
	}
	return set[r.TopicPartition]
}

func TestOutcomeAndRowNumbersInEveryEnvelope(t *testing.T) {
	for _, encoding := range []struct {
		options Options
		encode  func(a, b, c int64) string
	}{
		{Options{}, func(a, b, c int64) string { return fmt.Sprintf(`[{"v":%d},{"v":%d}] {"v":%d}`, a, b, c) }},
		{Options{Unwrap: Connect}, func(a, b, c int64) string {
			return fmt.Sprintf(`[{"payload":[{"v":%d},{"v":%d}]},{"payload":{"v":%d}}]`, a, b, c)
		}},
		{Options{Unwrap: CloudEvents}, func(a, b, c int64) string {
			return fmt.Sprintf(`[{"specversion":"1.0","data":{"v":%d}},{"specversion":"1.0","data":[{"v":%d},{"v":%d}]}]`, a, b, c)
		}},
		{Options{Unwrap: Debezium}, func(a, b, c int64) string {
			return fmt.Sprintf(`[{"op":"c","after":{"v":%d}},{"op":"r","after":{"v":%d}},{"op":"u","after":{"v":%d}}]`, a, b, c)
		}},
		{avroFileOptions(`{"type":"array","items":` + avroRecord(`"int"`) + `}`), func(a, b, c int64) string {
			return encodeLongs(3, a, b, c, 0)
		}},
	} {
		valid, invalid := []byte(encoding.encode(1, 2, 3)), []byte(encoding.encode(1, 300, 3))
		for _, c := range []struct {
			value      []byte
			storedRows []uint32
			outcome    outcome.Outcome
			rowNumbers string
		}{
			{valid, nil, outcome.Loaded, "[0 1 2]"},
			{valid, []uint32{0, 2}, outcome.Loaded, "[1]"},
			{valid, []uint32{0, 1, 2}, outcome.AlreadyLoaded, "[]"},
			{invalid, nil, outcome.DeadLettered, "[]"},
			{invalid, []uint32{1}, outcome.DeadLettered, "[]"}, // A stored row is still validated.
			{invalid, []uint32{0}, outcome.AlreadyLoaded, "[]"},
			{nil, nil, outcome.Tombstone, "[]"},
		} {
			d := newDecoder(t, "v UInt8", encoding.options)
			r := &record.Record{Partition: 4, Offset: 9, Value: c.value}
			result, err := d.DecodeRecord(t.Context(), r, newStoredRows(r, c.storedRows...))
			var rowNumbers []uint32
			for row := range d.Block().RowCount() {
				rowNumbers = append(rowNumbers, d.Block().RowNumber(row))
				if position := d.Block().Position(row); position != r.Position {
					t.Errorf("%q: position %+v", c.value, position)
				}
			}
			isConsistent := result.RowCount == len(rowNumbers) && (result.Err != nil) == (result.Outcome == outcome.DeadLettered)
			if err != nil || !isConsistent || result.Outcome != c.outcome || fmt.Sprint(rowNumbers) != c.rowNumbers {
				t.Errorf("%q with stored rows %v: %+v, rows %v, %v", c.value, c.storedRows, result, rowNumbers, err)
			}
		}
	}
}

func TestOnLargeRecordIsCalledOnce(t *testing.T) {
	manyElements := `"a":[` + strings.Repeat("1,", 3000) + `1]`
	longText := `"s":"` + strings.Repeat("x", largeRecordBytes) + `"`
	for _, c := range []struct {
		name, value   string
		expectedCalls int
	}{
		{"small", `{"a":[1]}`, 0},
		{"many elements", `{` + manyElements + `}`, 1},
		{"long text before many elements", `{` + longText + `,` + manyElements + `}`, 1},
	} {
		d, calls := newDecoder(t, "s String; a Array(FixedString(1000))", Options{}), 0
		d.OnLargeRecord = func() { calls++ }
		_, err := decodeRows(t, d, newRecord(c.value))
		if err != nil || calls != c.expectedCalls {
			t.Errorf("%s: %d calls, expected %d; %v", c.name, calls, c.expectedCalls, err)
		}
	}
}

// ordinaryColumns is a table of 24 columns.
var ordinaryColumns = joinGenerated(3, "; ", func(i int) string {
	return strings.ReplaceAll("event_id_N UUID; event_time_N DateTime64(3, 'UTC'); action_N LowCardinality(String); actor_N String; "+
		"count_N UInt32; address_N Nullable(IPv6); labels_N Map(String, String); note_N String DEFAULT", "N ", fmt.Sprint(i, " "))
})

// A process has a plan for each of hundreds of routes, and creates a decoder when a worker changes route.
func TestPlanAndDecoderAreSmall(t *testing.T) {
	const planCount, maxPlanBytes, maxDecoderBytes = 200, 24 << 10, 24 << 10
	definition := newTable(ordinaryColumns)
	measureHeapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The first collection only moves the contents of sync.Pools to their victim caches.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	plans := make([]*Plan, planCount)
	before := measureHeapBytes()
	for i := range plans {
		plans[i] = mustCompile(t, definition, Options{})
	}
	planBytes := (measureHeapBytes() - before) / planCount
	decoderBytes := measureAllocatedBytes(func() func() { return func() { plans[0].NewDecoder() } })
	runtime.KeepAlive(plans)
	t.Logf("a plan retains %d bytes, and NewDecoder allocates %d", planBytes, decoderBytes)
	if planBytes > maxPlanBytes || decoderBytes > maxDecoderBytes {
		t.Errorf("expected at most %d and %d bytes", maxPlanBytes, maxDecoderBytes)
	}
}

func BenchmarkNewDecoder(b *testing.B) {
	plan := mustCompile(b, newTable(ordinaryColumns), Options{})
	b.ReportAllocs()
	for b.Loop() {
		plan.NewDecoder()
	}
}
