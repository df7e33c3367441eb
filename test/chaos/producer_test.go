//go:build apache

package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
	"loader/test/oracle"
)

// startProducer sends records at a steady rate until the returned function is called, which leaves no
// transaction open. Errors are expected while Kafka is down and are ignored, since the oracle reads
// the topic itself.
func startProducer(r *oracle.Route, random *rand.Rand, perSecond int) (stop func() (aborted int)) {
	const interval = 50 * time.Millisecond
	newClient := func(options ...kgo.Opt) *kgo.Client {
		c, _ := kgo.NewClient(append(options, kgo.SeedBrokers(r.Brokers...), kgo.MetadataMinAge(interval), // The options are valid.
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
		return c
	}
	// A new producer with the same transactional ID aborts the previous producer's open transaction.
	newTransactionalClient := func() *kgo.Client {
		return newClient(kgo.TransactionalID(r.Topic), kgo.TransactionTimeout(10*time.Second),
			kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	}
	stopped, aborted := make(chan struct{}), 0
	var running sync.WaitGroup
	running.Go(func() {
		plain, txn, ticker := newClient(), newTransactionalClient(), time.NewTicker(interval)
		defer ticker.Stop()
		defer plain.Close()
		defer func() { txn.Close() }()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			ctx, cancel := context.WithTimeout(context.Background(), testkit.Timeout)
			records := r.Generator().NextRecords(r.Topic, partitionCount, max(1, perSecond/int(time.Second/interval)))
			const commitKind, abortKind = 0, 1 // The other six kinds use no transaction.
			kind := random.IntN(8)
			var err error
			if kind > abortKind {
				plain.ProduceSync(ctx, records...)
			} else {
				err = produceInTransaction(ctx, txn, records, kind == commitKind)
			}
			if err != nil {
				txn.Close()
				txn = newTransactionalClient()
				_, _, _ = txn.ProducerID(ctx) // If this fails, the transaction times out.
			} else if kind == abortKind {
				aborted += len(records)
			}
			cancel()
		}
	})
	return sync.OnceValue(func() int {
		close(stopped)
		running.Wait()
		return aborted
	})
}

func produceInTransaction(ctx context.Context, client *kgo.Client, records []*kgo.Record, commit bool) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
}
