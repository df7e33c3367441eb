package kafka

import (
	"testing"
	"time"
)

func TestParseTimeAcceptsEachFormat(t *testing.T) {
	now := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, expected := range map[string]string{
		"24h": "2025-03-09T12:00:00Z", "1h30m": "2025-03-10T10:30:00Z", "9d": "2025-03-01T12:00:00Z",
		"2025-03-01": "2025-03-01T00:00:00Z", "2025-03-01 10:15": "2025-03-01T10:15:00Z",
		"2025-03-01t10:15:00.25z": "2025-03-01T10:15:00.25Z", "2025-03-01T10:15:00+0100": "2025-03-01T09:15:00Z",
		"1740787200123": "2025-03-01T00:00:00.123Z",
	} {
		if actual, err := ParseTime(text, now); err != nil || actual.UTC().Format(time.RFC3339Nano) != expected {
			t.Errorf("%q: actual %s, %v; expected %s", text, actual, err, expected)
		}
	}
}

func TestOffsetSpecRejectsAmbiguousValues(t *testing.T) {
	for _, text := range []string{"1500", "1740787200", "02/03/2025", "2025-02-30", "-1h", "group:", "0:1,0:2", "0:-1", "0:1,2", "10:15:00"} {
		if err := new(OffsetSpec).Set(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
