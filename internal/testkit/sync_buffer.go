package testkit

import (
	"strings"
	"sync"
)

// syncBuffer is a buffer that is safe for concurrent reads and writes.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncBuffer) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// truncateLog removes the middle of a long log.
func truncateLog(log string) string {
	const keptBytes = 32 << 10
	if len(log) <= 2*keptBytes {
		return log
	}
	return log[:keptBytes] + "\n[...]\n" + log[len(log)-keptBytes:]
}
