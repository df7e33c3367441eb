package memory

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

func TestTinyRecords(t *testing.T) {
	r, n := newRoute(t, 64), chooseSize(1_000_000, 20_000_000)
	r.produce(kgo.ZstdCompression(), n, 15_000, func(id int) []byte { return fmt.Appendf(nil, `{"id":%d}`, id) })
	r.drainAndCheck(r.startRun(limit), limit, n)
}

func TestHighlyCompressibleRecords(t *testing.T) {
	for name, recordsPerBatch := range map[string]int{"in batches of 1 MB": 10, "in batches of 60 MB": 600} {
		t.Run(name, func(t *testing.T) {
			r, n := newRoute(t, 8), chooseSize(4_000, 30_000)
			r.produce(kgo.ZstdCompression(), n, recordsPerBatch, newNoteEncoder(strings.Repeat("a", 100_000)))
			r.drainAndCheck(r.startRun(limit), limit, n)
		})
	}
}

func TestBacklogAfterAnOutage(t *testing.T) {
	r, n := newRoute(t, 16), chooseSize(300_000, 1_500_000)
	proxy := r.NewProxy()
	p := r.startRun(limit, "--clickhouse", proxy.URL)
	p.WaitForEvent("assigned")
	proxy.Blackhole() // The loader keeps fetching while it waits for a response.
	r.produce(kgo.Lz4Compression(), n, 1_000, newNoteEncoder(strings.Repeat("backlog ", 125)))
	proxy.RefuseConnections()
	p.WaitForLog("clickhouse_unreachable")
	proxy.Restore()
	r.drainAndCheck(p, limit, n)
}

func listCodecs() map[string]kgo.CompressionCodec {
	return map[string]kgo.CompressionCodec{"zstd": kgo.ZstdCompression(), "uncompressed": kgo.NoCompression()}
}

// buildLargestNote returns a note that makes a record almost as large as the default --max-record-size.
func buildLargestNote() string { return strings.Repeat("a", 16*mebibyte-100) }

func TestLargestRecords(t *testing.T) {
	for name, codec := range listCodecs() {
		t.Run(name, func(t *testing.T) {
			r, n := newRoute(t, 4), chooseSize(16, 48)
			r.produce(codec, n, 1, newNoteEncoder(buildLargestNote()))
			r.drainAndCheck(r.startRun(limit), limit, n)
		})
	}
}

// A broker returns a whole batch, however few bytes were requested.
func TestLargestRecordsOnManyBrokers(t *testing.T) {
	const brokerCount = 12
	r, n := newRoute(t, brokerCount, testkit.WithFakeKafka(kfake.NumBrokers(brokerCount))), 2*brokerCount
	for p := range int32(brokerCount) {
		testkit.Must(t, r.FakeKafka.MoveTopicPartition(r.Topic, p, p))
	}
	r.produce(kgo.NoCompression(), n, 1, newNoteEncoder(buildLargestNote()))
	r.drainAndCheck(r.startRun(limit), limit, n)
}

// A small record can make many wide rows.
func TestRecordsThatExpandIntoRows(t *testing.T) {
	const rowsPerRecord = 18_000
	r, n := newRoute(t, 8), chooseSize(24, 100)
	for i := range 4 {
		r.Exec(fmt.Sprintf("ALTER TABLE events ADD COLUMN padding%d FixedString(250)", i))
	}
	r.produce(kgo.ZstdCompression(), n, 1, func(record int) (value []byte) {
		for row := range rowsPerRecord {
			value = fmt.Appendf(value, `{"id":%d}`, record*rowsPerRecord+row)
		}
		return value
	})
	r.drainAndCheck(r.startRun(limit), limit, n*rowsPerRecord)
}

func TestOnlyPoisonRecords(t *testing.T) {
	for name, c := range map[string]struct {
		value              string
		n, recordsPerBatch int
	}{
		"tiny":    {"x", chooseSize(200_000, 1_000_000), 10_000},
		"100 kB":  {strings.Repeat("x", 100_000), chooseSize(3_000, 10_000), 100},
		"largest": {buildLargestNote(), chooseSize(16, 48), 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoute(t, 4)
			r.produce(kgo.ZstdCompression(), c.n, c.recordsPerBatch, func(int) []byte { return []byte(c.value) })
			r.drainAndCheck(r.startRun(limit, "--max-dead-streak", "0"), limit, 0)
			deadLetterEnds, err := devstack.FetchEndOffsets(t.Context(), r.Admin(), r.Topic+".dlq")
			if err != nil || deadLetterEnds[0] < int64(c.n) {
				t.Errorf("%d dead letters for %d records (%v)", deadLetterEnds[0], c.n, err)
			}
		})
	}
}

func TestBatchLargerThanMemoryLimit(t *testing.T) {
	for name, codec := range listCodecs() {
		t.Run(name, func(t *testing.T) {
			const recordsPerBatch, n = 800, 3 * 800
			r := newRoute(t, 1)
			r.produce(codec, n, recordsPerBatch, newNoteEncoder(strings.Repeat("a", 100_000)))
			result := r.startRun(limit).Wait()
			var requiredMiB int
			_, err := fmt.Sscanf(regexp.MustCompile(`needs --memory-limit \S+`).FindString(result.Stderr),
				"needs --memory-limit %dMiB", &requiredMiB)
			if result.ExitCode != 1 || err != nil {
				t.Fatalf("exit code %d; expected 1, and the limit that the batch needs", result.ExitCode)
			}
			r.drainAndCheck(r.startRun(requiredMiB*mebibyte), requiredMiB*mebibyte, n)
		})
	}
}

// The kernel counts CPU time in ticks of 10 ms, so only the -full window can resolve 1% of a core.
// The short window detects a busy loop.
func TestIdleResourceUsage(t *testing.T) {
	const maxRSSBytes = 40 * mebibyte
	maxCPUFraction := float64(chooseSize(5, 1)) / 100
	r, window := newRoute(t, 64), time.Duration(chooseSize(10, 60))*time.Second
	r.produce(kgo.ZstdCompression(), 64, 1, newNoteEncoder("idle"))
	p := r.startRun(limit, "--listen", "127.0.0.1:0")
	r.drainAndCheck(p, maxRSSBytes, 64)
	readUsage := func() devstack.Usage {
		u, err := devstack.ReadUsage(p.PID())
		testkit.Must(t, err)
		return u
	}
	before := readUsage()
	time.Sleep(window)
	after := readUsage()
	cpuFraction := (after.CPU - before.CPU).Seconds() / window.Seconds()
	t.Logf("idle: peak RSS %.1f MiB, %.2f%% of a core", float64(after.PeakRSS)/mebibyte, 100*cpuFraction)
	if after.PeakRSS > maxRSSBytes || cpuFraction > maxCPUFraction {
		t.Errorf("expected at most %d MiB and %.0f%%", maxRSSBytes/mebibyte, 100*maxCPUFraction)
	}
}
