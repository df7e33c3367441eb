package dlq

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/offset"
	"loader/internal/record"
)

// encodeRecords returns the message as one record, or as fragments if it exceeds a batch of maxBatchBytes.
// The fragments' bounds follow from their count, so fragments of two attempts can be mixed.
func (m *Message) encodeRecords(maxBatchBytes int) ([]*kgo.Record, error) {
	const framingBytes = 256 // the batch's header, the record's, and the fragment's own headers
	const headerFramingBytes = 3
	var sourceHeaders []kgo.RecordHeader
	for name, value := range m.Headers.All() {
		sourceHeaders = append(sourceHeaders, kgo.RecordHeader{Key: string(name), Value: value})
	}
	loaderHeaders := m.buildLoaderHeaders()
	availableBytes := maxBatchBytes - framingBytes
	for _, h := range loaderHeaders {
		availableBytes -= len(h.Key) + len(h.Value) + headerFramingBytes
	}
	key, payload := m.Key, m.Value
	repeatedBytes := len(m.Key) + len(m.Headers)
	switch {
	case m.Size() <= availableBytes:
		return []*kgo.Record{{Partition: m.Partition, Key: key, Value: payload, Headers: slices.Insert(loaderHeaders, 0, sourceHeaders...)}}, nil
	case availableBytes < framingBytes:
		return nil, fmt.Errorf("a limit of %d bytes is too small for a dead letter; raise the topic's max.message.bytes", maxBatchBytes)
	case repeatedBytes <= availableBytes/2:
		availableBytes -= repeatedBytes
	default:
		keyBytes := len(key)
		if key == nil {
			keyBytes = -1
		}
		loaderHeaders = append(loaderHeaders, kgo.RecordHeader{Key: headerPacked, Value: fmt.Appendf(nil, "%d,%d", keyBytes, len(m.Headers))})
		key, sourceHeaders, payload = nil, nil, slices.Concat(m.Key, m.Headers, m.Value)
	}
	fragments := make([]*kgo.Record, (len(payload)+availableBytes-1)/availableBytes)
	for i := range fragments {
		numbering := []kgo.RecordHeader{{Key: headerFragment, Value: fmt.Appendf(nil, "%d/%d", i+1, len(fragments))}}
		value := payload[i*len(payload)/len(fragments) : (i+1)*len(payload)/len(fragments)]
		headers := slices.Concat(sourceHeaders, loaderHeaders, numbering)
		fragments[i] = &kgo.Record{Partition: m.Partition, Key: key, Value: value, Headers: headers}
	}
	return fragments, nil
}

// fragment is one record of the dead-letter topic. It refers to the record's bytes.
type fragment struct {
	message Message
	// number starts at 1.
	number, count int
	// packedSizes is the value of headerPacked.
	packedSizes string
}

// isWholeMessage reports whether f.message needs no reassembly.
func (f *fragment) isWholeMessage() bool { return f.count == 1 && f.packedSizes == "" }

// reuseString returns value as a string, without an allocation if it equals previous.
func reuseString(previous string, value []byte) string {
	if previous == string(value) {
		return previous
	}
	return string(value)
}

// countSourceHeaders returns the number of headers before the loader's.
func countSourceHeaders(headers record.Headers) (count int) {
	index := 0
	for name := range headers.All() {
		if string(name) == headerTopic {
			count = index
		}
		index++
	}
	return count
}

