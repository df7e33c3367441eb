package faults

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
	"loader/test/oracle"
)

func TestOffsetsLostToRetention(t *testing.T) {
	r := newRoute(t)
	startAndWaitForCommit(r).Stop()
	r.SnapshotTopic()
	from := r.FetchCommits(r.Group, r.Topic)[1]
	r.ProduceMixed(recordCount)
	var deleteBefore kadm.Offsets
	deleteBefore.AddOffset(r.Topic, 1, from+10, -1)
	deleted, err := r.Admin().DeleteRecords(t.Context(), deleteBefore)
	testkit.Must(t, cmp.Or(err, deleted.Error()))

	result := r.StartRun().Wait()
	for _, expected := range []string{fmt.Sprintf("offsets %d-%d of partition 1", from, from+9), "--accept-data-loss"} {
		if result.ExitCode != 1 || !strings.Contains(result.Stderr, expected) {
			t.Errorf("exit code %d; expected 1, and a message with %q", result.ExitCode, expected)
		}
	}
	r.StartRun("--accept-data-loss")
	assertRecovered(r)
}

// The new topic reuses offsets that the table already contains from the old topic.
func TestTopicRecreated(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"while running": true, "while stopped": false} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			p := startAndWaitForCommit(r)
			r.SnapshotTopic()
			if !running {
				p.Stop()
			}
			_, err := r.Admin().DeleteTopic(t.Context(), r.Topic)
			testkit.Must(t, err)
			testkit.WaitUntil(t, "the new topic", func() bool {
				return devstack.CreateTopic(t.Context(), r.Admin(), r.Topic, partitionCount, nil) == nil
			})
			r.Reconnect()
			r.ProduceMixed(2 * recordCount)
			if !running {
				r.StartRun()
			}
			r.Check()
		})
	}
}

func TestPartitionsAdded(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRoute(t)
		startAndWaitForCommit(r, protocol)
		added, err := r.Admin().CreatePartitions(t.Context(), 2, r.Topic)
		testkit.Must(t, cmp.Or(err, added.Error()))
		testkit.WaitUntil(t, "the new partitions", func() bool {
			r.Reconnect()
			ends, err := r.Admin().ListEndOffsets(t.Context(), r.Topic)
			return cmp.Or(err, ends.Error()) == nil && len(ends[r.Topic]) == partitionCount+2
		})
		r.ProduceRecords(r.Generator().NextRecords(r.Topic, partitionCount+2, recordCount)...)
		r.Check()
	})
}

func TestGroupRewoundByAnOperator(t *testing.T) {
	r := newRoute(t)
	startAndWaitForCommit(r).Stop()
	var rewound kadm.Offsets
	for p := range int32(partitionCount) {
		rewound.AddOffset(r.Topic, p, int64(7*p), -1)
	}
	testkit.Must(t, r.Admin().CommitAllOffsets(t.Context(), r.Group, rewound))
	r.StartRun()
	r.ProduceMixed(recordCount)
	if summary := r.Check(); summary.DuplicateDeadLetterCount > 0 {
		t.Errorf("%d dead letters were written again", summary.DuplicateDeadLetterCount)
	}
}

// Compaction removes records of an in-doubt batch, so that reading its range again gives other rows.
func TestCompactionOfInDoubtBatch(t *testing.T) {
	r := newRoute(t, testkit.WithFakeKafka())
	r.Topic = r.Env.CreateTopic(partitionCount, map[string]string{"cleanup.policy": "compact"})
	produceKeys := func(from, to int) {
		var records []*kgo.Record
		for key := from; key < to; key++ {
			records = append(records, &kgo.Record{Topic: r.Topic, Key: fmt.Append(nil, key), Value: oracle.EncodeRows(r.Generator().NextRow())})
		}
		r.ProduceRecords(records...)
	}
	produceKeys(0, 30)
	proxy := r.NewProxy()
	f := proxy.DropResponse(insertPattern)
	p := r.StartRun("--clickhouse", proxy.URL)
	f.Wait()
	p.Kill()
	r.SnapshotTopic()
	produceKeys(20, 40)
	produceKeys(30, 50) // replaces records that no loader has seen
	produceKeys(50, 51)
	r.FakeKafka.Compact()
	if remainingCount := len(r.Consume(r.Topic)); remainingCount != 51 {
		t.Fatalf("compaction left %d records of 51 keys", remainingCount)
	}
	r.StartRun()
	r.Check()
}

func TestOpenAndAbortedTransactions(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	beginTransaction := func(id string) *kgo.Client {
		c := r.NewKafkaClient(kgo.TransactionalID(r.Topic+id), kgo.TransactionTimeout(testkit.Timeout))
		testkit.Must(t, c.BeginTransaction())
		testkit.Must(t, c.ProduceSync(t.Context(), r.Generator().NextRecords(r.Topic, 2, recordCount)...).FirstErr())
		return c
	}
	// Partition 2 has no transaction, and shows that the loader has continued.
	aborted, committed := beginTransaction("a"), beginTransaction("b")
	r.ProduceMixed(recordCount)
	r.Check()

	f := proxy.DropResponse(insertPattern)
	testkit.Must(t, aborted.EndTransaction(t.Context(), kgo.TryAbort))
	testkit.Must(t, committed.EndTransaction(t.Context(), kgo.TryCommit))
	f.Wait()
	testkit.Must(t, beginTransaction("c").EndTransaction(t.Context(), kgo.TryAbort))
	r.WaitForTransactions()
	r.Check()
}

func TestDeadLetterTopicTooSmall(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"from the start": false, "while running": true} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t)
			deadLetters := r.Topic + ".dlq"
			testkit.Must(t, devstack.CreateTopic(t.Context(), r.Admin(), deadLetters, 1, nil))
			if running {
				startAndWaitForCommit(r)
			}
			altered, err := r.Admin().AlterTopicConfigs(t.Context(),
				[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("10000")}}, deadLetters)
			testkit.Must(t, err)
			testkit.Must(t, altered[0].Err)
			var poison strings.Builder
			for poison.Len() < 200_000 {
				poison.WriteString(rand.Text())
			}
			r.Produce(r.Topic, 0, poison.String())
			if !running {
				r.StartRun()
			}
			assertRecovered(r)
		})
	}
}

func TestOneFailingPartitionDoesNotStopTheRoute(t *testing.T) {
	r := newTableRoute(t, []string{"--max-dead-streak", "50"}, createIDTable)
	p := r.startLoader()
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 0, 10)...)
	r.WaitForDrain()
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":-1%d}`, 0, 500)...)
	r.WaitForDrain()
	testkit.AssertContains(t, p.Log(), `"event":"partitions_failing"`)
	r.Produce(r.Topic, 0, testkit.FormatRecords(`{"id":%d}`, 10, 20)...)
	r.WaitForDrain()
	r.assertRowsOnce(map[string]int{"t": 20})

	// When every partition fails, the route stops.
	r.Produce(r.Topic, 0, `{"id":-1}`)
	r.Produce(r.Topic, 1, testkit.FormatRecords(`{"id":-1%d}`, 0, 500)...)
	testkit.AssertEqual(t, "exit code", p.Wait().ExitCode, 1)
	testkit.AssertContains(t, p.Log(), "consecutive records failed")
}
