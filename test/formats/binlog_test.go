package formats

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// transaction builds change events that all have one pos.
type transaction struct {
	connector string
	records   []*kgo.Record
}

func (txn *transaction) addChange(op string, row int, before, after string) {
	txn.records = append(txn.records, &kgo.Record{Value: fmt.Appendf(nil,
		`{"op":%q,"before":%s,"after":%s,"source":{"connector":%q,"file":"bin.000003","pos":7702,"row":%d}}`, op, before, after,
		txn.connector, row)})
}

func formatOrder(id int, state string, amount int) string {
	return fmt.Sprintf(`{"id":%d,"state":%q,"amount":%d}`, id, state, amount)
}

func TestBinlogTransactionWithOnePosIsReplicated(t *testing.T) {
	t.Parallel()
	const insertCount = 5000
	for _, c := range []struct{ connector, versionType string }{{"mariadb", "UInt64"}, {"mysql", "UInt64"}, {"mariadb", "UInt128"}} {
		t.Run(c.connector+" "+c.versionType, func(t *testing.T) {
			t.Parallel()
			r := newRouteWithTable(t, "(id UInt32, state String, amount UInt8, version "+c.versionType+", deleted UInt8) "+
				"ENGINE = ReplacingMergeTree(version, deleted) ORDER BY (lower(state), id)", "--unwrap", "debezium", "--delivery", "at-least-once")
			txn := transaction{connector: c.connector}
			for id := range insertCount {
				txn.addChange("c", id%300, "null", formatOrder(id, "new", 1))
			}
			txn.addChange("u", 0, formatOrder(1, "new", 1), formatOrder(1, "new", 2))
			txn.addChange("d", 0, formatOrder(2, "new", 1), "null")
			txn.addChange("u", 0, formatOrder(3, "new", 1), formatOrder(3, "paid", 1))
			txn.addChange("u", 0, formatOrder(4, "new", 1), formatOrder(4, "NEW", 1))   // The sorting key is unchanged.
			txn.addChange("u", 0, formatOrder(5, "new", 1), formatOrder(5, "new", 300)) // A dead letter.
			txn.addChange("u", 0, formatOrder(5, "new", 300), formatOrder(5, "new", 3))
			r.produce(txn.records...)
			assertTableState := func() {
				t.Helper()
				r.assertRows("SELECT id, state, amount FROM t FINAL WHERE id BETWEEN 1 AND 5 ORDER BY id",
					"1 | new | 2", "3 | paid | 1", "4 | NEW | 1", "5 | new | 3")
				r.assertRows("SELECT count() FROM t FINAL", fmt.Sprint(insertCount-1))
			}

			r.runCommand(0, r.buildArgs("backfill", "--to", "0:5001"))
			r.runCommand(0, r.buildArgs("backfill", "--from", "0:5001"), "dead-lettered 1")
			assertTableState()
			r.runCommand(0, r.buildArgs("backfill", "--group", r.Group+".again", "--from", "earliest", "--to", "0:10"), "rows loaded 10")
			assertTableState()
			r.Exec("ALTER TABLE t MODIFY COLUMN amount UInt16")
			r.runCommand(0, r.buildArgs("dlq replay"), "rows loaded 1")
			assertTableState()
			r.Exec("OPTIMIZE TABLE t FINAL")
			assertTableState()
		})
	}
}
