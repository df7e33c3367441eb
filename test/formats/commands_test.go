package formats

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/devstack"
	"loader/internal/dlq"
	"loader/internal/record"
	"loader/internal/testkit"
)

func TestBackfillVerifyAndReplay(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, r *route, _ *devstack.Registry, format string) {
		records := slices.Concat(readFixture(t, format+"-prefix"), readFixture(t, format+"-header"))
		records[3].Key = []byte{0, 0, 0, 0, 1, 0xff}
		r.produce(records...)
		r.runCommand(0, r.buildArgs("backfill"), "rows loaded 8", "dead-lettered 2")
		r.Exec("ALTER TABLE t DELETE WHERE _offset = 1 SETTINGS mutations_sync = 1")
		r.Exec("ALTER TABLE t UPDATE total = 1 WHERE _offset = 5 SETTINGS mutations_sync = 1")
		r.runCommand(3, r.buildArgs("verify"), "matching 6", "missing 1 at 0:1", "different 1 at 0:5", "dead-lettered 2", "--format="+format)
		r.Exec("ALTER TABLE t DELETE WHERE _offset = 5 SETTINGS mutations_sync = 1")
		r.runCommand(0, r.buildArgs("backfill"), "rows loaded 2", "already in the table 6")
		r.assertRows(selectOrders+" ORDER BY _offset", slices.Repeat(listExpectedOrders(), 2)...)

		// Listing and exporting need no schema.
		r.runCommand(0, r.buildArgs("dlq list", "--schema-registry="), "2 open, 0 resolved", `"\x00\x00\x00\x00`)
		exported := r.runCommand(0, r.buildArgs("dlq export", "--schema-registry=")).Stdout
		assertExported(t, exported, records[3], records[8])
		deadLetters := r.writeFile([]byte(exported))
		r.runCommand(3, r.buildArgs("check", deadLetters), "record 1: column priority", "record 2: column priority", "0 good")

		r.Exec("ALTER TABLE t MODIFY COLUMN priority UInt16 DEFAULT 5")
		first, _, _ := strings.Cut(exported, "\n")
		r.runCommand(0, r.buildArgs("dlq replay", r.writeFile([]byte(first))), "rows loaded 1")
		r.runCommand(0, r.buildArgs("dlq replay"), "rows loaded 1", "already in the table 1")
		r.assertRows("SELECT _offset, priority, note FROM t WHERE id = 4 ORDER BY _offset", "3 | 256 | crème 🍮", "8 | 256 | crème 🍮")
		r.runCommand(0, r.buildArgs("verify"), "matching 8", "resolved 2")
	})
}

func assertExported(t *testing.T, text string, expected ...*kgo.Record) {
	t.Helper()
	var got, sent [][3][]byte
	testkit.Must(t, dlq.Import(strings.NewReader(text), func(l *dlq.Message) error {
		got = append(got, [3][]byte{l.Key, l.Value, l.Headers})
		return nil
	}))
	for _, r := range expected {
		var headers record.Headers
		for _, h := range r.Headers {
			headers = headers.Append(h.Key, h.Value)
		}
		sent = append(sent, [3][]byte{r.Key, r.Value, headers})
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("exported %q, expected %q", got, sent)
	}
}

func TestBinaryDeadLetterCanBeReplayedAsJSON(t *testing.T) {
	t.Parallel()
	r := newRoute(t, orderColumns, "--format", "avro", "--schema-registry", startRegistry(t).URL())
	r.produce(readFixture(t, "avro-header")[3])
	r.runCommand(0, r.buildArgs("backfill"), "dead-lettered 1")
	position, _, _ := strings.Cut(r.runCommand(0, r.buildArgs("dlq export")).Stdout, `"value_base64"`)
	r.runCommand(0,
		r.buildArgs("dlq replay", "--format", "json", r.writeFile([]byte(position+`"value":{"id":4,"priority":255}}`))), "rows loaded 1")
	r.assertRows("SELECT id, priority, _offset FROM t", "4 | 255 | 0")
}

func TestCheckReadsLengthPrefixedValues(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, r *route, _ *devstack.Registry, format string) {
		records := slices.Insert(readFixture(t, format+"-prefix"), 0, &kgo.Record{})
		data := encodeLengthPrefixed(records...)
		r.runCommand(3, r.buildArgs("check", r.writeFile(data)), "record 5: column priority", "5 records: 4 good (4 rows), 1 bad")
		r.runCommand(3, r.buildArgs("check", "--max-record-size", "60B", r.writeFile(data)), "record 3: the record is larger", "3 good")
		r.runCommand(1, r.buildArgs("check", r.writeFile(data[:len(data)-1])), "ends inside record 6")
		r.runCommand(1, r.buildArgs("check", r.writeFile(slices.Concat(records[1].Value, []byte("\n"), records[2].Value))), "kcat -f '%R%s'")
		r.runCommand(3, r.buildArgs("check", "--format", "json", r.writeFile(encodeLengthPrefixed(readFixture(t, "json-prefix")...))),
			"record 4: column priority", "4 good")
	})
}

func TestCheckReadsAvroContainerFiles(t *testing.T) {
	t.Parallel()
	r := newRoute(t, readingColumns, "--format", "avro")
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		r.runCommand(3, r.buildArgs("check", "testdata/reading-"+codec+".avro"), "record 4: column day", "4 records: 3 good (3 rows), 1 bad")
	}
	data, err := os.ReadFile("testdata/reading-deflate.avro")
	testkit.Must(t, err)
	r.runCommand(1, r.buildArgs("check", "--format", "json", r.writeFile(data)), "--format avro")
	r.runCommand(1, r.buildArgs("check", r.writeFile(data[:len(data)-20])), "after record 2")
	r.runCommand(1, r.buildArgs("check", r.writeFile(data[:100])), "header")
	r.runCommand(1, r.buildArgs("check", r.writeFile(bytes.Replace(data, []byte("\x0edeflate"), []byte("\x04xz"), 1))), `codec "xz"`)
}
