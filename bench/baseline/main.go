// Command baseline is a conventional consumer: it decodes with encoding/json into
// structs, and inserts clickhouse-go batches. It decodes and inserts on every core,
// commits after each insert, and dead-letters the records that fail to decode.
//
// It is a separate module, so that the loader does not depend on clickhouse-go or on the JSON
// parsers that the benchmarks in this package measure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	maxBatchRecords = 65536
	maxBatchBytes   = 64 << 20
	// idleFlushTimeout flushes a partial batch soon after the end of the topic, so that
	// a benchmark does not measure idle time.
	idleFlushTimeout = 50 * time.Millisecond
)

func main() {
	brokers := flag.String("brokers", "", "host:port of the brokers, separated by commas")
	url := flag.String("clickhouse", "", "clickhouse://host:port/database")
	topic := flag.String("topic", "", "topic; <topic>.dlq must exist if the topic contains invalid records")
	table := flag.String("table", "", "audit_events or saga_events")
	group := flag.String("group", "", "consumer group")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Split(*brokers, ","), *url, *topic, *table, *group)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "baseline:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, brokers []string, url, topic, table, group string) error {
	options, err := clickhouse.ParseDSN(url)
	if err != nil {
		return err
	}
	options.Settings = clickhouse.Settings{"async_insert": 0}
	options.MaxIdleConns = runtime.GOMAXPROCS(0) + 1
	conn, err := clickhouse.Open(options)
	if err != nil {
		return err
	}
	defer conn.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(idleFlushTimeout))
	if err != nil {
		return err
	}
	defer client.Close()
	s, err := newSink(conn, client, table)
	if err != nil {
		return err
	}
	return consume(ctx, client, s)
}

// batch is the records of one insert.
type batch struct {
	records  []*kgo.Record
	inserted chan struct{}
}

// consume inserts batches concurrently and commits them in order.
func consume(ctx context.Context, client *kgo.Client, s sink) error {
	tasks, ctx := errgroup.WithContext(ctx)
	pending := make(chan batch, runtime.GOMAXPROCS(0)-1)
	tasks.Go(func() error {
		defer close(pending)
		for {
			records, err := pollBatch(ctx, client)
			if err != nil {
				return err
			}
			b := batch{records: records, inserted: make(chan struct{})}
			tasks.Go(func() error {
				err := s.insert(ctx, b.records)
				if err == nil {
					close(b.inserted)
				}
				return err
			})
			select {
			case pending <- b:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	tasks.Go(func() error {
		for b := range pending {
			select {
			case <-b.inserted:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := client.CommitRecords(ctx, b.records...); err != nil {
				return err
			}
		}
		return nil
	})
	return tasks.Wait()
}

// pollBatch polls until it has a full batch, or has some records and the topic is idle.
func pollBatch(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	records := make([]*kgo.Record, 0, maxBatchRecords)
	for valueBytes := 0; len(records) < maxBatchRecords && valueBytes < maxBatchBytes; {
		pollCtx, cancel := context.WithTimeout(ctx, idleFlushTimeout)
		fetches := client.PollRecords(pollCtx, maxBatchRecords-len(records))
		cancel()
		err := fetches.Err()
		isIdle := errors.Is(err, context.DeadlineExceeded)
		if isIdle && len(records) > 0 {
			break
		}
		if err != nil && !isIdle {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			records = append(records, r)
			valueBytes += len(r.Value)
		}
	}
	return records, nil
}
