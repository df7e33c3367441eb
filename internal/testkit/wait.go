package testkit

import (
	"testing"
	"time"
)

// WaitUntil fails the test unless condition becomes true within Timeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	if !pollUntil(condition) {
		t.Fatalf("waited %s for %s", Timeout, description)
	}
}

func pollUntil(condition func() bool) bool {
	deadline := time.Now().Add(Timeout)
	for interval := 5 * time.Millisecond; !condition(); interval = min(2*interval, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}
