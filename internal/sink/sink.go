// Package sink reads and writes the rows of one topic in one ClickHouse table: it inserts blocks,
// queries stored offsets, recovers in-doubt inserts, validates rows and computes digests.
package sink

import (
	"loader/internal/catalog"
	"loader/internal/clickhouse"
	"loader/internal/offset"
	"loader/internal/table"
)

// Config binds one description of a table to one topic.
type Config struct {
	// Client supplies the pool and the credentials. The description supplies the hosts.
	Client      *clickhouse.Client
	Description *catalog.Description
	// Bindings come from the decoding plan that was compiled for Description. Reader does not need them.
	Bindings []table.ColumnBinding
	Topic    string
	TopicID  offset.TopicID
	// Finished must outlive the Sink to be of use in a recovery. It may be nil.
	Finished *FinishedInserts
}

// Sink has the components for one Config. It owns no connection, and needs no closing. After
// catalog.ErrSchemaChanged, the caller must describe the table again and create a new Sink.
type Sink struct {
	// TopicID is the value of _topic_id in the rows that the components read and write.
	TopicID        offset.TopicID
	Inserter       *Inserter
	Monitor        *Monitor
	Reader         *Reader
	Recovery       *Recovery
	ColumnRepairer *ColumnRepairer
	Validator      *Validator
	Digester       *Digester
}

// New creates the components. It runs no query.
func New(config Config) *Sink {
	client, description := config.Client, config.Description
	finished := config.Finished
	if finished == nil {
		finished = &FinishedInserts{}
	}
	source := topicSource{topic: config.Topic, topicID: config.TopicID}
	projector := newProjector(description.Table, config.Bindings, source)
	evaluator := &evaluator{projector: projector, server: description.Shards[0].DeriveClient(client)}
	router := newShardRouter(description, evaluator)
	detector := catalog.NewChangeDetector(client)
	reader := &Reader{client: client, description: description, source: source}
	return &Sink{
		TopicID:        config.TopicID,
		Inserter:       &Inserter{client: client, projector: projector, router: router, detector: detector, finished: finished},
		Monitor:        newMonitor(client, description, detector, finished),
		Reader:         reader,
		Recovery:       &Recovery{client: client, projector: projector, router: router},
		ColumnRepairer: &ColumnRepairer{client: client, shards: description.Shards, projector: projector, reader: reader},
		Validator:      &Validator{client: client, description: description, evaluator: evaluator},
		Digester:       &Digester{client: client, description: description, evaluator: evaluator, projector: projector},
	}
}