// parse replaces the fragment with a record of the dead-letter topic, and reports whether the loader
// wrote that record. Consecutive messages mostly have the same strings, which are then reused.
func (f *fragment) parse(r *record.Record) bool {
	previous := f.message
	*f = fragment{message: Message{Record: *r, Written: time.UnixMilli(r.Timestamp)}, number: 1, count: 1}
	m := &f.message
	m.Headers = nil
	remainingSourceHeaders := countSourceHeaders(r.Headers)
	var partitionText, offsetText, timestampText, numbering []byte
	for name, value := range r.Headers.All() {
		if remainingSourceHeaders > 0 {
			m.Headers = m.Headers.Append(string(name), value)
			remainingSourceHeaders--
			continue
		}
		switch string(name) {
		case headerTopic:
			m.Topic = reuseString(previous.Topic, value)
		case headerTopicID:
			m.TopicID = reuseString(previous.TopicID, value)
		case headerPartition:
			partitionText = value
		case headerOffset:
			offsetText = value
		case headerTimestamp:
			timestampText = value
		case headerTable:
			m.Table = reuseString(previous.Table, value)
		case headerStage:
			m.Stage = reuseString(previous.Stage, value)
		case headerColumn:
			m.Column = reuseString(previous.Column, value)
		case headerError:
			m.Error = reuseString(previous.Error, value)
		case headerReason:
			m.Reason = reuseString(previous.Reason, value)
		case headerFragment:
			numbering = value
		case headerPacked:
			f.packedSizes = string(value)
		}
	}
	partition, partitionErr := strconv.ParseUint(string(partitionText), 10, 31)
	sourceOffset, offsetErr := strconv.ParseUint(string(offsetText), 10, 63)
	m.Partition, m.Offset, m.Timestamp = int32(partition), int64(sourceOffset), parseTimestamp(string(timestampText))
	if numbering != nil {
		_, err := fmt.Sscanf(string(numbering), "%d/%d", &f.number, &f.count)
		if err != nil || f.number < 1 || f.number > f.count {
			return false
		}
	}
	return m.Topic != "" && partitionErr == nil && offsetErr == nil
}

// joinValues returns the message, given the values of all its fragments, or false if it is malformed.
func (f *fragment) joinValues(values [][]byte) (Message, bool) {
	m := f.message
	m.Value = bytes.Join(values, nil)
	if f.packedSizes == "" {
		return m, true
	}
	var keyBytes, headerBytes int
	_, err := fmt.Sscanf(f.packedSizes, "%d,%d", &keyBytes, &headerBytes)
	if err != nil || headerBytes < 0 || headerBytes > len(m.Value)-max(keyBytes, 0) {
		return m, false
	}
	if keyBytes >= 0 {
		m.Key, m.Value = m.Value[:keyBytes], m.Value[keyBytes:]
	}
	m.Headers, m.Value = m.Value[:headerBytes], m.Value[headerBytes:]
	return m, true
}

// origin is the incarnation of the source topic, and the table, that a message belongs to.
type origin struct{ topicID, table string }

// fragmentSet identifies the fragments that combine into one message.
type fragmentSet struct {
	origin      origin
	position    offset.Position
	count       int
	packedSizes string
}

// assembler collects fragments until their message is complete.
type assembler struct {
	// discardValues only checks that all fragments exist. The key, value and headers of a message are then
	// those of its last fragment.
	discardValues bool
	// pending has the fragments' values by number.
	pending map[fragmentSet]map[int][]byte
}

// addFragment returns the message that f completes, or false.
func (a *assembler) addFragment(f *fragment) (Message, bool) {
	m := &f.message
	if f.isWholeMessage() {
		return *m, true
	}
	set := fragmentSet{origin: origin{m.TopicID, m.Table}, position: m.Position, count: f.count, packedSizes: f.packedSizes}
	if a.pending[set] == nil {
		a.pending[set] = map[int][]byte{}
	}
	byNumber := a.pending[set]
	byNumber[f.number] = nil
	if !a.discardValues {
		byNumber[f.number] = bytes.Clone(m.Value)
	}
	if len(byNumber) < f.count {
		return Message{}, false
	}
	delete(a.pending, set)
	if a.discardValues {
		return *m, true
	}
	values := make([][]byte, f.count)
	for number, value := range byNumber {
		values[number-1] = value
	}
	return f.joinValues(values)
}
