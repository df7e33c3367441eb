package workload

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"
)

// isLoadable applies the minimum validation that every loader performs.
func isLoadable(record []byte) bool {
	var fields struct {
		Tenant uint64    `json:"tenant_id"`
		Time   time.Time `json:"event_time"`
	}
	return json.Unmarshal(record, &fields) == nil && fields.Tenant > 0 && !fields.Time.IsZero()
}

func TestRecordsAreDeterministicAndOnlyPoisonIsInvalid(t *testing.T) {
	source := NewRecentSource(1)
	other := Source{Seed: 2, StartTime: source.StartTime}
	for _, w := range All() {
		if w.Format != "json" {
			continue // Binary records are derived from the audit records; test/formats compares their rows.
		}
		t.Run(w.Name, func(t *testing.T) {
			w.PoisonRate = 0.2
			count := 1000 / w.Weight
			var all, allOther []byte
			for i := range count {
				record := w.AppendRecord(nil, source, i)
				if isLoadable(record) == w.IsPoison(source, i) {
					t.Fatalf("record %d, poison %t: %s", i, w.IsPoison(source, i), record)
				}
				all = w.AppendRecord(all, source, i)
				if !bytes.HasSuffix(all, record) {
					t.Fatalf("record %d depends on the buffer", i)
				}
				allOther = w.AppendRecord(allOther, other, i)
			}
			if bytes.Equal(all, allOther) {
				t.Error("seeds 1 and 2 generate the same records")
			}
		})
	}
}

func TestRecordSizesAndPoisonRate(t *testing.T) {
	source := NewRecentSource(1)
	for name, expectedSize := range map[string]float64{"audit": 500, "tiny": 60, "large": 50_000} {
		w, err := FindByName(name)
		if err != nil {
			t.Fatal(err)
		}
		size, count := 0, 2000/w.Weight
		for i := range count {
			size += len(w.AppendRecord(nil, source, i))
		}
		if mean := float64(size) / float64(count); mean < 0.9*expectedSize || mean > 1.1*expectedSize {
			t.Errorf("%s records average %.0f bytes, expected about %.0f", name, mean, expectedSize)
		}
	}
	if validCount := (Workload{PoisonRate: 0.05}).CountValidRecords(source, 100_000); validCount < 94_500 || validCount > 95_500 {
		t.Errorf("5%% poison leaves %d valid records of 100,000", validCount)
	}
}
