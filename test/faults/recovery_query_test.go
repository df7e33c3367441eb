package faults

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"loader/internal/offset"
	"loader/internal/testkit"
)

// One partition has a long history in the table, and every other has one record to load at offset 0.
func TestRecoveryQuerySkipsTheHistoryOfABusyPartition(t *testing.T) {
	t.Parallel()
	for _, partitionCount := range []int{16, 17, 100} {
		t.Run(fmt.Sprint(partitionCount), func(t *testing.T) {
			const historyRows = 100_000
			r := newTableRoute(t, nil, createIDTable+" SETTINGS index_granularity = 512")
			r.Topic = r.CreateTopic(partitionCount, nil)
			records := make([]*kgo.Record, historyRows+partitionCount)
			for i := range records {
				records[i] = &kgo.Record{Topic: r.Topic, Partition: int32(max(i-historyRows, 0)), Value: fmt.Appendf(nil, `{"id":%d}`, i)}
			}
			r.ProduceRecords(records...)
			topics, err := r.Admin().ListTopics(t.Context(), r.Topic)
			testkit.Must(t, err)
			r.Exec(fmt.Sprintf("INSERT INTO t (id, _topic, _topic_id, _offset) SELECT number, '%s', '%s', number FROM numbers(%d)",
				r.Topic, offset.TopicID(topics[r.Topic].ID), historyRows))
			var commits kadm.Offsets
			commits.AddOffset(r.Topic, 0, historyRows, -1)
			testkit.Must(t, r.Admin().CommitAllOffsets(t.Context(), r.Group, commits))

			r.startLoader()
			r.WaitForDrain()
			r.assertRowsOnce(map[string]int{"t": len(records)})
			r.Exec("SYSTEM FLUSH LOGS")
			rowsRead := r.QueryInt("SELECT max(read_rows) FROM system.query_log WHERE current_database = currentDatabase() " +
				"AND type = 'QueryFinish' AND position(query, 'query_log') = 0 AND position(query, '" + recoveryQueryPattern + "') > 0")
			if rowsRead == 0 || rowsRead > 2048 {
				t.Errorf("the recovery query read %d rows, expected a few granules of 512", rowsRead)
			}
		})
	}
}
