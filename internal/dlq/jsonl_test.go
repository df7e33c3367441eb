package dlq

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"loader/internal/record"
)

func FuzzExportIsPrintableAndRestoresEveryByte(f *testing.F) {
	seeds := []string{
		"", `{"a":"<&>"}`, `{"a": 1.50}`, `"text"`, "null", "[1]", "\xff\x00",
		"{\"a\":\"\u009b\u2028\U000e0041\ufffd\"}", `{"a":"\ud800"}`,
	}
	for _, seed := range seeds {
		f.Add([]byte(seed), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, value, key []byte) {
		expected := Message{TopicID: "id", Record: record.Record{
			Topic: "t", Partition: 1, Offset: 1 << 60, Timestamp: -1, Key: key, Value: append([]byte{}, value...),
			Headers: record.Headers{}.Append(string(key), value).Append("null", nil),
		}}
		var line, pretty bytes.Buffer
		if err := Export(&line, &expected); err != nil {
			t.Fatal(err)
		}
		text := line.Bytes()[:line.Len()-1]
		if !utf8.Valid(text) || bytes.ContainsFunc(text, isUnprintable) {
			t.Fatalf("exported %q", text)
		}
		if err := json.Indent(&pretty, line.Bytes(), "", "\t"); err != nil {
			t.Fatal(err)
		}
		for _, file := range []*bytes.Buffer{&line, &pretty} {
			var actual Message
			err := Import(file, func(m *Message) error {
				actual = *m
				return nil
			})
			if err != nil || !reflect.DeepEqual(actual, expected) {
				t.Fatalf("imported %+v, %v; expected %+v", actual, err, expected)
			}
		}
	})
}
