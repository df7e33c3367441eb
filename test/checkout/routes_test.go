package checkout

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"loader/internal/testkit"
)

const routesDir = "../../examples/routes/"

// loadRoutes runs an example config file, with only its topic names changed, over the records
// for each topic. It returns the column and the error of each dead letter.
func loadRoutes(t *testing.T, e *testkit.Env, file, table string, records map[string][]string) (deadLetterErrors []string) {
	t.Helper()
	config, err := os.ReadFile(routesDir + file)
	testkit.Must(t, err)
	var topics []string
	text := regexp.MustCompile(`topic: \w+`).ReplaceAllStringFunc(string(config), func(setting string) string {
		topic := e.CreateTopic(1, nil)
		topics = append(topics, topic)
		e.Produce(topic, 0, records[strings.TrimPrefix(setting, "topic: ")]...)
		return "topic: " + topic
	})
	path := testkit.WriteTempFile(t, file, text)
	e.StartLoader("run", "--config", path, "--flush-interval", "50ms")
	for _, topic := range topics {
		e.WaitUntilDrained("loader."+e.Database+"."+table, topic)
		for _, deadLetter := range e.Consume(topic + ".dlq") {
			deadLetterErrors = append(deadLetterErrors, testkit.Header(deadLetter, "dlq.column")+": "+testkit.Header(deadLetter, "dlq.error"))
		}
	}
	return deadLetterErrors
}

func assertDeadLetters(t *testing.T, got []string, expected ...string) {
	t.Helper()
	if !slices.EqualFunc(got, expected, strings.Contains) {
		t.Errorf("dead letters:\n     got %q\nexpected %q", got, expected)
	}
}

func formatUUID(n int) string { return fmt.Sprintf(`"0b9e6c1e-58b0-4a55-9f0e-%012d"`, n) }

// buildOutboxRows returns the rows of four orders, duplicated and out of order: 17 is shipped, 18 canceled,
// 19 inactive since start, and 20 new. The nth row is n ms after start.
func buildOutboxRows(start time.Time, id func(n int) string) []string {
	buildRow := func(n int, aggregate, eventType, payload, layout string, zone *time.Location) string {
		at := start.Add(time.Duration(n)*time.Millisecond + 456*time.Microsecond).In(zone)
		createdAt := fmt.Sprintf("%q", at.Format(layout))
		if layout == "" { // as Debezium sends a timestamp
			createdAt = fmt.Sprint(at.UnixMicro())
		}
		return fmt.Sprintf(`{"id":%s,"aggregate_id":%s,"event_type":%q,"payload":%s,"created_at":%s}`, id(n), aggregate, eventType,
			payload, createdAt)
	}
	const object, text = `{"trace_id":"t1","note":"\"é\""}`, `"{\"trace_id\":\"t1\",\"note\":\"\\\"\u00e9\\\"\"}"`
	rows := []string{
		buildRow(4, `17`, "OrderShipped", text, "2006-01-02 15:04:05.999999-07", time.FixedZone("", -5*3600)),     // timestamptz as text
		buildRow(1, `"17"`, "OrderPlaced", object, "2006-01-02 15:04:05.999999-07", time.UTC),                     // the same, in UTC
		buildRow(2, `17`, "StockReserved", text, "2006-01-02T15:04:05.999999-07:00", time.FixedZone("", 11*1800)), // from row_to_json
		buildRow(3, `17`, "PaymentTaken", object, "2006-01-02 15:04:05.999999", time.UTC),                         // timestamp, with no zone
		buildRow(5, `18`, "OrderPlaced", `null`, "", time.UTC),
		buildRow(6, `18`, "OrderCancelled", `"{}"`, time.RFC3339Nano, time.UTC),
		buildRow(7, `19`, "OrderPlaced", `{}`, time.RFC3339Nano, time.UTC),
		fmt.Sprintf(`{"ID":%s,"AggregateId":20,"aggregatetype":"order",`+
			`"EventType":"OrderPlaced","Status":"COMPLETED","Attempt":3,"Error":"broker down","CreatedAt":%d}`, id(8), time.Now().UnixMilli()),
	}
	return append(rows, rows[:3]...)
}

func checkOutbox(t *testing.T, e *testkit.Env, start time.Time) {
	t.Helper()
	rules := []string{"--completed-on", "OrderShipped", "--compensated-on", "OrderCancelled"}
	testkit.AssertEqual(t, "counts", e.RunLoaderJSON[counts](append([]string{"saga", "stats"}, rules...)...),
		counts{Completed: 1, Compensated: 1, Stuck: 1, Running: 1})
	testkit.AssertEqual(t, "timeline", formatTimeline(t, e, "17", start),
		"OrderPlaced 1ms, StockReserved 2ms, PaymentTaken 3ms, OrderShipped 4ms")
	testkit.AssertEqual(t, "payloads", e.QueryRows("SELECT DISTINCT payload_json FROM saga_events WHERE saga_id = '17'"),
		[][]string{{`{"trace_id":"t1","note":"\"é\""}`}})
	testkit.AssertEqual(t, "saga type, without the relay's own fields",
		e.QueryRows("SELECT saga_type, attempt, error FROM saga_events WHERE saga_id = '20'"), [][]string{{"order", "0", ""}})
}

