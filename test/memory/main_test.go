// Package memory checks that --memory-limit bounds the loader's peak resident memory. The loader
// is always built without the race detector. Sizes are small unless -full is given.
package memory

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

var useFullSizes = flag.Bool("full", false, "use the full sizes")

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

const (
	mebibyte = 1 << 20
	limit    = 256 * mebibyte
)

func chooseSize(small, large int) int {
	if *useFullSizes {
		return large
	}
	return small
}

// route is a topic and a table with a view.
type route struct {
	*testkit.Route
	t              *testing.T
	partitionCount int
}

func newRoute(t *testing.T, partitionCount int, options ...testkit.Option) *route {
	e := testkit.New(t, append(options, testkit.WithoutRaceDetector())...)
	e.Environ = []string{"GOMAXPROCS=16"} // A loader has more workers on a larger machine.
	e.Exec("CREATE TABLE events (id UInt64, note String) ENGINE = MergeTree ORDER BY id")
	e.Exec("CREATE TABLE totals (n UInt64) ENGINE = MergeTree ORDER BY ()")
	e.Exec("CREATE MATERIALIZED VIEW totals_mv TO totals AS SELECT count() AS n FROM events")
	e.MustRunLoader("migrate", "--table", "events")
	return newRouteForTopic(t, e,
		e.CreateTopic(partitionCount, map[string]string{"max.message.bytes": fmt.Sprint(128 * mebibyte)}), "events", partitionCount)
}

// newRouteForTopic returns a route whose consumer group has the name of its topic.
func newRouteForTopic(t *testing.T, e *testkit.Env, topic, table string, partitionCount int) *route {
	r := &route{Route: e.NewRoute(topic, table), t: t, partitionCount: partitionCount}
	r.Group = topic
	return r
}

// produce sends n values in batches of recordsPerBatch records, each batch to the next partition.
func (r *route) produce(codec kgo.CompressionCodec, n, recordsPerBatch int, value func(id int) []byte) {
	r.t.Helper()
	client := r.NewKafkaClient(kgo.ProducerBatchCompression(codec), kgo.ManualFlushing(), kgo.MaxBufferedRecords(recordsPerBatch),
		kgo.ProducerBatchMaxBytes(127*mebibyte), kgo.BrokerMaxWriteBytes(128*mebibyte))
	for from := 0; from < n; from += recordsPerBatch {
		var sent kgo.FirstErrPromise
		for id := from; id < min(from+recordsPerBatch, n); id++ {
			client.Produce(r.t.Context(),
				&kgo.Record{Topic: r.Topic, Partition: int32(from / recordsPerBatch % r.partitionCount), Value: value(id)}, sent.Promise())
		}
		testkit.Must(r.t, client.Flush(r.t.Context()))
		testkit.Must(r.t, sent.Err())
	}
}

func newNoteEncoder(note string) func(int) []byte {
	return func(id int) []byte { return fmt.Appendf(nil, `{"id":%d,"note":"%s"}`, id, note) }
}

func (r *route) startRun(limit int, flags ...string) *testkit.Process {
	return r.StartLoader(r.BuildArgs("run",
		append([]string{"--group", r.Group, "--memory-limit", fmt.Sprintf("%dMiB", limit/mebibyte)}, flags...)...)...)
}

// drainAndCheck waits for as long as the commits advance, and then checks the peak RSS and the rows.
func (r *route) drainAndCheck(p *testkit.Process, limit, rows int) {
	r.t.Helper()
	end, err := devstack.FetchEndOffsets(r.t.Context(), r.Admin(), r.Topic)
	testkit.Must(r.t, err)
	for committed := (devstack.Offsets{}); !committed.HasReached(end); {
		testkit.WaitUntil(r.t, "the next commit", func() bool {
			before := committed
			committed = r.FetchCommits(r.Group, r.Topic)
			return !p.IsRunning() || !before.HasReached(committed)
		})
		if !p.IsRunning() {
			r.t.Fatal("the loader has exited")
		}
	}
	assertPeakRSS(r.t, p, limit)
	expected := fmt.Sprint([][]int{{rows, rows * (rows - 1) / 2, rows}})
	if got := fmt.Sprint(r.QueryRows("SELECT count(), sum(id), (SELECT sum(n) FROM totals) FROM events")); got != expected {
		r.t.Errorf("rows, sum of IDs and the view's count are %s, expected %s", got, expected)
	}
}

func assertPeakRSS(t *testing.T, p *testkit.Process, limit int) {
	t.Helper()
	peak := p.PeakRSS()
	t.Logf("peak RSS %d MiB of %d MiB", peak/mebibyte, limit/mebibyte)
	if peak > int64(limit) {
		t.Error("peak RSS exceeds the limit")
	}
}
