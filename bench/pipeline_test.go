package bench

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"loader/internal/backfill"
	"loader/internal/clickhouse"
	"loader/internal/config"
	"loader/internal/delivery"
	"loader/internal/devstack"
	"loader/internal/kafka"
	"loader/internal/memory"
	"loader/internal/pipeline"
	"loader/internal/stream"
	"loader/internal/testkit"
	"loader/internal/workload"
)

func TestMain(m *testing.M) { os.Exit(testkit.Main(m)) }

// loadedTopic is a workload in a topic, with its table. The servers are other processes, so this
// one's allocations and CPU time are the pipeline's.
type loadedTopic struct {
	*testkit.Env
	topic, table        string
	records, validCount int
}

func produceWorkload(b *testing.B, w workload.Workload, records int, options ...testkit.Option) loadedTopic {
	env, source := testkit.New(b, options...), workload.NewRecentSource(1)
	t := loadedTopic{
		Env: env, topic: env.CreateTopic(w.PartitionCount, nil), table: w.Table,
		records: records, validCount: w.CountValidRecords(source, records),
	}
	if w.DDL != "" {
		env.Exec(w.DDL)
	}
	env.MustRunLoader("migrate", "--table", w.Table)
	_, err := w.Produce(b.Context(), env.Brokers, t.topic, source, records)
	testkit.Must(b, err)
	return t
}

// newRoute returns a route with the default settings, in a new process.
func (t loadedTopic) newRoute(b *testing.B) *pipeline.Route {
	address, err := clickhouse.Credentials{}.Address(t.URL)
	testkit.Must(b, err)
	budget, err := memory.NewBudget(memory.DefaultLimit, 1)
	testkit.Must(b, err)
	settings := config.New().Route
	settings.Topic, settings.Table = t.topic, t.table
	configs, err := config.BuildPipelineConfigs([]config.Route{settings}, address)
	testkit.Must(b, err)
	process, err := pipeline.NewProcess(pipeline.ProcessConfig{
		ClickHouse: address, Kafka: kafka.Cluster{Brokers: t.Brokers}, Budget: budget, Log: zap.NewNop(),
	})
	testkit.Must(b, err)
	b.Cleanup(process.Close)
	route := process.NewRoute(configs[0])
	b.Cleanup(route.DeadLetters.Close)
	return route
}

func readOwnUsage(b *testing.B) (cpu time.Duration, allocations uint64) {
	var usage syscall.Rusage
	var stats runtime.MemStats
	testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	runtime.ReadMemStats(&stats)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), stats.Mallocs
}

