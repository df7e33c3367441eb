package load

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/testkit"
)

// Background records have IDs starting at this value, and fields derived from their IDs.
const firstBackgroundID = 1000

// startBackgroundProducer sends records to partition 1 until the returned function is called, which
// returns their number.
func (r *route) startBackgroundProducer() (stopProducer func() int) {
	client := r.NewKafkaClient()
	ctx, cancel := context.WithCancel(r.t.Context())
	var err error
	sent := make(chan int, 1)
	go func() {
		id := firstBackgroundID
		for ; ctx.Err() == nil && err == nil; time.Sleep(5 * time.Millisecond) {
			var records []*kgo.Record
			for end := id + 10; id < end; id++ {
				records = append(records, &kgo.Record{Topic: r.Topic, Partition: 1,
					Value: fmt.Appendf(nil, `{"id":%d,"gone":"g","n":%d,"kind":"a","tail":"t%[1]d"}`, id, id%200)})
			}
			err = client.ProduceSync(r.t.Context(), records...).FirstErr()
		}
		sent <- id - firstBackgroundID
	}()
	r.t.Cleanup(cancel)
	return func() int {
		cancel()
		n := <-sent
		testkit.Must(r.t, err)
		return n
	}
}

func TestSchemaChangesUnderLoad(t *testing.T) {
	t.Parallel()
	r := newRouteForTable(t, newRoute(t, "id UInt32, gone String, old String, n UInt8, kind Enum8('a' = 1), tail String").Env, "t", 2)
	proxy := r.NewProxy()
	p := r.startRun("--flush-interval", "100ms", "--clickhouse", proxy.URL, "--inserts", "1")
	stopProducer := r.startBackgroundProducer()
	testkit.WaitUntil(t, "the first rows", func() bool { return r.CountRows() > 0 })
	for id, step := range []struct{ change, fields string }{
		{"ADD COLUMN added String AFTER id", `"added":"new"`},
		{"DROP COLUMN gone", `"gone":"x","old":"o"`},
		{"RENAME COLUMN old TO renamed", `"renamed":"r"`},
		{"MODIFY COLUMN n UInt32", `"n":70000`},
		{"MODIFY COLUMN kind Enum8('a' = 1, 'b' = 2)", `"kind":"b"`},
		{"MODIFY COLUMN added DEFAULT 'd'", `"tail":"t"`},
	} {
		release := func() {}
		// If one of these runs during any client's insert, the server leaves a part with the old column (see
		// docs/operations.md), so each runs just before the loader's next insert.
		if strings.HasPrefix(step.change, "DROP") || strings.HasPrefix(step.change, "RENAME") {
			insert := proxy.Delay("INSERT INTO")
			insert.Wait()
			release = insert.Release
		}
		r.Exec("ALTER TABLE t " + step.change)
		release()
		r.produce(fmt.Sprintf(`{"id":%d,%s}`, id, step.fields))
		testkit.WaitUntil(t, "the record after "+step.change, func() bool { return r.FetchCommits(r.Group, r.Topic)[0] > int64(id) })
	}
	backgroundCount := stopProducer()
	r.WaitForDrain()
	stopLoader(t, p)

	r.assertDeadLetters()
	testkit.AssertEqual(t, "rows sent after each change",
		r.QueryLines(fmt.Sprint("SELECT added, renamed, n, kind FROM t WHERE id < ", firstBackgroundID, " ORDER BY id")),
		[]string{"new |  | 0 | a", " | o | 0 | a", " | r | 0 | a", " |  | 70000 | a", " |  | 0 | b", "d |  | 0 | a"})
	testkit.AssertEqual(t, "background row count and correct row count", r.QueryLines(fmt.Sprint("SELECT count(), uniqExactIf(id, "+
		"n = id % 200 AND kind = 'a' AND renamed = '' AND tail = concat('t', toString(id))) FROM t WHERE id >= ", firstBackgroundID)),
		[]string{fmt.Sprint(backgroundCount, " | ", backgroundCount)})
}

// The insert was planned for the old table, and reaches the altered table.
func TestSchemaChangeJustBeforeAnInsert(t *testing.T) {
	t.Parallel()
	for change, expected := range map[string]string{
		"DROP COLUMN a":                       "1 | 300 | x",
		"RENAME COLUMN a TO c":                "1 | one | 300 | x",
		"ADD COLUMN c UInt8 DEFAULT 7 FIRST":  "7 | 1 | one | 300 | x",
		"MODIFY COLUMN b Int64":               "1 | one | 300 | x",
		"MODIFY COLUMN e Enum8('w'=0, 'x'=1)": "1 | one | 300 | x",
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, "id UInt32, a String, b UInt16, e Enum8('x' = 1)")
			r.produce(`{"id":1,"a":"one","b":300,"e":"x"}`)
			proxy := r.NewProxy()
			insert := proxy.Delay("INSERT INTO")
			r.startRun("--clickhouse", proxy.URL)
			insert.Wait()
			r.Exec("ALTER TABLE t " + change)
			insert.Release()
			r.WaitForDrain()
			r.assertRows("* EXCEPT '^_'", expected)
			r.assertDeadLetters()
		})
	}
}
