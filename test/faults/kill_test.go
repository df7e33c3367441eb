package faults

import (
	"io"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"loader/internal/delivery"
	"loader/internal/testkit"
	"loader/test/oracle"
)

// hasIntent reports whether a request is an offset commit that records an intent.
func hasIntent(req kmsg.Request) bool {
	commit, ok := req.(*kmsg.OffsetCommitRequest)
	return ok && slices.ContainsFunc(commit.Topics[0].Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) bool {
		c, err := delivery.ParseCommit(p.Offset, *p.Metadata)
		return err == nil && len(c.Intents) > 0
	})
}

// isFinalCommit reports whether a request of a running loader commits offsets and records no intent.
func isFinalCommit(req kmsg.Request) bool {
	return req.Key() == kmsg.OffsetCommit.Int16() && !hasIntent(req)
}

func TestKillAtAKafkaStep(t *testing.T) {
	t.Parallel()
	steps := map[string]func(r *oracle.Route) func(kmsg.Request) bool{
		"dead letters": func(r *oracle.Route) func(kmsg.Request) bool {
			deadLetters := r.FakeKafka.TopicInfo(r.Topic + ".dlq")
			return func(req kmsg.Request) bool {
				produce, ok := req.(*kmsg.ProduceRequest)
				return ok && (produce.Topics[0].TopicID == deadLetters.TopicID || produce.Topics[0].Topic == r.Topic+".dlq")
			}
		},
		"intent": func(*oracle.Route) func(kmsg.Request) bool { return hasIntent },
		"commit": func(*oracle.Route) func(kmsg.Request) bool { return isFinalCommit },
	}
	for step, matcher := range steps {
		for when, applied := range map[string]bool{"before": false, "after": true} {
			t.Run(when+" "+step, func(t *testing.T) {
				r := newRoute(t, testkit.WithFakeKafka())
				p, matches := startAndWaitForCommit(r), matcher(r)
				r.FakeKafka.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
					if !matches(req) {
						return nil, nil, false
					}
					p.Kill()
					if applied {
						r.FakeKafka.DropControl()
						return nil, nil, false
					}
					return nil, io.ErrClosedPipe, true
				})
				r.ProduceMixed(recordCount)
				p.Wait()
				r.StartRun()
				assertRecovered(r)
			})
		}
	}
}

func TestKillAtAnInsertStep(t *testing.T) {
	t.Parallel()
	for step, arm := range map[string]func(*testkit.Proxy, string) *testkit.Fault{
		"before the statement": (*testkit.Proxy).Delay,
		"before the rows":      (*testkit.Proxy).DelayData,
		"before the response":  (*testkit.Proxy).DropResponse,
	} {
		t.Run(step, func(t *testing.T) {
			r := newRoute(t)
			proxy := r.NewProxy()
			p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
			f := arm(proxy, insertPattern)
			r.ProduceMixed(recordCount)
			f.Wait()
			p.Kill()
			f.Release()
			r.StartRun()
			assertRecovered(r)
		})
	}
}

// The view is broken for the first attempt, so each step of in-doubt resolution has work to do.
func TestKillWhileResolvingInDoubtInsert(t *testing.T) {
	t.Parallel()
	for step, text := range map[string]string{"probe": probePattern, "count": countPattern, "reinsert": insertPattern,
		"recovery query": recoveryQueryPattern} {
		t.Run("before the "+step, func(t *testing.T) {
			r := newRoute(t)
			setBroken := makeViewFailable(r)
			p := startAndWaitForCommit(r)
			setBroken(true)
			r.ProduceMixed(recordCount)
			p.WaitForLog("the view is broken")
			p.Stop()
			setBroken(false)

			proxy := r.NewProxy()
			f := proxy.Delay(text)
			p = r.StartRun("--clickhouse", proxy.URL)
			f.Wait()
			p.Kill()
			f.Release()
			r.StartRun()
			assertRecovered(r)
		})
	}
}

// The rows of a killed loader reach the server after the successor has taken over, and after the
// attempt's deadline.
func TestZombieInsert(t *testing.T) {
	r := newRoute(t)
	proxy := r.NewProxy()
	p := startAndWaitForCommit(r, "--clickhouse", proxy.URL)
	loaded := r.CountRows()
	zombie := proxy.DelayData(insertPattern)
	r.ProduceMixed(recordCount)
	zombie.Wait()
	p.Kill()

	proxy.RunCallback(probePattern, func() {})
	secondProbe := proxy.RunCallback(probePattern, func() {})
	r.StartRun("--clickhouse", proxy.URL)
	testkit.WaitUntil(t, "the successor to wait for the insert, or to load",
		func() bool { return secondProbe.HasTriggered() || r.CountRows() > loaded })
	zombie.Release()
	assertRecovered(r)
}
