package workload

const (
	// concurrentSagaCount sagas emit their events round-robin. The value is a multiple of the
	// partition count, so the events of each saga stay in one partition.
	concurrentSagaCount = 64
	eventsPerSaga       = 8
)

// sagaEvent is one entry of a script. stepIndex indexes sagaType.steps.
type sagaEvent struct {
	stepIndex              int
	phase, outcome, status string
	attempt                int
	errorKind              string
}

type sagaType struct {
	name  string
	steps [4]string
}

// These tables are read-only.
var (
	sagaTypes = []sagaType{
		{"order", [4]string{"reserve_stock", "charge_card", "book_courier", "send_receipt"}},
		{"transfer", [4]string{"check_limits", "debit_account", "credit_account", "notify_parties"}},
		{"trip", [4]string{"book_flight", "book_hotel", "rent_car", "issue_tickets"}},
	}
	sagaErrors = map[string][]string{
		"business":  {"insufficient funds", "card declined", "limit exceeded"},
		"technical": {"deadline exceeded after 5s", "connection refused", `upstream said \"503 Service Unavailable\"`},
	}

	completedSaga = [eventsPerSaga]sagaEvent{
		{stepIndex: 0, phase: "execute", outcome: "started", status: "STARTED", attempt: 1},
		{stepIndex: 0, phase: "execute", outcome: "succeeded", status: "RUNNING", attempt: 1},
		{stepIndex: 1, phase: "execute", outcome: "started", status: "RUNNING", attempt: 1},
		{stepIndex: 1, phase: "execute", outcome: "succeeded", status: "RUNNING", attempt: 1},
		{stepIndex: 2, phase: "execute", outcome: "started", status: "RUNNING", attempt: 1},
		{stepIndex: 2, phase: "execute", outcome: "succeeded", status: "RUNNING", attempt: 1},
		{stepIndex: 3, phase: "execute", outcome: "started", status: "RUNNING", attempt: 1},
		{stepIndex: 3, phase: "execute", outcome: "succeeded", status: "COMPLETED", attempt: 1},
	}
	compensatedSaga = replaceScriptEnding(
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "RUNNING", attempt: 1, errorKind: "technical"},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "started", status: "RUNNING", attempt: 2},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "COMPENSATING", attempt: 2, errorKind: "business"},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "started", status: "COMPENSATING", attempt: 1},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "succeeded", status: "COMPENSATED", attempt: 1},
	)
	failedSaga = replaceScriptEnding(
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "COMPENSATING", attempt: 1, errorKind: "business"},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "started", status: "COMPENSATING", attempt: 1},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "failed", status: "COMPENSATING", attempt: 1, errorKind: "technical"},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "started", status: "COMPENSATING", attempt: 2},
		sagaEvent{stepIndex: 0, phase: "compensate", outcome: "failed", status: "FAILED", attempt: 2, errorKind: "technical"},
	)
	stuckSaga = replaceScriptEnding(
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "RUNNING", attempt: 1, errorKind: "technical"},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "started", status: "RUNNING", attempt: 2},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "RUNNING", attempt: 2, errorKind: "technical"},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "started", status: "RUNNING", attempt: 3},
		sagaEvent{stepIndex: 1, phase: "execute", outcome: "failed", status: "RUNNING", attempt: 3, errorKind: "technical"},
	)
)

// replaceScriptEnding returns the script of a completed saga with its last events replaced.
func replaceScriptEnding(ending ...sagaEvent) [eventsPerSaga]sagaEvent {
	script := completedSaga
	copy(script[eventsPerSaga-len(ending):], ending)
	return script
}

func (r *random) pickSagaScript() *[eventsPerSaga]sagaEvent {
	switch n := r.uniformInt(100); {
	case n < 85:
		return &completedSaga
	case n < 95:
		return &compensatedSaga
	case n < 98:
		return &failedSaga
	default:
		return &stuckSaga
	}
}

func appendSagaEvent(dst []byte, source Source, index int) []byte {
	sagaIndex := index/(concurrentSagaCount*eventsPerSaga)*concurrentSagaCount + index%concurrentSagaCount
	sagaRandom := newRandom(source, sagaStream, sagaIndex) // generates the values that all events of the saga share
	kind := &sagaTypes[sagaRandom.skewedInt(len(sagaTypes))]
	event := sagaRandom.pickSagaScript()[index/concurrentSagaCount%eventsPerSaga]
	step := kind.steps[event.stepIndex]

	w := beginRecord(dst, source, index)
	w.writeKey("event_id").writeUUID(w.random.nextBytes16())
	w.writeKey("event_time").writeTime()
	w.writeKey("tenant_id").writeInt(sagaRandom.nextTenant())
	w.writeKey("saga_id").writeUUID(sagaRandom.nextBytes16())
	w.writeKey("saga_type").writeString(kind.name)
	w.writeKey("business_id").writeID("REF-", 1_000_000+sagaIndex)
	w.writeKey("event_type").writeRaw(`"`).writeRaw(step).writeRaw(".").writeRaw(event.outcome).writeRaw(`"`)
	w.writeKey("step").writeString(step)
	w.writeKey("phase").writeString(event.phase)
	w.writeKey("outcome").writeString(event.outcome)
	w.writeKey("status").writeString(event.status)
	w.writeKey("attempt").writeInt(event.attempt)
	if event.errorKind != "" {
		w.writeKey("error").writeString(w.random.pickSkewed(sagaErrors[event.errorKind]))
		w.writeKey("error_kind").writeString(event.errorKind)
	}
	if event.outcome != "started" {
		w.writeKey("duration_ms").writeInt(5 + w.random.skewedInt(1500))
	}
	w.writeKey("trace_id").writeHex(sagaRandom.nextBytes16())
	w.writeKey("payload_json").writeRaw("{")
	w.writeKey("amount_cents").writeInt(100 + sagaRandom.skewedInt(500_000))
	w.writeKey("currency").writeString(sagaRandom.pickSkewed(currencies))
	w.writeKey("worker").writeID("worker-", w.random.uniformInt(24))
	return w.writeRaw("}").endRecord()
}
