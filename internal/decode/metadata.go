package decode

import (
	"strconv"

	"loader/internal/decode/debezium"
	"loader/internal/decode/envelope"
	"loader/internal/decode/framing"
	"loader/internal/decode/tree"
	"loader/internal/record"
)

// metadataWriter fills the columns that no single field of the row fills: from the Kafka record, from
// the envelope, and _extra. The methods that return a bool return false with the row's error set.
type metadataWriter struct {
	row      *rowState
	columns  []metadataColumn
	envelope envelope.Metadata // of the current payload

	json         *jsonTraversal
	envelopeTree treeTraversal
	digits       [20]byte // scratch
}

type metadataColumn struct {
	state      *columnState
	exclusions *keyMatcher // inside a value from the envelope; may be nil
}

func (m *metadataWriter) init(row *rowState, json *jsonTraversal) {
	m.row, m.json = row, json
	m.envelopeTree.init(row, json)
	for i := range row.columns {
		c := metadataColumn{state: &row.columns[i]}
		if paths := c.state.envelopeExclusions; paths != nil {
			c.exclusions = newKeyMatcher(*paths, "")
		}
		if c.state.source != fromBody {
			m.columns = append(m.columns, c)
		}
	}
}

func (m *metadataWriter) fillColumns(r *record.Record) bool {
	for _, column := range m.columns {
		var ok bool
		switch c := column.state; c.source {
		case fromTimestamp:
			ok = m.putTimestamp(c, r.Timestamp)
		case fromExtra:
			ok = m.putValue(c, m.row.extra.finish())
		case fromKey:
			ok = m.putValue(c, r.Key)
		case fromHeader:
			ok = m.putValue(c, framing.FindHeader(r.Headers, c.headerName))
		case fromEnvelope:
			ok = m.putEnvelopeValue(c, column.exclusions, r.Headers)
		case fromVersion:
			ok = m.putVersion(c, r.Offset)
		case fromDeleted:
			ok = m.putDeleted(c)
		case fromOffset:
			ok = m.putNumber(c, r.Offset)
		default:
			ok = m.putHeaders(c, r.Headers)
		}
		if !ok {
			return false
		}
	}
	return true
}

// putValue fills a column from text, which is nil if the value is absent, and JSON if the column's type is composite.
func (m *metadataWriter) putValue(c *columnState, text []byte) bool {
	row := m.row
	if text == nil || len(text) == 0 && !c.writer.acceptsEmpty {
		return row.putAbsent(c)
	}
	if c.writer.isComposite() {
		return m.json.decodeColumnDocument(c, text)
	}
	// Kafka Connect's converter did not write this text, so it is not base64.
	wasSchemaless := row.isSchemaless
	row.isSchemaless = false
	reason := row.putText(c.writer, text)
	row.isSchemaless = wasSchemaless
	if reason == "" {
		reason = row.applyValueRules(c)
	}
	return reason == "" || row.acceptUnless(reason, c, text)
}

func (m *metadataWriter) putNumber(c *columnState, number int64) bool {
	return m.putValue(c, strconv.AppendInt(m.digits[:0], number, 10))
}

func (m *metadataWriter) putTimestamp(c *columnState, millis int64) bool {
	if millis < 0 {
		return m.row.putAbsent(c)
	}
	w := c.writer
	if !w.isInstant() {
		return m.putNumber(c, millis)
	}
	reason := string(w.scalar.FromInstant(w.fixed.Extend(), millis/1000, uint32(millis%1000)*1e6))
	w.putValid()
	if reason == "" && c.hasRules {
		reason = m.row.applyValueRules(c)
	}
	return reason == "" || m.row.acceptUnless(reason, c, strconv.AppendInt(nil, millis, 10))
}

// putHeaders fills a map of all headers, or an array of their names or of their values.
func (m *metadataWriter) putHeaders(c *columnState, headers record.Headers) bool {
	children, count := c.writer.children, 0
	for name, value := range headers.All() {
		if c.source != fromHeaderValues && !m.putHeaderText(c, children[0], name) {
			return false
		}
		if c.source != fromHeaderNames && !m.putHeaderText(c, children[len(children)-1], value) {
			return false
		}
		count++
	}
	c.writer.array.Put(count)
	c.markPresent()
	return true
}

func (m *metadataWriter) putHeaderText(c *columnState, w *columnWriter, text []byte) bool {
	row, reason := m.row, ""
	if text == nil {
		w.putNull()
	} else {
		reason = row.putText(w, text)
	}
	if reason == "" && !row.memory.reserve(w.emptyBytes) {
		row.failTooLarge(0)
		return false
	}
	return row.acceptUnless(reason, c, text)
}

func (m *metadataWriter) putVersion(c *columnState, kafkaOffset int64) bool {
	w := c.writer
	reason := debezium.WriteVersion(w.fixed.Extend(), w.scalar, m.envelope, kafkaOffset)
	w.putValid()
	c.markPresent()
	return m.row.acceptUnless(reason, c, nil)
}

func (m *metadataWriter) putDeleted(c *columnState) bool {
	if m.envelope.Operation.IsDelete() {
		return m.putNumber(c, 1)
	}
	return m.putNumber(c, 0)
}

// putEnvelopeValue fills a column from a path inside the envelope, or from the equivalent header.
func (m *metadataWriter) putEnvelopeValue(c *columnState, exclusions *keyMatcher, headers record.Headers) bool {
	row, t, i := m.row, m.envelope.Tree, m.envelope.Index
	if t == nil {
		return m.putValue(c, framing.FindHeader(headers, c.headerName))
	}
	for _, segment := range c.envelopePath {
		i = m.findChild(t, i, segment)
		if i < 0 {
			return row.putAbsent(c)
		}
	}
	// A change event's source block contains no decimals.
	wasSchemaless := row.isSchemaless
	if len(c.envelopePath) > 0 && c.envelopePath[0].normalized == "source" {
		row.isSchemaless = false
	}
	m.envelopeTree.tree = t
	end := m.envelopeTree.fields.decodeColumn(c, exclusions, i, 0)
	row.isSchemaless = wasSchemaless
	return row.errors.checkTree(t) && end >= 0
}

// findChild returns the index of a member or an element of the value at i, or -1.
func (m *metadataWriter) findChild(t *tree.Tree, i int, segment pathSegment) int {
	firstChar := t.FirstChar(i)
	if firstChar == '{' && segment.index < 0 {
		return m.findMember(t, t.Expand(i), segment)
	}
	if firstChar != '[' || segment.index < 0 {
		return -1
	}
	index := 0
	for element := range t.Elements(t.Expand(i)) {
		if index == segment.index {
			return element
		}
		index++
	}
	return -1
}

// findMember returns the first member with the exact name, or else the last with the normalized name, or -1.
func (m *metadataWriter) findMember(t *tree.Tree, object int, segment pathSegment) int {
	for name, value := range t.Members(object) {
		if string(name) == segment.name {
			return value
		}
	}
	found := -1
	for name, value := range t.Members(object) {
		if string(m.row.keys.normalize(name)) == segment.normalized {
			found = value
		}
	}
	return found
}
