package dlq

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"loader/internal/jsonline"
	"loader/internal/record"
)

// entry is one message in an exported file.
type entry struct {
	Topic     string        `json:"topic"`
	TopicID   string        `json:"topic_id"`
	Partition *int32        `json:"partition"`
	Offset    *int64        `json:"offset"`
	Timestamp string        `json:"timestamp"`
	Column    string        `json:"column"`
	Error     string        `json:"error"`
	Key       *blob         `json:"key,omitempty"`
	Headers   []headerEntry `json:"headers,omitempty"`
	// Value is the record itself if that is compact and printable JSON, so that it can be edited as such.
	// Otherwise it is a string, or ValueBase64 takes its place.
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
}

type headerEntry struct {
	Name  blob  `json:"name"`
	Value *blob `json:"value"`
}

// blob is bytes as a string, or as {"base64": ...} if they are not UTF-8.
type blob []byte

type encodedBlob struct {
	Base64 []byte `json:"base64"`
}

func (b blob) MarshalJSON() ([]byte, error) {
	if !utf8.Valid(b) {
		return json.Marshal(encodedBlob{b})
	}
	return jsonline.Marshal(string(b))
}

func (b *blob) UnmarshalJSON(data []byte) error {
	var text string
	var encoded encodedBlob
	if json.Unmarshal(data, &text) == nil {
		*b = append(blob{}, text...)
		return nil
	}
	if json.Unmarshal(data, &encoded) != nil || encoded.Base64 == nil {
		return errors.New(`a key or a header must be a string or {"base64": "..."}`)
	}
	*b = encoded.Base64
	return nil
}

func newNullableBlob(b []byte) *blob {
	if b == nil {
		return nil
	}
	return new(blob(b))
}

func (b *blob) toBytes() []byte {
	if b == nil {
		return nil
	}
	return *b
}

// Export writes a message as one line of JSON, from which Import restores every byte.
func Export(w io.Writer, m *Message) (err error) {
	e := entry{
		Topic: m.Topic, TopicID: m.TopicID, Partition: &m.Partition, Offset: &m.Offset,
		Timestamp: formatTimestamp(m.Timestamp), Column: m.Column, Error: m.Error, Key: newNullableBlob(m.Key),
	}
	for name, value := range m.Headers.All() {
		e.Headers = append(e.Headers, headerEntry{name, newNullableBlob(value)})
	}
	switch {
	case !utf8.Valid(m.Value):
		e.ValueBase64 = m.Value
	case isEmbeddable(m.Value):
		e.Value = m.Value
	default:
		e.Value, err = blob(m.Value).MarshalJSON()
		if err != nil {
			return err
		}
	}
	return jsonline.Write(w, e)
}

func isUnprintable(r rune) bool { return !strconv.IsPrint(r) }

// isEmbeddable reports whether a value is a JSON object that survives an export byte for byte.
func isEmbeddable(value []byte) bool {
	var compact bytes.Buffer
	isCompactJSON := json.Compact(&compact, value) == nil && compact.Len() == len(value)
	return isCompactJSON && value[0] == '{' && !bytes.ContainsFunc(value, isUnprintable)
}

// lineCounter finds the line of an offset that is not far behind what has been read.
type lineCounter struct {
	reader    io.Reader
	readBytes int64
	// passedLineCount is the number of newlines before the last offset looked up, and newlines the
	// offsets of the others.
	passedLineCount int
	newlines        []int64
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	for i, b := range p[:n] {
		if b == '\n' {
			c.newlines = append(c.newlines, c.readBytes+int64(i))
		}
	}
	c.readBytes += int64(n)
	return n, err
}

func (c *lineCounter) findLineNumber(offset int64) int {
	for ; len(c.newlines) > 0 && c.newlines[0] < offset; c.newlines = c.newlines[1:] {
		c.passedLineCount++
	}
	return c.passedLineCount + 1
}

// Import reads an exported file, also after it has been edited or pretty-printed.
func Import(r io.Reader, fn func(*Message) error) error {
	lines := &lineCounter{reader: r}
	decoder := json.NewDecoder(lines)
	for {
		decoder.More() // moves to the start of the entry
		line := lines.findLineNumber(decoder.InputOffset())
		var text json.RawMessage
		err := decoder.Decode(&text)
		if errors.Is(err, io.EOF) {
			return nil
		}
		var m *Message
		if err == nil {
			m, err = parseEntry(text)
		}
		if err == nil {
			err = fn(m)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func parseEntry(text []byte) (*Message, error) {
	if text[0] != '{' {
		return nil, errors.New("expected one JSON object for each dead letter, as `loader dlq export` writes them")
	}
	if !utf8.Valid(text) { // The decoder would put U+FFFD in place of such bytes.
		return nil, errors.New("the text is not UTF-8; save the file in that encoding")
	}
	var e entry
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&e)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be a JSON %s; write it as it was exported", typeErr.Field, typeErr.Value)
	}
	if err != nil {
		return nil, err
	}
	return e.toMessage()
}

func (e entry) toMessage() (*Message, error) {
	if e.Partition == nil || e.Offset == nil || *e.Partition < 0 || *e.Offset < 0 || e.TopicID == "" {
		return nil, errors.New("topic_id, partition and offset must stay as they were exported")
	}
	if (e.Value == nil) == (e.ValueBase64 == nil) {
		return nil, errors.New("expected either value or value_base64; delete the line to omit a dead letter")
	}
	if e.Timestamp != "" && parseTimestamp(e.Timestamp) < 0 {
		return nil, fmt.Errorf("timestamp %q: expected a time such as 2025-03-01T12:00:00.000Z", e.Timestamp)
	}
	m := &Message{TopicID: e.TopicID, Column: e.Column, Error: e.Error, Record: record.Record{
		Topic: e.Topic, Partition: *e.Partition, Offset: *e.Offset, Timestamp: parseTimestamp(e.Timestamp),
		Key: e.Key.toBytes(), Value: e.ValueBase64,
	}}
	for _, h := range e.Headers {
		m.Headers = m.Headers.Append(string(h.Name), h.Value.toBytes())
	}
	if e.Value == nil {
		return m, nil
	}
	if e.Value[0] == '"' {
		return m, (*blob)(&m.Value).UnmarshalJSON(e.Value)
	}
	// Only compact JSON is exported as such, so any whitespace was added by an editor.
	var compact bytes.Buffer
	err := json.Compact(&compact, e.Value)
	m.Value = compact.Bytes()
	return m, err
}
