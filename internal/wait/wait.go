// Package wait has the cancellable sleep that the standard library lacks.
package wait

import (
	"context"
	"time"
)

// Sleep blocks for duration d. It returns ctx.Err() if the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
