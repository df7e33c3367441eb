package pipeline

import (
	"go.uber.org/zap"

	"loader/internal/dlq"
	"loader/internal/kafka"
	"loader/internal/metrics"
	"loader/internal/offset"
)

// Route is the components for one Config. It has no behavior of its own. Only Reporter is safe for concurrent use.
type Route struct {
	Config Config
	Log    *zap.Logger
	Kafka  *kafka.Client

	Binder      *Binder
	Records     *RecordReader
	Streams     *StreamFactory
	Groups      *Groups
	Peers       *PeerDetector
	DeadLetters *DeadLetterTopic
	Loader      *Loader
	RetryLoop   *RetryLoop
	Reporter    *Reporter
}

// NewRoute wires a route's components. They do not connect until they are used. The caller must close
// the route's DeadLetters.
func (p *Process) NewRoute(config Config) *Route {
	tableName := p.qualifyTableName(config.Table)
	config.Decode.MaxRowsSize = p.Budget.MaxRecordRowsBytes()
	log := p.log.With(zap.String("topic", config.Topic), zap.String("table", tableName))
	routeMetrics := metrics.NewRoute(p.registry, config.Topic, tableName)
	reporter := NewReporter(config.Topic, tableName, routeMetrics, log)
	records := &RecordReader{kafka: p.Kafka, fetcher: p.Fetcher, budget: p.Budget, onError: reporter.ReportFetchState}
	streams := &StreamFactory{
		workers: p.workers, maxBatchRows: config.BatchRows, flushInterval: config.FlushInterval, maxInflight: config.MaxInflightInserts,
		metrics: routeMetrics, log: log, loggedFields: map[string]bool{},
	}
	groups := &Groups{kafka: p.Kafka, LiveName: config.Group.Name, BackfillName: config.Group.Name + backfillGroupSuffix}
	retryState := newRetryState(config.InsertTimeout)
	return &Route{
		Config: config, Log: log, Kafka: p.Kafka, Records: records, Streams: streams, Groups: groups, Reporter: reporter,
		Binder: &Binder{
			clickHouse: p.ClickHouse, kafka: p.Kafka, log: log,
			topic: config.Topic, table: config.Table, atLeastOnce: config.AtLeastOnce, decodeOptions: config.Decode,
		},
		Peers: &PeerDetector{kafka: p.Kafka, groups: groups},
		DeadLetters: &DeadLetterTopic{
			writer: dlq.NewWriter(p.Kafka, config.DLQTopic, config.Topic), name: config.DLQTopic, reader: p.NewDeadLetterReader(config),
			metrics: routeMetrics, log: log, written: offset.RowSet{},
		},
		Loader: &Loader{
			atLeastOnce: config.AtLeastOnce, records: records, streams: streams, retryState: retryState,
			recoveries: newRecoveryLog(), reporter: reporter, metrics: routeMetrics, log: log,
		},
		RetryLoop: &RetryLoop{state: retryState, reporter: reporter, log: log},
	}
}

// NewDeadLetterReader returns a reader of a route's dead letters.
func (p *Process) NewDeadLetterReader(config Config) dlq.Reader {
	return dlq.Reader{
		Client: p.Kafka, Fetcher: p.Fetcher, Pools: p.Budget.Auxiliary,
		Topic: config.DLQTopic, Source: config.Topic, Table: p.qualifyTableName(config.Table),
	}
}

func (p *Process) qualifyTableName(text string) string {
	database, name := p.ClickHouse.SplitName(text)
	return database + "." + name
}
