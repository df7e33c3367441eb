package harness

import (
	"context"
	"time"

	"loader/internal/wait"
)

// WaitForStart polls hasStarted every 10 ms until it reports true. It returns the time of the last
// poll that reported false, so a duration measured from that time is never too short.
func WaitForStart(ctx context.Context, hasStarted func() (bool, error)) (time.Time, error) {
	const pollInterval = 10 * time.Millisecond
	lastIdleTime := time.Now()
	for {
		pollTime := time.Now()
		started, err := hasStarted()
		if err != nil || started {
			return lastIdleTime, err
		}
		lastIdleTime = pollTime
		if wait.Sleep(ctx, pollInterval) != nil {
			return lastIdleTime, context.Cause(ctx)
		}
	}
}
