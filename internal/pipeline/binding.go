package pipeline

import (
	"fmt"
	"hash/crc32"

	"loader/internal/catalog"
	"loader/internal/decode"
	"loader/internal/kafka"
	"loader/internal/offset"
	"loader/internal/sink"
)

// Binding is the table and the topic as they are at one time, with the plan that joins them. After
// catalog.ErrSchemaChanged, the route needs a new one.
type Binding struct {
	Table *catalog.Description
	Topic kafka.Topic
	Plan  *decode.Plan
	Sink  *sink.Sink
	// Settings is a fingerprint of everything that decides the values that a record is loaded with.
	Settings uint32

	sinkConfig     sink.Config
	viewIdentities viewIdentities
}

// TableName returns the table's unquoted full name.
func (b *Binding) TableName() string { return b.Table.Database + "." + b.Table.Name }

// WithTopicID returns a binding whose rows have the given _topic_id. That of dead letters may belong to
// an earlier topic of the same name.
func (b *Binding) WithTopicID(id offset.TopicID) *Binding {
	if id == b.Sink.TopicID {
		return b
	}
	other := *b
	other.sinkConfig.TopicID = id
	other.Sink = sink.New(other.sinkConfig)
	return &other
}

// computeSettingsFingerprint is stored in commit metadata, so its input must keep this format.
func computeSettingsFingerprint(options decode.Options, description *catalog.Description, plan *decode.Plan) uint32 {
	hash := crc32.NewIEEE()
	// fmt sorts the keys of a map.
	fmt.Fprintf(hash, "%q %q %q %q %q %q %q",
		options.Map, options.Units, options.Format, options.Unwrap, options.Message, options.SchemaFile, description.Zone)
	for _, binding := range plan.Bindings() {
		column := description.Column(binding.Column)
		fmt.Fprintf(hash, " %q %q %t", column.Name, column.Type, binding.Present >= 0)
	}
	return hash.Sum32()>>1 | 1 // A history reserves 0 and math.MaxUint32.
}
