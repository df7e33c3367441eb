package oracle

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Row is a row of the table, as it is produced.
type Row struct {
	ID   uint64 `json:"id"`
	Day  uint32 `json:"day"`
	Note string `json:"note"`
}

// EncodeRows returns the record value that contains the rows.
func EncodeRows(rows ...Row) []byte {
	encoded, _ := json.Marshal(rows) // Every field can be encoded.
	if len(rows) == 1 {
		return encoded[1 : len(encoded)-1] // A single row is an object, not an array.
	}
	return encoded
}

// decodeRows is the inverse of EncodeRows. It returns nil for a value that must be dead-lettered.
func decodeRows(value []byte) (rows []Row) {
	var row Row
	if json.Unmarshal(value, &row) == nil {
		return []Row{row}
	}
	if json.Unmarshal(value, &rows) == nil {
		return rows
	}
	return nil
}

// Generator creates records with unique keys and row IDs. It is not safe for concurrent use.
type Generator struct{ recordCount, rowCount uint64 }

// NextRow returns a new row.
func (g *Generator) NextRow() Row {
	g.rowCount++
	return Row{ID: g.rowCount, Day: uint32(g.rowCount % 3), Note: fmt.Sprintf("note %x", g.rowCount*0x9e3779b97f4a7c15)}
}

// NextRecords returns n records, distributed over the partitions. Of every 23, two are poison, one is a
// tombstone, and two have three rows, which go to three of the table's partitions.
func (g *Generator) NextRecords(topic string, partitionCount, n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		g.recordCount++
		r := &kgo.Record{Topic: topic, Partition: int32(g.recordCount % uint64(partitionCount)), Key: strconv.AppendUint(nil, g.recordCount, 10)}
		switch g.recordCount % 23 {
		case 4:
			r.Value = fmt.Appendf(nil, `{"id":%d,"note":"cut`, g.recordCount)
		case 15:
			r.Value = fmt.Appendf(nil, `[%s,{"id":-1}]`, EncodeRows(g.NextRow()))
		case 9:
		case 2, 18:
			r.Value = EncodeRows(g.NextRow(), g.NextRow(), g.NextRow())
		default:
			r.Value = EncodeRows(g.NextRow())
		}
		records[i] = r
	}
	return records
}
