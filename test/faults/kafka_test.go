package faults

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/testkit"
)

// kfake applies a commit that it responds to with a timeout, as a broker may.
func TestCommitAppliedButReportedFailed(t *testing.T) {
	t.Parallel()
	for name, when := range map[string]func(kmsg.Request) bool{"intent": hasIntent, "end": isFinalCommit} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t, testkit.WithFakeKafka())
			p := startAndWaitForCommit(r)
			f := r.FakeKafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RequestTimedOut, Count: -1, When: when})
			r.ProduceMixed(recordCount)
			p.WaitForLog(kerr.RequestTimedOut.Message)
			f.Remove()
			assertRecovered(r)
		})
	}
}

func TestCommitRejectedForOnePartition(t *testing.T) {
	t.Parallel()
	for name, when := range map[string]func(kmsg.Request) bool{"intent": hasIntent, "end": isFinalCommit} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t, testkit.WithFakeKafka())
			p := startAndWaitForCommit(r)
			const rows = "SELECT count() FROM events WHERE _partition = 1"
			before := r.QueryInt(rows)
			f := r.FakeKafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Partitions: []int32{1},
				Err: kerr.OffsetMetadataTooLarge, Count: -1, When: when})
			r.ProduceMixed(recordCount) // Under a steady stream, every commit may carry the next intent.
			p.WaitForLog(kerr.OffsetMetadataTooLarge.Message)
			if name == "intent" && r.QueryInt(rows) != before {
				t.Error("rows were inserted without an intent")
			}
			p.Kill()
			f.Remove()
			r.StartRun()
			assertRecovered(r)
		})
	}
}

func TestLeadersAndCoordinatorMove(t *testing.T) {
	r := newRoute(t, testkit.WithFakeKafka(kfake.NumBrokers(3)))
	startAndWaitForCommit(r)
	for range 6 {
		r.ProduceMixed(recordCount)
		r.FakeKafka.ShufflePartitionLeaders()
		r.FakeKafka.RehashCoordinators()
		r.ProduceMixed(recordCount)
		r.WaitForDrain()
	}
	r.Check()
}

// The broker is killed between a batch's intent and its commit.
func TestBrokerRestart(t *testing.T) {
	r := newRoute(t, testkit.WithDedicatedKafka())
	proxy := r.NewProxy()
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	f := proxy.DelayData(insertPattern)
	r.ProduceMixed(recordCount)
	f.Wait()
	r.Kafka.Kill()
	f.Release()
	p.WaitForLog(`"reason":"kafka"`)
	testkit.Must(t, r.Kafka.Restart(t.Context()))
	assertRecovered(r)
}

func TestDeadLetterTopicFails(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]kfake.Fault{
		"down":      {Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas},
		"forbidden": {Err: kerr.TopicAuthorizationFailed},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t, testkit.WithFakeKafka())
			startAndWaitForCommit(r)
			before := r.FetchCommits(r.Group, r.Topic)[0]
			fault.Topic, fault.Count = r.Topic+".dlq", -1
			f := r.FakeKafka.Fault(fault)
			r.Produce(r.Topic, 0, "poison")
			r.ProduceMixed(recordCount)
			r.WaitForRetryReason("dead_letter_topic")
			if now := r.FetchCommits(r.Group, r.Topic)[0]; now != before {
				t.Errorf("the commit went from %d to %d, past a record that has no dead letter", before, now)
			}
			f.Remove()
			assertRecovered(r)
		})
	}
}
