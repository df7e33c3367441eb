package main

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const relayBatchSize = 100

// relay publishes the outbox at least once: it marks rows only after Kafka has acknowledged them,
// so a crash in between sends them again.
type relay struct {
	store   store
	topics  map[stream]string
	publish func(context.Context, []*kgo.Record) error
}

// run returns the number of events that it published. Unless idleTimeout is 0, run returns once the
// outbox has been empty for idleTimeout.
func (r relay) run(ctx context.Context, idleTimeout time.Duration) (publishedCount int, err error) {
	for lastPublishTime := time.Now(); ; {
		n, err := r.publishBatch(ctx)
		publishedCount += n
		switch {
		case err != nil:
			return publishedCount, err
		case n > 0:
			lastPublishTime = time.Now()
		case idleTimeout > 0 && time.Since(lastPublishTime) >= idleTimeout:
			return publishedCount, nil
		default:
			if err := sleep(ctx, pollInterval); err != nil {
				return publishedCount, err
			}
		}
	}
}

func (r relay) publishBatch(ctx context.Context) (int, error) {
	rows, err := r.store.queryOutbox(ctx, `WHERE NOT published ORDER BY seq LIMIT ?`, relayBatchSize)
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		records[i] = &kgo.Record{Topic: r.topics[row.stream], Key: []byte(row.sagaID), Value: row.event}
	}
	if err := r.publish(ctx, records); err != nil {
		return 0, fmt.Errorf("publish to %s and %s: %w", r.topics[sagaStream], r.topics[auditStream], err)
	}
	// Rows are marked individually, not up to the highest seq: with concurrent writers, as in
	// PostgreSQL, a lower seq can commit later.
	return len(rows), r.store.runTransaction(ctx, func(tx *sql.Tx) error {
		for _, row := range rows {
			if _, err := tx.Exec(`UPDATE outbox SET published = 1 WHERE seq = ?`, row.seq); err != nil {
				return err
			}
		}
		return nil
	})
}
