package pipeline

import (
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"loader/internal/clickhouse"
	"loader/internal/consumer"
	"loader/internal/kafka"
	"loader/internal/lag"
	"loader/internal/memory"
	"loader/internal/stream"
)

// ProcessConfig is what all routes of a process have in common.
type ProcessConfig struct {
	ClickHouse clickhouse.Address
	Kafka      kafka.Cluster
	Budget     *memory.Budget
	Log        *zap.Logger
	// Registry may be nil.
	Registry prometheus.Registerer
}

// Process owns the clients and the decode workers that routes share. They are safe for concurrent use.
type Process struct {
	Kafka      *kafka.Client
	Fetcher    *consumer.Fetcher
	ClickHouse *clickhouse.Client
	Budget     *memory.Budget

	workers  *stream.WorkerPool
	log      *zap.Logger
	registry prometheus.Registerer
}

// NewProcess creates the clients. They do not connect until they are used.
func NewProcess(config ProcessConfig) (*Process, error) {
	client, err := kafka.NewClient(config.Kafka)
	if err != nil {
		return nil, err
	}
	return &Process{
		Kafka:      client,
		Fetcher:    consumer.NewFetcher(client),
		ClickHouse: clickhouse.NewClient(config.ClickHouse, clickhouse.WithMaxIdleBufferBytes(config.Budget.IdleConnectionBytes())),
		Budget:     config.Budget,
		workers:    stream.NewWorkerPool(config.Budget),
		log:        config.Log,
		registry:   config.Registry,
	}, nil
}

// Close closes the clients. All routes must have stopped.
func (p *Process) Close() {
	p.Fetcher.Close()
	p.Kafka.Close()
	p.ClickHouse.Close()
}

// NewBacklogReader returns a reader that skips the Kafka batches larger than maxBatchBytes.
func (p *Process) NewBacklogReader(maxBatchBytes int) lag.BacklogReader {
	return lag.BacklogReader{Fetcher: p.Fetcher, Options: consumer.ReadOptions{
		FetchBytes: p.Budget.FetchBytes(), BufferBytes: p.Budget.ResponseBufferBytes() / 2,
		MaxResponseBytes: maxBatchBytes, Pools: p.Budget.Auxiliary,
	}}
}

// NewLagMonitor returns a monitor for routes that are loading at the same time.
func (p *Process) NewLagMonitor() *lag.Monitor {
	const maxBatchDivisor = 16 // of the memory limit, which the routes need for loading
	return lag.NewMonitor(p.Kafka, p.NewBacklogReader(p.Budget.Limit()/maxBatchDivisor))
}