// formatTimeline returns the types of a saga's events, each with its time after start.
func formatTimeline(t *testing.T, e *testkit.Env, id string, start time.Time) string {
	t.Helper()
	var events []string
	for _, s := range e.RunLoaderJSON[struct {
		Sagas []struct{ Events []sagaEvent }
	}]("saga", "show", id).Sagas {
		for _, event := range s.Events {
			events = append(events, fmt.Sprint(event.Type, " ", event.Time.Sub(start)))
		}
	}
	return strings.Join(events, ", ")
}

func getStartTime() time.Time { return time.Now().Add(-3 * time.Hour).Truncate(time.Second) }

func TestOutboxRoute(t *testing.T) {
	e, start := newMigratedEnv(t), getStartTime()
	serial := buildOutboxRows(start, func(int) string { return "42" })[0]
	deadLetterErrors := loadRoutes(t, e, "outbox.yaml", "saga_events",
		map[string][]string{"outbox": append(buildOutboxRows(start, formatUUID), serial)})
	assertDeadLetters(t, deadLetterErrors, "expected a UUID")
	checkOutbox(t, e, start)
}

func TestOutboxRouteWithSerialIDs(t *testing.T) {
	e, start := newMigratedEnv(t), getStartTime()
	script, err := os.ReadFile(routesDir + "outbox-serial.sql")
	testkit.Must(t, err)
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
		e.Exec(statement)
	}
	// Numbers repeat, as when several services share the topic.
	rows := buildOutboxRows(start, func(n int) string { return fmt.Sprint(1<<62 + n%3) })
	withoutID := buildOutboxRows(start, func(int) string { return `""` })[0]
	assertDeadLetters(t,
		loadRoutes(t, e, "outbox-serial.yaml", "outbox_rows", map[string][]string{"outbox": append(rows, withoutID)}), "column id: required")
	checkOutbox(t, e, start)
	testkit.AssertEqual(t, "traces", e.QueryRows("SELECT DISTINCT trace_id FROM saga_events WHERE saga_id = '17'"), [][]string{{"t1"}})
}

func TestChoreographyRoutes(t *testing.T) {
	e, start := newMigratedEnv(t), getStartTime()
	// Each service uses the key naming convention of its language.
	newEventFormatter := func(keys string) func(n, order int, eventType string) string {
		return func(n, order int, eventType string) string {
			return fmt.Sprintf(keys, formatUUID(n), eventType, order, order, start.Add(time.Duration(n)*time.Second).Format(time.RFC3339))
		}
	}
	orders := newEventFormatter(
		`{"eventId":%s,"eventType":%q,"correlationId":"c-%d","orderId":"ORD-%d","occurredAt":%q,"data":{"status":"FAILED"}}`)
	stock := newEventFormatter(
		`{"event_id":%s,"event_type":%q,"correlation_id":"c-%d","order_id":"ORD-%d","occurred_at":%q,"status":"completed"}`)
	payments := newEventFormatter(
		`{"EventId":%s,"EventType":%q,"CorrelationId":"c-%d","OrderId":"ORD-%d","OccurredAt":%q,"Data":"{}"}`)
	assertDeadLetters(t, loadRoutes(t, e, "choreography.yaml", "saga_events", map[string][]string{
		"orders": {
			orders(1, 1, "OrderPlaced"), orders(4, 1, "OrderShipped"), orders(1, 1, "OrderPlaced"),
			orders(11, 2, "OrderPlaced"), orders(15, 2, "OrderCancelled"), orders(21, 3, "OrderPlaced"), orders(31, 4, "OrderPlaced"),
		},
		"stock": {stock(2, 1, "StockReserved"), stock(12, 2, "StockReserved"), stock(14, 2, "StockReleased"), stock(32, 4, "StockReserved")},
		"payments": {
			payments(3, 1, "PaymentTaken"), payments(13, 2, "PaymentDeclined"), payments(22, 3, "PaymentTaken"), payments(23, 3, "RefundFailed"),
			payments(5, 1, "InvoiceSent"), // an event after the terminal event does not reopen the saga
			strings.Replace(payments(6, 1, "PaymentTaken"), "CorrelationId", "Other", 1),
		},
	}), "saga_id")

	rules := []string{"--completed-on", "OrderShipped", "--compensated-on", "OrderCancelled", "--failed-on", "RefundFailed"}
	testkit.AssertEqual(t, "counts", e.RunLoaderJSON[counts](append([]string{"saga", "stats"}, rules...)...),
		counts{Completed: 1, Compensated: 1, Failed: 1, Stuck: 1})
	type entry struct {
		Order string `json:"business_id"`
		Last  string `json:"event_type"`
	}
	for list, expected := range map[string]entry{"stuck": {"ORD-4", "StockReserved"}, "failed": {"ORD-3", "RefundFailed"}} {
		testkit.AssertEqual(t, list, e.RunLoaderJSON[struct{ Sagas []entry }](append([]string{"saga", list}, rules...)...).Sagas,
			[]entry{expected})
	}
	testkit.AssertEqual(t, "timeline", formatTimeline(t, e, "ORD-2", start),
		"OrderPlaced 11s, StockReserved 12s, PaymentDeclined 13s, StockReleased 14s, OrderCancelled 15s")
	testkit.AssertEqual(t, "payload", e.QueryRows("SELECT payload_json FROM saga_events WHERE event_type = 'OrderShipped'"),
		[][]string{{`{"status":"FAILED"}`}})
}
