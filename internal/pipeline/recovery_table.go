package pipeline

import (
	"context"
	"time"

	"loader/internal/sink"
	"loader/internal/wait"
)

// recoveryTable implements delivery.Table by combining the components that each provide a part of it.
type recoveryTable struct {
	*sink.Monitor
	*sink.Reader
	columnRepair
	viewReview
	viewRepair
}

func (recoveryTable) Sleep(ctx context.Context, d time.Duration) error { return wait.Sleep(ctx, d) }
