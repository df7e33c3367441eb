package load

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

func TestInputCases(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/inputs.jsonl")
	testkit.Must(t, err)
	for line := range strings.Lines(string(text)) {
		var c struct {
			Name, Columns, Clauses string
			Records                []*string
			Select                 []string
			Rows                   [][]*string
			Dead                   []int
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			r := createRoute(t, testkit.New(t), "t", c.Columns, c.Clauses)
			var records []*kgo.Record
			for _, value := range c.Records {
				record := &kgo.Record{Topic: r.Topic}
				if value != nil {
					record.Value = append([]byte{}, *value...)
				}
				records = append(records, record)
			}
			r.ProduceRecords(records...)
			r.runUntilDrained()

			var expected []string
			for _, row := range c.Rows {
				values := make([]string, len(row))
				for i, value := range row {
					values[i] = `\N`
					if value != nil {
						values[i] = *value
					}
				}
				expected = append(expected, strings.Join(values, " | "))
			}
			r.assertRows("toString("+strings.Join(c.Select, "), toString(")+")", expected...)
			r.assertDeadLetters(c.Dead...)
		})
	}
}
