package load

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

// waitForLag waits for a partition's lag in records and in hours (rounded), and its offset count behind an open transaction.
func (r *route) waitForLag(listen testkit.Endpoint, partition int, records, hours, open float64) {
	r.t.Helper()
	testkit.WaitUntil(r.t, fmt.Sprintf("partition %d to lag by %v records and %v hours, with %v more behind an open transaction",
		partition, records, hours, open), func() bool {
		page := listen.FetchBody("/metrics")
		parseMetric := func(name string) float64 {
			_, rest, _ := strings.Cut(page, fmt.Sprintf(`%s{partition="%d",%s`, name, partition, r.formatLabels()))
			text, _, _ := strings.Cut(rest, "\n")
			if n, err := strconv.ParseFloat(text, 64); err == nil {
				return n
			}
			return math.NaN()
		}
		seconds := parseMetric("loader_lag_seconds")
		return parseMetric("loader_lag_records") == records && math.Round(seconds/3600) == hours && (records > 0 || seconds == 0) &&
			parseMetric("loader_open_transaction_records") == open
	})
}

func TestLagIsAccurateWhileClickHouseIsDown(t *testing.T) {
	t.Parallel()
	const behind, idle, aborted, open = 0, 1, 2, 3
	r := newRouteForTable(t, newRoute(t, "id UInt32").Env, "t", 4)
	newAgedRecord := func(partition int32, hours int) *kgo.Record {
		return &kgo.Record{Topic: r.Topic, Partition: partition, Value: []byte(`{"id":1}`),
			Timestamp: time.Now().Add(-time.Duration(hours) * time.Hour)}
	}
	r.ProduceRecords(newAgedRecord(behind, 9), newAgedRecord(idle, 9))
	r.runUntilDrained()

	producer := r.NewKafkaClient(kgo.TransactionalID(r.Topic))
	beginTransaction := func(records ...*kgo.Record) {
		testkit.Must(t, producer.BeginTransaction())
		testkit.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	beginTransaction(newAgedRecord(behind, 7), newAgedRecord(aborted, 7))
	testkit.Must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	testkit.WaitUntil(t, "the marker, which a broker writes after it has responded", func() bool {
		end, err := devstack.FetchEndOffsets(t.Context(), r.Admin(), r.Topic)
		return err == nil && end[behind] == 3
	})
	r.ProduceRecords(newAgedRecord(behind, 2), newAgedRecord(behind, 1))
	beginTransaction(newAgedRecord(open, 5))

	proxy, listen := r.NewProxy(), testkit.NewEndpoint(t)
	proxy.RefuseConnections()
	p := r.startRun("--clickhouse", proxy.URL, "--listen", string(listen))
	r.waitForLag(listen, behind, 2, 2, 0)
	r.waitForLag(listen, idle, 0, 0, 0)
	r.waitForLag(listen, aborted, 0, 0, 0)
	r.waitForLag(listen, open, 0, 0, 1)
	listen.WaitForText(t, "/status", `"lag_records":2,"lag_seconds":7`)
	testkit.AssertContains(t, r.MustRunLoader("status", "--topic", r.Topic, "--table", "t").Stdout,
		"an open transaction blocks 1 offset(s) of partition 3")

	testkit.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.waitForLag(listen, open, 2, 5, 0) // the record and its marker
	proxy.Restore()
	r.waitForCommits(p)
	for partition := range 4 {
		r.waitForLag(listen, partition, 0, 0, 0)
	}
}

func TestLagOfANewGroupStartsAtFrom(t *testing.T) {
	t.Parallel()
	r := newRoute(t, "id UInt32")
	r.produce(buildIDRecords(0, 5)...)
	listen := testkit.NewEndpoint(t)
	r.startRun("--clickhouse", r.SQL.WithAddress(testkit.FreeAddress(t)).URL(), "--from", "0:3", "--listen", string(listen))
	r.waitForLag(listen, 0, 2, 0, 0)
}