// BenchmarkPipeline loads a topic into its table exactly once, including startup.
func BenchmarkPipeline(b *testing.B) {
	for _, name := range []string{"audit", "saga", "tiny", "poison", "zstd", "unbatched", "partitions-256"} {
		b.Run(name, func(b *testing.B) {
			w, err := workload.FindByName(name)
			testkit.Must(b, err)
			t := produceWorkload(b, w, 1_000_000/w.Weight)
			var cpu time.Duration
			var allocations uint64
			b.ReportAllocs()
			for b.Loop() {
				route := t.newRoute(b)
				cpuBefore, allocationsBefore := readOwnUsage(b)
				_, err := backfill.Run(b.Context(), route, backfill.Options{OnProgress: func(delivery.OffsetCounts) {}})
				cpuAfter, allocationsAfter := readOwnUsage(b)
				b.StopTimer()
				testkit.Must(b, err)
				cpu, allocations = cpu+cpuAfter-cpuBefore, allocations+allocationsAfter-allocationsBefore
				rows := t.QueryInt("SELECT uniqExact(_partition, _offset) FROM " + t.table)
				if rows != t.validCount || t.QueryInt("SELECT count() FROM "+t.table) != rows {
					b.Fatalf("%d distinct rows, expected %d and no others", rows, t.validCount)
				}
				t.Exec("TRUNCATE TABLE " + t.table)
				b.StartTimer()
			}
			records := float64(b.N * t.records)
			b.ReportMetric(records/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(float64(cpu)/records, "cpu-ns/record")
			b.ReportMetric(float64(allocations)/records, "allocs/record")
		})
	}
}

// BenchmarkCores fetches and decodes a single partition on one core and then on two. ClickHouse is
// left out. The broker cannot be, so the share of the two cores that it takes is subtracted.
func BenchmarkCores(b *testing.B) {
	w, err := workload.FindByName("partitions-1")
	testkit.Must(b, err)
	t := produceWorkload(b, w, 2_000_000, testkit.WithDedicatedKafkaOptions(devstack.KafkaOptions{Kind: testkit.KafkaKind()}))
	route := t.newRoute(b)
	binding, err := route.Binder.Bind(b.Context())
	testkit.Must(b, err)
	ranges, err := route.Kafka.ResolveRanges(b.Context(), binding.Topic, kafka.OffsetSpec{}, kafka.OffsetSpec{})
	testkit.Must(b, err)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	scan := func(cores int) (wall, own, broker time.Duration) {
		runtime.GOMAXPROCS(cores)
		brokerBefore, err := devstack.ReadUsage(t.Kafka.PID())
		testkit.Must(b, err)
		ownBefore, _ := readOwnUsage(b)
		rows, start := 0, time.Now()
		source := route.Records.OpenInOrder(binding.Topic, ranges)
		testkit.Must(b, route.Streams.Scan(b.Context(), binding, source, delivery.StoredRows{}, func(batch *stream.Batch) error {
			rows += batch.Block.RowCount()
			return nil
		}))
		wall = time.Since(start)
		if rows != t.validCount {
			b.Fatalf("%d rows, expected %d", rows, t.validCount)
		}
		ownAfter, _ := readOwnUsage(b)
		brokerAfter, err := devstack.ReadUsage(t.Kafka.PID())
		testkit.Must(b, err)
		return wall, ownAfter - ownBefore, brokerAfter.CPU - brokerBefore.CPU
	}
	var one, two, shared time.Duration
	for b.Loop() {
		_, own, _ := scan(1) // Alone on a core, it would take as long as its CPU time.
		wall, _, broker := scan(2)
		one, two, shared = one+own, two+wall-broker/2, shared+wall
	}
	b.ReportMetric(one.Seconds()/two.Seconds(), "x-one-core")
	b.ReportMetric(one.Seconds()/shared.Seconds(), "x-with-broker")
}

// BenchmarkLatency produces 20,000 events a second for ten seconds, and polls every 20 ms how
// many can be queried. The flush interval is the default of one second.
func BenchmarkLatency(b *testing.B) {
	const tick, perTick, ticks = 10 * time.Millisecond, 200, 1000
	w, source := workload.Audit(), workload.NewRecentSource(1)
	t := produceWorkload(b, w, 0)
	loader := t.StartLoader("run", "--topic", t.topic, "--table", t.table)
	loader.WaitForEvent("assigned")
	producer := t.NewKafkaClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	var latencies []time.Duration
	for round := 0; b.Loop(); round++ {
		start := time.Now()
		go func() {
			for i := range ticks * perTick {
				time.Sleep(time.Until(start.Add(time.Duration(i/perTick) * tick)))
				event := &kgo.Record{Topic: t.topic, Partition: int32(i % w.PartitionCount), Value: w.AppendRecord(nil, source, i)}
				producer.Produce(b.Context(), event, nil)
			}
		}()
		// Each partition's rows appear in order, so the minimum count is the progress of all.
		seen := 0
		for deadline := start.Add(testkit.Timeout); seen < ticks; time.Sleep(2 * tick) {
			minRowCount := t.QueryInt(fmt.Sprintf("SELECT if(count() = %d, min(n), 0) FROM (SELECT count() AS n FROM %s GROUP BY _partition)",
				w.PartitionCount, t.table))
			for ; seen < minRowCount*w.PartitionCount/perTick-round*ticks; seen++ {
				latencies = append(latencies, time.Since(start)-time.Duration(seen)*tick)
			}
			if time.Now().After(deadline) {
				b.Fatalf("only %d of %d events arrived", seen*perTick, ticks*perTick)
			}
		}
	}
	slices.Sort(latencies)
	b.ReportMetric(float64(latencies[len(latencies)*99/100].Milliseconds()), "p99-ms")
}
