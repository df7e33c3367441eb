package memory

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/testkit"
)

const (
	defaultLimit    = 512 * mebibyte
	largeNoteBytes  = 15_000_000
	recordsPerTopic = 3
	manyRouteCount  = 29
)

// routeSet is one process's routes. Each has its own topic and table.
type routeSet struct {
	*testkit.Env
	t                     *testing.T
	topics                []string
	config                strings.Builder
	limit, partitionCount int
}

func newRouteSet(t *testing.T, options ...testkit.Option) *routeSet {
	s := &routeSet{Env: testkit.New(t, append(options, testkit.WithoutRaceDetector())...), t: t, limit: defaultLimit, partitionCount: 1}
	s.Environ = []string{"GOMAXPROCS=16"}
	s.config.WriteString("routes:\n")
	return s
}

// addRoute returns the index of a new route, whose table has the additional elements.
func (s *routeSet) addRoute(elements ...string) int {
	index := len(s.topics)
	table := fmt.Sprint("events", index)
	columns := append([]string{"id UInt64, note String"}, elements...)
	s.Exec(fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY id", table, strings.Join(columns, ", ")))
	s.MustRunLoader("migrate", "--table", table)
	s.addTopic(table)
	return index
}

// addRouteCopies adds routes whose tables are copies of the first route's, which saves their migration.
func (s *routeSet) addRouteCopies(count int) {
	for range count {
		table := fmt.Sprint("events", len(s.topics))
		s.Exec("CREATE TABLE " + table + " AS events0")
		s.addTopic(table)
	}
}

func (s *routeSet) addTopic(table string) {
	topic := s.CreateTopic(s.partitionCount, map[string]string{"max.message.bytes": fmt.Sprint(128 * mebibyte)})
	s.topics = append(s.topics, topic)
	fmt.Fprintf(&s.config, "  - {topic: %s, table: %s, group: %[1]s}\n", topic, table)
}

func (s *routeSet) getRoute(index int) *route {
	return newRouteForTopic(s.t, s.Env, s.topics[index], fmt.Sprint("events", index), s.partitionCount)
}

func (s *routeSet) produceRecords(index int, codec kgo.CompressionCodec, value func(id int) []byte) {
	s.getRoute(index).produce(codec, recordsPerTopic, 1, value)
}

func (s *routeSet) startLoader(flags ...string) *testkit.Process {
	path := testkit.WriteTempFile(s.t, "routes.yaml", s.config.String())
	return s.StartLoader(append([]string{"run", "--config", path, "--memory-limit", fmt.Sprintf("%dMiB", s.limit/mebibyte),
		"--listen", "127.0.0.1:0"}, flags...)...)
}

// checkRoute waits for the route's last commit, and compares the row count and the notes' length.
func (s *routeSet) checkRoute(index, expectedRowCount, expectedNoteBytes int) {
	s.t.Helper()
	s.WaitUntilDrained(s.topics[index], s.topics[index])
	expected := []string{fmt.Sprint(expectedRowCount), fmt.Sprint(expectedRowCount * expectedNoteBytes)}
	testkit.AssertEqual(s.t, "row count and note bytes",
		s.QueryRows(fmt.Sprint("SELECT count(), sum(length(note)) FROM events", index))[0], expected)
}

// generateRandomNote returns text that LZ4 cannot compress.
func generateRandomNote() string {
	data := make([]byte, largeNoteBytes/4*3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return base64.StdEncoding.EncodeToString(data)
}

func TestLargeRecordsOnManyRoutes(t *testing.T) {
	repeated := strings.Repeat("a", largeNoteBytes)
	for name, c := range map[string]struct {
		routeCount int
		codec      kgo.CompressionCodec
		value      func(int) []byte
		urlOptions string
		constraint []string
		isPoison   bool
	}{
		"uncompressed, with wire compression": {
			routeCount: chooseSize(12, manyRouteCount), codec: kgo.NoCompression(), value: newNoteEncoder(generateRandomNote()),
			urlOptions: "?compress=lz4",
		},
		"zstd": {
			routeCount: manyRouteCount, codec: kgo.ZstdCompression(), value: newNoteEncoder(repeated),
		},
		"undecodable": {
			routeCount: chooseSize(20, manyRouteCount), codec: kgo.ZstdCompression(), value: newNoteEncoder(repeated + `"`), isPoison: true,
		},
		"rejected by the server": {
			routeCount: chooseSize(12, manyRouteCount), codec: kgo.ZstdCompression(), value: newNoteEncoder(repeated),
			constraint: []string{"CONSTRAINT short CHECK length(note) < 10"}, isPoison: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRouteSet(t)
			for range c.routeCount {
				s.produceRecords(s.addRoute(c.constraint...), c.codec, c.value)
			}
			p := s.startLoader("--clickhouse", s.URL+c.urlOptions)
			for index, topic := range s.topics {
				if !c.isPoison {
					s.checkRoute(index, recordsPerTopic, largeNoteBytes)
					continue
				}
				s.checkRoute(index, 0, 0)
				end, err := devstack.FetchEndOffsets(t.Context(), s.Admin(), topic+".dlq")
				if err != nil || end[0] < recordsPerTopic {
					t.Errorf("%s.dlq ends at offset %d (%v), expected at least %d", topic, end[0], err, recordsPerTopic)
				}
			}
			assertPeakRSS(t, p, s.limit)
		})
	}
}

// Records just too small for the shared pools fill most routes' shares, while large ones fill the pools.
func TestMediumAndLargeRecordsOnManyRoutes(t *testing.T) {
	s, note := newRouteSet(t), generateRandomNote()
	getWorkload := func(index int) (recordCount, noteBytes int) {
		const largeRouteCount = 4
		if index < largeRouteCount {
			return recordsPerTopic, largeNoteBytes
		}
		return 8, 700_000
	}
	for range manyRouteCount {
		index := s.addRoute()
		recordCount, noteBytes := getWorkload(index)
		s.getRoute(index).produce(kgo.Lz4Compression(), recordCount, 1, newNoteEncoder(note[:noteBytes]))
	}
	p := s.startLoader("--clickhouse", s.URL+"?compress=lz4")
	for index := range s.topics {
		recordCount, noteBytes := getWorkload(index)
		s.checkRoute(index, recordCount, noteBytes)
	}
	assertPeakRSS(t, p, s.limit)
}

// Every broker returns a whole batch to every route, however little was requested.
func TestManyRoutesOnManyBrokers(t *testing.T) {
	const routeCount, brokerCount, recordsPerBatch, noteBytes = 8, 24, 10, 100_000
	s := newRouteSet(t, testkit.WithFakeKafka(kfake.NumBrokers(brokerCount)))
	s.limit, s.partitionCount = 176*mebibyte, brokerCount
	for range routeCount {
		r := s.getRoute(s.addRoute())
		for partition := range int32(brokerCount) {
			testkit.Must(t, s.FakeKafka.MoveTopicPartition(r.Topic, partition, partition))
		}
		r.produce(kgo.NoCompression(), brokerCount*recordsPerBatch, recordsPerBatch, newNoteEncoder(strings.Repeat("a", noteBytes)))
	}
	p := s.startLoader()
	for index := range routeCount {
		s.checkRoute(index, brokerCount*recordsPerBatch, noteBytes)
	}
	assertPeakRSS(t, p, s.limit)
}

func TestStalledRouteDoesNotBlockLargeRecordsOfOthers(t *testing.T) {
	for name, codec := range listCodecs() {
		t.Run(name, func(t *testing.T) {
			s := newRouteSet(t)
			const stalled, routeCount = 0, 4
			for range routeCount {
				s.addRoute()
			}
			value := newNoteEncoder(buildLargestNote())
			s.produceRecords(stalled, codec, value)
			proxy := s.NewProxy()
			insert := proxy.Delay("INSERT INTO")
			// The delayed insert outlasts every wait of the test, so no timeout frees its memory.
			p := s.startLoader("--clickhouse", proxy.URL, "--insert-timeout", "1h")
			insert.Wait()
			for index := stalled + 1; index < routeCount; index++ {
				s.produceRecords(index, codec, value)
			}
			for index := stalled + 1; index < routeCount; index++ {
				s.checkRoute(index, recordsPerTopic, len(buildLargestNote()))
			}
			testkit.AssertEqual(t, "rows of the stalled route", s.QueryInt("SELECT count() FROM events0"), 0)
			insert.Release()
			s.checkRoute(stalled, recordsPerTopic, len(buildLargestNote()))
			assertPeakRSS(t, p, s.limit)
		})
	}
}

// Together, the failing routes need more than every pool's capacity.
func TestFailingRoutesReleaseTheirMemory(t *testing.T) {
	s := newRouteSet(t)
	const failingCount = 5
	value := newNoteEncoder(strings.Repeat("a", largeNoteBytes))
	for range failingCount {
		index := s.addRoute()
		s.Exec(fmt.Sprintf("INSERT INTO events%d (id) VALUES (0)", index))
		s.Exec(fmt.Sprintf("ALTER TABLE events%d MODIFY SETTING parts_to_throw_insert = 1", index))
		s.produceRecords(index, kgo.NoCompression(), value)
	}
	healthy := s.addRoute()
	p := s.startLoader("--from", "earliest")
	p.WaitForLog("too_many_parts")
	s.produceRecords(healthy, kgo.NoCompression(), value)
	s.checkRoute(healthy, recordsPerTopic, largeNoteBytes)
	assertPeakRSS(t, p, s.limit)
}

func TestTwoHundredRoutesAtTheDefaultLimit(t *testing.T) {
	const routeCount, maxIdleRSSBytes, recordsPerBatch, noteBytes = 200, 100 * mebibyte, 900, 1000
	s := newRouteSet(t, testkit.WithFakeKafka())
	s.addRoute()
	s.addRouteCopies(routeCount - 1)
	p := s.startLoader()
	testkit.WaitUntil(t, "every route to commit its start", func() bool {
		return !slices.ContainsFunc(s.topics, func(topic string) bool { return len(s.FetchCommits(topic, topic)) == 0 })
	})
	testkit.WaitUntil(t, "the idle process to take less than 100 MiB", func() bool {
		usage, err := devstack.ReadUsage(p.PID())
		testkit.Must(t, err)
		return usage.RSS < maxIdleRSSBytes
	})
	p.Stop()

	// Together, the backlogs exceed the limit.
	recordCount := chooseSize(3, 12) * recordsPerBatch
	for index := range routeCount {
		s.getRoute(index).produce(kgo.Lz4Compression(), recordCount, recordsPerBatch, newNoteEncoder(strings.Repeat("a", noteBytes)))
	}
	p = s.startLoader()
	for index := range routeCount {
		s.checkRoute(index, recordCount, noteBytes)
	}
	assertPeakRSS(t, p, s.limit)
}
