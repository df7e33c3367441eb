package decode

import (
	"strings"
	"testing"

	"loader/internal/decode/debezium"
	"loader/internal/table"
)

// newRenamedTable takes, for each renamed column, its current and former names, newest first.
func newRenamedTable(spec string, histories ...string) *table.Table {
	definition := newTable(spec)
	for _, history := range histories {
		names := strings.Fields(history)
		definition.Column(names[0]).FormerNames = names[1:]
	}
	return definition
}

func TestFormerNameMatchesColumn(t *testing.T) {
	expectInBothTraversals(t, newRenamedTable("total UInt8; _extra String", "total net_sum old.sum"), Options{},
		`{"net_sum":1}`, `1`, "", `{"NetSum":1}`, `1`, "", `{"old":{"sum":1}}`, `1`, "",
		`{"net_sum":1,"TOTAL":2}`, `2 {"net_sum":1}`, "net_sum",
		`{"total":2,"net_sum":"x"}`, `2 {"net_sum":"x"}`, "net_sum",
		`{"old.sum":1,"netSum":2}`, `2 {"old.sum":1}`, "old.sum",
		`{"netSum":1,"NetSum":2}`, `!two keys`, "")
	expectInBothTraversals(t, newRenamedTable("body String; doc String; user_id UInt8; k String", "body payload_json", "doc doc_json",
		"user_id userId", "k _key"), Options{},
		`{"payload":"a","doc":"b","userId":1,"key":"c"}`, `"a" "b" 1 ""`, "key")
}

func TestCurrentNameHasPrecedenceOverFormerName(t *testing.T) {
	definition := newRenamedTable("total UInt8; Sum UInt8", "total sum")
	expectInBothTraversals(t, definition, Options{}, `{"sum":1}`, `0 1`, "")
	expectInBothTraversals(t, definition, Options{Exclude: []string{"Sum"}}, `{"sum":1}`, `!no field matches`, "")

	shared := newRenamedTable("b UInt8; c UInt8", "b a", "c x a")
	expectInBothTraversals(t, shared, Options{}, `{"a":1}`, `!fits both b and c`, "")
	expectCompileError(t, shared, Options{Require: []string{"a"}}, "a former name of both b and c")
}

func TestFormerNameMatchesNestedMember(t *testing.T) {
	expectInBothTraversals(t, newRenamedTable("n.id Array(UInt8); n.price Array(UInt8)", "n.id m.id", "n.price n.cost m.cost"), Options{},
		`{"n":[{"id":1,"cost":2}]}`, `[1] [2]`, "", `{"m":[{"id":1,"Cost":2}]}`, `[1] [2]`, "",
		`{"n":{"id":[1],"cost":[2]}}`, `[1] [2]`, "", `{"n.id":[1],"n.cost":[2]}`, `[1] [2]`, "",
		`{"n":[{"cost":2,"Price":3},{"Price":4,"cost":5},{"cost":6,"price":7}]}`, `[0,0,0] [3,4,7]`, "n.cost")
}

func TestOptionsAcceptFormerName(t *testing.T) {
	definition := newRenamedTable("owner String; day Date; contact String; id UInt8; _extra String", "owner user", "day date",
		"contact email", "id number")
	o := Options{
		Map: map[string]string{"user": "a.b"}, Units: map[string]string{"date": "days"}, Exclude: []string{"email"}, Require: []string{"number"},
	}
	expectInBothTraversals(t, definition, o,
		`{"a":{"b":"x"},"date":2,"email":"y","contact":"y","number":1}`, `"x" "1970-01-03" 1`, "",
		`{"date":2}`, `!column id: required`, "")
	expectOutcome(t, "the caller's options", o.Map["user"]+" "+o.Exclude[0], "a.b email")
	expectCompileError(t, definition, Options{Map: map[string]string{"user": "a", "owner": "b"}},
		"--map owner: the column also has a value under a former name")
}

func TestEnvelopesMatchFormerNames(t *testing.T) {
	d := newReplacingDecoder(t, "id UInt8; status String; operation String", "status, id", Options{}, func(definition *table.Table) {
		definition.Column("status").FormerNames = []string{"state"}
		definition.Column("operation").FormerNames = []string{debezium.OperationColumn}
	})
	const after = `{"id":1,"state":"b"}`
	expectOutcome(t, "moved", describeOutcome(t, d, newUpdateRecord(`{"id":1,"state":"a"}`, after)), `1 "a" "u" 7 1; 1 "b" "u" 8 0`)
	r := newUpdateRecord(`null`, after)
	expectOutcome(t, "no before", describeOutcome(t, d, r), "!column status: the update has no before")
	r.Key = []byte(after)
	expectOutcome(t, "in the key", describeOutcome(t, d, r), `1 "b" "u" 8 0`)

	p := mustCompile(t, newRenamedTable("n UInt8; event String", "event ce_id"), Options{Unwrap: CloudEvents})
	expectOutcome(t, "attribute", describeOutcome(t, p.NewDecoder(), newRecord(`{"specversion":"1.0","id":"e","data":{"n":1}}`)), `1 "e"`)
}
