package config

import (
	"slices"
	"time"

	"loader/internal/kafka"
)

// Delivery is a delivery guarantee.
type Delivery string

// The delivery guarantees.
const (
	ExactlyOnce Delivery = "exactly-once"
	AtLeastOnce Delivery = "at-least-once"
)

// GroupProtocol is a consumer group protocol.
type GroupProtocol string

// The consumer group protocols.
const (
	ClassicProtocol  GroupProtocol = "classic"
	ConsumerProtocol GroupProtocol = "consumer" // KIP-848
)

// Route is the settings of one topic that is loaded into one table.
type Route struct {
	Topic, Table string
	// Group and DLQTopic are empty for the names that BuildPipelineConfigs derives.
	Group, DLQTopic string
	From, To        kafka.OffsetSpec
	Decoding        Decoding
	Delivery        Delivery
	Loading         Loading
}

func newRoute() Route {
	return Route{Decoding: newDecoding(), Delivery: ExactlyOnce, Loading: newLoading()}
}

// Settings returns the settings of r's fields, except To.
func (r *Route) Settings() []Setting {
	return slices.Concat(
		[]Setting{
			{"topic", NewString(&r.Topic), "Kafka `TOPIC` to read"},
			{"table", NewString(&r.Table), "ClickHouse `TABLE` to load, as name or database.name"},
			{"group", NewString(&r.Group), "consumer `GROUP` (default loader.<database>.<table>)"},
			{"from", newOffsetSpec(&r.From), "start position: earliest, latest, a time, an age such as 24h, PARTITION:OFFSET,... or group:NAME"},
			{"dlq-topic", NewString(&r.DLQTopic), "dead-letter `TOPIC` (default <topic>.dlq)"},
		},
		r.Decoding.Settings(),
		[]Setting{
			{"delivery", NewChoice(&r.Delivery, ExactlyOnce, AtLeastOnce),
				"delivery guarantee; at-least-once is for tables whose stored offsets cannot be queried"},
		},
		r.Loading.Settings(),
	)
}

// ToSetting returns the setting of To, which only the commands that process a range have.
func (r *Route) ToSetting() Setting {
	return Setting{"to", newOffsetSpec(&r.To), "end position, exclusive, in the same forms as --from (default latest)"}
}

// Loading is the settings that affect only the commands that join a consumer group and insert rows.
type Loading struct {
	FlushInterval      time.Duration
	BatchRows          int
	MaxInflightInserts int
	InsertTimeout      time.Duration
	// MaxConsecutiveFailures is the number of consecutive dead letters that stops the route, or 0 for no limit.
	MaxConsecutiveFailures int64
	AcceptDataLoss         bool
	SessionTimeout         time.Duration
	GroupProtocol          GroupProtocol
	InstanceID             string
}

// BackfillSessionTimeout is the default session timeout of backfills and replays. It is short because
// a job that was killed blocks its own restart until its session expires.
const BackfillSessionTimeout = 10 * time.Second

func newLoading() Loading {
	return Loading{
		FlushInterval: time.Second,
		// The server sorts a block of this size within its CPU caches, and creates few parts from it.
		BatchRows: 1 << 16,
		// One insert uses the CPU while the other waits for the network or the disk.
		MaxInflightInserts:     2,
		InsertTimeout:          30 * time.Second,
		MaxConsecutiveFailures: 10000,
		SessionTimeout:         45 * time.Second,
		GroupProtocol:          ClassicProtocol,
	}
}

// Settings returns the settings of l's fields.
func (l *Loading) Settings() []Setting {
	return []Setting{
		{"flush-interval", newDuration(&l.FlushInterval), "maximum delay before a batch is inserted"},
		{"batch-rows", NewInteger(&l.BatchRows), "row count at which a batch is inserted"},
		{"inserts", NewInteger(&l.MaxInflightInserts), "maximum concurrent inserts; at-least-once always uses 1, to preserve order"},
		{"insert-timeout", newDuration(&l.InsertTimeout), "timeout of an insert; doubles each time it expires"},
		{"max-dead-streak", NewInteger(&l.MaxConsecutiveFailures), "stop after this many consecutive dead letters; 0 for no limit"},
		{"accept-data-loss", NewBool(&l.AcceptDataLoss), "skip offsets that Kafka no longer has, and continue"},
		{"session-timeout", newDuration(&l.SessionTimeout), "time without a heartbeat after which the group evicts this member; at least 1s"},
		{"group-protocol", NewChoice(&l.GroupProtocol, ClassicProtocol, ConsumerProtocol), "consumer is KIP-848, and needs Kafka 4"},
		{"instance-id", NewString(&l.InstanceID), "`ID` for static group membership, unique to this process"},
	}
}
